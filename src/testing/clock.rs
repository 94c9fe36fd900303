use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::watch;

use crate::domain::clock::{Clock, IntoDuration, Moment, Timestamp};

/// A clock that stands still until it is moved. Clones share their time.
///
/// Give it to the store, with [`Database::with_clock`](crate::store::Database::with_clock). Leases and
/// timeouts follow it too, so let a wake finish before you move on, unless that is what you are testing.
#[derive(Clone, Debug)]
pub struct ManualClock(watch::Sender<Reading>);

#[derive(Clone, Copy, Debug)]
struct Reading {
    time_of_day: Timestamp,
    /// What sleepers count by, which no jump changes.
    elapsed: Duration,
}

impl ManualClock {
    /// A clock at noon UTC on Monday 5 January 2026.
    pub fn new() -> Self {
        Self::at(Timestamp::constant(1_767_614_400, 0))
    }

    /// A clock at this time.
    pub fn at(time_of_day: Timestamp) -> Self {
        Self(watch::Sender::new(Reading { time_of_day, elapsed: Duration::ZERO }))
    }

    /// Lets time pass.
    ///
    /// # Panics
    ///
    /// If `by` is not a duration.
    pub fn advance(&self, by: impl IntoDuration) {
        let by = by.into_duration().unwrap_or_else(|invalid| panic!("{invalid}"));
        self.0.send_modify(|now| {
            *now = Reading { time_of_day: now.time_of_day.plus(by), elapsed: now.elapsed + by }
        });
    }

    /// Lets time pass until `time`, unless it is past that already.
    pub fn advance_to(&self, time: Timestamp) {
        self.advance(time.past(self.now()));
    }

    /// Sets the time of day, forwards or back, with no time passing.
    pub fn jump_to(&self, time: Timestamp) {
        self.0.send_modify(|now| now.time_of_day = time);
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.0.borrow().time_of_day
    }

    fn sleep_until(&self, deadline: Timestamp) -> BoxFuture<'static, ()> {
        let (clock, now) = (self.0.clone(), *self.0.borrow());
        let end = now.elapsed.saturating_add(deadline.past(now.time_of_day));
        Box::pin(async move { _ = clock.subscribe().wait_for(|now| now.elapsed >= end).await })
    }
}
