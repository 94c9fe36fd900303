//! Sending acts and questions through the envelope, after their commit and once.
//!
//! Both are artifacts, so they are hashed, withdrawn, rolled back and merged like any other. That they went out is
//! noted beside the history, where none of those can undo it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::backlog::Backlog;
use super::line::{View, within};
use super::{Artifact, Context, Error, Job, Key, Patch, Reactor, Record};
use crate::agent::Wake;
use crate::domain::action::{Action, ActionRecord, Denial, Effect};
use crate::domain::document::PAGE;
use crate::domain::mandate::Mandate;
use crate::domain::text::{cut_json, one_line};
use crate::domain::{Digest, Need};
use crate::govern;
use crate::tool::Governed;

pub(super) const QUESTION: &str = "sys.question";
pub(super) const ANSWER: &str = "sys.answer";
/// How often an act may come to nothing, or its request for approval expire.
const MAX_TRIES: u32 = 5;
/// A cap may be for one subject, so a few more of its type are tried before the rest are left for a later wake.
const MAX_CAPPED: u32 = 20;
const MAX_RESULT: usize = 64_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Act {
    pub(super) tool: String,
    pub(super) arguments: Value,
}

impl Artifact for Act {
    const KIND: &'static str = "sys.act";
}

/// How an [act](super::Reaction::act) ended. A producer can consume it, under the id `tool/id`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It happened, with this result, cut to 64 KB.
    Done(Value),
    /// It did not happen, for this reason, and will not.
    NotDone(String),
}

impl Artifact for Outcome {
    const KIND: &'static str = "sys.outcome";
}

/// The act or question that needs another look when this artifact changes.
pub(super) fn request_behind(key: &Key) -> Option<Key> {
    match key.kind() {
        Act::KIND | Outcome::KIND => Some(Key::ours(Act::KIND, key.id())),
        QUESTION | ANSWER => Some(Key::ours(QUESTION, key.id())),
        _ => None,
    }
}

fn outcome_of(record: &ActionRecord) -> Option<Outcome> {
    match record.effect() {
        Effect::Done(result) => Some(Outcome::Done(cut_json(result, MAX_RESULT))),
        Effect::Answered(answer) => Some(Outcome::Done(answer.into())),
        Effect::Rejected => Some(Outcome::NotDone(record.brief().outcome)),
        _ => None,
    }
}

/// Written before the action, so that whatever happens next, the audit trail can be asked what became of it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Sent {
    fingerprint: Option<Digest>,
    tries: u32,
    outcome: Option<Outcome>,
}

pub(super) struct Courier<'a> {
    reactor: &'a Reactor,
    context: &'a Context,
    wake: &'a Wake,
    /// Each gets one try in a wake.
    seen: BTreeSet<Key>,
    /// Loaded once for each round, if anything is to go out.
    backlog: Option<Backlog>,
    /// How often each type of action has met a cap.
    capped: BTreeMap<String, u32>,
    /// Whether the envelope takes nothing more in this wake.
    closed: bool,
    /// Whether something was left for a later wake.
    pub(super) deferred: bool,
}

impl<'a> Courier<'a> {
    pub(super) fn new(reactor: &'a Reactor, context: &'a Context, wake: &'a Wake) -> Self {
        let (seen, capped) = Default::default();
        Self { reactor, context, wake, seen, backlog: None, capped, closed: false, deferred: false }
    }

    /// Sees to the outbox, and says whether anything in it came to an end.
    pub(super) async fn deliver(&mut self) -> Result<bool, Error> {
        let (mut after, mut ended) = (String::new(), false);
        self.backlog = None;
        loop {
            let keys = self.context.glance().await?.scan::<Key>("outbox", (&after, None), PAGE).await?;
            for key in &keys {
                if !self.closed && !self.seen.contains(&**key) {
                    ended |= self.see_to(key).await?;
                }
            }
            match keys.last() {
                Some(last) if keys.len() == PAGE && !self.closed => after = last.to_string(),
                _ => return Ok(ended),
            }
        }
    }

