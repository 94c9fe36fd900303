//! Sorts a reply's text into its words and the calls that it means to make.

use std::ops::Range;

use super::MAX_CALLS;
use super::envelope::Attempt;
use super::intent::{self, Context, Intent};
use super::lex::{self, Kind, Piece};
use super::syntax::Broken;
use crate::domain::ToolSpec;

#[derive(Default)]
pub(super) struct Scan<'a> {
    pub(super) words: String,
    /// Each with its size in bytes, and whether it is clearly meant to run.
    pub(super) attempts: Vec<(Attempt<'a>, usize, bool)>,
}

/// Calls with nothing but frames between them. They are made or shown together.
#[derive(Default)]
struct Run<'a> {
    span: Range<usize>,
    /// From its first call or opener to its last.
    core: Option<Range<usize>>,
    attempts: Vec<(Attempt<'a>, usize)>,
    marked: bool,
    fenced: bool,
    /// It shares a code block with other code.
    in_code: bool,
    /// Its last opener has no call.
    dangling: bool,
}

enum Part<'a> {
    Words(Range<usize>),
    Run(Run<'a>),
    Response(Range<usize>, bool),
}

fn parts<'a>(mut pieces: Vec<Piece<'a>>) -> Vec<Part<'a>> {
    // Reasoning that follows a made-up result is not the reasoning that the template opened.
    let mut own = pieces.iter().take_while(|piece| !matches!(piece.kind, Kind::Response { tagged: true }));
    if let Some(end) = own.position(|piece| matches!(piece.kind, Kind::ThoughtEnd)) {
        pieces.drain(..=end);
    }
    let mut parts = Vec::new();
    let mut run: Option<Run<'a>> = None;
    let (mut fenced, mut code) = (false, false);
    let words = |parts: &mut Vec<Part<'a>>, span: Range<usize>| match parts.last_mut() {
        Some(Part::Words(last)) if last.end == span.start => last.end = span.end,
        _ => parts.push(Part::Words(span)),
    };
    let end = Piece { kind: Kind::Thought, span: 0..0 };
    for Piece { kind, span } in pieces.into_iter().chain([end]) {
        if matches!(kind, Kind::Words | Kind::Response { .. } | Kind::Thought | Kind::ThoughtEnd) {
            match run.take() {
                Some(run) if run.core.is_some() => parts.push(Part::Run(run)),
                Some(run) => words(&mut parts, run.span),
                None => {}
            }
            code = fenced;
            match kind {
                Kind::Words => words(&mut parts, span),
                Kind::Response { tagged } => parts.push(Part::Response(span, tagged)),
                _ => {}
            }
            continue;
        }
        let run = run.get_or_insert_with(|| Run { span: span.clone(), ..Run::default() });
        run.span.end = span.end;
        match kind {
            Kind::Fence => (fenced, code) = (!fenced, false),
            Kind::Opener | Kind::Calls { .. } => {
                if run.core.is_none() {
                    (run.fenced, run.in_code) = (fenced, code);
                }
                run.core.get_or_insert(span.clone()).end = span.end;
                run.dangling = matches!(kind, Kind::Opener);
                run.marked |= matches!(kind, Kind::Opener | Kind::Calls { marked: true, .. });
                if let Kind::Calls { attempts, .. } = kind {
                    run.attempts.extend(attempts.into_iter().map(|attempt| (attempt, span.len())));
                }
            }
            _ => {}
        }
    }
    parts
}

pub(super) fn scan<'a>(text: &'a str, tools: &[ToolSpec]) -> Scan<'a> {
    let text = text.trim_start_matches('\u{feff}');
    // A reply that is one span of inline code quotes nothing.
    let unquoted = text.trim().strip_prefix('`').and_then(|text| text.strip_suffix('`'));
    if let Some(inner) = unquoted.filter(|inner| !inner.contains('`'))
        && let found = scan(inner, tools)
        && !found.attempts.is_empty()
    {
        return found;
    }

    let mut found = Scan::default();
    let mut parts = parts(lex::pieces(text, tools)).into_iter().peekable();
    let (mut lead, mut after_mention, mut invented) = (0, false, false);
    while let Some(part) = parts.next() {
        let mut run = match part {
            Part::Response(..) if !found.attempts.is_empty() => break,
            Part::Response(span, tagged) => {
                invented |= tagged && text[..span.start].chars().next_back().is_none_or(|c| c != ' ');
                found.words.push_str(&text[span]);
                continue;
            }
            Part::Words(span) => {
                found.words.push_str(&text[span]);
                continue;
            }
            Part::Run(run) => run,
        };
        let core = run.core.clone().unwrap_or_default();
        let before = &found.words[lead..];
        let after = if let Some(Part::Words(span)) = parts.peek() { &text[span.clone()] } else { "" };
        let starts_line = text[run.span.start..core.start].contains('\n') || before.trim_end().is_empty();
        let rest_of_line = after.split('\n').next().unwrap_or_default();
        let ends_line =
            text[core.end..run.span.end].contains('\n') || !rest_of_line.contains(char::is_alphanumeric);
        // Some models close a call with its opening tag.
        let closer = !run.attempts.is_empty() && text[core.clone()].ends_with("}<tool_call>");
        if run.dangling && !closer && (starts_line || after.is_empty() || !run.attempts.is_empty()) {
            run.attempts.push((Attempt::new("", Err(Broken::Malformed)), 0));
        }
        // Where a broken call ends is unknown, so what follows says nothing about it.
        let broken = run.attempts.iter().position(|(attempt, _)| attempt.arguments.is_err());
        let context = Context {
            before,
            after: if broken.is_some() { "" } else { after },
            starts_line,
            ends_line: ends_line || (broken.is_some() && (starts_line || run.marked)),
            marked: run.marked && !run.fenced,
            after_mention,
        };
        let shown = run.attempts.is_empty() || (run.in_code && !run.marked);
        let intent = if shown { Intent::Mention } else { intent::judge(&context) };
        after_mention = intent == Intent::Mention && !run.attempts.is_empty();
        if intent == Intent::Mention {
            found.words.push_str(&text[run.span]);
        } else {
            invented |= !found.attempts.is_empty() && !intent::only_joins(before);
            let clear = intent == Intent::Call && !invented;
            // Of what follows a broken call, only a cut counts, since that stops the whole reply.
            let kept = |(index, (attempt, _)): &(usize, (Attempt<'_>, usize))| {
                broken.is_none_or(|broken| *index <= broken) || attempt.arguments == Err(Broken::Cut)
            };
            let attempts = run.attempts.into_iter().enumerate().filter(kept);
            found.attempts.extend(attempts.map(|(_, (attempt, bytes))| (attempt, bytes, clear)));
            if broken.is_some() || found.attempts.len() > MAX_CALLS {
                break;
            }
            found.words.push('\n');
        }
        lead = found.words.len();
    }
    if !found.attempts.is_empty() || found.words.len() != text.len() {
        found.words = found.words.trim().into();
    }
    found
}
