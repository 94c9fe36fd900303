//! An entity's profile, as a request gives it.

use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use utoipa::openapi::schema::{ObjectBuilder, OneOfBuilder, Type};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::domain::clock::IntoDuration as _;
use crate::domain::{self, budget, wake::Trigger};

/// What to set on an entity. A field that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Profile {
    /// The data that tools can read. The model neither sees nor changes it.
    #[serde(default, deserialize_with = "given")]
    data: Option<Value>,
    /// Its own window. `null` puts it back on the agent's.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Window>)]
    cadence: Option<Option<Window>>,
    /// Replaces its own limits. Those left out follow the agent's, and with `null` all do.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Limits>)]
    limits: Option<Option<Limits>>,
    /// Its own budgets. `null` puts it back on those that the agent sets for each entity.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Vec<Budget>>)]
    budgets: Option<Option<Vec<Budget>>>,
    /// The IANA zone of its calendar, and whose midnight resets its budgets.
    #[schema(examples("Asia/Tokyo"))]
    time_zone: Option<String>,
    /// Its own calendar. `null` puts it back on the agent's.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Calendar>)]
    calendar: Option<Option<Calendar>>,
    /// Whether its actions are only recorded.
    dry_run: Option<bool>,
}

/// The shortest and the longest time between an entity's own wakes.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Window {
    min: Span,
    max: Span,
}

/// Bounds on an entity's wakes.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// How many actions may run in one wake.
    actions_per_wake: Option<u32>,
    /// How many of them may serve one goal.
    actions_per_goal: Option<u32>,
    /// How many times a wake may lose its worker before it counts as failed.
    attempts: Option<u32>,
    /// How many wakes signals can cause in a row before they wait for a refill.
    signal_burst: Option<u32>,
    /// How many wakes a signal may fail on its own before it is parked.
    signal_failures: Option<u32>,
    /// How many signals may wait before more are refused.
    inbox: Option<u32>,
    /// How long the gate, the agent and reflection may each take.
    timeout: Option<Span>,
    /// How long a worker may be silent before another takes over its wake.
    lease: Option<Span>,
    /// How long it takes to earn one more wake for signals.
    signal_refill: Option<Span>,
}

/// The most that may be spent in a calendar day or month.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Budget {
    period: budget::Period,
    /// Wakes in which the agent runs.
    wakes: Option<u64>,
    /// Tokens, input and output together.
    tokens: Option<u64>,
    /// Money, in the currency of the agent's prices.
    money: Option<f64>,
}

/// When an entity must wake, and when it must not.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Calendar {
    #[serde(default)]
    #[schema(max_items = 50)]
    appointments: Vec<Appointment>,
    #[serde(default)]
    #[schema(max_items = 50)]
    quiet: Vec<QuietHours>,
    /// What may wake it in quiet hours. Default: a call, a decision and an appointment.
    quiet_broken_by: Option<Vec<Trigger>>,
    /// Delays its appointments, and the end of its quiet hours, by a fixed share of this.
    spread: Option<Span>,
}

/// A full wake at each time of a cron expression.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Appointment {
    name: String,
    #[schema(examples("0 9 * * 1-5"))]
    cron: String,
}

/// Hours of each day in which wakes wait.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct QuietHours {
    #[schema(examples("22:00"))]
    from: String,
    #[schema(examples("07:00"))]
    until: String,
}

/// A duration, as text or in seconds.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Span(Duration);

impl Profile {
    pub(super) fn of(self, entity: &str) -> domain::Profile {
        let Self { data, cadence, limits, budgets, time_zone, calendar, dry_run } = self;
        domain::Profile::new(entity)
            .with(data, domain::Profile::data)
            .with(cadence, |it, cadence| match cadence {
                Some(Window { min, max }) => it.cadence(min.0, max.0),
                None => it.default_cadence(),
            })
            .with(limits, |it, limits| it.limits(limits.unwrap_or_default().into()))
            .with(budgets, |it, budgets| match budgets {
                Some(budgets) => it.budgets(budgets.into_iter().map(Into::into)),
                None => it.default_budgets(),
            })
            .with(time_zone.as_deref(), domain::Profile::time_zone)
            .with(calendar, |it, calendar| match calendar {
                Some(calendar) => it.calendar(calendar.into()),
                None => it.default_calendar(),
            })
            .with(dry_run, domain::Profile::dry_run)
    }
}

impl From<Limits> for domain::Limits {
    fn from(it: Limits) -> Self {
        Self::default()
            .with(it.actions_per_wake, Self::actions_per_wake)
            .with(it.actions_per_goal, Self::actions_per_goal)
            .with(it.attempts, Self::attempts)
            .with(it.signal_burst, Self::signal_burst)
            .with(it.signal_failures, Self::signal_failures)
            .with(it.inbox, Self::inbox)
            .with(it.timeout.map(|span| span.0), Self::timeout)
            .with(it.lease.map(|span| span.0), Self::lease)
            .with(it.signal_refill.map(|span| span.0), Self::signal_refill)
    }
}

impl From<Budget> for budget::Budget {
    fn from(it: Budget) -> Self {
        let budget = if it.period == budget::Period::Day { Self::daily() } else { Self::monthly() };
        budget.with(it.wakes, Self::wakes).with(it.tokens, Self::tokens).with(it.money, Self::money)
    }
}

impl From<Calendar> for domain::Calendar {
    fn from(it: Calendar) -> Self {
        Self::default()
            .with(it.appointments, |calendar, it| calendar.appointment(&it.name, &it.cron))
            .with(it.quiet, |calendar, it| calendar.quiet(&it.from, &it.until))
            .with(it.quiet_broken_by, Self::quiet_broken_by)
            .with(it.spread.map(|span| span.0), Self::spread)
    }
}

/// Calls a builder's setter for each value that is given.
pub(super) trait With: Sized {
    fn with<V>(self, values: impl IntoIterator<Item = V>, set: impl FnMut(Self, V) -> Self) -> Self {
        values.into_iter().fold(self, set)
    }
}

impl<T> With for T {}

/// Tells a `null` from a field that was left out.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let read = match (value.as_str(), value.as_f64()) {
            (Some(text), _) => text.into_duration(),
            (_, Some(seconds @ 0.0..)) => {
                Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).into_duration()
            }
            _ => return Err("a duration is text such as \"15m\", or a number of seconds from 0".into()),
        };
        read.map(Self).map_err(|invalid| invalid.to_string())
    }
}

impl PartialSchema for Span {
    fn schema() -> RefOr<Schema> {
        OneOfBuilder::new()
            .item(ObjectBuilder::new().schema_type(Type::String).examples(["15m", "1h 30m"]))
            .item(ObjectBuilder::new().schema_type(Type::Number).minimum(Some(0)))
            .description(Some("A duration, as text or in seconds. Ten years at most."))
            .into()
    }
}

impl ToSchema for Span {}
