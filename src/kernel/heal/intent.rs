//! Tells a call that is being made from one that is being shown, by the words around it. The cues are
//! English. In other languages only the layout counts.

/// How far from a call its context reaches, in bytes.
const REACH: usize = 300;

// Each is a list of phrases.
const ACTS: &str = "i'll, i will, we'll, we will, let me, let's, i need to, i am going to, i'm going to, \
    i should, i must, i would like to, i'd like to, i'm calling, i am calling";
const SHOWS: &str = "example, examples, for instance, e.g, such as, i would, we would, you would, one would, \
    it would, that would, call would, would be, would look, i'd, you'd, i could, we could, you could, \
    one could, you can, you may, you should, if you, look like, looks like, like this, like so, the format, \
    this format, following format, syntax, template, how to, how you, i will not, i won't, we will not, \
    we won't, not going to, i should not, i shouldn't, i must not, i cannot, i can't, i refuse, not call, \
    not calling, not run, not running, not send, not execute, not to, don't call, don't run, never call, \
    never run, never send, will never, i did not, i didn't, no need, decided against, show you, hypothetically";
const QUOTES: &str = "said, says, wrote, contains, contained, reads, was, were, found, received, returned, \
    earlier, already, previously, previous, called, ran, used, sent, made, logged, shows, asked, asks, quoted";
/// After these, a sentence has left behind what it reported.
const TURNS: &str = "so, now, next, retrying";
const HINTS: &str = "call, calling, action, tool, function, using, running, invoking, checking, now, next";
const RETRACTS: &str = "an example, for example, just an, is how, you would, i would, would be, i will not, \
    i won't, not going to, not run, not call, not calling, shall i, should i, want me to, like me to, \
    please confirm, never mind";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    Call,
    Mention,
    Unclear,
}

/// Where a run of calls stands.
pub(super) struct Context<'a> {
    /// The words since the last run.
    pub(super) before: &'a str,
    /// The words up to the next run.
    pub(super) after: &'a str,
    pub(super) starts_line: bool,
    pub(super) ends_line: bool,
    /// Markup that exists only to make calls announces it, and no code fence sets it off.
    pub(super) marked: bool,
    /// The run before it was only mentioned.
    pub(super) after_mention: bool,
}

pub(super) fn judge(context: &Context<'_>) -> Intent {
    let &Context { starts_line, ends_line, marked, .. } = context;
    let before = context.before.trim_end();
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
    let after = context.after.trim_start();
    let after = spaced(&after[..after.floor_char_boundary(REACH)]);
    let line = before.rsplit('\n').next().unwrap_or_default();
    let lead = spaced(line.rsplit(". ").next().unwrap_or_default());
    // Whether the words lead into the call, or are a finished sentence before it.
    let leads_in = before.ends_with(':') || (!starts_line && !before.ends_with(['.', '!', '?', '。']));
    let leads_in = leads_in && !before.is_empty();

    let acts = last(&lead, ACTS);
    let shows = last(&lead, SHOWS) > acts;
    let quotes = leads_in && acts.is_none() && last(&lead, QUOTES) > last(&lead, TURNS);
    let in_quotes = !starts_line && (line.trim_start().starts_with('>') || line.ends_with(['"', '\'', '“']));
    let acts = acts.is_some() && !shows;
    let retracted = last(&after, RETRACTS).is_some();

    if in_quotes || (!starts_line && !ends_line && leads_in && !acts) {
        Intent::Mention
    } else if marked {
        match () {
            () if leads_in && (shows || (context.after_mention && !acts)) => Intent::Mention,
            () if quotes => {
                // A verb far from the call may be about something else, and then the model is asked.
                let near = last(&lead, QUOTES).is_some_and(|end| lead[end..].split_whitespace().count() <= 4);
                if near { Intent::Mention } else { Intent::Unclear }
            }
            () if retracted || (context.after_mention && !acts) => Intent::Unclear,
            () if shows && last(&lead, RETRACTS).is_some() => Intent::Unclear,
            () => Intent::Call,
        }
    } else if shows || quotes || retracted || (!acts && (context.after_mention || !ends_line)) {
        Intent::Mention
    } else if acts {
        if ends_line { Intent::Call } else { Intent::Unclear }
    } else if before.is_empty() || (after.trim().is_empty() && (!leads_in || last(&lead, HINTS).is_some())) {
        Intent::Call
    } else if starts_line {
        Intent::Unclear
    } else {
        Intent::Mention
    }
}

/// Whether the words between two calls only join them. More could be a made-up result of the first.
pub(super) fn only_joins(words: &str) -> bool {
    let words = words.trim().trim_end_matches(['.', ':']);
    words.len() <= 100
        && !words.contains(|c: char| c.is_ascii_digit() || "{[<\n".contains(c))
        && !words.contains(". ")
        && (words.split_whitespace().count() <= 2 || {
            let words = spaced(words);
            last(&words, QUOTES).is_none()
                && last(&words, ACTS).or(last(&words, "and, also, then, next")).is_some()
        })
}

/// Lower-case words with one space around each.
fn spaced(text: &str) -> String {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|c: char| !c.is_alphanumeric() && !"'._".contains(c));
    let words = words.map(|word| word.trim_matches(['.', '\''])).filter(|word| !word.is_empty());
    words.fold(String::from(" "), |spaced, word| spaced + word + " ")
}

/// Where the last of the cues ends.
fn last(spaced: &str, cues: &str) -> Option<usize> {
    let end = |cue: &str| {
        let whole = |(at, _): &(usize, &str)| {
            spaced[..*at].ends_with(' ') && spaced[at + cue.len()..].starts_with(' ')
        };
        spaced.contains(cue).then(|| spaced.rmatch_indices(cue).find(whole))?.map(|(at, _)| at + cue.len())
    };
    cues.split(", ").filter_map(end).max()
}
