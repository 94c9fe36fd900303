//! `[embedder]`, and the classifiers that other sections name.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use serde::Deserialize;
use toml::Spanned;
use wakeloop::model;

use super::File;
use super::mistake::{At as _, Mistake, at_most_one, refuse, span};
use super::model::{Api, Model};
use super::place::Place;
use super::value::{Interval, Json, Key, Named, Variable, Word, value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Embedder {
    hub: Key<String>,
    folder: Key<PathBuf>,
    provider: Key<Word<Api>>,
    /// Only a provider's model has one.
    pub(super) name: Key<String>,
    base_url: Key<String>,
    api_key_env: Key<Variable>,
    timeout: Key<Interval>,
    #[serde(default)]
    headers: Named<String>,
    #[serde(default)]
    headers_env: Named<Variable>,
    extra_body: Key<Json>,
}

impl Embedder {
    pub(super) fn check(section: &Spanned<Self>) -> Result<(), Mistake> {
        let it = section.get_ref();
        let sources = [span(&it.hub), span(&it.folder), span(&it.provider)];
        at_most_one(sources.clone(), "`hub`, `folder` and `provider`")?;
        if sources.iter().all(Option::is_none) {
            return Err("an embedder needs a `hub`, a `folder` or a `provider`").at(section);
        }
        if it.provider.is_some() {
            return it.name.as_ref().map(drop).ok_or("the key `name` is missing").at(section);
        }
        let headers =
            it.headers.values().map(Spanned::span).chain(it.headers_env.values().map(Spanned::span));
        let keys = [
            span(&it.name),
            span(&it.base_url),
            span(&it.api_key_env),
            span(&it.timeout),
            span(&it.extra_body),
        ];
        refuse(headers.map(Some).chain(keys), "this is for an embedder with a `provider`")
    }

    /// `None` if it is a local one.
    fn as_model(&self) -> Option<Model> {
        Some(Model {
            provider: *value(&self.provider)?,
            name: value(&self.name)?.clone(),
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            timeout: self.timeout.clone(),
            headers: self.headers.clone(),
            headers_env: self.headers_env.clone(),
            extra_body: self.extra_body.clone(),
        })
    }

    fn build(section: &Spanned<Self>, place: &Place) -> Result<Arc<dyn model::Embedder>, Mistake> {
        let it = section.get_ref();
        let Some(model) = it.as_model() else {
            return Local::named(&it.hub, &it.folder, section, place)?.embedder().at(section);
        };
        let provider = model.unchecked(place)?;
        let embedder = provider.embedder().at(section)?;
        if place.needs_secrets() {
            provider.check().at(section)?;
        }
        Ok(Arc::new(embedder))
    }
}

/// `{ hub = "owner/name" }` or `{ folder = "path" }`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Classifier {
    hub: Key<String>,
    folder: Key<PathBuf>,
}

/// A model that runs in this process.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Local {
    Hub(String),
    Folder(PathBuf),
}

impl Local {
    fn named<T>(
        hub: &Key<String>,
        folder: &Key<PathBuf>,
        section: &Spanned<T>,
        place: &Place,
    ) -> Result<Self, Mistake> {
        match (hub, folder) {
            (Some(name), None) => Ok(Self::Hub(name.get_ref().trim().into())),
            (None, Some(folder)) => match place.path(folder.get_ref()) {
                path if path.is_dir() => Ok(Self::Folder(path)),
                path => Err(format!("there is no folder {}", path.display())).at(folder),
            },
            _ => Err("give either `hub` or `folder`").at(section),
        }
    }
}

#[cfg(feature = "local")]
impl Local {
    fn embedder(self) -> Result<Arc<dyn model::Embedder>, &'static str> {
        Ok(Arc::new(match self {
            Self::Hub(name) => wakeloop_local::Embedder::from_hub(name),
            Self::Folder(path) => wakeloop_local::Embedder::from_folder(path),
        }))
    }

    fn classifier(self) -> Result<Arc<dyn model::Classifier>, &'static str> {
        Ok(Arc::new(match self {
            Self::Hub(name) => wakeloop_local::Classifier::from_hub(name),
            Self::Folder(path) => wakeloop_local::Classifier::from_folder(path),
        }))
    }
}

#[cfg(not(feature = "local"))]
impl Local {
    const LEFT_OUT: &str = "this build of wakeloop runs no local models: build it with the feature `local`";

    fn embedder(self) -> Result<Arc<dyn model::Embedder>, &'static str> {
        Err(Self::LEFT_OUT)
    }

    fn classifier(self) -> Result<Arc<dyn model::Classifier>, &'static str> {
        Err(Self::LEFT_OUT)
    }
}

type Classifiers = BTreeMap<Local, Arc<dyn model::Classifier>>;

/// Those that a file's sections have asked for. A local model is large, so each is made once.
#[derive(Default)]
pub(super) struct Encoders {
    embedder: OnceLock<Arc<dyn model::Embedder>>,
    classifiers: Mutex<Classifiers>,
}

impl Encoders {
    fn classifiers(&self) -> MutexGuard<'_, Classifiers> {
        self.classifiers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl File {
    /// `None` if the file has no `[embedder]`.
    pub(super) fn embedder(&self) -> Result<Option<Arc<dyn model::Embedder>>, Mistake> {
        self.embedder_in(&self.place)
    }

    /// The first call that succeeds decides whether it has its secrets.
    pub(super) fn embedder_in(&self, place: &Place) -> Result<Option<Arc<dyn model::Embedder>>, Mistake> {
        let made = &self.encoders.embedder;
        if let (None, Some(section)) = (made.get(), &self.document.embedder) {
            let embedder = Embedder::build(section, place)?;
            made.get_or_init(|| embedder);
        }
        Ok(made.get().cloned())
    }

    pub(super) fn classifier(
        &self,
        key: &Spanned<Classifier>,
    ) -> Result<Arc<dyn model::Classifier>, Mistake> {
        let local = Local::named(&key.get_ref().hub, &key.get_ref().folder, key, &self.place)?;
        let unloaded = local.clone().classifier().at(key)?;
        Ok(self.encoders.classifiers().entry(local).or_insert(unloaded).clone())
    }

    /// Those that [`classifier`](Self::classifier) has given so far.
    pub(super) fn classifiers(&self) -> Vec<Arc<dyn model::Classifier>> {
        self.encoders.classifiers().values().cloned().collect()
    }
}
