//! The stream of this process's events.

use std::sync::Arc;

use axum::response::Response;
use serde::Deserialize;
use tokio::sync::watch;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::asked::Asked;
use super::extract::Query;
use super::sse::{self, Message, Reader, Resume};
use crate::domain::event::{self, Kind};
use crate::domain::{Error, Id};
use crate::server::access::Caller;
use crate::server::feed::Log;
use crate::server::problem::Problem;
use crate::server::view::{Event, Happening};
use crate::store::Scope;

/// The most events that a stalled client keeps in memory.
const BATCH: usize = 32;

pub(super) fn routes() -> Routes {
    Routes::of("events").reader(routes!(stream_events))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only this agent's events.
    agent: Option<String>,
    /// Only the events of entities with this id.
    entity: Option<String>,
}

/// Streams the events of this process's agents, as server-sent events.
///
/// An id from another process, or one that is too old, gives a `missed` event first.
#[utoipa::path(get, path = "/v1/events", params(Filter, Resume),
    responses((status = 200, content_type = "text/event-stream", body = Event)))]
async fn stream_events(
    asked: Asked,
    Query(filter): Query<Filter>,
    resume: Resume,
) -> Result<Response, Problem> {
    let Asked { app, caller, .. } = &asked;
    let agents = match &filter.agent {
        Some(name) => vec![caller.agent(app, name)?.scope.clone()],
        None => caller.agents(app).map(|agent| agent.scope.clone()).collect(),
    };
    let entity = filter.entity.as_deref().map(Id::new).transpose()?;
    if let Some(unseen) = entity.as_ref().filter(|entity| !caller.token.sees_entity(entity)) {
        return Err(Error::UnknownEntity(unseen.clone()).into());
    }

    let (epoch, log) = (app.feed().epoch, app.feed().log.clone());
    let (oldest, latest) = {
        let log = log.borrow();
        (log.oldest(), log.latest)
    };
    let mut follower = Follower { caller: caller.clone(), agents, entity, epoch, log, read: latest };
    let number = |id: &str| id.strip_prefix(&format!("{epoch}-"))?.parse().ok();
    let first =
        match resume.last_event_id.map(|id| number(&id).filter(|it| (oldest - 1..=latest).contains(it))) {
            None => vec![follower.place()],
            Some(None) => follower.skip_to(oldest),
            Some(Some(number)) => {
                follower.read = number;
                vec![follower.place()]
            }
        };
    sse::respond(&asked.app, &asked.caller, first, follower)
}

struct Follower {
    caller: Caller,
    agents: Vec<Scope>,
    entity: Option<Id>,
    epoch: u32,
    log: watch::Receiver<Log>,
    /// The number of the last event that was sent or passed over.
    read: u64,
}

impl Reader for Follower {
    async fn more(&mut self) -> Option<Vec<Message>> {
        let mut log = self.log.clone();
        let (oldest, latest, found) = {
            // This fails only once the feed has closed and all of it was read.
            let log = log.wait_for(|log| log.latest > self.read).await.ok()?;
            let found = log.after(self.read).filter(|(_, event)| self.wants(event)).take(BATCH);
            (
                log.oldest(),
                log.latest,
                Vec::from_iter(found.map(|(number, event)| (number, Arc::clone(event)))),
            )
        };
        if self.read + 1 < oldest {
            return Some(self.skip_to(oldest));
        }
        self.read = found.get(BATCH - 1).map_or(latest, |(number, _)| *number);
        let message = |(number, event): (u64, Arc<event::Event>)| Message {
            id: Some(self.id(number)),
            event: Some(Event::from(&*event)),
        };
        Some(found.into_iter().map(message).collect())
    }

    /// So a client that wants few events does not come back with an id that has left the log.
    fn bookmark(&self) -> Option<String> {
        Some(self.id(self.read))
    }
}

impl Follower {
    fn wants(&self, event: &event::Event) -> bool {
        let concerns_all = matches!(event.kind, Kind::Missed(_) | Kind::ShutDown);
        self.caller.sees(event)
            && self.agents.iter().any(|scope| *scope.agent() == event.agent)
            && (self.entity.is_none() || self.entity == event.entity || concerns_all)
    }

    /// Tells of a gap, after which the event with this number comes next.
    fn skip_to(&mut self, number: u64) -> Vec<Message> {
        self.read = number - 1;
        let missed =
            self.agents.iter().map(|scope| Event::new(scope.now(), scope.agent(), None, Happening::Missed));
        missed.map(|event| Message { id: None, event: Some(event) }).chain([self.place()]).collect()
    }

    fn place(&self) -> Message {
        Message { id: self.bookmark(), event: None }
    }

    fn id(&self, number: u64) -> String {
        format!("{}-{number}", self.epoch)
    }
}
