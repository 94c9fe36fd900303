//! Appointments and quiet hours, by the wall clock of an entity's zone.

use std::time::Duration;

use croner::Cron;
use jiff::civil::{DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};
use serde::{Deserialize, Serialize};

use super::Invalid;
use super::clock::{IntoDuration, Timestamp};
use super::error::Mistake;
use super::text::{check_name, cut};
use super::wake::Trigger;

const MAX_ENTRIES: usize = 50;

/// When an entity must wake, and when it must not. Times are in its [zone](crate::Builder::time_zone).
///
/// ```
/// use wakeloop::{Calendar, Trigger};
///
/// let calendar = Calendar::default()
///     .appointment("stand-up", "0 9 * * 1-5")
///     .quiet("22:00", "07:00")
///     .quiet_broken_by([Trigger::Call, Trigger::Signal]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    /// Names and cron expressions.
    appointments: Vec<(String, String)>,
    quiet: Vec<(Time, Time)>,
    breaks_quiet: Vec<Trigger>,
    pub(crate) spread: Option<Duration>,
    #[serde(skip)]
    mistake: Mistake,
}

impl Default for Calendar {
    fn default() -> Self {
        let breaks_quiet = vec![Trigger::Call, Trigger::Decision, Trigger::Appointment];
        Self {
            appointments: Vec::new(),
            quiet: Vec::new(),
            breaks_quiet,
            spread: None,
            mistake: Mistake::default(),
        }
    }
}

impl Calendar {
    /// Adds a full wake at each time of a five-field cron expression, in which Sunday is 0 or 7.
    pub fn appointment(mut self, name: &str, cron: &str) -> Self {
        let cron = cron.trim();
        let invalid = |cause: String| Invalid::Cron { value: cut(cron, 100).into(), cause };
        let comes = match cron.split_whitespace().count() {
            // With a field for seconds, "* 0 9 * * *" would wake sixty times.
            6.. => Err(invalid("it has more than five fields".into())),
            _ => cron
                .parse::<Cron>()
                .and_then(|it| it.find_next_occurrence(&DateTime::constant(2000, 1, 1, 0, 0, 0, 0), false))
                .map_err(|error| invalid(error.to_string())),
        };
        self.mistake.keep(check_name("an appointment's name", name).and(comes));
        self.appointments.push((name.into(), cron.into()));
        self
    }

    /// Adds daily quiet hours, such as from `"22:00"` until `"07:00"`. A wake that falls in them waits for
    /// their end.
    pub fn quiet(mut self, from: &str, until: &str) -> Self {
        let hours = time_of_day(from).and_then(|from| Ok((from, time_of_day(until)?)));
        self.quiet.extend(self.mistake.keep(hours));
        self
    }

    /// Sets what may wake the entity in quiet hours. Default: a call, a person's decision and an appointment.
    pub fn quiet_broken_by(self, triggers: impl IntoIterator<Item = Trigger>) -> Self {
        Self { breaks_quiet: triggers.into_iter().collect(), ..self }
    }

    /// Delays each entity's appointments, and the end of its quiet hours, by a fixed share of `spread`, so that
    /// many don't wake in step. By default appointments are exact, and quiet hours end over the cadence's `min`.
    pub fn spread(mut self, spread: impl IntoDuration) -> Self {
        self.spread = self.mistake.keep(spread.into_duration());
        self
    }

    /// The first mistake in it, without putting it to use.
    pub fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        let few = self.appointments.len().max(self.quiet.len()) <= MAX_ENTRIES;
        Invalid::unless(few, "a calendar", "50 appointments and 50 quiet periods at most")?;
        let ends = self.quiet.iter().any(|(_, until)| self.quiet_until(*until).is_none());
        let sound = self.quiet.iter().all(|(from, until)| from != until) && (ends || self.quiet.is_empty());
        Invalid::unless(sound, "quiet hours", "longer than zero, and shorter than the whole day")
    }

    pub(crate) fn has_quiet_hours(&self) -> bool {
        !self.quiet.is_empty()
    }

    /// Each appointment's first time after `after`, with its name.
    pub(crate) fn appointments_after<'a>(
        &'a self,
        after: Timestamp,
        zone: &'a TimeZone,
    ) -> impl Iterator<Item = (Timestamp, &'a str)> {
        self.appointments.iter().filter_map(move |(name, cron)| {
            let cron: Cron = cron.parse().ok()?;
            let next = |local: &DateTime| cron.find_next_occurrence(local, false).ok();
            let times = std::iter::successors(next(&zone.to_datetime(after)), next);
            Some((
                times.map_while(|local| Some(instants(local, zone)?[0])).find(|at| *at > after)?,
                name.as_str(),
            ))
        })
    }

    /// When the quiet hours end, if they hold back this trigger at this time.
    pub(crate) fn opening(&self, trigger: Trigger, at: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        if self.breaks_quiet.contains(&trigger) {
            return None;
        }
        let end = |at: &Timestamp| {
            let local = zone.to_datetime(*at);
            let until = self.quiet_until(local.time())?;
            let day = if until > local.time() { local.date() } else { local.date().tomorrow().ok()? };
            instants(day.to_datetime(until), zone)?.into_iter().find(|end| end > at)
        };
        // One period may run into the next.
        std::iter::successors(end(&at), end).take(MAX_ENTRIES).last()
    }

    fn quiet_until(&self, time: Time) -> Option<Time> {
        let holds = |(from, until): &&(Time, Time)| {
            if from < until { (*from..*until).contains(&time) } else { time >= *from || time < *until }
        };
        self.quiet.iter().find(holds).map(|(_, until)| *until)
    }
}

/// The first and the last moment at which a zone's clocks show this. One that they skip is the moment of the skip.
fn instants(local: DateTime, zone: &TimeZone) -> Option<[Timestamp; 2]> {
    let either = zone.to_ambiguous_timestamp(local);
    let (first, last) = (either.earlier().ok()?, either.later().ok()?);
    match either.offset() {
        AmbiguousOffset::Gap { .. } => zone.following(first).next().map(|skip| [skip.timestamp(); 2]),
        _ => Some([first, last]),
    }
}

fn time_of_day(text: &str) -> Result<Time, Invalid> {
    let typed = text.trim().to_uppercase().replace(' ', "").replace("24:00", "00:00");
    let read =
        ["%H:%M", "%I:%M%p", "%I%p"].into_iter().find_map(|format| Time::strptime(format, &typed).ok());
    read.ok_or_else(|| Invalid::TimeOfDay(cut(text, 100).into()))
}
