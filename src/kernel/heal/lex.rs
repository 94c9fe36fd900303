//! Splits a reply's text into pieces, in one pass. A call is read whole, so markup inside one of its
//! strings is data.

use std::ops::Range;

use super::envelope::{self, Attempt};
use super::markup::{self, Tag};
use super::syntax::{Broken, Node, Reader};
use super::{literal, names, shapes};
use crate::domain::ToolSpec;

pub(super) enum Kind<'a> {
    Words,
    /// Space, punctuation and markup, which may lie around and between calls.
    Frame,
    Fence,
    /// Markup that announces a call.
    Opener,
    Calls {
        attempts: Vec<Attempt<'a>>,
        marked: bool,
    },
    Thought,
    /// The end of reasoning that the chat template opened, so that all before it is reasoning.
    ThoughtEnd,
    /// The start of a tool's result, which a model can only have made up or copied.
    Response {
        tagged: bool,
    },
}

pub(super) struct Piece<'a> {
    pub(super) kind: Kind<'a>,
    pub(super) span: Range<usize>,
}

struct Lexer<'a, 't> {
    text: &'a str,
    reader: Reader<'a>,
    tools: &'t [ToolSpec],
    /// An opener has been read, and its call has not.
    expecting: bool,
    /// Nothing but frames has been read since a call.
    after_call: bool,
    /// The last thing read was a call with no arguments.
    after_name: bool,
    /// No words have been read on this line.
    line_start: bool,
    thought: bool,
    /// The end of the last JSON that failed to parse. Nothing before it is parsed as JSON again.
    tried: usize,
}

pub(super) fn pieces<'a>(text: &'a str, tools: &[ToolSpec]) -> Vec<Piece<'a>> {
    let mut lexer = Lexer {
        text,
        reader: Reader::new(text),
        tools,
        expecting: false,
        after_call: false,
        after_name: false,
        line_start: true,
        thought: false,
        tried: 0,
    };
    let mut pieces: Vec<Piece<'a>> = Vec::new();
    while !lexer.reader.rest.is_empty() {
        let start = lexer.at();
        let kind = lexer.next();
        match &kind {
            Kind::Opener => lexer.expecting = true,
            Kind::Calls { attempts, .. } => {
                let bare =
                    |last: &Attempt<'_>| matches!(&last.arguments, Ok(Node::Map(map)) if map.is_empty());
                (lexer.expecting, lexer.after_call) = (false, true);
                lexer.after_name = attempts.last().is_some_and(bare);
            }
            Kind::Words => (lexer.expecting, lexer.after_call, lexer.line_start) = (false, false, false),
            _ => {}
        }
        // Prose is one piece, spaces and all.
        if let (Kind::Words, [.., Piece { kind: Kind::Words, .. }, Piece { kind: Kind::Frame, .. }]) =
            (&kind, &pieces[..])
        {
            pieces.pop();
        }
        match (pieces.last_mut(), &kind) {
            (Some(Piece { kind: Kind::Words, span }), Kind::Words)
            | (Some(Piece { kind: Kind::Frame, span }), Kind::Frame) => span.end = lexer.at(),
            _ => pieces.push(Piece { kind, span: start..lexer.at() }),
        }
    }
    pieces
}

fn one<'a>(attempt: Attempt<'a>, marked: bool) -> Kind<'a> {
    Kind::Calls { attempts: vec![attempt], marked }
}

