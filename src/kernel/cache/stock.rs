//! One entity's cached replies: a document for each, and a list of them all that keeps their number bounded.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::domain::clock::{Moment as _, Timestamp};
use crate::domain::{Digest, Error};
use crate::model::Reply;
use crate::store::{Batch, Shelf};

const LIST: &str = "list";
/// How often a change is tried while other runs change the list. To drop it costs only a later call.
const TRIES: usize = 8;

pub(super) struct Stock {
    pub(super) shelf: Shelf,
    pub(super) now: Timestamp,
    pub(super) ttl: Duration,
    pub(super) capacity: usize,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Kept {
    pub(super) at: Timestamp,
    pub(super) reply: Reply,
    /// Its question's, if it has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) vector: Vec<f32>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Question {
    pub(super) frame: Digest,
    pub(super) text: String,
}

#[derive(Deserialize, Serialize)]
struct Listed {
    key: Digest,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    question: Option<Question>,
}

impl Stock {
    /// The replies with these keys that are still good.
    pub(super) async fn get(
        &self,
        keys: impl IntoIterator<Item = Digest>,
    ) -> Result<Vec<(Digest, Kept)>, Error> {
        let keys = Vec::from_iter(keys.into_iter().map(|key| key.to_string()));
        let mut found = Vec::new();
        for document in self.shelf.get_many(keys).await? {
            let kept: Kept = self.shelf.parse(&document)?;
            let key = Digest::deserialize(json!(document.key)).ok().filter(|_| self.is_fresh(kept.at));
            found.extend(key.map(|key| (key, kept)));
        }
        Ok(found)
    }

    /// The replies to the questions that pass this test.
    pub(super) async fn answers(
        &self,
        wanted: impl Fn(&Question) -> bool,
    ) -> Result<Vec<(Digest, Kept)>, Error> {
        let Some(list) = self.shelf.get(LIST).await? else { return Ok(Vec::new()) };
        let list: Vec<Listed> = self.shelf.parse(&list)?;
        let keys = list.iter().filter(|it| it.question.as_ref().is_some_and(&wanted)).map(|it| it.key);
        self.get(Vec::from_iter(keys)).await
    }

    /// Adds and drops replies. Those that have expired go too, and then the oldest until the rest fit.
    pub(super) async fn change(
        &self,
        fresh: &[(Digest, Option<Question>, Kept)],
        bad: &[Digest],
    ) -> Result<(), Error> {
        if fresh.is_empty() && bad.is_empty() {
            return Ok(());
        }
        for _ in 0..TRIES {
            let mut batch = Batch::default();
            let mut list = self.list(&mut batch).await?;
            list.retain(|it| fresh.iter().all(|(key, ..)| *key != it.key));
            for (key, question, kept) in fresh {
                batch.put(key.to_string(), json!(kept));
                list.push(Listed { key: *key, at: kept.at, question: question.clone() });
            }
            let (mut list, mut gone): (Vec<_>, Vec<_>) =
                list.into_iter().partition(|it| self.is_fresh(it.at) && !bad.contains(&it.key));
            gone.extend(list.drain(..list.len().saturating_sub(self.capacity)));
            for listed in gone {
                batch.delete(listed.key.to_string());
            }
            batch.put(LIST, json!(list));
            if self.shelf.write(batch).await?.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// Reads the list, and makes the batch depend on it. If it is damaged, the batch empties the cache.
    async fn list(&self, batch: &mut Batch) -> Result<Vec<Listed>, Error> {
        let document = self.shelf.get(LIST).await?;
        batch.expect(LIST, document.as_ref().map(|it| it.version));
        if let Ok(list) = document.map(|it| self.shelf.parse(&it)).transpose() {
            return Ok(list.unwrap_or_default());
        }
        for document in self.shelf.all().await? {
            batch.delete(document.key);
        }
        Ok(Vec::new())
    }

    fn is_fresh(&self, at: Timestamp) -> bool {
        self.now.past(at) < self.ttl
    }
}
