//! What a wake does before its agent is briefed: checking on unknown actions, and running approved ones.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use serde_json::Value;

use crate::agent::Agent;
use crate::domain::BoxError;
use crate::domain::action::{ActionRecord, Denial, Effect, Finding, MAX_ARGUMENTS};
use crate::domain::clock::Moment;
use crate::domain::text::cut_json;
use crate::domain::wake::Claim;
use crate::govern::{self, Envelope, shield};
use crate::store::Scope;
use crate::tool::{Context, Governed};

/// How many of a wake's own findings its report is sure to have room for. A later wake is told the rest.
const MAX_FINDINGS_TOLD: usize = 12;

/// What a reconcile check found out about an action whose outcome was unknown.
#[derive(Clone, Debug, PartialEq)]
pub enum Reconciled {
    /// It happened, with this result.
    Done(Value),
    /// It certainly did not happen, and may be tried again.
    NotDone,
    /// There is still no telling. The check runs again at the next wake.
    Unknown,
}

pub(super) type Check =
    Arc<dyn Fn(ActionRecord, Context) -> BoxFuture<'static, Result<Reconciled, BoxError>> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Chores {
    pub(super) tools: Vec<Governed>,
    /// By the type of action.
    pub(super) checks: Vec<(String, Check)>,
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) warnings: Vec<String>,
    pub(super) grants_left: bool,
}

impl Chores {
    /// Does the chores, and brings the claim up to date with them.
    pub(super) async fn run(
        &self,
        agent: &dyn Agent,
        scope: &Scope,
        claim: &mut Claim,
        envelope: &Envelope,
    ) -> Done {
        let (mut done, room) = (Done::default(), claim.news.len() + MAX_FINDINGS_TOLD);
        let checks = claim.actions.iter().map(|action| self.reconcile(action, scope, claim, envelope));
        for checked in join_all(checks.collect::<Vec<_>>()).await {
            match checked {
                Ok(None) => {}
                Ok(Some(resolved)) => {
                    envelope.revise(&resolved);
                    claim.actions.retain(|action| action.number != resolved.number);
                    claim.news.extend((claim.news.len() < room).then_some(resolved));
                }
                Err(warning) => done.warnings.push(warning),
            }
        }

        let mut carried_out = Vec::new();
        for request in claim.actions.iter().filter(|action| action.effect() == Effect::Granted) {
            // The tools of an agent that runs elsewhere come and go with its workers.
            let mut tools =
                self.tools.iter().cloned().chain(std::iter::once_with(|| agent.governed_tools()).flatten());
            let path = request.part.as_deref().unwrap_or_default();
            let Some(tool) = tools.find(|tool| tool.serves(&request.kind, path)) else { continue };
            match tool.carry_out(request, envelope).await {
                Err(govern::Error::Denied(Denial::Undelegated { why })) => {
                    done.warnings.push(format!("approved action {} was cancelled: {why}", request.number));
                    carried_out.push(request.number);
                }
                Err(govern::Error::Denied(denial)) => {
                    done.grants_left |= match denial {
                        // A cap that this wake did not help to fill would stop the next one too.
                        Denial::WakeCap { .. } | Denial::GoalCap { .. } | Denial::Cap { .. } => {
                            envelope.actions().iter().any(ActionRecord::went_ahead)
                        }
                        _ => matches!(denial, Denial::Paused | Denial::Unrecorded),
                    };
                    done.warnings
                        .push(format!("approved action {} could not run yet: {denial}", request.number));
                }
                _ => carried_out.push(request.number),
            }
        }
        if !carried_out.is_empty() {
            let known = claim.actions.iter().map(|action| action.number).max();
            claim.actions.retain(|action| !carried_out.contains(&action.number));
            let new = |action: &ActionRecord| Some(action.number) > known && action.went_ahead();
            claim.actions.extend(envelope.actions().into_iter().filter(new));
        }
        done
    }

    /// The resolved record, if a check could tell, or a warning.
    async fn reconcile(
        &self,
        action: &ActionRecord,
        scope: &Scope,
        claim: &Claim,
        envelope: &Envelope,
    ) -> Result<Option<ActionRecord>, String> {
        let timeout = claim.bounds.timeout;
        let checkable = action.effect() == Effect::Unknown && action.deadline.past(claim.at) <= timeout;
        let Some((_, check)) = self.checks.iter().find(|(kind, _)| checkable && *kind == action.kind) else {
            return Ok(None);
        };
        // A worker that lost its lease may still be at it, so "not done" means nothing before the deadline.
        scope.clock().sleep_until(action.deadline).await;

        let warning = |error: String| format!("could not reconcile action {}: {error}", action.number);
        let (check, record, context) = (check.clone(), action.clone(), envelope.clone().into());
        let checked =
            shield("the check", scope.clock(), timeout, async move { check(record, context).await }).await;
        let finding = match checked.map_err(|failure| warning(failure.error))? {
            Reconciled::Done(result) => Finding::Done(cut_json(&result, MAX_ARGUMENTS).into()),
            Reconciled::NotDone => Finding::NotDone,
            Reconciled::Unknown => return Ok(None),
        };
        let resolved = scope.decide(&action.id(), finding, "the reconcile check", false).await;
        resolved.map(Some).map_err(|error| warning(error.to_string()))
    }
}
