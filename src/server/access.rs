//! Who is calling, and what they may see and do.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use subtle::ConstantTimeEq as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::app::{App, Hosted};
use super::problem::Problem;
use super::{Error, Role, Token, session};
use crate::domain::event::{Event, Kind};
use crate::domain::{Digest, Id};

/// How many streams and waits a token may have open.
const MAX_OPEN: usize = 100;

#[derive(Debug)]
pub(super) struct Access(Vec<Caller>);

/// The holder of a token. A handler reaches agents only through it, so that none forgets its limits.
#[derive(Clone, Debug)]
pub(super) struct Caller {
    pub(super) token: Arc<Token>,
    limiter: Arc<DefaultDirectRateLimiter>,
    open: Arc<Semaphore>,
}

impl Access {
    pub(super) fn new(tokens: Vec<Token>, on_loopback: bool) -> Result<Self, Error> {
        let mut callers: Vec<Caller> = Vec::new();
        for token in tokens {
            let limiter = RateLimiter::direct(Quota::per_second(token.check(on_loopback)?));
            if let Some(twin) = callers.iter().find(|it| it.token.digest == token.digest) {
                let names = (&twin.token.name, &token.name);
                return Err(Error::Setting(format!(
                    "the tokens {:?} and {:?} are the same",
                    names.0, names.1
                )));
            }
            let open = Semaphore::new(MAX_OPEN).into();
            callers.push(Caller { token: token.into(), limiter: limiter.into(), open });
        }
        Ok(Self(callers))
    }

    pub(super) fn callers(&self) -> &[Caller] {
        &self.0
    }

    /// By a bearer token or, failing that, a session's cookie.
    pub(super) fn identify(&self, method: &Method, headers: &HeaderMap) -> Result<Caller, Problem> {
        let caller = match bearer(headers).map(Digest::of_text) {
            Some(given) => self.0.iter().find(|it| it.token.digest.bytes().ct_eq(given.bytes()).into()),
            None => session::holder(self, method, headers)?,
        };
        let caller =
            caller.ok_or_else(|| Problem::unauthorized("send a valid token as `Authorization: Bearer`"))?;
        caller.limiter.check().map_err(|_| Problem::too_fast("this token"))?;
        Ok(caller.clone())
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) =
        std::str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret.trim())
}

/// Refuses strangers before their bodies are read.
pub(super) async fn guard(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let caller = app.access().identify(request.method(), request.headers())?;
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::unauthorized("this route is not guarded"))
    }
}

impl Caller {
    pub(super) fn name(&self) -> &str {
        &self.token.name
    }

    pub(super) fn has(&self, role: Role) -> bool {
        self.token.roles.contains(&role)
    }

    pub(super) fn require(&self, role: Role) -> Result<&Self, Problem> {
        let refusal = || forbidden(format!("this takes the {} role", format!("{role:?}").to_lowercase()));
        self.has(role).then_some(self).ok_or_else(refusal)
    }

    /// Counts a stream or a wait against the token, until the permit is dropped.
    pub(super) fn keep_open(&self) -> Result<OwnedSemaphorePermit, Problem> {
        let refusal = |_| Problem::too_many(format!("this token has {MAX_OPEN} streams and waits open"));
        self.open.clone().try_acquire_owned().map_err(refusal)
    }

    pub(super) fn sees_all_entities(&self) -> bool {
        self.token.entities.is_none()
    }

    pub(super) fn agents<'a>(&self, app: &'a App) -> impl Iterator<Item = &'a Hosted> {
        app.agents().values().filter(|agent| self.token.sees_agent(agent.name()))
    }

    /// The agent, for a listing that the caller's limits will be applied to.
    pub(super) fn agent<'a>(&self, app: &'a App, agent: &str) -> Result<&'a Hosted, Problem> {
        let found = app.agents().get(agent).filter(|_| self.token.sees_agent(agent));
        found.ok_or_else(|| Problem::not_found("there is no such agent"))
    }

    /// The agent, for what spans all its entities.
    pub(super) fn whole_agent<'a>(&self, app: &'a App, agent: &str) -> Result<&'a Hosted, Problem> {
        let agent = self.agent(app, agent)?;
        self.sees_all_entities()
            .then_some(agent)
            .ok_or_else(|| forbidden("this token is limited to some entities"))
    }

    /// The agent of an entity. One that the caller may not see is like one that does not exist.
    pub(super) fn entity<'a>(&self, app: &'a App, agent: &str, entity: &str) -> Result<&'a Hosted, Problem> {
        let (agent, id) = (self.agent(app, agent)?, Id::new(entity).map_err(crate::Error::from)?);
        if self.token.sees_entity(entity) { Ok(agent) } else { Err(crate::Error::UnknownEntity(id).into()) }
    }

    /// An event about no entity may still name one in its text.
    pub(super) fn sees(&self, event: &Event) -> bool {
        let entity = event.entity.as_ref();
        let names_none = matches!(event.kind, Kind::Missed(_) | Kind::ShutDown);
        self.token.sees_agent(&event.agent)
            && entity.map_or(names_none || self.sees_all_entities(), |entity| self.token.sees_entity(entity))
    }
}

pub(super) fn forbidden(message: impl Into<String>) -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "forbidden", message)
}
