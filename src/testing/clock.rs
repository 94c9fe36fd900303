use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;

use crate::domain::clock::{Clock, IntoDuration, Moment, Timestamp};

/// A clock that stands still until it is moved. Clones share their time.
///
/// Give it to the store, with [`Database::with_clock`](crate::store::Database::with_clock). Leases and
/// timeouts follow it too, so let a wake finish before you move on, unless that is what you are testing.
#[derive(Clone, Debug)]
pub struct ManualClock {
    reading: Arc<Mutex<Reading>>,
    /// A `watch` channel would wake sleepers in a random order, and a seed would not replay.
    moved: Arc<Notify>,
}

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
        Self {
            reading: Arc::new(Mutex::new(Reading { time_of_day, elapsed: Duration::ZERO })),
            moved: Arc::default(),
        }
    }

    /// Lets time pass.
    ///
    /// # Panics
    ///
    /// If `by` is not a duration.
    pub fn advance(&self, by: impl IntoDuration) {
        let by = by.into_duration().unwrap_or_else(|invalid| panic!("{invalid}"));
        let mut now = self.reading();
        *now = Reading { time_of_day: now.time_of_day.plus(by), elapsed: now.elapsed + by };
        self.moved.notify_waiters();
    }

    /// Lets time pass until `time`, unless it is past that already.
    pub fn advance_to(&self, time: Timestamp) {
        self.advance(time.past(self.now()));
    }

    /// Sets the time of day, forwards or back, with no time passing.
    pub fn jump_to(&self, time: Timestamp) {
        self.reading().time_of_day = time;
    }

    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        self.reading().time_of_day
    }

    fn sleep_until(&self, deadline: Timestamp) -> BoxFuture<'static, ()> {
        let (clock, now) = (self.clone(), *self.reading());
        let end = now.elapsed.saturating_add(deadline.past(now.time_of_day));
        Box::pin(async move {
            loop {
                let moved = clock.moved.notified();
                if clock.reading().elapsed >= end {
                    return;
                }
                moved.await;
            }
        })
    }
}
