//! Watches a git repository and reports each new commit, once.
//!
//! ```sh
//! cargo run --example watch_repo            # this repository
//! cargo run --example watch_repo -- PATH    # another
//! ```
//!
//! Reports go to standard output, and the narration to standard error. State is in `./wakeloop.db`.
//! With a provider's key or URL in the environment, the kernel writes the reports on that model, which also
//! sets the pace.

mod git;

use std::io::Write as _;
use std::process::ExitCode;

use async_trait::async_trait;
use serde_json::json;
use wakeloop::action::Denial;
use wakeloop::kernel::Ending;
use wakeloop::model::{self, Provider};
use wakeloop::tool::{self, Context};
use wakeloop::{Action, Agent, BoxError, Goal, Kernel, Limits, Model, Transcript, Wake, govern, proactive};

use crate::git::{Commit, Repository};

const GOAL: &str = "Report new commits";
const COMMITS_PER_WAKE: usize = 10;

#[tokio::main]
async fn main() -> ExitCode {
    watch()
        .await
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn watch() -> Result<(), BoxError> {
    let path = std::env::args_os().nth(1).unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let repository = Repository::containing(path.as_ref()).await?;
    let model = model::from_env()?;

    let builder = proactive("watch-repo", Watcher { writer: model.clone().map(writer).transpose()? })
        .goal(
            Goal::new(GOAL, "Report each commit once. Come back sooner while people are committing.")
                .pinned(),
        )
        .limits(Limits::default().lease("3s"));
    let builder = match model {
        Some(model) => {
            eprintln!("Reports and reflection are by the model {}.", model.name());
            // Looking is free and the model is not, so it is called only when there is news.
            let has_news =
                async |wake: Wake| Ok(last_seen(&wake).is_none() || !unreported(&wake).await?.is_empty());
            builder.reflect_with(model).should_wake(has_news).cadence("10s", "2m")
        }
        None => {
            eprintln!("No model is configured, so the agent is plain Rust and reflection is by rules.");
            builder.cadence("2s", "30s")
        }
    };
    let handle = builder.build().await?;

    // A worker runs every entity that is in its store, and this run is about one repository.
    for other in handle.entities(None, 1_000).await?.iter().filter(|it| it.id != repository.path()) {
        handle.stop(&other.id).await?;
    }

    handle.start(repository.path()).await?;
    handle.wake(repository.path()).await?;
    tokio::signal::ctrl_c().await?;
    handle.shutdown().await;
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Hash {
    /// The commit's hash.
    hash: String,
}

fn writer(model: Provider) -> Result<Kernel, wakeloop::Error> {
    let diff =
        tool::from_fn("read_diff", "Read what a commit changed.", async |Hash { hash }, context: Context| {
            Repository::at(context.entity().ok_or("there is no repository")?).diff(&hash).await
        });
    let instructions = "Tell a busy team about this commit, in one sentence. Read its diff only if its message says too little.";
    Kernel::builder(model).instructions(instructions).tool(diff).max_steps(5).build()
}

struct Watcher {
    writer: Option<Kernel>,
}

#[async_trait]
impl Agent for Watcher {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let commits = unreported(&wake).await?;
        let mut reported = 0;
        for commit in &commits {
            let text = self.describe(&wake, commit).await?;
            let line = format!("{} {}\n", &commit.hash[..8], text.replace(char::is_control, " "));
            let action = Action::new("report", json!({"text": text})).subject(commit.hash.as_str()).once();
            match wake.perform(action, async |_| Ok(std::io::stdout().write_all(line.as_bytes())?)).await {
                Ok(_) => reported += 1,
                // An earlier wake reported it, or was killed as it did so.
                Err(govern::Error::Denied(Denial::Repeat { .. } | Denial::Unresolved { .. })) => {}
                Err(error) => return Err(error.into()),
            }
        }
        let last = commits.last().map(|commit| commit.hash.clone()).or(last_seen(&wake));
        wake.note(GOAL, last.as_deref().unwrap_or(git::BEGINNING));
        Ok(Transcript::new(format!("New commits: {reported}.")).changed(!commits.is_empty()))
    }
}

impl Watcher {
    async fn describe(&self, wake: &Wake, commit: &Commit) -> Result<String, BoxError> {
        let Commit { hash, author, subject, changes } = commit;
        let plain = format!("{author}: {subject}");
        let Some(writer) = &self.writer else { return Ok(plain) };
        let facts = json!({"hash": &hash[..12], "author": author, "message": subject, "changes": changes});
        match writer.run_in(wake, facts.to_string()).await?.answer() {
            Ok(text) => Ok(text.trim().into()),
            // Another wake would do no better, and the commit must still be reported.
            Err(ending @ (Ending::Abstained(_) | Ending::Stuck(_) | Ending::OutOfSteps)) => {
                wake.warn(format!("reported a commit in its own words, because {ending}"));
                Ok(plain)
            }
            Err(ending) => Err(ending.into()),
        }
    }
}

/// The goal's scratchpad holds the last commit that was seen.
fn last_seen(wake: &Wake) -> Option<String> {
    wake.goals()
        .into_iter()
        .find(|goal| goal.key == GOAL)
        .map(|goal| goal.scratchpad)
        .filter(|it| !it.is_empty())
}

async fn unreported(wake: &Wake) -> Result<Vec<Commit>, BoxError> {
    Repository::at(wake.entity()).commits_after(&last_seen(wake).unwrap_or_default(), COMMITS_PER_WAKE).await
}