    async fn see_to(&mut self, key: &Key) -> Result<bool, Error> {
        let view = self.context.glance().await?;
        let sent = view.get::<Sent>(within("sent", key.as_str())).await?;
        let mut sent = sent.as_deref().cloned().unwrap_or_default();
        let Some(request) = view.slot(key).await? else { return self.see_off(key, sent).await };
        if sent.outcome.is_none() {
            let is_firm = match &request.by {
                Some(job) => self.is_firm(job, &view).await?,
                None => true,
            };
            if !is_firm && sent.fingerprint.is_none() {
                return Ok(false);
            }
            self.seen.insert(key.clone());
            sent.outcome = self.pursue(&request, &mut sent, is_firm).await?;
            if let Some(Outcome::NotDone(why)) = &sent.outcome {
                self.wake.warn(format!("{key} was given up: {}", one_line(why, 500)));
            }
        }
        if sent.outcome.is_some() {
            self.save(key, &sent, true).await?;
        }
        Ok(sent.outcome.is_some())
    }

    /// Lets a withdrawn request go, once it is known what became of it. Retention may drop that from the audit trail
    /// before a job asks for it again.
    async fn see_off(&self, key: &Key, mut sent: Sent) -> Result<bool, Error> {
        if sent.outcome.is_none()
            && let Some(earlier) = self.earlier(key, &sent).await?
        {
            sent.outcome = outcome_of(&earlier);
            if sent.outcome.is_some() {
                self.save(key, &sent, true).await?;
            }
            return Ok(sent.outcome.is_some());
        }
        let mut transaction = self.context.begin().await?;
        if transaction.slot(key).await?.is_none() {
            transaction.delete(within("outbox", key.as_str()));
        }
        transaction.end().await.map(|_| false)
    }

    /// Whether no work is left that may take back or change what this job asks for.
    async fn is_firm(&mut self, job: &Job, view: &View<'_>) -> Result<bool, Error> {
        let backlog = match &mut self.backlog {
            Some(backlog) => backlog,
            none => none.insert(Backlog::of(view).await?),
        };
        // Another process may have made it due since.
        let is_due = view.cells(&[job.path("due")]).await?.iter().any(Option::is_some);
        Ok(!is_due && !backlog.may_change(job, self.reactor, view).await?)
    }

    /// Takes a request one step further, and returns its outcome if it then has one.
    async fn pursue(
        &mut self,
        request: &Record,
        sent: &mut Sent,
        is_firm: bool,
    ) -> Result<Option<Outcome>, Error> {
        let (key, earlier) = (&request.key, self.earlier(&request.key, sent).await?);
        if let Some(outcome) = earlier.as_ref().and_then(outcome_of) {
            return Ok(Some(outcome));
        }
        match earlier.as_ref().map(ActionRecord::effect) {
            Some(Effect::Waiting | Effect::Running) => return Ok(None),
            None if sent.tries >= MAX_TRIES => {
                return Ok(Some(Outcome::NotDone(format!("{MAX_TRIES} tries came to nothing"))));
            }
            _ if !is_firm => return Ok(None),
            _ => {}
        }
        let by = request.by.as_ref().map_or_else(String::new, |job| format!("{}/", job.producer));
        let asker = self.context.glance().await?.get::<Mandate>(within("asker", key.as_str())).await?;
        let Some(wake) = self.wake_for(asker.as_deref()) else { return Ok(None) };
        let wake = wake.for_part(&format!("{by}{key}"));
        let Some((tool, mut action)) = self.action(request, &wake) else {
            self.wake.warn(format!("{key} waits, since no producer has its tool"));
            return Ok(None);
        };
        match &earlier {
            Some(approved) if approved.effect() == Effect::Granted => {
                action = Action { rules: action.rules, ..approved.into() };
            }
            // Its outcome is unknown.
            Some(first) if !(action.rules.idempotent && first.fingerprint == action.fingerprint()) => {
                return Ok(None);
            }
            _ => {}
        }
        let (kind, fingerprint) = (action.kind.clone(), Some(action.fingerprint()));
        if self.capped.get(&kind) >= Some(&MAX_CAPPED) {
            return Ok(None);
        }
        if std::mem::replace(&mut sent.fingerprint, fingerprint) != fingerprint {
            self.save(key, sent, false).await?;
        }
        let result = match tool {
            Some(tool) => tool.perform(action, wake.envelope(), &wake.context()).await,
            None => wake.perform(action, |_| async { Ok(()) }).await,
        };
        match result {
            // A dry run's acts are not saved up for a live wake. Its questions are still to be answered.
            Ok(_) | Err(govern::Error::Denied(Denial::Repeat { .. })) if wake.claim().dry_run => {
                self.save(key, sent, tool.is_some()).await.map(|()| None)
            }
            Ok(result) => Ok(Some(Outcome::Done(cut_json(&result, MAX_RESULT)))),
            // It is the agent's own, and waits for a wake that has the right.
            Err(govern::Error::Denied(Denial::Undelegated { .. })) if asker.is_none() => Ok(None),
            Err(govern::Error::Denied(denial)) => Ok(self.denied(kind, &denial)),
            Err(govern::Error::Unknown(_)) => Ok(None),
            Err(error @ (govern::Error::NotDone(_) | govern::Error::Pending(_))) => {
                self.deferred |= matches!(error, govern::Error::NotDone(_));
                sent.tries += u32::from(tool.is_some());
                self.save(key, sent, false).await.map(|()| None)
            }
        }
    }

