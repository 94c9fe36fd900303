//! What has been spent in the current day and month.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::ToSpan as _;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Budget, Period, Shortfall, Spend, Spending};
use crate::domain::clock::{Moment, Timestamp};

/// The day's meter and the month's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meters([Meter; 2]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Meter {
    resets_at: Timestamp,
    /// Reservations count from the start, so a call whose worker dies stays charged in full.
    used: Spend,
    /// The parts of `used` that may yet come back, by the last second in which to expect them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    reserved: BTreeMap<i64, Spend>,
    /// Whether observers have been told that it ran out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    noticed: bool,
}

/// Whether meters have room for more.
pub(crate) enum Room {
    Enough,
    /// Not now, but calls that are under way may give back enough.
    Reserved,
    Spent(Shortfall),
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
            meter.reserved.retain(|second, _| *second >= now.as_second());
        }
    }

    pub(crate) fn room(&self, budget: &Budget, shared: bool, more: Spend) -> Room {
        let Meter { resets_at, used, reserved, .. } = &self.0[budget.period as usize];
        let certain = reserved.values().copied().fold(*used, Spend::minus);
        let never = budget.broken_by(Spend::NONE, more).filter(|_| more.wakes == 0);
        let too_small = never.is_some();
        match never.or_else(|| budget.broken_by(certain, more)) {
            Some(limit) => Room::Spent(Shortfall {
                shared,
                period: budget.period,
                limit,
                too_small,
                resets_at: *resets_at,
            }),
            None if budget.broken_by(*used, more).is_some() => Room::Reserved,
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
            let reserved = meter.reserved.entry(until.as_second()).or_default();
            *reserved = reserved.plus(most);
            meter.resets_at
        })
    }

    /// Replaces a reservation with what was really spent. A call belongs to the period in which it began.
    pub(crate) fn settle(&mut self, periods: [Timestamp; 2], most: Spend, until: Timestamp, spent: Spend) {
        for (meter, _) in self.0.iter_mut().zip(periods).filter(|(meter, period)| meter.resets_at == *period)
        {
            meter.used = meter.used.minus(most).plus(spent);
            meter.reserved.entry(until.as_second()).and_modify(|reserved| *reserved = reserved.minus(most));
            meter.reserved.retain(|_, reserved| *reserved != Spend::NONE);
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
    fn a_dead_call_is_given_up_on_while_others_come_and_go() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let tokens = |tokens| Spend { tokens, ..Spend::NONE };
        let (mut meters, budget) = (Meters::default(), Budget::daily().tokens(100));
        meters.roll(at(0), || TimeZone::UTC);
        let periods = meters.reserve(tokens(60), at(600));
        meters.reserve(tokens(30), at(1_100));
        assert!(matches!(meters.room(&budget, false, tokens(50)), Room::Reserved));

        meters.roll(at(601), || TimeZone::UTC);
        assert!(matches!(meters.room(&budget, false, tokens(50)), Room::Spent(_)));
        // Its late answer takes nothing from what the other call may give back.
        meters.settle(periods, tokens(60), at(600), tokens(60));
        assert!(matches!(meters.room(&budget, false, tokens(40)), Room::Reserved));
    }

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
