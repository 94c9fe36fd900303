//! How changes are spread over the day and the week. Bins are in UTC, which fits any zone equally well.

use std::array::from_fn;

use super::{DAY, HOUR};

const WEEK: f64 = 7.0 * DAY;
/// The week is kept in quarter days, so that a weekend can begin in any zone.
const QUARTERS: usize = 28;
/// Counts are kept in this many parts of a change.
const PARTS: f64 = 256.0;
/// How many changes the habit remembers. It must fit a bin.
const HABIT_MEMORY: f64 = 200.0;
/// How many changes the recent hours remember.
const RECENT_MEMORY: f64 = 15.0;
/// How many changes the week remembers. It must fit a bin.
const WEEK_MEMORY: f64 = 200.0;
/// How many evenly spread changes the habit starts with, so that a few real ones don't make a pattern.
const HABIT_PRIOR: f64 = 4.0;
/// The same for the recent hours.
const RECENT_PRIOR: f64 = 1.5;
/// The same for the week.
const WEEK_PRIOR: f64 = 80.0;
/// The share of a change that goes to each neighbouring hour.
const HOUR_BLUR: f64 = 0.23;
/// The same for quarter days.
const WEEK_BLUR: f64 = 0.2;
/// The chance, at each change, that another account of the day has become the right one.
const SWITCH: f64 = 0.007;
/// What a change counts for in choosing between them. It is under one because changes come in clusters.
const EVIDENCE: f64 = 0.5;
/// The share of the habit that a change wipes out when only the recent hours are believed.
const UNLEARN: f64 = 0.15;

/// Where changes have fallen.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Shape {
    /// By hour of the day, over months.
    pub(super) habit: [u16; 24],
    /// By hour of the day, over the last few changes. It takes over when the habit stops fitting.
    pub(super) recent: [u16; 24],
    pub(super) week: [u16; QUARTERS],
    /// The belief in the habit, and in the recent hours. What is left is the belief in no pattern.
    pub(super) belief: [f32; 2],
    /// The half hour in which a change was last counted, modulo 65,536.
    pub(super) counted: u16,
}

/// The rate at each time, as a multiple of the mean.
pub(super) struct Outlook {
    hours: [f64; 24],
    week: [f64; QUARTERS],
}

impl Shape {
    pub(super) fn outlook(&self) -> Outlook {
        let (habit, recent) = (relative(&self.habit, HABIT_PRIOR), relative(&self.recent, RECENT_PRIOR));
        let belief = self.beliefs();
        Outlook {
            hours: from_fn(|hour| belief[0] * habit[hour] + belief[1] * recent[hour] + belief[2]),
            week: self.weekdays(),
        }
    }

    /// About `count` changes fell somewhere in the `gap` seconds from `start`.
    pub(super) fn learn(&mut self, start: f64, gap: f64, count: f64) {
        // Counting once a half hour keeps one flurry, closely watched, from becoming the whole pattern.
        let half_hour = ((start + gap) / (HOUR / 2.0)) as i64 as u16;
        if gap >= WEEK || std::mem::replace(&mut self.counted, half_hour) == half_hour {
            return;
        }
        let (outlook, count) = (self.outlook(), count.min(3.0));
        let (mut hours, mut week) = ([0.0; 24], [0.0; QUARTERS]);
        for (hour, quarter, length) in pieces(start, gap) {
            let chance = outlook.hours[hour] * outlook.week[quarter] * length;
            hours[hour] += chance;
            week[quarter] += chance;
        }

        let accounts = [relative(&self.habit, HABIT_PRIOR), relative(&self.recent, RECENT_PRIOR), [1.0; 24]];
        let before = self.beliefs();
        let after: [f64; 3] = from_fn(|k| {
            before[k]
                * (0..24)
                    .map(|h| hours[h] / outlook.hours[h] * accounts[k][h])
                    .sum::<f64>()
                    .powf(count * EVIDENCE)
        });
        let total = after.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        self.belief = from_fn(|k| (after[k] / total) as f32);

        let doubt = UNLEARN * f64::from(self.belief[1]).powi(2);
        add(&mut self.habit, &hours, count, HOUR_BLUR, HABIT_MEMORY, doubt);
        add(&mut self.recent, &hours, count, HOUR_BLUR, RECENT_MEMORY, 0.0);
        add(&mut self.week, &week, count, WEEK_BLUR, WEEK_MEMORY, 0.0);
    }

    /// Each quarter day over the same quarter of all days, since the hours already say how a day goes.
    fn weekdays(&self) -> [f64; QUARTERS] {
        let week = relative(&self.week, WEEK_PRIOR);
        let usual: [f64; 4] = from_fn(|quarter| week[quarter..].iter().step_by(4).sum::<f64>() / 7.0);
        from_fn(|quarter| week[quarter] / usual[quarter % 4])
    }

    /// The belief in the habit, the recent hours and no pattern. None is ever ruled out.
    fn beliefs(&self) -> [f64; 3] {
        let [habit, recent] = if self.belief == [0.0; 2] { [0.6, 0.1] } else { self.belief.map(f64::from) };
        [habit, recent, (1.0 - habit - recent).max(0.0)].map(|belief| belief * (1.0 - 3.0 * SWITCH) + SWITCH)
    }
}

impl Outlook {
    /// The mean over `length` seconds from `start`.
    pub(super) fn mean(&self, start: f64, length: f64) -> f64 {
        // Whole weeks have a mean of one.
        let rest = length % WEEK;
        let sum: f64 = pieces(start, rest)
            .map(|(hour, quarter, part)| self.hours[hour] * self.week[quarter] * part)
            .sum();
        (sum + length - rest) / length
    }
}

/// Cuts a stretch of time at each hour, into the hour of the day, the quarter day of the week and a length.
fn pieces(start: f64, length: f64) -> impl Iterator<Item = (usize, usize, f64)> {
    let from = start.rem_euclid(WEEK);
    let to = from + length;
    ((from / HOUR) as usize..=(to / HOUR) as usize).map(move |hour| {
        let begins = hour as f64 * HOUR;
        (hour % 24, hour / 6 % QUARTERS, (to.min(begins + HOUR) - from.max(begins)).max(0.0))
    })
}

/// Each bin over the mean, after `prior` changes are spread evenly.
fn relative<const N: usize>(bins: &[u16; N], prior: f64) -> [f64; N] {
    let scale = 1.0 / (total(bins) + prior);
    bins.map(|bin| (f64::from(bin) / PARTS * N as f64 + prior) * scale)
}

fn total(bins: &[u16]) -> f64 {
    f64::from(bins.iter().copied().map(u32::from).sum::<u32>()) / PARTS
}

/// Shares out `count` by `chances`, after forgetting the share `doubt` and whatever is over `memory`.
fn add<const N: usize>(
    bins: &mut [u16; N],
    chances: &[f64; N],
    count: f64,
    blur: f64,
    memory: f64,
    doubt: f64,
) {
    let keep = ((memory - count) / total(bins)).min(1.0 - doubt);
    let scale = count * PARTS / chances.iter().sum::<f64>();
    for (i, bin) in bins.iter_mut().enumerate() {
        let chance =
            (1.0 - 2.0 * blur) * chances[i] + blur * (chances[(i + 1) % N] + chances[(i + N - 1) % N]);
        *bin = (f64::from(*bin) * keep + chance * scale + 0.5) as u16;
    }
}
