//! A run's journal, within its wake.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Wake;
use crate::domain::journal::JournalRecord;
use crate::domain::step::AppendIfHeld;
use crate::domain::{Digest, Error, Id};

/// Writes a list that only grows, behind its wake's fence.
pub(crate) struct Journal {
    wake: Wake,
    run: String,
    saved: usize,
}

impl Journal {
    /// The name of the one journal that goes on from wake to wake: that of a run which has its entity to itself.
    pub(crate) const STANDALONE: &str = "run";

    /// Begins the name of each journal that is not a kernel's.
    pub(crate) const OTHER: &str = "+";

    /// The journal of an agent of this kind that is not a kernel, and what earlier attempts wrote to it.
    pub(crate) async fn of<T: DeserializeOwned>(
        wake: &Wake,
        kind: &'static str,
    ) -> Result<(Self, Vec<T>), Error> {
        Self::open(wake, format!("{}{}", Self::OTHER, wake.name_for_run(&Id::ours(kind), ""))).await
    }

    /// The journal with this name, and what earlier attempts wrote to it.
    pub(crate) async fn open<T: DeserializeOwned>(wake: &Wake, run: String) -> Result<(Self, Vec<T>), Error> {
        let has_past = wake.attempt() > 1 || (run == Self::STANDALONE && wake.number() > 1);
        let records = if has_past {
            wake.scope().journal_near(wake.entity(), wake.number()).await?
        } else {
            Vec::new()
        };
        let entries = Self::entries(wake.entity(), &records, &run)?;
        Ok((Self { wake: wake.clone(), run, saved: entries.len() }, entries))
    }

    /// One run's entries among an entity's records. A gap is an error, since the steps in it would run again.
    pub(crate) fn entries<T: DeserializeOwned>(
        entity: &str,
        records: &[JournalRecord],
        run: &str,
    ) -> Result<Vec<T>, Error> {
        let ours =
            BTreeMap::from_iter(records.iter().filter(|it| it.run == run).map(|it| (it.index, &*it.entry)));
        let read = |(expected, (index, entry)): (usize, (usize, &Value))| {
            T::deserialize(entry).ok().filter(|_| index == expected).ok_or_else(|| Error::Damaged {
                entity: entity.into(),
                cause: format!("entry {expected} of its journal"),
            })
        };
        ours.into_iter().enumerate().map(read).collect()
    }

    /// Stores the entries that it does not have yet, with a mark of where the run now stands.
    pub(crate) async fn save<T: Serialize>(
        &mut self,
        all: &[T],
        mark: impl Serialize,
        headline: Option<Value>,
    ) -> Result<(), Error> {
        if self.saved < all.len() {
            let (lease, entries) =
                (&self.wake.claim().lease, all[self.saved..].iter().map(|it| Arc::new(json!(it))).collect());
            let append = AppendIfHeld {
                lease: lease.clone(),
                run: self.run.clone(),
                from: self.saved,
                entries,
                mark: json!(mark).into(),
                headline,
            };
            self.wake.scope().insist(lease, append, lease.length).await?;
            self.saved = all.len();
        }
        Ok(())
    }
}

impl Wake {
    /// A name that the same run gets again in the wake's next attempt.
    pub(crate) fn name_for_run(&self, runner: &Id, task: &str) -> String {
        let task = self.gist_of(task).short() as u32;
        let (part, goal) =
            (self.part().map(|part| format!("{part}/")), self.goal().map_or("", |goal| &goal.key));
        let name = format!("{}/{}{runner}/{task:08x}/{goal}", self.number(), part.unwrap_or_default());
        let runs = &mut self.log().runs;
        runs.push(name.clone());
        format!("{name}/{}", runs.iter().filter(|earlier| **earlier == name).count())
    }

    /// What stays the same of a task, and of the errand that it is part of, from one attempt to the next.
    pub(crate) fn gist_of(&self, task: &str) -> Digest {
        let task = task.replace(self.input(), "").replace(self.report(), "");
        Digest::of_text(&self.errand.map(|errand| format!("{errand}{task}")).unwrap_or(task))
    }

    /// Records what an earlier attempt used. Budgets that reserve each call have it already.
    #[cfg(feature = "kernel")]
    pub(crate) fn charge_again(&self, model: &str, usage: crate::Usage) {
        self.log().transcript.bills.add(model, self.envelope().limits_calls(), usage);
    }

    #[cfg(feature = "kernel")]
    pub(crate) fn signing_key(&self) -> Option<&crate::receipt::SigningKey> {
        self.scope().policy().signing_key.as_ref()
    }
}
