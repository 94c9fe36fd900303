//! What has been spent in the current day and month.

use std::time::Duration;

use jiff::ToSpan as _;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Budget, Period, Spend, Spending};
use crate::domain::clock::{Moment, Timestamp};

/// The day's meter and the month's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meters([Meter; 2]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Meter {
    resets_at: Timestamp,
    /// Reservations count from the start, so a call whose worker dies stays charged in full.
    used: Spend,
    /// The part of `used` that may yet come back, if it is settled before `reserved_until`.
    #[serde(default, skip_serializing_if = "Spend::is_none")]
    reserved: Spend,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reserved_until: Option<Timestamp>,
    /// Whether observers have been told that it ran out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    noticed: bool,
}

/// Whether meters have room for more.
pub(crate) enum Room {
    Enough,
    /// Not now, but calls that are under way may give back enough.
    Reserved,
    /// With the limit that is reached, and when it resets.
    Spent(Period, String, Timestamp),
}

impl Meters {
    /// Begins a new day or month where one is due.
    pub(crate) fn roll(&mut self, now: Timestamp, zone: impl Fn() -> TimeZone) {
        for (meter, (period, most_days)) in self.0.iter_mut().zip([(Period::Day, 2), (Period::Month, 32)]) {
            if now >= meter.resets_at {
                *meter = Meter { resets_at: period.end(now, zone()), ..Meter::default() };
            } else if meter.resets_at.past(now) > Duration::from_hours(24 * most_days) {
                // The clock was set back.
                meter.resets_at = period.end(now, zone());
            }
            if meter.reserved_until.is_some_and(|until| now >= until) {
                (meter.reserved, meter.reserved_until) = (Spend::NONE, None);
            }
        }
    }

    pub(crate) fn room(&self, budget: &Budget, more: Spend) -> Room {
        let meter = &self.0[budget.period as usize];
        match budget.broken_by(meter.used.minus(meter.reserved), more) {
            Some(limit) => Room::Spent(budget.period, limit, meter.resets_at),
            None if budget.broken_by(meter.used, more).is_some() => Room::Reserved,
            None => Room::Enough,
        }
    }

    /// Returns whether this is the first notice of the period.
    pub(crate) fn notice(&mut self, period: Period) -> bool {
        !std::mem::replace(&mut self.0[period as usize].noticed, true)
    }

    pub(crate) fn charge(&mut self, spend: Spend) {
        self.0.iter_mut().for_each(|meter| meter.used = meter.used.plus(spend));
    }

    /// Charges `most`, and returns the periods that it went into.
    pub(crate) fn reserve(&mut self, most: Spend, until: Timestamp) -> [Timestamp; 2] {
        self.charge(most);
        self.0.each_mut().map(|meter| {
            (meter.reserved, meter.reserved_until) =
                (meter.reserved.plus(most), meter.reserved_until.max(Some(until)));
            meter.resets_at
        })
    }

    /// Replaces a reservation with what was really spent. A call belongs to the period in which it began.
    pub(crate) fn settle(&mut self, periods: [Timestamp; 2], most: Spend, spent: Spend) {
        for (meter, _) in self.0.iter_mut().zip(periods).filter(|(meter, period)| meter.resets_at == *period)
        {
            (meter.used, meter.reserved) = (meter.used.minus(most).plus(spent), meter.reserved.minus(most));
        }
    }

    pub(crate) fn spending(&self, now: Timestamp) -> Spending {
        let [day, month] =
            self.0.each_ref().map(|meter| if now < meter.resets_at { meter.used } else { Spend::NONE });
        Spending { day, month }
    }
}

impl Period {
    fn end(self, now: Timestamp, zone: TimeZone) -> Timestamp {
        let today = zone.to_datetime(now).date();
        let first_day = match self {
            Self::Day => today.tomorrow(),
            Self::Month => today.first_of_month().checked_add(1.month()),
        };
        first_day.and_then(|day| zone.to_timestamp(day.at(0, 0, 0, 0))).unwrap_or(Timestamp::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::clock::time_zone;

    #[test]
    fn periods_end_at_local_midnight() {
        let end = |period: Period, now: &str, zone| {
            period.end(now.parse().unwrap(), time_zone(zone).unwrap()).to_string()
        };
        assert_eq!(end(Period::Day, "2026-03-28T23:30:00Z", "Europe/Berlin"), "2026-03-29T22:00:00Z");
        assert_eq!(end(Period::Month, "2026-12-31T14:59:59Z", "asia/tokyo"), "2026-12-31T15:00:00Z");
        assert_eq!(end(Period::Month, "2026-01-31T00:00:00Z", "UTC"), "2026-02-01T00:00:00Z");
        // Midnight does not exist there on that day.
        assert_eq!(end(Period::Day, "2026-09-05T20:00:00Z", "America/Santiago"), "2026-09-06T04:00:00Z");
    }
}
