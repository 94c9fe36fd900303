use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Cap;
use crate::domain::Invalid;
use crate::domain::clock::IntoDuration;
use crate::domain::error::Mistake;

/// Short enough that a daily routine passes.
pub(crate) const REPEAT_WINDOW: Duration = Duration::from_hours(12);
/// Longer than any two timestamps are apart, and still a number that every JSON reader takes exactly.
pub(crate) const FOR_EVER: Duration = Duration::from_hours(20_000 * 366 * 24);

/// How the envelope treats one type of action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub(crate) idempotent: bool,
    pub(crate) timeout: Duration,
    /// For how long the same action is held back in later wakes.
    pub(crate) repeat_window: Duration,
    pub(crate) repeat_is_hard: bool,
    pub(crate) caps: Vec<Cap>,
    pub(crate) request_lasts: Duration,
    #[serde(skip)]
    pub(crate) mistake: Mistake,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            idempotent: false,
            timeout: Duration::from_mins(1),
            repeat_window: REPEAT_WINDOW,
            repeat_is_hard: false,
            caps: Vec::new(),
            request_lasts: Duration::from_hours(72),
            mistake: Mistake::default(),
        }
    }
}

impl Rules {
    pub(crate) fn duration(&mut self, duration: impl IntoDuration) -> Duration {
        self.mistake.keep(duration.into_duration()).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        self.caps.iter().try_for_each(Cap::check)?;
        Invalid::unless(!self.timeout.is_zero(), "the action's timeout", "longer than zero")?;
        Invalid::unless(!self.request_lasts.is_zero(), "a request's expiry", "longer than zero")
    }
}

/// The settings that an action and a governed tool share. They are inherent methods on both, so that
/// neither needs a trait in scope.
macro_rules! rule_setters {
    () => {
        /// Declares that the receiver ignores a repeat that brings the same key, so that an effect
        /// whose outcome is unknown may be sent again.
        pub fn idempotent(mut self) -> Self {
            self.rules.idempotent = true;
            self
        }

        /// Sets how long the effect may take before its outcome is unknown. Default: one minute.
        pub fn timeout(mut self, timeout: impl $crate::domain::clock::IntoDuration) -> Self {
            self.rules.timeout = self.rules.duration(timeout);
            self
        }

        /// Sets for how long the same action is held back softly in later wakes. Default: 12 hours.
        pub fn hold_repeats_for(mut self, window: impl $crate::domain::clock::IntoDuration) -> Self {
            (self.rules.repeat_window, self.rules.repeat_is_hard) = (self.rules.duration(window), false);
            self
        }

        /// Denies the same action for this long after it was done, whatever reason is given.
        pub fn once_per(mut self, window: impl $crate::domain::clock::IntoDuration) -> Self {
            (self.rules.repeat_window, self.rules.repeat_is_hard) = (self.rules.duration(window), true);
            self
        }

        /// Denies the same action for ever after it was done, whatever reason is given.
        pub fn once(mut self) -> Self {
            (self.rules.repeat_window, self.rules.repeat_is_hard) = ($crate::domain::action::FOR_EVER, true);
            self
        }

        /// Adds a cap on actions of this type.
        pub fn cap(mut self, cap: $crate::action::Cap) -> Self {
            self.rules.caps.push(cap);
            self
        }

        /// Sets how long a request for approval stays open, and how long a yes is good for. Default: 3 days.
        pub fn approval_lasts(mut self, lasts: impl $crate::domain::clock::IntoDuration) -> Self {
            self.rules.request_lasts = self.rules.duration(lasts);
            self
        }
    };
}
pub(crate) use rule_setters;
