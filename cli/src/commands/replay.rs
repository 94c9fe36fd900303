//! `replay`.

use serde::Serialize;
use serde_json::Value;
use wakeloop::Kernel;
use wakeloop::domain::text::one_line;
use wakeloop::kernel::Difference;

use super::wakes;
use crate::failure::Exit;
use crate::output::{Listing, Sheet};
use crate::{Failure, Global, agents};

/// The most bytes that are shown of each side of a difference. JSON has them whole.
const SHOWN: usize = 2_000;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    entity: String,
    /// Replay only this one [default: all that still have a journal]
    wake: Option<u64>,
}

#[derive(Serialize)]
struct Replay<'a> {
    entity: &'a str,
    wake: u64,
    /// Its place among the wake's runs, from 1.
    run: usize,
    entries: usize,
    same: bool,
    difference: Option<Parting>,
}

/// Where a replay left its journal.
#[derive(Serialize)]
struct Parting {
    entry: usize,
    path: String,
    recorded: Value,
    replayed: Value,
}

pub(crate) async fn run(Args { entity, wake }: Args, global: &Global) -> Result<(), Failure> {
    let agent = agents::with_entity(global, &entity).await?;
    let no_kernel = || {
        Failure::config(format!("{} is a command, and only the kernel's runs can be replayed", agent.name()))
    };
    let kernel = agent.file.kernel().await?.ok_or_else(no_kernel)?;
    let wakes = match wake {
        Some(wake) => vec![wakes::finished(&agent, &entity, wake).await?.number],
        None => agent.wakes_with_journals(&entity).await?,
    };

    let mut replays = Vec::new();
    for wake in wakes {
        for (run, journal) in (1..).zip(Kernel::runs_of_wake(&agent, &entity, wake).await?) {
            let difference = kernel.replay(&journal).await.err().map(|difference| {
                let Difference { entry, path, recorded, replayed, .. } = *difference;
                Parting { entry, path, recorded, replayed }
            });
            let (entries, same) = (journal.entries().len(), difference.is_none());
            replays.push(Replay { entity: &entity, wake, run, entries, same, difference });
        }
    }
    if replays.is_empty() {
        let why = "an entity keeps the journals of the latest five wakes in which the kernel ran";
        return Err(Failure::new(Exit::NotFound, format!("there is no run to replay: {why}")));
    }

    let mut listing = Listing::new(global);
    listing.sheets(agent.name(), &replays, Replay::sheet)?;
    listing.finish("")?;
    match replays.iter().find(|replay| !replay.same) {
        Some(first) => {
            Err(Failure::new(Exit::Mismatch, format!("the replay of wake {} differs", first.wake)))
        }
        None => Ok(()),
    }
}

impl Replay<'_> {
    fn sheet(&self) -> Sheet {
        let Self { wake, run, entries, .. } = self;
        let shown = |value: &Value| one_line(&value.to_string(), SHOWN);
        match &self.difference {
            None => Sheet::new(format!("Wake {wake}, run {run}: the same in all {entries} entries")),
            Some(Parting { entry, path, recorded, replayed }) => {
                Sheet::new(format!("Wake {wake}, run {run}: differs at entry {entry}"))
                    .field("field", path)
                    .field("recorded", shown(recorded))
                    .field("replayed", shown(replayed))
            }
        }
    }
}
