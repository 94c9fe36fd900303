//! A model that is loaded when it is first needed.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;
use wakeloop::model::Error;

use crate::folder::Folder;
use crate::{Fault, Hub, work};

#[derive(Debug)]
pub(crate) enum Source {
    Hub(Hub, String),
    Folder(PathBuf),
}

pub(crate) struct Lazy<M> {
    pub name: String,
    source: Source,
    open: fn(Folder) -> Result<M, Fault>,
    model: OnceCell<Arc<M>>,
}

impl<M: Send + Sync + 'static> Lazy<M> {
    pub(crate) fn new(source: Source, open: fn(Folder) -> Result<M, Fault>) -> Arc<Self> {
        let name = match &source {
            Source::Hub(_, name) => name.clone(),
            // Not the whole path, or moving an application would orphan its stored vectors.
            Source::Folder(path) => path.file_name().unwrap_or(path.as_os_str()).display().to_string(),
        };
        Arc::new(Self { name, source, open, model: OnceCell::new() })
    }

    /// After a failure, the next call tries again.
    pub(crate) async fn get(self: &Arc<Self>) -> Result<Arc<M>, Error> {
        if let Some(model) = self.model.get() {
            return Ok(model.clone());
        }
        // In a task of its own, so that a download longer than its caller's timeout still ends.
        let this = self.clone();
        let loading = tokio::spawn(async move { this.model.get_or_try_init(|| this.load()).await.cloned() });
        loading.await.map_err(Error::transient)?
    }

    async fn load(&self) -> Result<Arc<M>, Error> {
        let path = match &self.source {
            Source::Hub(hub, name) => hub.fetch(name).await?,
            Source::Folder(path) => path.clone(),
        };
        let open = self.open;
        work::run(move || match open(Folder(&path)) {
            Ok(model) => Ok(Arc::new(model)),
            Err(fault) => Err(format!("the model in {} can't be used: {fault}", path.display()).into()),
        })
        .await
    }
}

impl<M> std::fmt::Debug for Lazy<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(f)
    }
}
