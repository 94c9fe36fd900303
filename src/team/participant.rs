use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{Call, Event, Kind, Sender, Turn};
use crate::agent::Wake;
use crate::domain::BoxError;
use crate::model::Reply;
use crate::tool::Governed;

/// How a handler ends. An error removes its participant.
pub type Handled = Result<(), BoxError>;

/// One of a team. Every handler does nothing by default.
///
/// # Contract
///
/// - It is told of one event at a time, its own too, in the order that all see.
/// - A handler is brief. It asks for model calls and tools through its [`Turn`], and hears of them as events.
/// - If a handler fails, panics or takes too long, what it asked for is dropped and its participant leaves.
/// - After a crash a fresh clone is told the journaled events again. It must ask for the same things in the same
///   order, and those that had finished are then not done again. So it decides by the events alone.
#[async_trait]
#[allow(unused_variables, reason = "the names are documentation")]
pub trait Participant: Send + 'static {
    /// Any event, before the handler for its kind.
    async fn on_event(&mut self, turn: &mut Turn, event: &Event) -> Handled {
        Ok(())
    }

    /// Someone joined.
    async fn on_join(&mut self, turn: &mut Turn, who: Sender<'_>) -> Handled {
        Ok(())
    }

    /// Someone else left.
    async fn on_leave(&mut self, turn: &mut Turn, who: Sender<'_>) -> Handled {
        Ok(())
    }

    /// Someone spoke.
    async fn on_message(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        Ok(())
    }

    /// Someone thought aloud.
    async fn on_reasoning(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        Ok(())
    }

    /// Someone's model replied.
    async fn on_reply(&mut self, turn: &mut Turn, from: Sender<'_>, reply: &Reply) -> Handled {
        Ok(())
    }

    /// Someone wants a tool called. A guard may [veto](Turn::veto) it here.
    async fn on_call(&mut self, turn: &mut Turn, from: Sender<'_>, call: &Call) -> Handled {
        Ok(())
    }

    /// Someone's call has ended, or was vetoed.
    async fn on_result(
        &mut self,
        turn: &mut Turn,
        from: Sender<'_>,
        call: &Call,
        result: Result<&str, &str>,
    ) -> Handled {
        Ok(())
    }

    /// Someone's handler, model call or agent failed.
    async fn on_error(&mut self, turn: &mut Turn, from: Sender<'_>, error: &str) -> Handled {
        Ok(())
    }

    /// The names that it waits to hear from, so that the team can refuse one that is misspelt.
    fn listens_to(&self) -> &[String] {
        &[]
    }

    /// The governed tools that it may call, through which a later wake runs what a person has approved.
    fn governed_tools(&self) -> Vec<Governed> {
        Vec::new()
    }

    /// One that runs an agent passes on [`Agent::screen`](crate::Agent::screen), before the team begins.
    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        None
    }
}

pub(super) async fn tell(participant: &mut dyn Participant, turn: &mut Turn, event: &Event) -> Handled {
    let from = Sender { name: &event.from, is_me: event.from == turn.name() };
    participant.on_event(turn, event).await?;
    match &event.kind {
        Kind::Joined => participant.on_join(turn, from).await,
        Kind::Left => participant.on_leave(turn, from).await,
        Kind::Message(text) => participant.on_message(turn, from, text).await,
        Kind::Reasoning(text) => participant.on_reasoning(turn, from, text).await,
        Kind::Reply(_, reply) => participant.on_reply(turn, from, reply).await,
        Kind::Call(call) => participant.on_call(turn, from, call).await,
        Kind::Result(call, result) => {
            participant.on_result(turn, from, call, result.as_deref().map_err(String::as_str)).await
        }
        Kind::Error(error) => participant.on_error(turn, from, error).await,
    }
}
