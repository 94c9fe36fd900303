//! What a run that has ended leaves in memory.

use std::fmt::Write as _;

use super::edit::Edit;
use super::news::{Topic, gist};
use super::{Kind, Memories, Record, tools};
use crate::domain::goal::Author;
use crate::domain::text::cut;
use crate::domain::{Digest, Error};
use crate::kernel::{Ending, Scene, Standing, State};

/// The room for each of an episode's parts: its cause, its calls and its end.
const PART: usize = 400;
/// How many runs are remembered as counted. A wake may have one for each goal.
const LATEST_RUNS: usize = 64;
/// A recalled memory's last use is written down once it is this many runs old, which spares most writes.
const STALE_USE: u64 = 10;

/// Writes the episode, and what the run showed of the memories that were `recalled` for it. A run that is resumed
/// after that writes nothing.
pub(super) async fn keep(
    memories: &Memories,
    run: Scene<'_>,
    ending: &Ending,
    recalled: &[u64],
) -> Result<(), Error> {
    let name = Digest::of_text(&format!("{}/{}", run.0.id, run.turn.began)).short();
    let episode = told(&run, ending).map(|text| Record::draft(Kind::Episodic, &text, Author::Model));
    let mut episode = episode.transpose()?.map(|it| Record { untrusted: memories.writes_untrusted, ..it });
    loop {
        let mut edit = Edit::begin(memories).await?;
        let head = &mut edit.index.head;
        if head.latest_runs.contains(&name) {
            return Ok(());
        }
        head.runs += 1;
        head.latest_runs.insert(0, name);
        head.latest_runs.truncate(LATEST_RUNS);
        let runs = head.runs;

        for mut stored in edit.get(recalled).await? {
            match stored.record.kind {
                Kind::Procedural if let Some(worked) = followed(&stored.record.text, &run, ending) => {
                    stored.record.worked += u32::from(worked);
                    stored.record.failed += u32::from(!worked);
                }
                Kind::Semantic | Kind::Procedural if stored.run + STALE_USE <= runs => {}
                _ => continue,
            }
            stored.run = runs;
            edit.put(stored);
        }
        edit.add(episode.as_slice()).await?;
        match edit.commit().await {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            // The run must still count, or notes would never run out.
            Err(error @ Error::Full { .. }) if episode.take().is_some() => {
                memories.warn("lack this run", error)
            }
            Err(error) => return Err(error),
        }
    }
}

/// `None` for a wake in which nothing was new and nothing was called.
fn told(run: &State, ending: &Ending) -> Option<String> {
    let Topic { news, is_report, .. } = Topic::of(&run.opening()?.task.text);
    // A copy of a memory would outlive its deletion.
    let calls = Vec::from_iter(run.calls_of_turn().filter(|made| !tools::NAMES.contains(&&*made.call.name)));
    if news.is_empty() && calls.is_empty() {
        return None;
    }
    let mut text = String::new();
    for line in news.iter().take(4) {
        let room = PART / news.len().min(4);
        let line = if is_report && line.len() > room { gist(line) } else { (*line).into() };
        _ = writeln!(text, "{}: {}", if is_report { "News" } else { "Task" }, cut(&line, room));
    }
    for made in &calls[calls.len().saturating_sub(4)..] {
        let room = PART / calls.len().min(4);
        let (arguments, result) =
            (made.call.arguments.to_string(), made.observation.map_or("", |it| it.shown()));
        let (name, standing) = (cut(&made.call.name, 64), made.standing());
        _ = writeln!(text, "Called {name} {}: {standing:?}, {}", cut(&arguments, room), cut(result, room));
    }
    Some(match ending {
        Ending::Answered(answer) => format!("{text}Answered: {}", cut(answer, PART)),
        other => format!("{text}Ended: {}", cut(&other.to_string(), PART)),
    })
}

/// Whether a procedure worked, if the run followed it: that is, called every tool that it names.
fn followed(procedure: &str, run: &State, ending: &Ending) -> Option<bool> {
    let words = Vec::from_iter(procedure.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')));
    let named = run.tools().iter().filter(|tool| words.contains(&&*tool.name));
    let last_calls = named.map(|tool| run.calls_of_turn().filter(|made| made.call.name == tool.name).last());
    let last_calls = last_calls.collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())?;
    let went_well =
        last_calls.iter().all(|made| matches!(made.standing(), Standing::Done | Standing::Pending));
    Some(went_well && matches!(ending, Ending::Answered(_)))
}