    /// A delegate's request never goes out with more rights than its own, nor with another delegate's.
    fn wake_for(&self, asker: Option<&Mandate>) -> Option<Wake> {
        match (asker, self.wake.mandate()) {
            (None, _) => Some(self.wake.clone()),
            (Some(asker), Some(renewal)) if renewal.has_parties_of(asker) => Some(self.wake.clone()),
            (Some(asker), _) => self.wake.under(asker.clone()).ok(),
        }
    }

    fn denied(&mut self, kind: String, denial: &Denial) -> Option<Outcome> {
        match denial {
            Denial::Repeat { .. }
            | Denial::Held { .. }
            | Denial::Rejected { .. }
            | Denial::Undelegated { .. }
            | Denial::Invalid { .. } => {
                return Some(Outcome::NotDone(denial.to_string()));
            }
            // A person's decision brings a wake.
            Denial::Unresolved { .. } | Denial::NotAsApproved { .. } => return None,
            Denial::Reworded { .. } | Denial::InFlight { .. } => {}
            Denial::Cap { .. } | Denial::TooManyRequests { .. } => *self.capped.entry(kind).or_default() += 1,
            _ => self.closed = true,
        }
        self.deferred = true;
        None
    }

    fn tool(&self, name: &str) -> Option<&'a Governed> {
        self.reactor.parts.producers.iter().flat_map(|it| &it.tools).find(|tool| tool.name() == name)
    }

    /// A question, or an act with its tool.
    fn action(&self, request: &Record, wake: &Wake) -> Option<(Option<&'a Governed>, Action)> {
        if request.key.kind() == QUESTION {
            return Some((None, Action::question(request.data.as_str().unwrap_or_default())));
        }
        let Act { tool, arguments } = request.parse().ok()?.value;
        let tool = self.tool(&tool)?;
        Some((Some(tool), Action { by_model: false, ..tool.action(arguments, &wake.context()) }))
    }

    /// The row of the audit trail that stands for an earlier try, if that had or may yet have an effect.
    async fn earlier(&self, key: &Key, sent: &Sent) -> Result<Option<ActionRecord>, Error> {
        let Some(fingerprint) = sent.fingerprint else { return Ok(None) };
        let dossier =
            self.wake.scope().read(self.wake.entity(), |_| vec![Need::Holders(fingerprint)]).await?;
        let is_ours = |record: &&ActionRecord| {
            let named = record.part.as_ref().is_some_and(|part| part.ends_with(key.as_str()));
            record.holds() == Some(fingerprint) && (named || key.kind() == QUESTION)
        };
        Ok(dossier.actions.iter().rfind(is_ours).cloned())
    }

    /// Notes where a request stands. If it `leaves` the outbox, its outcome or answer becomes an artifact.
    async fn save(&self, key: &Key, sent: &Sent, leaves: bool) -> Result<(), Error> {
        let mut patch = Patch::default();
        match (&sent.outcome, key.kind()) {
            (Some(outcome), Act::KIND) => _ = patch.put(key.id(), outcome)?,
            (Some(Outcome::Done(answer)), _) => {
                patch.put_json(&Key::ours(ANSWER, key.id()), answer.clone())?
            }
            _ => {}
        }
        loop {
            let mut transaction = self.context.begin().await?;
            transaction.input(&patch, "from the envelope").await?;
            transaction.put(within("sent", key.as_str()), sent.clone());
            if leaves {
                transaction.delete(within("asker", key.as_str()));
                transaction.delete(within("outbox", key.as_str()));
            }
            if transaction.end().await? {
                return Ok(());
            }
        }
    }
}
