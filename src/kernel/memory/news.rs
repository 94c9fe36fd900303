//! What a task is about. It is read from the task's text and not from the wake, so that a redaction holds.

use super::record::MAX_TEXT;

/// The sections of a report, each with the marks of which a line must have one.
const NEW: [(&str, &[&str]); 5] = [
    ("", &["It is time for the appointment "]),
    ("Signals", &["- "]),
    ("Sources", &["\" changed: "]),
    ("Follow-ups that are still open", &[" (DUE NOW", " (OVERDUE"]),
    ("Decided since you last heard", &["- "]),
];
const GOALS: [(&str, &[&str]); 1] = [("Goals", &["- Goal \"", "  Title: ", "  Objective: "])];

/// A task without the wording that every report has.
pub(super) struct Topic<'a> {
    /// Each thing that is new, from its first quote on. For a task that is no report, that task.
    pub(super) news: Vec<&'a str>,
    goals: Vec<&'a str>,
    pub(super) is_report: bool,
}

impl<'a> Topic<'a> {
    pub(super) fn of(task: &'a str) -> Self {
        let is_report = task.lines().any(|line| line.starts_with("# Wake ")) && task.contains("\n## Goals\n");
        match is_report {
            true => Self { news: lines(task, &NEW), goals: lines(task, &GOALS), is_report },
            false => Self { news: vec![task], goals: Vec::new(), is_report },
        }
    }

    /// What to search for. The goals have a cue of their own, or they would blur the news.
    pub(super) fn cues(&self) -> Vec<String> {
        if !self.is_report {
            return cues(&self.news, 1);
        }
        let gists = |lines: &[&str]| Vec::from_iter(lines.iter().map(|line| gist(line)));
        [cues(&gists(&self.news), 2), cues(&gists(&self.goals), 1)].concat()
    }
}

/// The texts as `most` cues, in each of which they get equal room.
pub(super) fn cues(texts: &[impl AsRef<str>], most: usize) -> Vec<String> {
    let joined = |texts: &[_]| {
        let room = MAX_TEXT / texts.len();
        let texts = texts.iter().map(AsRef::<str>::as_ref);
        Vec::from_iter(texts.map(|text| &text[..text.floor_char_boundary(room)])).join(" ")
    };
    texts.chunks(texts.len().div_ceil(most).max(1)).map(joined).collect()
}

fn lines<'a>(report: &'a str, sections: &[(&str, &[&str])]) -> Vec<&'a str> {
    let mut heading = "";
    let wanted = report.lines().filter(|line| {
        heading = line.strip_prefix("## ").unwrap_or(heading);
        sections.iter().any(|(name, marks)| *name == heading && marks.iter().any(|mark| line.contains(mark)))
    });
    wanted.filter_map(|line| Some(&line[line.find('"')?..])).collect()
}

/// A line's quoted texts and its JSON's values, with prose before ids and addresses. Keys are left out, since every
/// payload of a kind has the same.
pub(super) fn gist(line: &str) -> String {
    let (mut values, mut rest) = (Vec::new(), line);
    while let Some(from) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[from..]).into_iter::<String>();
        // The report may have cut the line short.
        let Some(Ok(text)) = strings.next() else {
            values.push(rest[from + 1..].into());
            break;
        };
        rest = &rest[from + strings.byte_offset()..];
        match rest.strip_prefix(':').filter(|value| !value.starts_with(' ')) {
            Some(value) => values.push(value.chars().take_while(char::is_ascii_digit).collect()),
            None => values.push(text),
        }
    }
    values.retain(|value: &String| !value.is_empty());
    values.sort_by_key(|value| !value.contains(' '));
    values.join(" ")
}
