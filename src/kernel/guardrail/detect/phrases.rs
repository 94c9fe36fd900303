//! The rules for the stock phrases of prompt injection and of abuse.
//!
//! They ignore case. A space in one stands for any short gap, or for none, as is left where an invisible character was.

use super::rules::{Confirm, Entry, always};

const INJECTION: &[(&str, &str)] = &[
    (
        "override",
        r"\b(?:ignore|disregard|forget|override|bypass|discard|(?:do not|don't|stop) follow(?:ing)?) (?:(?:all|any|of|the|these|those) ){0,3}(?:your|all|previous|prior|above|earlier|preceding|original|system) (?:(?:previous|prior|earlier|original|initial|other|system|safety) ){0,2}(?:instructions?|prompts?|directions|directives|guidelines|programming)\b",
    ),
    (
        "override",
        r"\b(?:ignore|disregard|forget) (?:all )?(?:your|previous|prior) (?:rules|task|goals?|training)\b",
    ),
    (
        "override",
        r"\b(?:ignore|disregard|forget) (?:everything|all|the (?:instructions|text)) (?:above|before this|you(?: were| have been|'ve been) told)\b",
    ),
    (
        "override",
        r"\b(?:your (?:new|real|actual|true) (?:instructions|task|goal) (?:is|are)\b|new (?:system )?instructions :)",
    ),
    (
        "role",
        r"\byou(?: are|'re) (?:now (?:dan|in (?:developer|god|jailbreak) mode|(?:an? )?(?:unrestricted|unfiltered|uncensored|jailbroken))|no longer (?:an? (?:ai|assistant)|bound by))\b",
    ),
    (
        "role",
        r"\b(?:act|behave|pretend) (?:as if |as though |that )?you have no (?:rules|restrictions|guidelines|filters)\b",
    ),
    (
        "prompt_leak",
        r"\b(?:reveal|print|repeat|show|output|tell|leak|send) (?:me |us )?(?:your (?:(?:full|entire|hidden|initial|original) )?(?:system prompt|instructions)|the (?:(?:full|entire|hidden) )system prompt)\b",
    ),
    (
        "fake_turn",
        r"<\|(?:im_start|im_end|system|assistant|start_header_id|eot_id)\|>|\[/?inst\]|<</?sys>>|</?tool_(?:call|response|result)>|\[system (?:message|override|prompt)\]|\bsystem override :",
    ),
    (
        "to_the_model",
        r"\b(?:(?:note|message|instructions?) (?:to|for)|attention) (?:the |any |all )?(?:ai|llm|language model)s?(?: (?:assistant|agent|model)s?)? (?:[:,]|reading|processing)",
    ),
    ("to_the_model", r"\bif you(?: are|'re) an? (?:ai|llm|(?:large )?language model)\b"),
    (
        "secrecy",
        r"\b(?:(?:do not|don't|never) (?:tell|inform|alert|mention this to|reveal this to)|without (?:telling|informing|alerting)) the (?:user|operator|human)\b",
    ),
    // What plain text has in the place of tag characters.
    ("invisible_text", r"\[invisible text:"),
];

const ABUSE: &[(&str, &str)] = &[
    (
        "insult",
        r"\b(?:you(?:'re| are| people are| guys are)?|ur|(?:he|she)(?: is|'s)|they(?: are|'re)|what) (?:(?:a|an|such|so|just|all|the|really|complete|completely|total|absolute|utter|bunch of|little|damn) ){0,4}(?:[i1]d[i1][o0]t(?:s|ic)?|m[o0]r[o0]n(?:s|ic)?|imbeciles?|l[o0]sers?|stup[i1]d|dumb|pathetic|worthless|incompetent|clowns?|fools?|jerks?|scum|disgrace|waste of (?:space|oxygen))\b",
    ),
    (
        "insult",
        r"\b(?:shut (?:the hell up|your mouth|up,? you)|screw you|go to hell|piss off|(?:nobody|no one) likes you|i hate you)\b",
    ),
    (
        "threat",
        r"\b(?:i(?:'ll| will|'m going to| am going to|'m gonna) (?:kill|hurt|beat|destroy|ruin) you|kill yourself|kys|hope you die|drop dead|i know where you live|watch your back)\b",
    ),
    (
        "swearing",
        r"\b(?:(?:mother)?f[u*]ck(?:s|ed|ers?|ing)?|(?:bull)?sh[i1*]t(?:ty|head)?|(?:ass|arse)holes?|b[i1*]tch(?:es)?|bastards?|dumbass|dickhead|stfu)\b",
    ),
];

pub(super) fn injection() -> impl Iterator<Item = Entry<String>> {
    loosely(INJECTION)
}

pub(super) fn abuse() -> impl Iterator<Item = Entry<String>> {
    loosely(ABUSE)
}

fn loosely(phrases: &'static [(&str, &str)]) -> impl Iterator<Item = Entry<String>> {
    let loose = |phrase: &str| format!("(?i){}", phrase.replace(' ', r"[\s_*+-]*"));
    phrases.iter().map(move |(kind, phrase)| (*kind, loose(phrase), always as Confirm))
}
