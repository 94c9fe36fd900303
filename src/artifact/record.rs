use std::ops::Deref;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Job, Key};
use crate::domain::Digest;
use crate::domain::digest::canonical;

/// A type whose values are kept in a [`Context`](super::Context), as JSON of up to 1 MiB.
pub trait Artifact: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The name that it is stored under. Those that begin with `sys.` are the library's.
    const KIND: &'static str;
}

/// An artifact's value, with its key. It derefs to the value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item<T> {
    /// What it is kept under.
    pub key: Key,
    /// The value.
    pub value: T,
}

impl<T> Item<T> {
    /// The id in its key.
    pub fn id(&self) -> &str {
        self.key.id()
    }
}

impl<T: Artifact> Item<T> {
    pub(super) fn parse(key: &Key, data: &Value) -> Result<Self, Error> {
        let value = T::deserialize(data).map_err(|error| misfit(key, &error))?;
        Ok(Self { key: key.clone(), value })
    }
}

impl<T> Deref for Item<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// One version of an artifact, as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// What it is kept under.
    pub key: Key,
    /// The number of the commit that wrote it.
    pub version: u64,
    /// Its value.
    pub data: Arc<Value>,
    /// The hash of its key and value.
    pub digest: Digest,
    /// The job that wrote it, unless it came from outside.
    pub by: Option<Job>,
}

impl Record {
    /// The value as a `T`.
    pub fn parse<T: Artifact>(&self) -> Result<Item<T>, Error> {
        Item::parse(&self.key, &self.data)
    }

    pub(super) fn new(key: &Key, version: u64, data: Arc<Value>, by: Option<Job>) -> Arc<Self> {
        Arc::new(Self { key: key.clone(), version, digest: Self::digest_of(key, &data), data, by })
    }

    pub(super) fn digest_of(key: &Key, data: &Value) -> Digest {
        Digest::of(&[key.as_str().as_bytes(), canonical(data).as_bytes()])
    }

    pub(super) fn is_by(&self, job: &Job) -> bool {
        self.by.as_ref() == Some(job)
    }
}

/// What a key holds at one time.
pub(super) type Slot = Option<Arc<Record>>;

pub(super) fn digest(slot: &Slot) -> Option<Digest> {
    slot.as_ref().map(|record| record.digest)
}

pub(super) fn data(slot: &Slot) -> Option<&Value> {
    slot.as_ref().map(|record| &*record.data)
}

pub(super) fn misfit(key: &Key, error: &serde_json::Error) -> Error {
    Error::Shape { key: key.clone(), cause: error.to_string() }
}
