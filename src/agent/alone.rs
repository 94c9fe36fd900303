//! Running an agent outside any loop.

use super::{Agent, Transcript, Wake};
use crate::domain::wake::{Conclusion, Outcome, Trigger};
use crate::domain::{BoxError, Error};
use crate::govern::{Envelope, Failure, shield};
use crate::store::Scope;

/// Runs `agent` once on `input`, with no schedule, signals or reflection. See [`Wake::around`].
pub async fn run_once(
    agent: impl Agent,
    scope: &Scope,
    entity: &str,
    input: impl Into<String>,
) -> Result<Transcript, BoxError> {
    let work = move |wake: Wake| async move {
        let transcript = agent.run(wake.clone()).await?;
        wake.absorb(&transcript);
        Ok(transcript)
    };
    Wake::around(scope, entity, input, work).await
}

impl Wake {
    /// Runs `work` as one wake of `entity`, under its envelope, budgets and timeout, and puts that in its ledger.
    /// The entity is created if need be, and its schedule and inbox are left alone.
    ///
    /// If the process dies, the first call after the lease has run out goes on with the same wake, from its
    /// journals. While another wake is underway, this fails with [`Busy`](Error::Busy).
    pub async fn around<T, F>(
        scope: &Scope,
        entity: &str,
        input: impl Into<String>,
        work: impl FnOnce(Wake) -> F + Send + 'static,
    ) -> Result<T, BoxError>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, BoxError>> + Send,
    {
        let claim = scope.begin(entity, Some(Trigger::Direct)).await?;
        let (input, mut result) = (input.into(), None);
        let conclude = async |claim| {
            let envelope = Envelope::new(scope, &claim);
            let wake = Wake::new(scope, claim, envelope).with_input(input);
            if let Err(postponed) = wake.envelope().admit().await {
                return postponed;
            }
            let (its_wake, timeout) = (wake.clone(), wake.claim().bounds.timeout);
            let ran =
                shield("the agent", scope.clock(), timeout, async move { Ok(work(its_wake).await) }).await;
            let conclusion = match ran.map(|ran| result.insert(ran)) {
                Ok(Ok(_)) => Conclusion::succeeded("Ran directly."),
                Ok(Err(error)) => Failure::of(&**error).into(),
                Err(failure) => failure.into(),
            };
            wake.sum_up(wake.envelope().missed_action().unwrap_or(conclusion))
        };
        match (scope.see_through(claim, conclude).await?.outcome, result) {
            (Outcome::Succeeded, Some(result)) | (_, Some(result @ Err(_))) => result,
            (Outcome::Failed { error: why, .. } | Outcome::Skipped { reason: why }, _) => Err(why.into()),
            (Outcome::Succeeded, None) => Err(Error::LeaseLost.into()),
        }
    }
}
