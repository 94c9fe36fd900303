//! Running an agent outside any loop.

use super::{Agent, Transcript, Wake};
use crate::domain::mandate::Mandate;
use crate::domain::step::BeginIfFree;
use crate::domain::wake::{Conclusion, Outcome};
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
    run_under(None, agent, scope, entity, input).await
}

/// The same under a delegation. See [`Wake::around_under`].
pub async fn run_under(
    mandate: impl Into<Option<Mandate>>,
    agent: impl Agent,
    scope: &Scope,
    entity: &str,
    input: impl Into<String>,
) -> Result<Transcript, BoxError> {
    let work = move |mut wake: Wake| async move {
        if let Some(screening) = agent.screen(&wake) {
            wake = screening.await;
            wake.log().input_kept = Some(wake.input().into());
        }
        let transcript = agent.run(wake.clone()).await?;
        wake.absorb(&transcript);
        Ok(transcript)
    };
    Wake::around_under(mandate, scope, entity, input, work).await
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
        Self::around_under(None, scope, entity, input, work).await
    }

    /// The same under a delegation, which limits each action and is audited with it. If it has ended, or does not
    /// cover the entity, this fails with [`Refused`](Error::Refused) and `work` does not run.
    ///
    /// A wake that was interrupted goes on under its own mandate if none is given, and under a renewal if that is. One
    /// that somebody else began is closed first.
    pub async fn around_under<T, F>(
        mandate: impl Into<Option<Mandate>>,
        scope: &Scope,
        entity: &str,
        input: impl Into<String>,
        work: impl FnOnce(Wake) -> F + Send + 'static,
    ) -> Result<T, BoxError>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, BoxError>> + Send,
    {
        let claim = scope.begin_under(entity, BeginIfFree::direct(mandate.into())).await?;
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
