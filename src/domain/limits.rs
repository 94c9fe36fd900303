use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Invalid;
use super::clock::IntoDuration;
use super::error::Mistake;

/// Lists each limit once, and derives its setter, its override and its default.
macro_rules! limits {
    (
        counts { $($(#[$count_doc:meta])* $count:ident = $count_default:expr;)* }
        durations { $($(#[$span_doc:meta])* $span:ident = $span_default:expr;)* }
    ) => {
        /// Bounds on an entity's wakes.
        ///
        /// What an entity's limits leave unset comes from its agent's, and then from the default.
        ///
        /// ```
        /// let limits = wakeloop::Limits::default().actions_per_wake(3).timeout("2m");
        /// ```
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Limits {
            $(#[serde(skip_serializing_if = "Option::is_none")] $count: Option<u32>,)*
            $(#[serde(skip_serializing_if = "Option::is_none")] $span: Option<Duration>,)*
            #[serde(skip)]
            mistake: Mistake,
        }

        /// The limits in force for one entity.
        #[derive(Clone, Copy, Debug)]
        pub(crate) struct Bounds {
            $(pub(crate) $count: u32,)*
            $(pub(crate) $span: Duration,)*
        }

        impl Limits {
            $($(#[$count_doc])*
            pub fn $count(self, limit: u32) -> Self {
                Self { $count: Some(limit), ..self }
            })*

            $($(#[$span_doc])*
            pub fn $span(mut self, limit: impl IntoDuration) -> Self {
                self.$span = self.mistake.keep(limit.into_duration());
                self
            })*

            pub(crate) fn over(&self, agent: &Limits, cadence_min: Duration) -> Bounds {
                Bounds {
                    $($count: self.$count.or(agent.$count).unwrap_or($count_default),)*
                    $($span: self.$span.or(agent.$span).or($span_default).unwrap_or(cadence_min),)*
                }
            }
        }
    };
}

limits! {
    counts {
        /// How many actions may run in one wake, over all its attempts. Default: 10.
        actions_per_wake = 10;
        /// How many of them may serve one goal. Default: 5.
        actions_per_goal = 5;
        /// How many times a wake may lose its worker before it counts as failed. Default: 3.
        attempts = 3;
        /// How many wakes signals can cause in a row before they wait for a refill. Default: 5.
        signal_burst = 5;
        /// How many wakes a signal may fail on its own before it is parked. Default: 3.
        signal_failures = 3;
        /// How many signals may wait before more are refused. Default: 10,000.
        inbox = 10_000;
    }
    durations {
        /// How long the gate, the agent and reflection may each take. Default: 10 minutes.
        timeout = Some(Duration::from_mins(10));
        /// How long a worker may be silent before another takes over its wake. Default: 30 seconds.
        lease = Some(Duration::from_secs(30));
        /// How long it takes to earn one more wake for signals. Default: the cadence's `min`.
        signal_refill = None;
    }
}

impl Limits {
    /// The first mistake in them, without putting them to use.
    pub fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        let counts = [
            ("attempts", self.attempts),
            ("signal_burst", self.signal_burst),
            ("signal_failures", self.signal_failures),
            ("inbox", self.inbox),
        ];
        for (what, count) in counts {
            Invalid::unless(count != Some(0), what, "at least 1")?;
        }
        Invalid::unless(self.timeout != Some(Duration::ZERO), "timeout", "longer than zero")?;
        let lease_can_renew = self.lease.is_none_or(|lease| lease >= Duration::from_millis(100));
        Invalid::unless(lease_can_renew, "lease", "at least 100ms")
    }
}
