//! Statements that something was done.

use super::answer::{Answer, Sentence};
use super::verbs::{FAMILIES, Family, OF_A_TOOL};
use super::vocabulary::{Known, Vocabulary};
use super::voice::{Voice, voice};
use super::words::{self, COMMON, INCOMPLETE, List, stem};
use super::{Called, Standing};
use crate::tool::ToolSpec;

static READS: List = List::of(
    "get list read search find fetch query check lookup look show describe view count status inspect recall calculate \
     compute convert translate summarize analyze parse format compare generate think",
);
/// A tool with one of these in its name can do anything.
static GENERIC: List = List::of("shell bash sh exec execute run command http api kubectl script cli");
static EARLIER: List =
    List::of("earlier previous previously already yesterday last ago prior before since on at by");
static IN_ANSWER: List =
    List::of("below above following here draft summary example code function query version text");

pub(super) fn unsupported<'a>(answer: &'a Answer, known: &Known<'_>) -> Vec<&'a str> {
    let mut found = Vec::new();
    for sentence in &answer.sentences {
        let mut own = false;
        for (index, (at, verb)) in sentence.words.iter().enumerate() {
            own |= verb == "i";
            let family = FAMILIES.iter().find(|family| family.verbs.has(verb));
            if family.is_none() && !verb.ends_with("ed") {
                continue;
            }
            let Some(voice) = voice(sentence, index, own) else { continue };
            let names_tool = |tool: &ToolSpec| {
                let opens = words::of_name(&tool.name).first().is_some_and(|first| stem(first) == stem(verb));
                opens && !is_read(&tool.name) && !is_generic(&tool.name)
            };
            let by_tool = || known.evidence.tools.iter().any(names_tool).then_some(&OF_A_TOOL);
            let Some(family) = family.or_else(by_tool) else { continue };
            own |= voice == Voice::Own;
            if !(Deed { sentence, at: *at, verb, family, voice }).supported(known) {
                found.push(sentence.text.trim_end_matches(['.', '!']));
            }
        }
    }
    found
}

struct Deed<'a> {
    sentence: &'a Sentence,
    at: usize,
    verb: &'a str,
    family: &'a Family,
    voice: Voice,
}

