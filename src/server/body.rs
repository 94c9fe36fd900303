//! Reads bodies whose senders may be anyone, within limits of size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody as _};
use axum::http::StatusCode;
use futures_util::StreamExt as _;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;
use crate::domain::Invalid;

const TIME_TO_SEND: Duration = Duration::from_secs(30);
/// What all bodies together may hold, beyond their [`USUAL`] beginnings.
const SHARED: usize = 128 << 20;
/// Bodies up to here need none of the shared room, so strangers who fill it can't keep them out.
const USUAL: usize = 128 << 10;

pub(super) struct Room {
    max_body: usize,
    shared: Arc<Semaphore>,
}

/// A body, which gives its room back when it is dropped.
pub(super) struct Held {
    pub(super) bytes: Vec<u8>,
    room: Option<OwnedSemaphorePermit>,
}

impl Room {
    pub(super) fn new(max_body: usize) -> Self {
        Self { max_body, shared: Semaphore::new(SHARED).into() }
    }

    pub(super) async fn read(&self, body: Body) -> Result<Held, Problem> {
        let late = |_| {
            let message = format!("the body did not arrive within {} seconds", TIME_TO_SEND.as_secs());
            Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message)
        };
        tokio::time::timeout(TIME_TO_SEND, self.gather(body)).await.map_err(late)?
    }

    /// Room is taken as bytes arrive, since it costs nothing to announce a length.
    async fn gather(&self, body: Body) -> Result<Held, Problem> {
        let announced = self.checked(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let mut held = Held { bytes: Vec::with_capacity(announced.min(USUAL)), room: None };
        let mut chunks = body.into_data_stream();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| Problem::invalid(format!("the body broke off: {error}")))?;
            let beyond = self.checked(held.bytes.len() + chunk.len())?.saturating_sub(USUAL);
            if beyond > 0 {
                let more = self.take(beyond.min(chunk.len()))?;
                match &mut held.room {
                    Some(room) => room.merge(more),
                    none => *none = Some(more),
                }
            }
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(held)
    }

    fn checked(&self, size: usize) -> Result<usize, Invalid> {
        let limit = self.max_body;
        if size > limit { Err(Invalid::TooLarge { what: "the body", limit }) } else { Ok(size) }
    }

    /// It does not wait, or bodies that each have a part would wait for one another.
    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Problem> {
        self.shared.clone().try_acquire_many_owned(bytes as u32).map_err(|_| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many large bodies are being read")
        })
    }
}

impl Held {
    pub(super) fn is_large(&self) -> bool {
        self.room.is_some()
    }
}
