//! Keeping a conversation. A context is an entity, and its tasks are one of its documents.

use std::time::Duration;

use serde::Deserialize as _;
use serde_json::json;

use super::conversation::Conversation;
use crate::domain::action::ActionRecord;
use crate::domain::clock::{Moment as _, Timestamp};
use crate::domain::document::Batch;
use crate::domain::entity::Entity;
use crate::domain::step::{Rule, Setting, WriteIfUnchanged, withdraw};
use crate::domain::wake::Lease;
use crate::domain::{Dossier, Error, Id, Need, Page, Policy};
use crate::store::{Scope, Which};

const KEY: &str = "a2a/conversation";
/// How many of the latest actions a wake looks through for those of its task.
const ACTIONS_RECALLED: u64 = 200;
pub(super) const PAGE: usize = 256;

#[derive(Clone)]
pub(super) struct Context {
    pub(super) scope: Scope,
    pub(super) id: Id,
    /// Set for a wake, whose changes are fenced.
    pub(super) lease: Option<Lease>,
}

impl Context {
    pub(super) fn new(scope: &Scope, id: Id) -> Self {
        Self { scope: scope.clone(), id, lease: None }
    }

    /// As it was last written.
    pub(super) async fn stored(&self) -> Result<Conversation, Error> {
        match self.scope.read(&self.id, |_| vec![Need::Document(KEY.into())]).await {
            Err(Error::UnknownEntity(_)) => Ok(Conversation::default()),
            read => parse(&read?),
        }
    }

    /// As it stands. A new state is stored before it is shown, so that no task comes back from an ending.
    pub(super) async fn look(&self) -> Result<Conversation, Error> {
        let stored = self.stored().await?;
        if stored.0.iter().all(|task| task.state.is_terminal()) {
            return Ok(stored);
        }
        let dossier = self.scope.read(&self.id, needs).await?;
        let mut conversation = parse(&dossier)?;
        let before = conversation.clone();
        conversation.0.iter_mut().for_each(|task| task.settle(&dossier, self.scope.now()));
        if conversation == before { Ok(before) } else { self.change(false, |it, _, _| it.clone()).await }
    }

    /// Settles the tasks and edits them, in one step with whatever that asks of the entity.
    pub(super) async fn change<T, F>(&self, creates: bool, edit: F) -> Result<T, Error>
    where
        T: Send + 'static,
        F: Fn(&mut Conversation, &mut Dossier, Setting<'_>) -> T + Send + Sync + 'static,
    {
        let change = Change { lease: self.lease.clone(), creates, edit };
        match &self.lease {
            Some(lease) => self.scope.insist(lease, change, lease.length).await,
            None => self.scope.apply::<Change<F>>(&self.id, change).await,
        }
    }
}

struct Change<F> {
    lease: Option<Lease>,
    creates: bool,
    edit: F,
}

impl<T, F> Rule for Change<F>
where
    T: Send + 'static,
    F: Fn(&mut Conversation, &mut Dossier, Setting<'_>) -> T + Send + Sync + 'static,
{
    type Answer = T;

    fn creates(&self) -> bool {
        self.creates
    }

    fn needs(&self, entity: &Entity, _: &Policy) -> Vec<Need> {
        let recalled = self.lease.as_ref().map(|_| Need::Actions(latest(entity.actions, ACTIONS_RECALLED)));
        needs(entity).into_iter().chain(recalled).collect()
    }

    fn apply(&self, dossier: &mut Dossier, shared: &mut Dossier, setting: Setting<'_>) -> Result<T, Error> {
        self.lease.as_ref().map(|lease| dossier.entity.held_by(lease)).transpose()?;
        let mut conversation = parse(dossier)?;
        let before = conversation.clone();
        conversation.0.iter_mut().for_each(|task| task.settle(dossier, setting.now));
        let answer = (self.edit)(&mut conversation, dossier, setting);

        // Or a yes could still have an effect on behalf of a task that has ended.
        let is_moot = |request: &ActionRecord| {
            conversation.0.iter().any(|task| task.state.is_terminal() && task.wakes.contains(&request.wake))
        };
        withdraw(dossier, setting.now, is_moot);
        if conversation != before {
            let mut batch = Batch::default();
            batch.put(KEY, json!(conversation));
            Rule::apply(&WriteIfUnchanged { lease: None, batch }, dossier, shared, setting)?;
        }
        Ok(answer)
    }
}

/// A wake that is skipped may follow a task's before anyone has looked.
fn needs(entity: &Entity) -> Vec<Need> {
    vec![Need::Document(KEY.into()), Need::OpenRequests, Need::Wakes(latest(entity.finished_wakes(), 2))]
}

fn latest(last: u64, count: u64) -> Page {
    Page { first: last.saturating_sub(count) + 1, last }
}

fn parse(dossier: &Dossier) -> Result<Conversation, Error> {
    let Some(document) = dossier.documents.get(&KEY.to_owned()) else { return Ok(Conversation::default()) };
    Conversation::deserialize(&*document.body)
        .map_err(|_| Error::Damaged { entity: dossier.entity.id.to_string(), cause: "its A2A tasks".into() })
}

/// Forgets the contexts in which nothing has happened for `age`, unless a person has a hand in them.
pub(super) async fn forget_idle(scope: &Scope, age: Duration) -> Result<(), Error> {
    let (cutoff, mut after) = (scope.now().minus(age), String::new());
    loop {
        let page = scope.store().entities(scope.agent(), Which::All, &after, PAGE).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = last.id.to_string();
        for entity in page.iter().filter(|it| it.last_awake.unwrap_or(it.created_at) < cutoff) {
            match scope.apply(&entity.id, StopIfIdle { cutoff }).await {
                Ok(true) => _ = scope.forget(&entity.id).await?,
                Ok(false) | Err(Error::UnknownEntity(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// A message that comes between this and the forgetting is refused, and so is not lost.
struct StopIfIdle {
    cutoff: Timestamp,
}

impl Rule for StopIfIdle {
    type Answer = bool;

    fn needs(&self, entity: &Entity, _: &Policy) -> Vec<Need> {
        [needs(entity), vec![Need::UnknownActions]].concat()
    }

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, setting: Setting<'_>) -> Result<bool, Error> {
        let (it, Conversation(tasks)) = (&dossier.entity, parse(dossier)?);
        let is_tended = it.due_at().is_some() || it.stopped || it.paused || !it.data.is_null();
        let is_open = dossier.actions.iter().any(|it| it.is_open() && !it.has_lapsed(setting.now));
        let is_old = tasks.iter().map(|task| task.since).max().is_some_and(|at| at < self.cutoff);
        let is_idle = is_old && !is_tended && !is_open;
        dossier.entity.stopped |= is_idle;
        Ok(is_idle)
    }
}
