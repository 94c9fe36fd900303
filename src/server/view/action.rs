use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::domain::action::{ActionRecord, Effect, Finding, Status};
use crate::domain::clock::Timestamp;
use crate::domain::mandate::Mandate;

/// One attempt at an action, or one question.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Action {
    /// What to approve, deny, answer or resolve it by.
    pub id: String,
    /// Whose action it is.
    pub entity: String,
    /// Its place in the entity's audit trail, from 1.
    pub number: u64,
    /// The wake that it belongs to.
    pub wake: u64,
    /// Its type, which is its tool's name.
    pub kind: String,
    /// Its arguments, or the question.
    pub arguments: Value,
    /// The further arguments that came from the entity's data.
    #[schema(value_type = Object)]
    pub bound: serde_json::Map<String, Value>,
    /// The goal that it serves, if it said.
    pub goal: Option<String>,
    /// The part of the agent that asked for it, if it has parts.
    pub part: Option<String>,
    /// Who acted for whom, from the trusted key to the one that asked. Empty unless it was delegated.
    pub delegation: Vec<Party>,
    /// The reason that was given for passing soft holds.
    pub override_reason: Option<String>,
    /// The idempotency key that its tool is given.
    pub key: String,
    /// When it was asked for.
    pub at: Timestamp,
    /// When its effect must be over or, for a request to a person, when that expires.
    pub deadline: Timestamp,
    /// Where it stands by now.
    pub state: ActionState,
    /// The same in words, with the reason.
    pub outcome: String,
    /// Its result, or the answer to the question. Otherwise `null`.
    pub result: Value,
    /// Who approved, denied, answered or resolved it.
    pub decided_by: Option<String>,
}

/// One identity in a delegation.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Party {
    /// The name that it is trusted under, or that the one before it gave it.
    pub name: String,
    /// Its public key.
    pub key: String,
    /// The id of the link that delegates to it, to revoke that by. The first has none.
    pub link: Option<String>,
}

/// Where an action stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionState {
    /// Its effect may be under way.
    Running,
    /// It happened.
    Done,
    /// It certainly did not happen.
    NotDone,
    /// It may have happened.
    Unknown,
    /// An earlier action had done it.
    Replayed,
    /// A later action sent it again under the same key.
    Retried,
    /// The envelope did not let it run.
    Denied,
    /// It waits for approval.
    Pending,
    /// It is a question that waits for an answer.
    Asked,
    /// It may run, and has not yet.
    Approved,
    /// It was approved, and a later action ran it.
    CarriedOut,
    /// A person said no.
    Rejected,
    /// A person answered.
    Answered,
    /// Nobody decided in time.
    Expired,
    /// Its entity was stopped first, or its delegation ended.
    Cancelled,
    /// It was only recorded.
    DryRun,
}

impl From<&ActionRecord> for Action {
    fn from(it: &ActionRecord) -> Self {
        let decider = it.resolution.as_ref().map(|it| &it.by).or(it.approval.as_ref().map(|it| &it.by));
        Self {
            id: it.id().to_string(),
            entity: it.entity.to_string(),
            number: it.number,
            wake: it.wake,
            kind: it.kind.clone(),
            arguments: Value::clone(&it.arguments),
            bound: it.bound.clone(),
            goal: it.goal.clone(),
            part: it.part.clone(),
            delegation: Vec::from_iter(it.mandate.iter().flat_map(Mandate::parties).map(|party| Party {
                name: party.name.clone(),
                key: party.key.into(),
                link: party.link.map(Into::into),
            })),
            override_reason: it.override_reason.clone(),
            key: it.key.to_string(),
            at: it.at,
            deadline: it.deadline,
            state: state(it),
            outcome: it.brief().outcome,
            result: match it.effect() {
                Effect::Done(result) => Value::clone(result),
                Effect::Answered(answer) => answer.into(),
                _ => Value::Null,
            },
            decided_by: decider.cloned(),
        }
    }
}

pub(in crate::server) fn state(action: &ActionRecord) -> ActionState {
    match (action.finding(), &action.status) {
        (None, Status::Running) => ActionState::Running,
        (None, Status::Done(_)) | (Some(Finding::Done(_)), _) => ActionState::Done,
        (None, Status::NotDone(_)) | (Some(Finding::NotDone), _) => ActionState::NotDone,
        (None, Status::Unknown(_)) => ActionState::Unknown,
        (None, Status::Replayed(_)) => ActionState::Replayed,
        (None, Status::Denied(_)) => ActionState::Denied,
        (None, Status::Pending) => ActionState::Pending,
        (None, Status::Asked) => ActionState::Asked,
        (None, Status::DryRun | Status::Previewed) => ActionState::DryRun,
        (Some(Finding::Retried(_)), _) => ActionState::Retried,
        (Some(Finding::Approved), _) => ActionState::Approved,
        (Some(Finding::CarriedOut(_)), _) => ActionState::CarriedOut,
        (Some(Finding::Rejected(_)), _) => ActionState::Rejected,
        (Some(Finding::Answered(_)), _) => ActionState::Answered,
        (Some(Finding::Expired), _) => ActionState::Expired,
        (Some(Finding::Cancelled), _) => ActionState::Cancelled,
    }
}