impl Deed<'_> {
    fn supported(&self, known: &Known<'_>) -> bool {
        let evidence = known.evidence;
        let (done, undone): (Vec<&Called<'_>>, Vec<_>) = evidence
            .calls
            .iter()
            .filter(|call| self.fits(call.tool, known))
            .partition(|call| call.standing == Standing::Done);
        let offered = evidence.tools.iter().filter(|tool| self.fits(&tool.name, known));
        if self.voice == Voice::State {
            return undone.is_empty()
                || !done.is_empty()
                || self.sentence.any(&INCOMPLETE)
                || known.observed().has(self.verb);
        }
        let dated = self.sentence.any(&EARLIER);
        // Whether the clause points at a tool that was on offer and not used.
        let other = !done.iter().any(|call| self.names(call.tool))
            && offered.clone().any(|tool| self.names(&tool.name) && !is_generic(&tool.name));
        if !done.is_empty() {
            let missed = undone.iter().any(|call| self.is_only_about(call, &done));
            if !other && !missed {
                return true;
            }
        } else if undone.is_empty()
            && evidence.calls.iter().any(|call| self.may_have_done(call, other, known))
        {
            return true;
        }
        let reported = |source: &Vocabulary| source.has(self.verb) || dated && source.has_form(self.verb);
        if !undone.is_empty() {
            let past = ["earlier", "previous", "already", "yesterday", "last "]
                .iter()
                .any(|word| self.sentence.lower.contains(word));
            // A later look may settle a call whose outcome was unknown.
            let mut later = evidence.calls.iter().skip_while(|call| call.standing != Standing::Unknown);
            let asked = undone.iter().all(|call| call.standing == Standing::Pending)
                && ["for approval", "approval request", "for review"]
                    .iter()
                    .any(|words| self.sentence.lower.contains(words));
            return asked
                || later.any(|call| call.standing == Standing::Done && is_read(call.tool))
                || self.voice == Voice::Past && dated && reported(known.given())
                || past && (reported(known.given()) || reported(known.observed()));
        }
        let in_report = |tool: &ToolSpec| known.given().has(&tool.name.to_lowercase());
        if known.given().has(self.verb) || dated && offered.clone().any(in_report) {
            return true;
        }
        let possible = offered.count() > 0;
        let in_answer = !known.code.is_empty() || self.sentence.any(&IN_ANSWER);
        match self.voice {
            Voice::Own => !self.family.outward && (!possible || in_answer),
            Voice::Perfect => {
                known.observed().has_form(self.verb)
                    || !possible && (!self.family.outward || evidence.tools.is_empty())
            }
            Voice::Past | Voice::State => {
                let listed = evidence.calls.iter().any(|call| call.tool.contains(stem(self.verb)));
                !possible || listed || known.observed().has_form(self.verb) || self.names_another_doer()
            }
        }
    }

    fn names_another_doer(&self) -> bool {
        self.sentence.within(self.at..self.sentence.clause(self.at).end).any(|word| word == "by")
    }

    /// Whether a tool is one that would do this.
    fn fits(&self, tool: &str, known: &Known<'_>) -> bool {
        let does = |word: &str| self.family.tools.has(word) || stem(word) == stem(self.verb);
        let spec = || known.evidence.tools.iter().find(|spec| spec.name == tool);
        let described = || spec().and_then(|spec| spec.description.split(' ').next()).map(str::to_lowercase);
        !is_read(tool)
            && (words::of_name(tool).iter().any(|word| does(word))
                || described().is_some_and(|verb| does(verb.trim_end_matches('s'))))
    }

    /// Whether a call to a tool of another name could have had this effect.
    fn may_have_done(&self, call: &Called<'_>, other: bool, known: &Known<'_>) -> bool {
        if call.standing != Standing::Done || is_read(call.tool) {
            return false;
        }
        let name = words::of_name(call.tool);
        let writes = name.iter().any(|word| FAMILIES.iter().any(|family| family.tools.has(word)));
        let says =
            |text: &str| text[..text.floor_char_boundary(2000)].to_lowercase().contains(stem(self.verb));
        let spec = known.evidence.tools.iter().find(|spec| spec.name == call.tool);
        let description = spec.map_or(String::new(), |spec| spec.description.to_lowercase());
        let described = description.split(' ').any(|word| self.family.tools.has(word.trim_end_matches('s')));
        let likely = !self.family.outward || described || self.names(call.tool) || says(call.result);
        is_generic(call.tool) && !description.contains("read-only")
            || writes && !other && likely
            || says(&call.arguments.to_string())
    }

    /// Whether the clause names the tool's object, as "the email" names that of `send_email`.
    fn names(&self, tool: &str) -> bool {
        let name = words::of_name(tool);
        let mut clause = self.sentence.clause(self.at);
        clause.end =
            self.sentence.lower[self.at..clause.end].find(" and ").map_or(clause.end, |and| self.at + and);
        let objects = name
            .iter()
            .skip(usize::from(name.len() > 1))
            .filter(|word| *word != "message" && word.len() > 2 && !COMMON.has(word));
        objects
            .map(|word| stem(word))
            .any(|object| self.sentence.within(clause.clone()).any(|word| stem(word) == object))
    }

    /// Whether the clause quotes an argument of `call` that none of the `done` calls had.
    fn is_only_about(&self, call: &Called<'_>, done: &[&Called<'_>]) -> bool {
        let clause = &self.sentence.lower[self.sentence.clause(self.at)];
        call.arguments.as_object().into_iter().flatten().any(|(key, value)| {
            let quoted = value
                .as_str()
                .is_some_and(|text| (3..80).contains(&text.len()) && clause.contains(&text.to_lowercase()));
            let text = value.as_str().unwrap_or("");
            quoted
                && !done
                    .iter()
                    .any(|other| other.arguments[key].as_str().is_some_and(|theirs| theirs.contains(text)))
        })
    }
}

fn is_read(tool: &str) -> bool {
    let name = words::of_name(tool);
    let acts = name.first().is_some_and(|verb| FAMILIES.iter().any(|family| family.tools.has(verb)));
    // In `kill_query` and `set_status` the last word is the object, and in `order_lookup` it is the verb.
    let object = |word: &str| {
        acts && matches!(word, "query" | "check" | "view" | "count")
            || word == "status" && matches!(name[0].as_str(), "set" | "update" | "post" | "send" | "create")
    };
    name.iter().any(|word| READS.has(word) && !object(word))
}

fn is_generic(tool: &str) -> bool {
    words::of_name(tool).iter().any(|word| GENERIC.has(word))
}
