//! `approve`, `deny`, `answer` and `resolve`.

use wakeloop::Error;
use wakeloop::action::{ActionId, ActionRecord};
use wakeloop::server::view::Action;

use crate::agents::{self, Agent};
use crate::{Failure, Global, input, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Decision {
    /// The id that `wakeloop approvals` shows
    id: ActionId,
    /// Who decides, for the audit trail [default: the OS user]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Deny {
    #[command(flatten)]
    decision: Decision,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Debug, clap::Args)]
pub(crate) struct Answer {
    #[command(flatten)]
    decision: Decision,
    /// The answer
    #[arg(allow_negative_numbers = true)]
    text: String,
}

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("finding").required(true))]
pub(crate) struct Resolve {
    #[command(flatten)]
    decision: Decision,
    /// It happened
    #[arg(long, group = "finding")]
    done: bool,
    /// It did not, so the agent may try again
    #[arg(long, group = "finding")]
    not_done: bool,
    /// What it gave, as JSON or @FILE
    #[arg(long, value_name = "JSON", conflicts_with = "not_done")]
    result: Option<String>,
}

pub(crate) async fn approve(decision: Decision, global: &Global) -> Result<(), Failure> {
    decision.make(global, async |agent, id, by| agent.approve(id, by).await).await
}

pub(crate) async fn deny(Deny { decision, reason }: Deny, global: &Global) -> Result<(), Failure> {
    let reason = reason.as_deref().unwrap_or("no reason given");
    decision.make(global, async |agent, id, by| agent.deny(id, by, reason).await).await
}

pub(crate) async fn answer(Answer { decision, text }: Answer, global: &Global) -> Result<(), Failure> {
    decision.make(global, async |agent, id, by| agent.answer(id, by, &text).await).await
}

pub(crate) async fn resolve(
    Resolve { decision, done, result, .. }: Resolve,
    global: &Global,
) -> Result<(), Failure> {
    if !done {
        return decision.make(global, async |agent, id, by| agent.resolve_not_done(id, by).await).await;
    }
    let result = result.map(|result| input::json("--result", &result)).transpose()?.unwrap_or_default();
    decision.make(global, async |agent, id, by| agent.resolve_done(id, by, result).await).await
}

impl Decision {
    async fn make(
        self,
        global: &Global,
        decide: impl AsyncFnOnce(&Agent, &ActionId, &str) -> Result<ActionRecord, Error>,
    ) -> Result<(), Failure> {
        let nameless =
            |error| Failure::config(format!("the OS user has no name ({error}): say who decides, with --by"));
        let by = self.by.map_or_else(whoami::username, Ok).map_err(nameless)?;
        let agent = agents::with_action(global, &self.id).await?;
        let action = Action::from(&decide(&agent, &self.id, &by).await?);
        output::done(global, agent.name(), &action, &format!("{}: {}", action.id, action.outcome))
    }
}
