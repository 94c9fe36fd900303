//! A client of server-sent events.

use reqwest::{Method, Response};
use serde_json::Value;

use super::soon;
use crate::site::Site;

pub(super) struct Stream {
    response: Response,
    unread: Vec<u8>,
    /// What a browser would reconnect with.
    pub(super) last_id: String,
}

#[derive(Debug)]
pub(super) struct Frame {
    pub(super) id: Option<String>,
    pub(super) data: Option<Value>,
}

impl Stream {
    pub(super) async fn open(site: &Site, token: &str, path: &str) -> Self {
        Self::resume(site, token, path, "").await
    }

    pub(super) async fn resume(site: &Site, token: &str, path: &str, id: &str) -> Self {
        let request = site.request(Method::GET, path).bearer_auth(token).header("last-event-id", id);
        Self::of(request.send().await.unwrap())
    }

    pub(super) fn of(response: Response) -> Self {
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self { response, unread: Vec::new(), last_id: String::new() }
    }

    /// `None` once the stream has ended.
    pub(super) async fn frame(&mut self) -> Option<Frame> {
        let mut searched = 0;
        let end = loop {
            if let Some(at) = self.unread[searched..].windows(2).position(|pair| pair == b"\n\n") {
                break searched + at + 2;
            }
            searched = self.unread.len().saturating_sub(1);
            self.unread.extend(soon(self.response.chunk()).await.unwrap()?);
        };
        let text = String::from_utf8(self.unread.drain(..end).collect()).unwrap();
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        assert_eq!(field("event:"), None, "a browser's `onmessage` hears only unnamed events");
        let id = field("id: ").map(String::from);
        id.iter().for_each(|id| self.last_id.clone_from(id));
        Some(Frame { id, data: field("data: ").map(|data| serde_json::from_str(data).unwrap()) })
    }

    pub(super) async fn event(&mut self) -> Option<Value> {
        let past_keep_alives = async {
            loop {
                if let Some(data) = self.frame().await?.data {
                    return Some(data);
                }
            }
        };
        soon(past_keep_alives).await
    }

    /// The events up to and with the first of this type.
    pub(super) async fn through(&mut self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|last| last["type"] != kind) {
            events.push(self.event().await.expect("the stream ended"));
        }
        events
    }
}
