//! What a reaction learns from outside the context: recorded for a replay, and for its own next try.

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Reaction};
use crate::domain::text::{check_json, describe};
use crate::domain::{BoxError, Digest};
use crate::model::{self, Model, Reply, Request};

/// It leaves room for the rest of its document.
const MAX_OBSERVED: usize = 3 << 20;
const MAX_DRAFT: usize = 3 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The hash of a model's request, or of an observation's name.
    asked: Digest,
    got: Result<Value, String>,
}

#[derive(Default)]
pub(super) struct Tape {
    /// What an earlier run was told, and this one has not asked for yet.
    known: Vec<Entry>,
    replaying: bool,
    pub(super) heard: Vec<Entry>,
    /// The replies that this run has had, now or from an earlier try.
    paid: Vec<Entry>,
}

impl Tape {
    pub(super) fn resuming(known: Vec<Entry>) -> Self {
        Self { known, ..Self::default() }
    }

    pub(super) fn has_draft(&self) -> bool {
        !(self.known.is_empty() && self.paid.is_empty())
    }

    /// The replies to keep for the next try. Inputs change, so those that have gone unused for longest make room.
    fn draft(&self) -> Vec<Entry> {
        let mut size = 0;
        let fits = |entry: &&Entry| {
            size += serde_json::to_vec(entry).map_or(0, |json| json.len());
            size <= MAX_DRAFT
        };
        self.paid.iter().chain(&self.known).take_while(fits).cloned().collect()
    }

    pub(super) fn replaying(known: Vec<Entry>) -> Self {
        Self { known, replaying: true, ..Self::default() }
    }

    /// What was heard before, or `None` if it has to be asked.
    fn recall<T: DeserializeOwned>(&mut self, asked: Digest) -> Option<Result<T, String>> {
        let Some(at) = self.known.iter().position(|entry| entry.asked == asked) else {
            return self.replaying.then(|| Err("the recorded run did not ask for this".into()));
        };
        let entry = self.known.remove(at);
        self.heard.push(entry.clone());
        self.paid.push(entry.clone());
        Some(entry.got.and_then(|got| T::deserialize(got).map_err(|error| error.to_string())))
    }
}

impl Reaction {
    /// The same model, held to the wake's budgets and recorded. A reply is paid for once, even if the reaction is cut
    /// off and goes on in another process, and a replay never calls the model.
    pub fn model<M: Model + Clone>(&self, model: &M) -> impl Model + use<M> {
        Taped { model: model.clone(), reaction: self.clone() }
    }

    /// Looks outside the context, as at a file or the time, and records up to 3 MiB of what it saw under this name. A
    /// replay gets that, and does not poll `look`. The job does not run again when the outside changes.
    pub async fn observe<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        look: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        let asked = Digest::of(&[name.as_bytes()]);
        if let Some(known) = self.effects().tape.recall(asked) {
            return Ok(known?);
        }
        let seen = look.await.and_then(|seen| {
            let json = serde_json::to_value(&seen)?;
            check_json("an observation", &json, MAX_OBSERVED)?;
            Ok((seen, json))
        });
        let (result, got) = match seen {
            Ok((seen, json)) => (Ok(seen), Ok(json)),
            Err(error) => {
                let got = Err(describe(&*error));
                (Err(error), got)
            }
        };
        self.effects().tape.heard.push(Entry { asked, got });
        result
    }

    async fn save_draft(&self) -> Result<(), Error> {
        loop {
            let mut transaction = self.context().begin().await?;
            transaction.put(self.job().path("draft"), self.effects().tape.draft());
            if transaction.end().await? {
                return Ok(());
            }
        }
    }
}

struct Taped<M> {
    model: M,
    reaction: Reaction,
}

#[async_trait]
impl<M: Model + Clone> Model for Taped<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, model::Error> {
        let asked = Digest::of_json(&json!(request));
        if let Some(known) = self.reaction.effects().tape.recall(asked) {
            return known.map_err(model::Error::Transient);
        }
        let result = match self.reaction.wake() {
            Some(wake) => wake.meter(self.model.clone()).complete(request).await,
            None => self.model.complete(request).await,
        };
        let entry = Entry { asked, got: result.as_ref().map(|it| json!(it)).map_err(ToString::to_string) };
        self.reaction.effects().tape.heard.push(entry.clone());
        if result.is_ok() {
            self.reaction.effects().tape.paid.push(entry);
            // The reply is good either way, and the commit may yet get through.
            if let Err(error) = self.reaction.save_draft().await {
                tracing::warn!(%error, "a model's reply was not saved");
            }
        }
        result
    }
}
