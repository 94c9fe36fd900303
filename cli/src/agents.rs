//! Finding the agent that a command means, and opening its store.

use std::ops::Deref;
use std::rc::Rc;

use wakeloop::action::ActionId;
use wakeloop::store::Scope;
use wakeloop::{Error, Status};

use crate::config::{self, File};
use crate::failure::Exit;
use crate::{Failure, Global, output};

/// How many records are read from the store at once.
pub(crate) const PAGE: u32 = 500;
pub(crate) const HOW_TO_START: &str =
    "`wakeloop run` starts those that the file lists, and `wakeloop start ENTITY` any other.";

/// An agent's file, and its part of the store.
pub(crate) struct Agent {
    pub(crate) file: Rc<File>,
    scope: Scope,
}

/// The files of the agents that the command line selects.
pub(crate) fn files(global: &Global) -> Result<Vec<File>, Failure> {
    let mut files = config::load(&global.config)?;
    if let Some(name) = &global.agent {
        let known = names(&files);
        files.retain(|file| file.name() == name);
        if files.is_empty() {
            return Err(Failure::config(format!("there is no agent {name:?}, only {known}")));
        }
    }
    Ok(files)
}

/// The file of the one agent that the command line selects.
pub(crate) fn file(global: &Global) -> Result<File, Failure> {
    <[File; 1]>::try_from(files(global)?).map(|[file]| file).map_err(|files| ambiguous(&files))
}

/// Every selected agent. A SQLite store that is missing is created.
pub(crate) async fn all(global: &Global) -> Result<Vec<Agent>, Failure> {
    let mut agents = Vec::new();
    for file in files(global)? {
        agents.push(Agent::open(file).await?);
    }
    Ok(agents)
}

/// The selected agents that have a store. Looking must not leave an empty one behind.
pub(crate) async fn stored(global: &Global) -> Result<Vec<Agent>, Failure> {
    let mut agents = Vec::new();
    for file in files(global)? {
        match file.missing_store() {
            Some(path) => {
                output::note(&format!("{} has not run yet: there is no {}.", file.name(), path.display()))
            }
            None => agents.push(Agent::open(file).await?),
        }
    }
    Ok(agents)
}

/// The agents, and the standalone runs and A2A tasks of those that have any, which also act and wait for people.
pub(crate) async fn and_runs(mut agents: Vec<Agent>) -> Result<Vec<Agent>, Failure> {
    for file in Vec::from_iter(agents.iter().map(|agent| agent.file.clone())) {
        agents.extend(file.side_scopes().await?.into_iter().map(|scope| Agent { file: file.clone(), scope }));
    }
    Ok(agents)
}

/// The one agent that has this entity.
pub(crate) async fn with_entity(global: &Global, entity: &str) -> Result<Agent, Failure> {
    let missing =
        format!("there is no entity {entity:?}\n`wakeloop status` lists the entities. {HOW_TO_START}");
    find(global, &missing, async |agent| agent.status(entity).await.map(drop)).await
}

/// The one agent that has this action.
pub(crate) async fn with_action(global: &Global, id: &ActionId) -> Result<Agent, Failure> {
    let missing =
        format!("there is no action {id}\n`wakeloop approvals` lists those that wait for a person.");
    find(global, &missing, async |agent| agent.action(id).await.map(drop)).await
}

async fn find(
    global: &Global,
    missing: &str,
    look: impl AsyncFn(&Agent) -> Result<(), Error>,
) -> Result<Agent, Failure> {
    let mut found = Vec::new();
    for agent in and_runs(stored(global).await?).await? {
        match look(&agent).await {
            // What is damaged is there, and can still be forgotten.
            Ok(()) | Err(Error::Damaged { .. }) => found.push(agent),
            Err(Error::UnknownEntity(_) | Error::UnknownAction(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if found.len() > 1 {
        return Err(ambiguous(found.iter().map(|agent| &*agent.file)));
    }
    found.pop().ok_or_else(|| Failure::new(Exit::NotFound, missing))
}

fn ambiguous<'a>(files: impl IntoIterator<Item = &'a File>) -> Failure {
    Failure::config(format!("say which agent you mean, with --agent: {}", names(files)))
}

fn names<'a>(files: impl IntoIterator<Item = &'a File>) -> String {
    Vec::from_iter(files.into_iter().map(File::name)).join(", ")
}

impl Agent {
    pub(crate) async fn open(file: File) -> Result<Self, Failure> {
        Ok(Self { scope: Scope::clone(&*file.control().await?), file: file.into() })
    }

    pub(crate) fn name(&self) -> &str {
        self.scope.agent()
    }

    /// Its entities, or only those in trouble, a page at a time.
    pub(crate) fn pages(&self, troubled: bool) -> Pages<'_> {
        Pages { scope: self, troubled, after: None }
    }
}

impl Deref for Agent {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}

pub(crate) struct Pages<'a> {
    scope: &'a Scope,
    troubled: bool,
    after: Option<String>,
}

impl Pages<'_> {
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Status>>, Error> {
        let page = match self.troubled {
            true => self.scope.troubled(self.after.as_deref(), PAGE).await?,
            false => self.scope.entities(self.after.as_deref(), PAGE).await?,
        };
        let Some(last) = page.last() else { return Ok(None) };
        self.after = Some(last.id.to_string());
        Ok(Some(page))
    }
}
