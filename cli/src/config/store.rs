//! `store` and `[redis]`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use tokio::sync::Mutex;
use toml::Spanned;
use wakeloop::Error;
use wakeloop::store::{self, Database};

use super::mistake::{At as _, Mistake};
use super::place::Place;
use super::value::{Key, Variable, value};

/// It has no `Debug`, since a URL may hold a password.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

impl Location {
    pub(super) fn new(url: Option<&Spanned<String>>, place: &Place) -> Result<Self, Mistake> {
        let Some(url) = url else { return Ok(Self::Sqlite(place.path("wakeloop.db"))) };
        let text = url.get_ref().trim();
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let path = rest.strip_prefix("//").unwrap_or(rest);
        match scheme.to_lowercase().as_str() {
            "postgres" | "postgresql" => Ok(Self::Postgres(text.into())),
            "sqlite" if matches!(path, "" | ":memory:") || path.contains('?') => {
                Err("an SQLite store is a file, with no options: \"sqlite://wakeloop.db\"").at(url)
            }
            "sqlite" => Ok(Self::Sqlite(place.path(path))),
            _ => Err("a store's URL begins with sqlite:// or postgres://").at(url),
        }
    }

    pub(super) fn describe(&self) -> String {
        match self {
            Self::Sqlite(path) => format!("SQLite, in {}", path.display()),
            Self::Postgres(_) => "Postgres".into(),
        }
    }

    /// One spelling for all the ways that lead to a file.
    fn canonical(self) -> Self {
        let Self::Sqlite(path) = &self else { return self };
        path.canonicalize().map_or(self, Self::Sqlite)
    }
}

/// The stores that a process has open, so that its files share connections and transactions.
#[derive(Clone, Default)]
pub(super) struct Stores(Arc<Mutex<BTreeMap<Location, Database>>>);

impl Stores {
    pub(super) async fn open(&self, location: Location) -> Result<Database, Error> {
        let mut open = self.0.lock().await;
        if let Some(database) = open.get(&location.clone().canonical()) {
            return Ok(database.clone());
        }
        let database = match &location {
            Location::Sqlite(path) => Database::sqlite(path).await?,
            Location::Postgres(url) => Database::postgres(url).await?,
        };
        // A new file has no canonical path until now.
        open.insert(location.canonical(), database.clone());
        Ok(database)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Redis {
    url: Key<String>,
    url_env: Key<Variable>,
    namespace: Key<String>,
}

impl Redis {
    pub(super) async fn connect(section: &Spanned<Self>, place: &Place) -> Result<store::Redis, Mistake> {
        let Self { url, url_env, namespace } = section.get_ref();
        let url = place.either(url, url_env)?.ok_or("give `url` or `url_env`").at(section)?;
        let queue = store::Redis::connect(url.get_ref()).await.at(&url)?;
        Ok(value(namespace).into_iter().fold(queue, store::Redis::namespace))
    }
}
