use std::sync::atomic::{AtomicI64, Ordering};

use futures_util::future::BoxFuture;

use crate::domain::clock::{Clock, Moment, SystemClock, Timestamp};

/// The database's time: this machine's, and the difference that the latest statements have shown.
#[derive(Debug, Default)]
pub(super) struct ServerClock {
    micros_ahead: AtomicI64,
}

impl ServerClock {
    /// The server read `micros` at some point since this machine read `sent`. Changing the difference no
    /// more than that demands keeps the network's jitter out of the clock.
    pub(super) fn correct(&self, micros: i64, sent: Timestamp) {
        let [least, most] = [SystemClock.now(), sent].map(|here| micros - here.as_microsecond());
        let corrected = |ahead: i64| ahead.min(most).max(least);
        self.micros_ahead.update(Ordering::Relaxed, Ordering::Relaxed, corrected);
    }
}

impl Clock for ServerClock {
    fn now(&self) -> Timestamp {
        let here = SystemClock.now();
        Timestamp::from_microsecond(here.as_microsecond() + self.micros_ahead.load(Ordering::Relaxed))
            .unwrap_or(here)
    }

    fn sleep_until(&self, deadline: Timestamp) -> BoxFuture<'static, ()> {
        Box::pin(tokio::time::sleep(deadline.past(self.now())))
    }
}
