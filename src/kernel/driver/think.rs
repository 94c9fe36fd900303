//! One call of the model.

use super::{Driver, off_the_record};
use crate::agent::Move;
use crate::domain::event::Kind;
use crate::kernel::entry::{Entry, Thought};
use crate::kernel::heal::{Healed, Rejection, heal};
use crate::kernel::hook::{Phase, Side, Subject};
use crate::kernel::{Ending, context, prompts};
use crate::model::{self, Delta, Finish, Model, Reply, Request};

const MAX_CALLS: usize = 32;

impl Driver<'_> {
    pub(super) async fn think(&mut self, with_tools: bool) -> Result<(), Ending> {
        self.view.catch_up(&self.state);
        if let Some(compaction) = context::compaction(&self.state, &self.view, self.kernel.0.tier.window) {
            self.state.apply(Entry::Compacted(compaction));
            self.view.catch_up(&self.state);
        }
        self.save().await?;
        self.view.prepare(&self.state, with_tools);

        // The request is lent to the model, and copied only if a hook may change it.
        let mut changed = self.has_hooks().then(|| self.view.request().clone());
        match &mut changed {
            Some(request) => self.hooks(Side::Before, Phase::Think, Subject::Request(request)).await?,
            None => self.emit(|| Kind::Entered(Phase::Think)),
        }
        self.follow_the_record()?;
        let reply = match self.recorded() {
            Some(Some(entry @ Entry::Thought(Thought { amended: true, .. }))) => {
                self.state.apply(entry.clone());
                return Ok(());
            }
            Some(Some(Entry::Thought(thought))) => thought.reply.clone(),
            Some(_) => return Err(off_the_record("a model call")),
            None => self.ask(changed.as_ref().unwrap_or(self.view.request())).await.map_err(ending)?,
        };

        let given = self.has_hooks().then(|| reply.clone());
        let mut thought = self.read(reply, with_tools);
        self.hooks(Side::After, Phase::Think, Subject::Thought(&mut thought)).await?;
        thought.amended = given.is_some_and(|given| given != thought.reply);
        self.emit(|| Kind::Replied(thought.reply.usage));
        if !thought.calls.is_empty() && !thought.text.is_empty() {
            self.moved(|| Move::Said { text: thought.text.clone() });
        }
        self.state.apply(Entry::Thought(thought));
        Ok(())
    }

    async fn ask(&self, request: &Request) -> Result<Reply, model::Error> {
        let mut show = |delta| match delta {
            Delta::Text(text) => self.emit(|| Kind::Wrote(text)),
            Delta::Reasoning(text) => self.emit(|| Kind::Reasoned(text)),
        };
        self.complete(request, self.controls.events.is_some().then_some(&mut show)).await
    }

    pub(super) async fn complete(
        &self,
        request: &Request,
        on_delta: Option<&mut (dyn FnMut(Delta) + Send)>,
    ) -> Result<Reply, model::Error> {
        let metered = self.wake().map(|wake| wake.meter(self.kernel.0.model.clone()));
        let model = metered.as_ref().map_or(&*self.kernel.0.model, |metered| metered as &dyn Model);
        match on_delta {
            Some(on_delta) => model.stream(request, on_delta).await,
            None => model.complete(request).await,
        }
    }

    fn read(&self, reply: Reply, with_tools: bool) -> Thought {
        let problem = |problem: &str| Rejection { tool: None, problem: problem.into() };
        let Healed { text, mut calls, mut rejected } = match reply.finish {
            Finish::Length => {
                Healed { text: String::new(), calls: Vec::new(), rejected: vec![problem(prompts::CUT_OFF)] }
            }
            _ => heal(&reply, self.state.tools()),
        };
        if calls.len() > MAX_CALLS {
            calls.truncate(MAX_CALLS);
            rejected.push(problem(prompts::TOO_MANY_CALLS));
        }
        if text.trim().is_empty() && calls.is_empty() && rejected.is_empty() {
            rejected.push(problem(prompts::EMPTY));
        }
        Thought { reply, text, calls, rejected, with_tools, amended: false }
    }

    pub(super) fn moved(&self, step: impl FnOnce() -> Move) {
        if self.wake().is_some() || self.controls.events.is_some() {
            let step = step();
            self.wake().inspect(|wake| wake.record(&step));
            self.emit(|| Kind::Moved(step));
        }
    }
}

pub(super) fn ending(error: model::Error) -> Ending {
    match error {
        model::Error::OverBudget { message, .. } => Ending::OutOfBudget(message),
        other => Ending::Failed(other.to_string()),
    }
}
