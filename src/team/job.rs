//! The slow work, which runs off the bus.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::turn::MAX_TEXT;
use super::{Call, Kind};
use crate::agent::{Agent, Wake};
use crate::compose::{Answer, isolated};
use crate::domain::BoxError;
use crate::domain::action::Action;
use crate::domain::text::{cut, describe};
use crate::govern::Gate;
use crate::model::{Model, Request};
use crate::tool::Tool;

/// For a tool that only reads, and has no limit of its own. The envelope keeps an action's time.
const READ_TIMEOUT: Duration = Duration::from_mins(1);

pub(super) enum Job {
    Infer(Arc<dyn Model>, Request),
    Call(Arc<dyn Tool>, Call),
    Run(Arc<dyn Agent>, String),
}

/// The event that a job ends in, and all of an agent's answer.
pub(super) type Ended = Result<(Kind, Option<Answer>), BoxError>;

/// An action within a job, such as a seated agent's, that waits for the guards.
pub(super) struct Petition {
    pub(super) seat: usize,
    pub(super) call: Call,
    pub(super) verdict: oneshot::Sender<Result<(), String>>,
}

impl Job {
    pub(super) async fn run(self, id: &str, seat: usize, wake: &Wake, bus: mpsc::Sender<Petition>) -> Ended {
        let vetted = if let Self::Call(_, call) = &self { Some(call.clone()) } else { None };
        let its_wake = wake.for_errand(id).behind(guards(seat, wake, vetted, bus));
        match self {
            Self::Infer(model, request) => {
                let work = async move {
                    let reply = its_wake.meter(model.clone()).complete(&request).await?;
                    Ok((Kind::Reply(model.name().into(), reply), None))
                };
                isolated(wake, None, work).await
            }
            Self::Call(tool, call) => {
                let timeout = (!tool.has_effects()).then(|| tool.time_limit().unwrap_or(READ_TIMEOUT));
                let arguments = call.arguments.clone();
                let work = async move { Ok(its_wake.call_unrecorded(&tool, arguments).await) };
                let ran = isolated(wake, timeout, work).await;
                let (text, failed) = ran.unwrap_or_else(|error| (describe(&*error), true));
                let text = cut(&text, Wake::MAX_RESULT).into_owned();
                Ok((Kind::Result(call, if failed { Err(text) } else { Ok(text) }), None))
            }
            Self::Run(agent, input) => {
                let work = async move { Answer::of(&*agent, &its_wake.with_input(input)).await };
                let mut answer = isolated(wake, None, work).await?;
                let kind = match std::mem::take(&mut answer.output).trim() {
                    "" => Kind::Reasoning("It has nothing to say.".into()),
                    output => Kind::Message(cut(output, MAX_TEXT).into()),
                };
                Ok((kind, Some(answer)))
            }
        }
    }
}

/// Puts each action before the guards, but for the one that is the call which they have passed.
fn guards(seat: usize, wake: &Wake, vetted: Option<Call>, bus: mpsc::Sender<Petition>) -> Gate {
    let part = wake.part().map(String::from);
    Gate::new(move |action| {
        let is_vetted = vetted.as_ref().is_some_and(|call| covers(call, action)) && action.part == part;
        let (bus, tool, arguments) = (bus.clone(), action.kind.clone(), (*action.arguments).clone());
        Box::pin(async move {
            if !is_vetted {
                let (verdict, given) = oneshot::channel();
                let call = Call { id: String::new(), tool, arguments };
                // If the bus has gone, the petition is dropped, and no verdict comes.
                _ = bus.send(Petition { seat, call, verdict }).await;
                given.await.unwrap_or_else(|_| Err("the team's run is over".into()))?;
            }
            Ok(None)
        })
    })
}

/// A governed tool takes some arguments out of a call, and changes none.
fn covers(call: &Call, action: &Action) -> bool {
    let same = match action.arguments.as_object() {
        Some(fields) => fields.iter().all(|(name, value)| call.arguments.get(name) == Some(value)),
        None => *action.arguments == call.arguments,
    };
    same && call.tool == action.kind
}
