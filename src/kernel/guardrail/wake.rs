//! Screening what a wake brings before anyone is told it, and what its actions give before it is recorded.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::screen::{Screen, Venue};
use super::{Guardrail, Guards, Place};
use crate::agent::Wake;
use crate::domain::clock::{Clock, Moment as _};
use crate::domain::text::quote;
use crate::domain::wake::Claim;
use crate::govern::Sieve;
use crate::kernel::{Kernel, Remark, Task};

/// What a kernel notes on a wake that it has screened, so as not to pay for the same checks again.
struct Screened {
    by: Kernel,
    remarks: Vec<Remark>,
    /// The input as it was left.
    input: String,
}

fn screened<'a>(wake: &'a Wake, by: &Kernel) -> Option<&'a Screened> {
    wake.screening()?.downcast_ref().filter(|it: &&Screened| Arc::ptr_eq(&it.by.0, &by.0))
}

/// What this kernel found in the wake, if it has screened it.
pub(super) fn remarks_on<'a>(wake: &'a Wake, by: &Kernel) -> Option<&'a [Remark]> {
    screened(wake, by).map(|it| &it.remarks[..])
}

/// Whether the kernel's guardrails have anything to do with what a wake brings.
pub(in crate::kernel) fn screens_wakes(kernel: &Kernel) -> bool {
    kernel.0.guards.watch(Place::Signals) || kernel.0.guards.watch(Place::Input)
}

/// Screens a task that is run in a wake, whose agent may have added to the input or not had it screened.
pub(in crate::kernel) async fn screen_task(kernel: &Kernel, wake: &Wake, mut task: Task) -> (Wake, Task) {
    if !screens_wakes(kernel) {
        return (wake.clone(), task);
    }
    let was_input = task.text == wake.input();
    let wake = screen_wake(kernel.clone(), wake.with_input(task.text.clone())).await;
    task.text = wake.input().into();
    (if was_input { wake } else { wake.with_input(wake.report()) }, task)
}

/// The wake as the kernel's guardrails leave it. What is blocked gives way to a mark, and the rest goes on.
pub(in crate::kernel) async fn screen_wake(kernel: Kernel, given: Wake) -> Wake {
    let until = given.now().plus(given.claim().bounds.timeout / 2);
    let mut screen = Screen::new(&kernel.0.guards.rails, Venue::Wake(&given, until));
    let earlier = screened(&given, &kernel);
    let mut wake = match earlier {
        Some(_) => given.clone(),
        None => given.showing(news(&mut screen, given.claim().clone()).await),
    };

    wake.has_unchecked_news |= screen.has_failed;

    let passed = earlier.map(|it| it.input.as_str()).filter(|it| !it.is_empty() && wake.input().contains(it));
    let passed = passed.unwrap_or(wake.report());
    let mut around = Vec::from_iter(wake.input().split(passed).map(String::from));
    for part in &mut around {
        if screen.text(Place::Input, "a part of the input", part).await.is_err() {
            *part = format!("\n{part}\n");
        }
    }

    screen.remarks.iter().for_each(|remark| wake.warn(&remark.text));
    let remarks = earlier.into_iter().flat_map(|it| it.remarks.clone()).chain(screen.remarks).collect();
    let input = around.join(passed);
    wake.with_input(input.clone()).with_screening(Arc::new(Screened { by: kernel.clone(), remarks, input }))
}

async fn news(screen: &mut Screen<'_>, mut claim: Claim) -> Claim {
    for record in &mut claim.signals {
        let (what, signal) = (format!("signal {}", record.number), Arc::make_mut(&mut record.signal));
        // A sender may choose the kind too, but it is not worth a model call for each signal.
        let mut locally = screen.locally();
        _ = locally.text(Place::Signals, &format!("the kind of {what}"), &mut signal.kind).await;
        screen.remarks.extend(locally.remarks);
        _ = screen.value(Place::Signals, &what, &mut signal.payload).await;
    }
    for sighting in Arc::make_mut(&mut claim.sightings) {
        let what = format!("what the source {} saw", quote(&sighting.source, 100));
        _ = match &mut sighting.news {
            Ok(Some(news)) => screen.value(Place::Signals, &what, news).await,
            Ok(None) => Ok(()),
            Err(why) => screen.text(Place::Signals, &what, why).await,
        };
    }
    claim
}

impl Guards {
    /// What keeps findings in actions' results out of the audit trail, which is written before a run sees them.
    pub(in crate::kernel) fn sieve(&self) -> Option<Arc<dyn Sieve>> {
        self.watch(Place::ToolResults).then(|| Arc::new(Results(self.rails.clone())) as _)
    }
}

#[derive(Debug)]
struct Results(Vec<Guardrail>);

#[async_trait]
impl Sieve for Results {
    async fn sift(&self, mut result: Value, clock: &dyn Clock) -> Value {
        _ = Screen::new(&self.0, Venue::Local(clock)).value(Place::ToolResults, "", &mut result).await;
        result
    }
}
