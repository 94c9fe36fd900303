//! An entity's pace and spend over time. Places are percentages, so the chart fits any width and its text stays sharp.

use askama::Template;
use askama::filters::HtmlSafe;

use super::place::Place;
use super::show;
use crate::domain::clock::{Moment as _, Timestamp};
use crate::domain::wake::{Outcome, WakeRecord};

/// The round waits, in seconds, that the scale of pace may begin and end at.
const WAITS: [f64; 13] = [
    1.0,
    10.0,
    60.0,
    300.0,
    900.0,
    3_600.0,
    10_800.0,
    21_600.0,
    43_200.0,
    86_400.0,
    259_200.0,
    604_800.0,
    2_592_000.0,
];
/// The height that a label of that scale needs.
const LABEL: f64 = 14.0;

#[derive(Template)]
#[template(path = "chart.html")]
pub(super) struct Chart<'a> {
    place: Place<'a>,
    /// The wakes in which the agent ran, oldest first.
    marks: Vec<Mark<'a>>,
    /// Where the skipped ones are.
    skips: Vec<f64>,
    /// The waits that the scale names, with their heights.
    waits: Vec<(f64, String)>,
    /// What a whole bar stands for.
    most_tokens: u64,
    cost: f64,
    times: [Timestamp; 3],
}

impl HtmlSafe for Chart<'_> {}

struct Mark<'a> {
    wake: &'a WakeRecord,
    x: f64,
    /// How long the agent had slept, in words and from the top. Not known for the first.
    slept: Option<(String, f64)>,
    /// Where its bar of tokens ends, from the top.
    top: f64,
}

impl<'a> Chart<'a> {
    /// `wakes` are newest first. There is no pace until the agent has run twice.
    pub(super) fn of(place: Place<'a>, wakes: &'a [WakeRecord]) -> Option<Self> {
        let (skipped, ran): (Vec<_>, Vec<_>) =
            wakes.iter().rev().partition(|wake| matches!(wake.outcome, Outcome::Skipped { .. }));
        let (from, to) = (wakes.last()?.started_at, wakes.first()?.started_at);
        let length = to.past(from).as_secs_f64().max(0.001);
        let x = |wake: &WakeRecord| percent(wake.started_at.past(from).as_secs_f64() / length);

        let slept = |pair: &[&WakeRecord]| pair[1].started_at.past(pair[0].finished_at).as_secs_f64();
        let sleeps = Vec::from_iter(ran.windows(2).map(slept));
        let scale = scale(sleeps.iter().copied().reduce(f64::min)?, sleeps.iter().copied().reduce(f64::max)?);
        let (shortest, longest) = (*scale.first()?, *scale.last()?);
        let y = |wait: f64| percent((longest / wait.max(shortest)).ln() / (longest / shortest).ln());

        let most_tokens = ran.iter().map(|wake| wake.usage.total()).max()?;
        let sleeps = std::iter::once(None).chain(sleeps.into_iter().map(Some));
        let marks = ran.iter().zip(sleeps).map(|(wake, slept)| Mark {
            wake,
            x: x(wake),
            slept: slept.map(|slept| (show::seconds(slept), y(slept))),
            top: percent(1.0 - wake.usage.total() as f64 / most_tokens.max(1) as f64),
        });
        let mut waits = Vec::from_iter(scale.iter().rev().map(|wait| (y(*wait), show::seconds(*wait))));
        waits.dedup_by(|lower, upper| lower.0 - upper.0 < LABEL);
        Some(Self {
            place,
            marks: marks.collect(),
            skips: skipped.into_iter().map(x).collect(),
            waits,
            most_tokens,
            cost: wakes.iter().map(|wake| wake.cost).sum(),
            times: [from, from.plus(to.past(from) / 2), to],
        })
    }

    /// Each sleep is a level, from one wake to the next.
    fn steps(&self) -> String {
        let level = |pair: &[Mark<'_>]| {
            pair[1].slept.as_ref().map(|(_, y)| format!("{},{y} {},{y} ", pair[0].x, pair[1].x))
        };
        self.marks.windows(2).filter_map(level).collect()
    }

    /// The same, closed along the bottom.
    fn area(&self) -> String {
        let [first, last] =
            [self.marks.first(), self.marks.last()].map(|mark| mark.map_or(0.0, |mark| mark.x));
        format!("{first},100 {}{last},100", self.steps())
    }

    fn tokens(&self) -> u64 {
        self.marks.iter().fold(0, |sum, mark| sum.saturating_add(mark.wake.usage.total()))
    }
}

/// At least two round waits, around these.
fn scale(shortest: f64, longest: f64) -> &'static [f64] {
    let first = WAITS.partition_point(|wait| *wait < shortest).saturating_sub(1).min(WAITS.len() - 2);
    let last = WAITS.partition_point(|wait| *wait < longest).clamp(first + 1, WAITS.len() - 1);
    &WAITS[first..=last]
}

fn percent(share: f64) -> f64 {
    (share.clamp(0.0, 1.0) * 10_000.0).round() / 100.0
}
