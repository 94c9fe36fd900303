//! The tools that reach the world: asking for a wake, and the agent's governed ones.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures_util::FutureExt as _;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use super::call::Call;
use super::menu::Reply;
use crate::action::Denial;
use crate::domain::Id;
use crate::domain::text::cut;
use crate::tool::Governed;
use crate::{BoxError, Error, Signal, govern};

/// How long a call waits for its entity. Many clients give up after a minute, and the effect needs time too.
const PATIENCE: Duration = Duration::from_secs(20);
/// How often it asks again. The wake in its way may be another process's.
const POLL: Duration = Duration::from_millis(100);
/// The most of a result that goes into the model's context.
const MAX_RESULT: usize = 32_000;

type Line = tokio::sync::Mutex<()>;

/// The calls of one agent, in a line for each entity.
#[derive(Default)]
pub(super) struct Queue {
    lines: Mutex<HashMap<Id, Weak<Line>>>,
    calls: TaskTracker,
}

impl Queue {
    fn line(&self, entity: &Id) -> Arc<Line> {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        lines.retain(|_, line| line.strong_count() > 0);
        let line = lines.get(entity).and_then(Weak::upgrade).unwrap_or_default();
        lines.insert(entity.clone(), Arc::downgrade(&line));
        line
    }

    /// Waits for the calls that are under way.
    pub(super) async fn close(&self) {
        self.calls.close();
        self.calls.wait().await;
    }
}

/// Asks the agent to wake for an entity soon, and returns without waiting. list_wakes shows the result later.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Wake {
    /// What to tell the agent: text, or any JSON.
    signal: Option<Value>,
    /// Names this request, so that sending it again adds nothing.
    id: Option<String>,
}

/// It is always a signal, since a person's call would break quiet hours and a back-off. The kind is fixed,
/// so that a model can't pass for a webhook or use up the id of a delivery.
pub(super) async fn wake(Wake { signal, id }: Wake, call: Call) -> Reply {
    let signal = Signal::new("mcp", signal.unwrap_or("A wake was asked for.".into()));
    let signal = Signal { id: id.filter(|id| !id.is_empty()), ..signal };
    let ticket = call.handle().wake_if_started(&call.entity().await?, signal).await?;
    Ok(json!(ticket.ok_or("Not done: the entity is stopped, and only a person can start it.")?))
}

/// Runs as a task of its own, since an effect that was dropped along with its client would be left unknown.
pub(super) async fn act(tool: Governed, arguments: Value, call: Call) -> Reply {
    let (entity, calls) = (call.entity().await?, call.session.desk.queue.calls.clone());
    let acting = calls.spawn(async move {
        match in_turn(&tool, arguments, &entity, &call).await {
            Ok(Value::String(text)) => Ok(cut(&text, MAX_RESULT).into()),
            Ok(result) => Ok(cut(&result.to_string(), MAX_RESULT).into()),
            Err(error) => Err(explain(error, &entity, &call).await),
        }
    });
    acting.await?
}

/// Calls the tool once the entity is free. Only the wait can be given up.
async fn in_turn(tool: &Governed, arguments: Value, entity: &Id, call: &Call) -> Reply {
    let (handle, session) = (call.handle(), &call.session);
    let _counted = session.caller.keep_open()?;
    let out_of_patience = handle.clock().sleep(PATIENCE);
    let mut give_up = Box::pin(async {
        tokio::select! {
            () = out_of_patience => Error::Busy(entity.clone()),
            () = call.abandoned.cancelled() => Error::Busy(entity.clone()),
            () = session.app.closing().cancelled() => Error::ShutDown,
        }
    });
    let line = session.desk.queue.line(entity);
    let _first = tokio::select! {
        first = line.lock() => first,
        why = &mut give_up => return Err(why.into()),
    };
    loop {
        if let Some(why) = (&mut give_up).now_or_never() {
            return Err(why.into());
        }
        match handle
            .call_tool(entity, tool, arguments.clone(), session.caller.name(), session.caller.runs()?)
            .await
        {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Busy(_))) => {
                tokio::time::sleep(POLL).await
            }
            result => return result,
        }
    }
}

/// Adds what the envelope's own words leave open for a model that is in no wake.
async fn explain(error: BoxError, entity: &Id, call: &Call) -> BoxError {
    let until = async || Some(call.handle().read(entity, |_| Vec::new()).await.ok()?.entity.visit?.until);
    let text = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(govern::Error::Denied(Denial::WakeCap { .. } | Denial::Cap { .. })), _) => until()
            .await
            .map(|until| format!("{error} For caps per wake, all calls until {until:.0} count as one wake.")),
        (_, Some(Error::Full { .. })) => {
            until().await.map(|until| format!("Not done: {error}. Make no more until {until:.0}."))
        }
        (_, Some(Error::Busy(_) | Error::ShutDown | Error::Unavailable(_))) => {
            Some(format!("Not done: {error}. Nothing happened, so try again in a while."))
        }
        _ => None,
    };
    text.map_or(error, Into::into)
}
