//! Act and observe: running a reply's calls.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt as _, StreamExt as _, stream};
use serde_json::Value;

use super::{Driver, off_the_record};
use crate::action::{ActionId, Finding};
use crate::domain::clock::human;
use crate::domain::text::{cut, describe};
use crate::govern::{self, panic_message};
use crate::kernel::entry::{Entry, Observation, Standing};
use crate::kernel::heal::Call;
use crate::kernel::hook::{Phase, Side, Subject};
use crate::kernel::{Ending, context, lookup, prompts};
use crate::tool::{Context, Tool};

/// How many calls that only read run at once.
const AT_ONCE: usize = 8;
const MAX_RESULT: usize = 16 << 20;

/// How a call came back.
struct Gave {
    call: usize,
    result: String,
    standing: Standing,
    /// The id of the request, if it waits for a person.
    request: Option<String>,
}

impl Gave {
    fn of(call: usize, result: Result<String, String>) -> Self {
        let standing = if result.is_ok() { Standing::Done } else { Standing::Failed };
        Self { call, result: result.unwrap_or_else(|error| error), standing, request: None }
    }
}

impl Driver<'_> {
    /// Lets the hooks see every call before any runs.
    pub(super) async fn propose(&mut self, mut calls: Vec<Call>) -> Result<(), Ending> {
        if !self.kernel.0.hooks.is_empty() {
            self.save().await?;
        }
        let mut refused = Vec::new();
        for (call, number) in calls.iter_mut().zip(self.state.calls_made() + 1..) {
            if call.id.is_empty() {
                // Nine letters and digits, which is all that Mistral's servers take.
                call.id = format!("call{number:05}");
            }
            let mut refusal = None;
            self.hooks(Side::Before, Phase::Act, Subject::Call { call, refusal: &mut refusal }).await?;
            refused.extend(refusal.map(|why| Gave::of(number, Err(format!("Not done: {why}")))));
        }
        self.state.apply(Entry::Acting(calls));
        for gave in refused {
            self.observe(gave).await?;
        }
        Ok(())
    }

    /// Calls that only read run side by side. Those with effects run one after another, in the model's order.
    pub(super) async fn act(&mut self) -> Result<(), Ending> {
        if let Some(recorded) = self.recorded() {
            return self.act_as(recorded).await;
        }
        self.save().await?;
        let (mut reads, mut effects) = (Vec::new(), Vec::new());
        for (number, request) in self.state.turn.outstanding.clone() {
            let Some(call) = self.state.call(number).map(|made| made.call.clone()) else { continue };
            match (self.decided(number, request).await?, self.tool_for(&call)) {
                (Decision::Waiting, _) => {}
                (Decision::Closed(gave), _) => self.observe(gave).await?,
                (Decision::Free, None) => {
                    let result = self.look_up(&call);
                    self.observe(Gave::of(number, result)).await?;
                }
                (Decision::Free, Some(tool)) if tool.as_governed().is_some() => {
                    effects.push(self.call(tool, number, call))
                }
                (Decision::Free, Some(tool)) => reads.push(self.call(tool, number, call)),
            }
        }

        let mut left = reads.len() + effects.len();
        let mut results =
            stream::select(stream::iter(reads).buffer_unordered(AT_ONCE), stream::iter(effects).buffered(1));
        while let Some(gave) = results.next().await {
            match gave.request.clone().filter(|_| self.pauses()) {
                Some(request) => self.state.apply(Entry::Parked { call: gave.call, request }),
                None => self.observe(gave).await?,
            }
            left -= 1;
            if left > 0 {
                self.save().await?;
            }
        }
        let requests =
            Vec::from_iter(self.state.turn.outstanding.iter().filter_map(|(_, request)| request.clone()));
        if requests.is_empty() { Ok(()) } else { Err(Ending::AwaitingApproval(requests)) }
    }

    async fn act_as(&mut self, recorded: Option<&Entry>) -> Result<(), Ending> {
        match recorded {
            Some(Entry::Observed(Observation { call, result, standing, .. })) => {
                self.observe(Gave { call: *call, result: result.clone(), standing: *standing, request: None })
                    .await
            }
            Some(entry @ (Entry::Parked { .. } | Entry::Offered(_))) => Ok(self.state.apply(entry.clone())),
            _ => Err(off_the_record("a tool call")),
        }
    }

    /// Only a tool that is on offer can run, whatever a strategy or a hook has named.
    fn tool_for(&self, call: &Call) -> Option<Arc<dyn Tool>> {
        self.kernel.0.tools.get(&call.name).filter(|_| self.is_offered(&call.name)).cloned()
    }

    fn is_offered(&self, tool: &str) -> bool {
        self.state.tools().iter().any(|spec| spec.name == tool)
    }

    fn look_up(&mut self, call: &Call) -> Result<String, String> {
        match Some(call.name.as_str()).filter(|tool| self.is_offered(tool)) {
            Some(lookup::RECALL) => {
                lookup::recall(&self.state, &call.arguments, self.kernel.0.tier.observation)
            }
            Some(lookup::FIND_TOOLS) => {
                let reserve = self.state.opening().map_or(&[][..], |opening| &opening.reserve);
                let findable = self
                    .kernel
                    .0
                    .specs
                    .iter()
                    .filter(|it| reserve.contains(&it.name) && !self.is_offered(&it.name));
                let (found, said) = lookup::find_tools(&Vec::from_iter(findable), &call.arguments);
                self.state.apply(Entry::Offered(found));
                Ok(said)
            }
            _ => Err("Not done: there is no such tool.".into()),
        }
    }

    /// Where a call stands that may have been put to a person.
    async fn decided(&self, call: usize, request: Option<String>) -> Result<Decision, Ending> {
        let (Some(wake), Some(id)) = (self.wake(), request.and_then(|id| id.parse::<ActionId>().ok())) else {
            return Ok(Decision::Free);
        };
        let record = wake.scope().action(&id).await.map_err(|error| Ending::Failed(error.to_string()))?;
        Ok(match record.finding() {
            None => Decision::Waiting,
            Some(Finding::Approved | Finding::CarriedOut(_)) => Decision::Free,
            Some(Finding::Answered(answer)) => Decision::Closed(Gave::of(call, Ok(answer.clone()))),
            Some(_) => Decision::Closed(Gave::of(
                call,
                Err(format!("Not done: {}.", record.brief_within(2_000).outcome)),
            )),
        })
    }

    fn call(
        &self,
        tool: Arc<dyn Tool>,
        call: usize,
        Call { arguments, .. }: Call,
    ) -> BoxFuture<'static, Gave> {
        let context = self.wake().map_or_else(Context::ungoverned, |wake| wake.context());
        let (clock, timeout, governed) =
            (self.kernel.0.clock.clone(), self.kernel.0.tool_timeout, tool.as_governed().is_some());
        Box::pin(async move {
            let clock = context.envelope().map_or(&*clock, |envelope| envelope.clock());
            // The envelope keeps an action's time, and must be left to record that it ran out.
            let timed = !governed || context.envelope().is_none();
            let broken = |why| Gave {
                standing: if governed { Standing::Unknown } else { Standing::Failed },
                ..Gave::of(call, Err(why))
            };
            let (out_of_time, running) =
                (clock.sleep(timeout), AssertUnwindSafe(async { tool.call(arguments, &context).await }));
            let ended = tokio::select! {
                biased;
                ended = running.catch_unwind() => ended,
                () = out_of_time, if timed => return broken(format!("It took longer than {}.", human(timeout))),
            };
            match ended {
                Ok(Ok(Value::String(text))) => Gave::of(call, Ok(text)),
                Ok(Ok(result)) => {
                    let request = context.envelope().and_then(|envelope| envelope.request_behind(&result));
                    let standing = if request.is_some() { Standing::Pending } else { Standing::Done };
                    Gave { call, result: result.to_string(), standing, request }
                }
                Ok(Err(error)) => match error.downcast_ref() {
                    Some(govern::Error::Denied(_) | govern::Error::NotDone(_)) => {
                        Gave::of(call, Err(describe(&*error)))
                    }
                    _ if error.is::<govern::NotDone>() => Gave::of(call, Err(describe(&*error))),
                    _ => broken(describe(&*error)),
                },
                Err(panic) => broken(format!("It panicked: {}", panic_message(&*panic))),
            }
        })
    }

    async fn observe(&mut self, Gave { call: number, mut result, standing, .. }: Gave) -> Result<(), Ending> {
        let Some(call) = self.state.call(number).map(|made| made.call) else { return Ok(()) };
        if result.len() > MAX_RESULT {
            result = cut(&result, MAX_RESULT).into_owned();
        }
        let mut observation = Observation { call: number, result, excerpt: None, standing };
        self.hooks(Side::After, Phase::Act, Subject::Observation(call, &mut observation)).await?;

        self.hooks(Side::Before, Phase::Observe, Subject::Observation(call, &mut observation)).await?;
        // The results of one reply are shown together, and none of them can be compacted before that.
        let tier = self.kernel.0.tier;
        let room = tier.observation.min(tier.window / 2 / self.state.turn.round.max(1));
        if observation.result.len() > room && observation.excerpt.is_none() {
            let query = format!("{} {}", call.arguments, self.state.opening().map_or("", |it| &it.task.text));
            let mark = |bytes, from| prompts::cut(bytes, number, from, self.kernel.0.recall);
            observation.excerpt = Some(context::excerpt(&observation.result, room, &query, mark));
        }
        self.hooks(Side::After, Phase::Observe, Subject::Observation(call, &mut observation)).await?;

        self.moved(|| observation.as_move(call));
        self.state.apply(Entry::Observed(observation));
        Ok(())
    }
}

enum Decision {
    /// It may run.
    Free,
    Waiting,
    Closed(Gave),
}
