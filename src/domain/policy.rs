use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clock::IntoDuration;
use super::error::Mistake;
use super::goal::{self, Goal};
use super::{Invalid, Limits};

/// The shortest and the longest time between an entity's own wakes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cadence {
    min: Duration,
    max: Duration,
}

impl Cadence {
    /// A window from `min` to `max`.
    pub fn new(min: impl IntoDuration, max: impl IntoDuration) -> Result<Self, Invalid> {
        let (min, max) = (min.into_duration()?, max.into_duration()?);
        Invalid::unless(!min.is_zero(), "the cadence's min", "longer than zero")?;
        if min > max { Err(Invalid::InvertedWindow { min, max }) } else { Ok(Self { min, max }) }
    }

    /// The shortest wait.
    pub fn min(&self) -> Duration {
        self.min
    }

    /// The longest wait.
    pub fn max(&self) -> Duration {
        self.max
    }

    /// The wait inside the window that is nearest to `wait`.
    pub fn clamp(&self, wait: Duration) -> Duration {
        wait.max(self.min).min(self.max)
    }
}

impl Default for Cadence {
    fn default() -> Self {
        Self { min: Duration::from_mins(15), max: Duration::from_hours(24) }
    }
}

/// What the user decided for all of an agent's entities. It lives in code, so no model can change it.
///
/// [`proactive()`](crate::proactive) builds one for you. A mistake is reported when it is put to use.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) cadence: Cadence,
    pub(crate) first_wake: Option<Duration>,
    pub(crate) limits: Limits,
    /// `None` leaves declared goals as they are, for a process that does not know them.
    pub(crate) goals: Option<Vec<Goal>>,
    pub(crate) report_depth: usize,
    pub(crate) rolling_summary: bool,
    mistake: Mistake,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            cadence: Cadence::default(),
            first_wake: None,
            limits: Limits::default(),
            goals: None,
            report_depth: 5,
            rolling_summary: false,
            mistake: Mistake::default(),
        }
    }
}

impl Policy {
    /// Sets the window that the pace stays in. Default: 15 minutes to 24 hours.
    pub fn cadence(mut self, min: impl IntoDuration, max: impl IntoDuration) -> Self {
        self.cadence = self.mistake.keep(Cadence::new(min, max)).unwrap_or_default();
        self
    }

    /// Sets how long after its start an entity first wakes. Default: the cadence's `min`.
    pub fn first_wake(mut self, after: impl IntoDuration) -> Self {
        self.first_wake = self.mistake.keep(after.into_duration());
        self
    }

    /// Sets the limits on each wake.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Declares a goal for every entity.
    ///
    /// An edit reaches an entity at its next start or wake, and keeps the scratchpad. A goal that is no
    /// longer declared is archived.
    pub fn goal(mut self, goal: Goal) -> Self {
        self.goals.get_or_insert_default().push(goal.declared());
        self
    }

    /// Sets how many recent wakes a report shows, up to 50. Default: 5.
    pub fn report_depth(self, wakes: usize) -> Self {
        Self { report_depth: wakes, ..self }
    }

    /// Folds wakes into a summary before they drop out of the report.
    pub fn rolling_summary(self) -> Self {
        Self { rolling_summary: true, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        self.limits.check()?;
        Invalid::unless(self.report_depth <= 50, "report_depth", "50 at most")?;
        goal::check_declared(self.goals.as_deref().unwrap_or_default())
    }
}
