//! `ListTasks`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use a2a::{ListTasksRequest, ListTasksResponse, TaskState};
use futures_util::future::try_join_all;

use super::context::{Context, PAGE};
use super::methods::{Call, given, length};
use super::refusal::Refusal;
use super::task::Task;
use crate::domain::Invalid;
use crate::domain::clock::Timestamp;
use crate::store::Which;

const READ_AT_ONCE: usize = 16;

/// A task's place in the listing, which has the latest change first.
type Place = Reverse<(Timestamp, String)>;

impl Call<'_> {
    /// It reads every context that the caller sees, unless one is named, and holds only a page.
    pub(super) async fn list(&self, request: ListTasksRequest) -> Result<ListTasksResponse, Refusal> {
        let (history, size) = (length(request.history_length)?, request.page_size.unwrap_or(50));
        Invalid::unless((1..=100).contains(&size), "the `pageSize`", "from 1 to 100")?;
        let after = given(&request.page_token).map(place_of).transpose()?;
        let state = request.status.clone().filter(|it| *it != TaskState::Unspecified);
        let earliest = request.status_timestamp_after.map(|at| at.timestamp_micros());
        let is_wanted = |task: &Task| {
            state.as_ref().is_none_or(|state| *state == task.shown_state())
                && earliest.is_none_or(|earliest| task.since.as_microsecond() >= earliest)
        };

        let (mut page, mut total, mut has_more) = (BTreeMap::new(), 0, false);
        for contexts in self.contexts(given(&request.context_id)).await?.chunks(READ_AT_ONCE) {
            let conversations = try_join_all(Vec::from_iter(contexts.iter().map(Context::look))).await?;
            for task in conversations.into_iter().flat_map(|it| it.0).filter(is_wanted) {
                total += 1;
                let place = Reverse((task.since, task.id.clone()));
                if after.as_ref().is_none_or(|after| place > *after) {
                    page.insert(place, task);
                }
                has_more |= page.len() > size as usize && page.pop_last().is_some();
            }
        }
        let last = page.values().next_back().filter(|_| has_more);
        let shown = |task: &Task| {
            let task = task.shown(history);
            let wanted = request.include_artifacts == Some(true);
            a2a::Task { artifacts: wanted.then(|| task.artifacts.clone().unwrap_or_default()), ..task }
        };
        Ok(ListTasksResponse {
            next_page_token: last.map(|task| format!("{} {}", task.since, task.id)).unwrap_or_default(),
            tasks: page.values().map(shown).collect(),
            page_size: size,
            total_size: total,
        })
    }

    async fn contexts(&self, named: Option<&str>) -> Result<Vec<Context>, Refusal> {
        if let Some(name) = named {
            return Ok(Vec::from_iter(self.context(name)));
        }
        let mut contexts = Vec::<Context>::new();
        loop {
            let after = contexts.last().map_or("", |last| &last.id);
            let page = self.caller.entities(self.agent, Which::All, "", after, PAGE).await?;
            if page.is_empty() {
                return Ok(contexts);
            }
            contexts.extend(page.into_iter().map(|entity| Context::new(&self.agent.scope, entity.id)));
        }
    }
}

fn place_of(token: &str) -> Result<Place, Invalid> {
    let place = token.split_once(' ').and_then(|(at, id)| Some(Reverse((at.parse().ok()?, id.into()))));
    place.ok_or(Invalid::OutOfRange { what: "the `pageToken`", allowed: "one that a listing gave" })
}