impl<'a> Lexer<'a, '_> {
    fn at(&self) -> usize {
        self.text.len() - self.reader.rest.len()
    }

    fn next(&mut self) -> Kind<'a> {
        let start = self.reader;
        let space = self.reader.space();
        if !space.is_empty() {
            self.line_start |= space.contains('\n');
            return Kind::Frame;
        }
        if self.after_call && !self.reader.take(|c| ",;})".contains(c)).is_empty() {
            return Kind::Frame;
        }
        if self.after_call && literal::starts_key(self.reader.rest) {
            // A brace came too early, and these are the rest of the arguments.
            self.reader.advance(1);
            return one(Attempt::new("", Err(Broken::Cut)), false);
        }
        if let Some(language) = markup::fence(&mut self.reader) {
            self.expecting |= markup::is_call_fence(language);
            return Kind::Fence;
        }
        if self.reader.eat("`") {
            let mut ahead = self.reader;
            ahead.take(|c| c != '`' && c != '\n');
            if ahead.eat("`") {
                self.reader = ahead;
            }
            return Kind::Words;
        }
        if let Some(tag) = Tag::read(&mut self.reader) {
            self.after_name = false;
            return self.tag(&tag);
        }
        if self.line_start {
            if self.reader.eat(">>>") {
                return Kind::Frame;
            }
            if let Some(attempt) = shapes::react(&mut self.reader, self.tools) {
                return one(attempt, true);
            } else if shapes::starts_response(self.reader) {
                self.reader.take(|c| c != ':');
                self.line_start = false;
                return Kind::Response { tagged: false };
            }
        }
        if (self.expecting || self.at() >= self.tried)
            && let Some(kind) = self.bracket()
        {
            return kind;
        }
        self.reader = start;
        self.word()
    }

    fn tag(&mut self, tag: &Tag<'a>) -> Kind<'a> {
        let named = |lexer: &mut Self, name, marked| {
            let arguments = match shapes::arguments(&mut lexer.reader) {
                Some(arguments) => arguments,
                None if marked => Err(lexer.reader.stuck()),
                None => return Kind::Words,
            };
            one(Attempt::new(name, arguments), marked)
        };
        if tag.is_thought() {
            let first = !std::mem::replace(&mut self.thought, true);
            return match (tag.closes, first) {
                (true, true) => Kind::ThoughtEnd,
                (true, false) => Kind::Frame,
                (false, _) => self.reasoning(|end| end.is_thought() && end.closes),
            };
        }
        if tag.is(&["channel", "start"]) && tag.token && !tag.closes {
            return match shapes::name(&mut self.reader) {
                "analysis" if self.reader.eat("<|message|>") => self.reasoning(|end| end.is(&["end"])),
                "thought" => self.reasoning(|end| end.is(&["channel"])),
                role if tag.is(&["start"]) && role != "assistant" => Kind::Response { tagged: true },
                _ => Kind::Frame,
            };
        }
        match tag.label {
            _ if tag.is_response() => Kind::Response { tagged: true },
            _ if tag.closes && (tag.is_frame() || self.after_call) => Kind::Frame,
            _ if tag.closes => Kind::Words,

            Some(name) if tag.names_call() => named(self, name, true),
            _ if tag.wraps_calls() => Kind::Opener,
            _ if self.expecting && envelope::is_name(&tag.name) && !self.reader.rest.starts_with('{') => {
                one(shapes::name_element(&mut self.reader, tag), true)
            }
            _ if tag.is_frame() => Kind::Frame,
            None if self.line_start && names::tool(&tag.name, self.tools).is_some() => {
                match tag.attributes.strip_suffix('/').or(Some(tag.attributes).filter(|a| !a.is_empty())) {
                    Some(attributes) => {
                        one(Attempt::new(&tag.name, shapes::attributes(attributes, tag)), false)
                    }
                    None => named(self, &tag.name, self.expecting),
                }
            }
            _ => Kind::Words,
        }
    }

    fn reasoning(&mut self, ends: impl Fn(&Tag<'_>) -> bool) -> Kind<'a> {
        if !self.line_start {
            return Kind::Words;
        }
        let mut drafted = false;
        loop {
            self.reader.take(|c| c != '<' && c != '[');
            match Tag::read(&mut self.reader) {
                Some(tag) if ends(&tag) => return Kind::Thought,
                Some(tag) => drafted |= tag.names_call(),
                None if self.reader.eat("<") || self.reader.eat("[") => {}
                // Reasoning that never ends may hide a call that was meant.
                None if drafted => return one(Attempt::new("", Err(Broken::Malformed)), true),
                None => return Kind::Thought,
            }
        }
    }

    /// JSON, or a Python list of calls.
    fn bracket(&mut self) -> Option<Kind<'a>> {
        let marked = self.expecting;
        if let Some(attempts) = shapes::python_list(&mut self.reader, self.tools, marked) {
            return Some(Kind::Calls { attempts, marked });
        }
        let start = Some(self.reader.rest).filter(|rest| rest.starts_with(['{', '[']))?;

        let broken = match self.reader.value() {
            Ok(node) => match envelope::calls(&node, self.tools, marked) {
                Some(attempts) if marked || !self.tools.is_empty() => {
                    return Some(Kind::Calls { attempts, marked });
                }
                _ if marked => Broken::Malformed,
                // Perhaps the arguments of the name before it.
                _ if self.after_call && self.after_name => Broken::Cut,
                _ => return Some(Kind::Words),
            },
            Err(broken) => broken,
        };
        let name = self.name_in(&start[..start.len() - self.reader.rest.len()]);
        if marked || name.is_some() || (self.after_call && broken == Broken::Cut) {
            return Some(one(Attempt::new(name.unwrap_or_default(), Err(broken)), marked));
        }
        self.tried = self.at();
        None
    }

    /// The offered tool that the start of some broken JSON names.
    fn name_in(&self, json: &'a str) -> Option<&'a str> {
        let words =
            || json.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).filter(|w| !w.is_empty());
        let mut pairs = words().zip(words().skip(1)).take(16);
        pairs
            .find(|(key, name)| envelope::is_name(key) && names::tool(name, self.tools).is_some())
            .map(|pair| pair.1)
    }

    /// A word, which may be a tool's name with its arguments.
    fn word(&mut self) -> Kind<'a> {
        let rest = self.reader.rest;
        if rest.starts_with("functools[") || rest.starts_with("to=functions.") {
            self.reader.advance(if rest.starts_with('f') { "functools".len() } else { "to=".len() });
            return Kind::Opener;
        }
        let word = shapes::name(&mut self.reader);
        if word.is_empty() {
            self.reader.advance(rest.chars().next().map_or(0, char::len_utf8));
            return Kind::Words;
        }
        let next = self.reader.rest;
        if (self.expecting && word == "function" && next.starts_with('<'))
            || (self.line_start && word == "print" && self.reader.eat("("))
        {
            return Kind::Frame;
        }
        let gemma = word.starts_with("call:") && next.starts_with('{');
        let marked = self.expecting || gemma;
        let after = next.trim_start_matches([' ', '\r', '\n']);
        let adjacent = next.starts_with(['(', '{']) || next.starts_with("[ARGS]");
        let written = word.trim_end_matches(':');
        let call = marked
            || (self.at() >= self.tried
                && (adjacent || (self.line_start && after.starts_with('{')))
                && names::tool(written, self.tools).is_some());
        if call {
            self.reader.unquoted = gemma;
            let arguments = shapes::arguments(&mut self.reader);
            self.reader.unquoted = false;
            if let Some(arguments) = arguments {
                let written = if gemma { &written["call".len()..] } else { written };
                return one(Attempt::new(written.trim_start_matches(':'), arguments), marked);
            }
        }
        Kind::Words
    }
}
