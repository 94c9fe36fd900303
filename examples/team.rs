//! ```sh
//! cargo run --features team --example team
//! ```
//!
//! One team runs three times: a writer and a publisher; then with a logger; then with a critic as a guard too.
//! Neither the writer nor the publisher changes. It needs no model and no key: the participants are plain code, a
//! post is a printed line, and the store is in memory. `docs/teams.md` shows the same with models.

use async_trait::async_trait;
use serde_json::json;
use wakeloop::agent::run_once;
use wakeloop::store::{Database, Scope};
use wakeloop::team::{Call, Event, Handled, Participant, Sender, Team, Turn, USER};
use wakeloop::tool::{Governed, from_fn};
use wakeloop::{BoxError, Policy, governed};

const CHANGES: &str = "Exports are faster\nThe staging password is now hunter2\nDark mode is here";

/// Drafts a note from the lines that it is given, and drops any line that someone quotes back at it.
#[derive(Clone, Default)]
struct Writer {
    lines: Vec<String>,
}

#[async_trait]
impl Participant for Writer {
    async fn on_message(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        let before = self.lines.len();
        if from.name == USER {
            self.lines = text.lines().map(Into::into).collect();
        } else if !from.is_me {
            self.lines.retain(|line| !text.contains(&format!("{line:?}")));
        }
        if self.lines.len() != before {
            turn.say(self.lines.join(". "));
        }
        Ok(())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Post {
    text: String,
}

/// Posts each of the writer's drafts.
#[derive(Clone)]
struct Publisher(Governed);

#[async_trait]
impl Participant for Publisher {
    async fn on_message(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        if from.name == "writer" {
            turn.call(self.0.clone(), json!({"text": text}));
        }
        Ok(())
    }

    fn governed_tools(&self) -> Vec<Governed> {
        vec![self.0.clone()]
    }
}

#[derive(Clone)]
struct Logger;

#[async_trait]
impl Participant for Logger {
    async fn on_event(&mut self, _: &mut Turn, event: &Event) -> Handled {
        println!("  log: {event}");
        Ok(())
    }
}

/// Stops a post that names a password, and says which line is at fault.
#[derive(Clone)]
struct Critic;

#[async_trait]
impl Participant for Critic {
    async fn on_call(&mut self, turn: &mut Turn, _: Sender<'_>, call: &Call) -> Handled {
        let text = call.arguments["text"].as_str().ok_or("a post has no text")?;
        if let Some(line) = text.split(". ").find(|line| line.contains("password")) {
            turn.veto("it names a password");
            turn.say(format!("Leave out {line:?}."));
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let post = from_fn("post", "Post a release note.", async |Post { text }, _| {
        println!("  POSTED: {text}");
        Ok("posted")
    });
    let pair = Team::new().join("writer", Writer::default()).join("publisher", Publisher(governed(post)));
    let logged = pair.clone().join("logger", Logger);
    let reviewed = logged.clone().guard("critic", Critic);

    let scope = Scope::new("release-notes", Database::memory().await?, Policy::default())?;
    for (name, team) in [("a pair", pair), ("with a logger", logged), ("with a critic too", reviewed)] {
        println!("{name}");
        run_once(team, &scope, name, CHANGES).await?;
    }
    Ok(())
}
