//! What an answer asserts, found with no model.

use serde_json::Value;

use super::wording;
use crate::kernel::fabrication::statements;

/// Where one sentence goes on to say another thing.
const JOINTS: [&str; 4] = ["; ", ", so ", ", but ", " — "];
/// What opens with one of these says nothing until its next comma, colon or dash.
const COURTESIES: &str = "hi|hello|hey|good morning|good afternoon|good evening|good news|good luck|thanks|thank you|\
    sure|of course|certainly|sorry|i'm sorry|i am sorry|apologies|i apologize|you're welcome|you are welcome|\
    no problem|unfortunately|here is|here are|here's|best regards|regards|cheers|have a";
/// What opens with one of these is an offer, a request or a wish.
const OFFERS: &str = "let me|let us|let's|please|feel free|hope|i hope|happy to|glad to|i'm happy to|i'd|i can|\
    if you|you may|you might|you could|consider";
/// What has one of these is advice or a promise, which no evidence could bear out.
const ADVICE: &str = "should|i recommend|we recommend|i suggest|we suggest|i would|i will|i'll|we will|we'll";

/// The claims of an answer in prose, Markdown or JSON.
pub(super) fn claims(answer: &str) -> Vec<String> {
    match typed(answer) {
        Some(json) => wording::claims(&json, of_prose),
        None => of_prose(answer),
    }
}

/// The text as JSON, if it is an object or an array.
pub(super) fn typed(text: &str) -> Option<Value> {
    let json = serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
    json.filter(|json| json.is_object() || json.is_array())
}

pub(super) fn of_prose(text: &str) -> Vec<String> {
    let sentences = statements(text).filter(|sentence| !is_heading(sentence));
    let sentences = sentences.map(|it| JOINTS.iter().fold(it, |it, joint| it.replace(joint, "\n")));
    sentences.flat_map(|it| Vec::from_iter(it.lines().filter_map(asserted).map(String::from))).collect()
}

fn is_heading(sentence: &str) -> bool {
    sentence.ends_with(':')
        || (sentence.starts_with('#') && sentence.trim_start_matches('#').starts_with(' '))
}

fn asserted(mut clause: &str) -> Option<&str> {
    while opens_with(COURTESIES, &spaced(clause)) {
        clause = clause.split_once([',', ':', '—'])?.1;
    }
    let words = spaced(clause);
    let advises = ADVICE.split('|').any(|phrase| words.contains(&format!(" {phrase} ")));
    let asserts = clause.contains(char::is_alphanumeric) && !opens_with(OFFERS, &words) && !advises;
    asserts.then(|| clause.trim_matches([' ', '|']))
}

fn opens_with(phrases: &str, words: &str) -> bool {
    phrases.split('|').any(|phrase| words.starts_with(&format!(" {phrase} ")))
}

/// The words in lower case, each between spaces.
fn spaced(text: &str) -> String {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    format!(" {} ", Vec::from_iter(words).join(" "))
}
