//! Keeping a wake, and each of its model calls, within budget.

use std::time::Duration;

use super::Envelope;
use crate::domain::Usage;
use crate::domain::budget::{Budget, Shortfall};
use crate::domain::clock::Moment;
use crate::domain::event::Kind;
use crate::domain::step::{AdmitIfHeld, Refusal, Reservation, ReserveIfHeld, SettleSpend};
use crate::domain::wake::{Cause, Chooser, Conclusion, Outcome};
use crate::model;

/// How long to wait for calls that are under way to give back what they did not use.
const CONTENDED: Duration = Duration::from_millis(200);

impl Envelope {
    /// Counts the wake against the budgets. If one is spent, the error is what to commit instead.
    pub(crate) async fn admit(&self) -> Result<(), Conclusion> {
        let (scope, lease) = (&self.shared.scope, &self.shared.lease);
        if self.shared.budgets.is_empty() {
            return Ok(());
        }
        // An entity's own budgets may have been set by a process that knew more prices than this one.
        if let Some(invalid) =
            self.shared.budgets.iter().find_map(|it| it.check(&scope.policy().prices).err())
        {
            return Err(Outcome::Failed { cause: Cause::Budget, error: invalid.to_string() }.into());
        }
        match scope.insist(lease, AdmitIfHeld(lease.clone()), lease.length).await {
            Ok(None) => Ok(()),
            Ok(Some((shortfall, first))) => {
                Err(Conclusion::postponed(&shortfall, self.notice(&shortfall, first), Chooser::Budget))
            }
            Err(error) => {
                let error = format!("the budgets could not be checked: {error}");
                Err(Outcome::Failed { cause: Cause::Outage, error }.into())
            }
        }
    }

    /// Whether model calls must be reserved.
    pub(crate) fn limits_calls(&self) -> bool {
        self.shared.budgets.iter().any(Budget::limits_calls)
    }

    /// Charges the budgets for the most that a call can use.
    pub(crate) async fn reserve(&self, model: &str, most: Usage) -> Result<Reservation, model::Error> {
        let (scope, lease) = (&self.shared.scope, &self.shared.lease);
        let prices = &scope.policy().prices;
        // No reset helps with these, so the entity backs off as after any failure.
        let not_called = |message| model::Error::OverBudget { resets_in: Duration::ZERO, message };
        if self.shared.budgets.iter().any(Budget::limits_money) {
            prices.require(model).map_err(|invalid| not_called(invalid.to_string()))?;
        }
        let began = scope.now();
        loop {
            let again = scope.clock().sleep(CONTENDED);
            let reserve = ReserveIfHeld { lease: lease.clone(), most: prices.spend(model, most) };
            match scope.apply(&lease.entity, reserve).await {
                Ok(Ok(reservation)) => return Ok(reservation),
                Ok(Err(Refusal::Reserved(patience))) if scope.now().past(began) < patience => again.await,
                Ok(Err(Refusal::Reserved(_))) => {
                    return Err(not_called("unfinished calls have reserved the rest of a budget".into()));
                }
                Ok(Err(Refusal::Spent(shortfall, first))) => {
                    let message = format!("it may use {} tokens, and {shortfall}", most.total());
                    return Err(model::Error::OverBudget {
                        resets_in: self.notice(&shortfall, first),
                        message,
                    });
                }
                Err(error) => return Err(model::Error::Unreserved(error.to_string())),
            }
        }
    }

    /// Gives back what a call did not use. If that fails, the call stays charged in full.
    pub(crate) async fn settle(&self, reservation: Reservation, model: &str, used: Usage) {
        let (scope, lease) = (&self.shared.scope, &self.shared.lease);
        let settle = SettleSpend {
            lease: lease.clone(),
            reservation,
            spent: scope.policy().prices.spend(model, used),
        };
        if let Err(error) = scope.apply(&lease.entity, settle).await {
            scope.trouble(
                Some(lease),
                format_args!("a model call may stay charged at its greatest cost: {error}"),
            );
        }
    }

    /// Tells observers, if nobody has, and returns the time until the budget resets.
    fn notice(&self, shortfall: &Shortfall, first: bool) -> Duration {
        if first {
            tracing::warn!("{shortfall}");
            self.shared.scope.emit_in(&self.shared.lease, || Kind::BudgetSpent(shortfall.clone()));
        }
        shortfall.resets_at.past(self.shared.scope.now())
    }
}
