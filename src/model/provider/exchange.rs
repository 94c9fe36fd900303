//! One call over HTTP: its deadline, its retries and the bounded reading of its response.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{Stream, StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
use sse_stream::SseByteStream;

use super::failure::{Failure, causes};
use super::wire::{Draft, Framing, Wire};
use crate::model::{Delta, Error, Reply};
use crate::outside::secrets::Secrets;

const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(2).with_jitter();

/// A response may take this many bytes, and more for each token, since a stream wraps every one in JSON.
const BASE_BYTES: u64 = 8 << 20;
const BYTES_PER_TOKEN: u64 = 1 << 10;

type OnDelta<'a> = &'a mut (dyn FnMut(Delta) + Send);

/// A request that is ready to send.
pub(super) struct Exchange {
    pub wire: &'static Wire,
    pub client: Client,
    pub post: reqwest::Request,
    pub secrets: Secrets,
    pub stream: bool,
    pub timeout: Duration,
    pub max_tokens: u32,
    /// The reply's place in the conversation.
    pub turn: usize,
}

impl Exchange {
    /// The only way out for a failure, so that none skips redaction.
    pub(super) async fn run(self, on_delta: OnDelta<'_>) -> Result<Reply, Error> {
        let result = tokio::time::timeout(self.timeout, self.persist(on_delta)).await.unwrap_or_else(|_| {
            Err(Failure::spent(format!("timed out after {}", humantime::format_duration(self.timeout))))
        });
        result.map_err(|failure| failure.into_error(&self.secrets))
    }

    async fn persist(&self, on_delta: OnDelta<'_>) -> Result<Reply, Failure> {
        let mut pauses = RETRIES.build();
        loop {
            let mut delivered = false;
            let mut deliver = |delta| {
                delivered = self.stream;
                on_delta(delta);
            };
            let failure = match self.attempt(&mut deliver).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            match failure.retry_in().zip(pauses.next()) {
                Some((asked, pause)) if !delivered => {
                    let cause = failure.into_error(&self.secrets);
                    tracing::debug!(provider = self.wire.name, %cause, "retrying a model call");
                    tokio::time::sleep(pause.max(asked)).await;
                }
                _ => return Err(failure),
            }
        }
    }

    async fn attempt(&self, on_delta: OnDelta<'_>) -> Result<Reply, Failure> {
        let post = self.post.try_clone().ok_or_else(|| Failure::spent("the request can't be copied"))?;
        let sent = tokio::time::Instant::now();
        let response =
            self.client.execute(post).await.map_err(|error| Failure::unanswered(error, sent.elapsed()))?;
        let (status, headers) = (response.status(), response.headers().clone());
        let chunks = bounded(response, BASE_BYTES + BYTES_PER_TOKEN * u64::from(self.max_tokens));
        if !status.is_success() {
            // The status is worth reporting even if its explanation is lost.
            let body = chunks.try_concat().await.unwrap_or_default();
            return Err(Failure::reported(
                self.wire.classify,
                status,
                &headers,
                &String::from_utf8_lossy(&body),
            ));
        }

        let mut documents = match self.wire.framing {
            Framing::Lines if self.stream => lines(chunks).boxed(),
            // A server may answer a request for a stream with one document, such as an error.
            Framing::Events | Framing::OpenEvents if self.stream && !is_json(&headers) => {
                events(chunks).boxed()
            }
            _ => futures_util::stream::once(async { text(chunks.try_concat().await?) }).boxed(),
        };
        let mut draft = Draft::default();
        while !draft.ended
            && let Some(document) = documents.try_next().await?
        {
            if document.trim().is_empty() {
                continue;
            }
            if is_error(&document) {
                return Err(Failure::reported(self.wire.classify, StatusCode::OK, &headers, &document));
            }
            (self.wire.read)(&document, &mut draft)?;
            draft.deltas.drain(..).for_each(&mut *on_delta);
        }
        draft.into_reply(self.wire, self.turn)
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
}

fn is_error(document: &str) -> bool {
    serde_json::from_str::<Value>(document)
        .is_ok_and(|json| !json["error"].is_null() || json["object"] == "error")
}

fn text(bytes: Vec<u8>) -> Result<String, Failure> {
    String::from_utf8(bytes).map_err(|_| Failure::spent("the response is not UTF-8"))
}

trait Chunks: Stream<Item = Result<Vec<u8>, Failure>> + Send {}
impl<S: Stream<Item = Result<Vec<u8>, Failure>> + Send> Chunks for S {}

fn bounded(response: Response, limit: u64) -> impl Chunks {
    let mut read = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| Failure::spent(causes(&error.without_url())))?;
        read += chunk.len() as u64;
        if read > limit {
            return Err(Failure::spent(format!("the response is larger than {limit} bytes")));
        }
        Ok(chunk.into())
    })
}

/// The data of each server-sent event.
fn events(chunks: impl Chunks) -> impl Stream<Item = Result<String, Failure>> {
    SseByteStream::new(chunks.map_ok(std::io::Cursor::new))
        .map_ok(|event| event.data.unwrap_or_default())
        .map_err(Failure::spent)
}

/// Each line, the last one with or without its newline.
fn lines(chunks: impl Chunks) -> impl Stream<Item = Result<String, Failure>> {
    let mut line = Vec::new();
    let split = move |chunk: Vec<u8>| {
        let mut lines = Vec::new();
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                lines.push(text(std::mem::take(&mut line)));
            }
        }
        futures_util::stream::iter(lines)
    };
    chunks.chain(futures_util::stream::iter([Ok(vec![b'\n'])])).map_ok(split).try_flatten()
}
