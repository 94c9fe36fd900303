//! What a script's calls give without being made, because the journal has it.

use std::sync::Arc;

use serde_json::Value;

use super::{KEY, Pass};
use crate::domain::Digest;
use crate::domain::text::one_line;
use crate::kernel::heal::{Call, OVERRIDE};
use crate::kernel::strategy::{handover, talk};
use crate::kernel::{Called, Entry, Observation, Standing, State};

/// Of an error, in a script.
const ERROR: usize = 1_000;

/// The results that one script is given, in the order of their calls.
#[derive(Clone)]
pub(super) struct Results {
    known: Vec<Known>,
    /// How many calls this script has made itself.
    pub(super) made: usize,
}

#[derive(Clone)]
struct Known {
    /// The call as it was wanted, and as it was made once the hooks had seen it.
    calls: [Digest; 2],
    gave: Result<Arc<str>, String>,
    /// An action from before this script, which is never made again. Any other result is given once.
    lasts: bool,
    given: bool,
}

impl Results {
    /// Besides its own, a script gets the task's earlier actions. One that corrects another also gets what that one
    /// read, so that it comes to the same actions with the same arguments.
    pub(super) fn of(run: &State, memory: usize) -> Self {
        let (mut calls, mut wanted, mut number) = (Vec::new(), None, run.turn.earlier_calls);
        let (mut corrected, mut own) = (0, 0);
        for entry in run.turn() {
            match (entry, handover::noted(entry, KEY)) {
                (_, Some(Pass::Wants { call, .. })) => wanted = Some(key(&call)),
                (Entry::Switched(_), _) | (_, Some(Pass::Ended { error: None, .. })) => {
                    corrected = calls.len()
                }
                (Entry::Consulted(_), _) => own = calls.len(),
                (Entry::Acting(acting), _) => {
                    let made = (number + 1..=number + acting.len()).filter_map(|number| run.call(number));
                    calls.extend(made.map(|made| (made, wanted.take())));
                    number += acting.len();
                }
                _ => {}
            }
        }

        let mut room = memory;
        let known = calls.iter().enumerate().filter_map(|(at, (made, wanted))| {
            let lasts = at < own && talk::is_governed(run, made.call) && made.standing() != Standing::Failed;
            let acted = key(made.call);
            (lasts || at >= own || (at >= corrected && made.standing() == Standing::Done)).then(|| Known {
                calls: [wanted.unwrap_or(acted), acted],
                gave: gave(made, memory / super::meter::VALUES, &mut room),
                lasts,
                given: false,
            })
        });
        Self { known: known.collect(), made: calls.len() - own }
    }

    /// The result or the error of this call, if it need not be made.
    pub(super) fn take(&mut self, call: &Call) -> Option<Result<&str, &str>> {
        let key = key(call);
        let same = self.known.iter_mut().filter(|it| it.calls.contains(&key) && (it.lasts || !it.given));
        let known = same.min_by_key(|it| it.given)?;
        known.given = true;
        Some(known.gave.as_deref().map_err(String::as_str))
    }
}

/// A reason for overriding a hold does not make it another call.
fn key(call: &Call) -> Digest {
    let mut arguments = call.arguments.clone();
    _ = arguments.as_object_mut().map(|arguments| arguments.remove(OVERRIDE));
    Digest::of_json(&Value::from_iter([call.name.as_str().into(), arguments]))
}

/// A result may have `most` bytes, and is taken off `room`.
fn gave(made: &Called<'_>, most: usize, room: &mut usize) -> Result<Arc<str>, String> {
    let result = made.observation.map_or("", |observation| &observation.result);
    let error = |how: &str| Err(format!("`{}` {how}: {}", made.call.name, one_line(result, ERROR)));
    match made.standing() {
        Standing::Done if made.observation.is_some_and(Observation::is_withheld) => {
            error("worked, but its result can't be used")
        }
        Standing::Done if result.len() > most.min(*room) => Err(format!(
            "`{}` worked, but its {} bytes are more than a script can hold",
            made.call.name,
            result.len()
        )),
        Standing::Done => {
            *room -= result.len();
            Ok(result.into())
        }
        Standing::Failed => error("failed"),
        Standing::Unknown => error("may have had its effect, and must not be called again"),
        Standing::Pending => error("is not done, since it waits for a person"),
    }
}
