use std::sync::Arc;

use serde_json::Value;

use super::budget::Budget;
use super::clock::{IntoDuration, time_zone};
use super::entity::Entity;
use super::error::Mistake;
use super::text::check_json;
use super::{Cadence, Calendar, Id, Invalid, Limits, Policy};

/// The most bytes of data that an entity can carry, as JSON.
const MAX_DATA: usize = 64 << 10;

/// Names an entity to start or edit, with whatever should be set on it. A plain id converts to one.
///
/// ```
/// use wakeloop::{Limits, Profile};
///
/// let profile = Profile::new("customer-7")
///     .data(serde_json::json!({"email": "ops@example.com"}))
///     .cadence("1h", "7d")
///     .limits(Limits::default().actions_per_wake(1));
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    id: String,
    data: Option<Arc<Value>>,
    cadence: Option<Option<Cadence>>,
    limits: Option<Limits>,
    budgets: Option<Option<Vec<Budget>>>,
    time_zone: Option<Option<String>>,
    calendar: Option<Option<Calendar>>,
    dry_run: Option<bool>,
    mistake: Mistake,
}

impl Profile {
    /// A profile that changes nothing.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            data: None,
            cadence: None,
            limits: None,
            budgets: None,
            time_zone: None,
            calendar: None,
            dry_run: None,
            mistake: Mistake::default(),
        }
    }

    /// Replaces the data that tools can read. The model neither sees nor changes it.
    pub fn data(self, data: Value) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    /// Gives the entity a window of its own.
    pub fn cadence(mut self, min: impl IntoDuration, max: impl IntoDuration) -> Self {
        self.cadence = Some(self.mistake.keep(Cadence::new(min, max)));
        self
    }

    /// Puts the entity back on the agent's window.
    pub fn default_cadence(self) -> Self {
        Self { cadence: Some(None), ..self }
    }

    /// Replaces the entity's own limits. Those left unset follow the agent's.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Gives the entity these budgets in place of those that the agent sets for each entity.
    pub fn budgets(self, budgets: impl IntoIterator<Item = Budget>) -> Self {
        Self { budgets: Some(Some(budgets.into_iter().collect())), ..self }
    }

    /// Puts the entity back on the budgets that the agent sets for each entity.
    pub fn default_budgets(self) -> Self {
        Self { budgets: Some(None), ..self }
    }

    /// Sets the IANA zone, such as `"Asia/Tokyo"`, of its calendar, and whose midnight resets its budgets.
    pub fn time_zone(mut self, name: &str) -> Self {
        self.time_zone = self.mistake.keep(time_zone(name)).map(|_| Some(name.trim().into()));
        self
    }

    /// Gives the entity a calendar in place of the agent's.
    pub fn calendar(self, calendar: Calendar) -> Self {
        Self { calendar: Some(Some(calendar)), ..self }
    }

    /// Puts the entity back on the agent's calendar.
    pub fn default_calendar(self) -> Self {
        Self { calendar: Some(None), ..self }
    }

    /// Says whether its actions are only recorded. An agent that is a dry run stays one.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run: Some(dry_run), ..self }
    }

    /// The entity's id, or the first mistake that an agent with this policy would find.
    pub fn check(&self, policy: &Policy) -> Result<Id, Invalid> {
        self.mistake.check()?;
        self.budgets.iter().flatten().flatten().try_for_each(|budget| budget.check(&policy.prices))?;
        self.calendar.iter().flatten().try_for_each(Calendar::check)?;
        self.limits.iter().try_for_each(Limits::check)?;
        self.data.iter().try_for_each(|data| check_json("the entity's data", data, MAX_DATA))?;
        Id::new(&self.id)
    }

    /// As an item of a list, it also takes back what the list set last time and no longer does. Data is never lost so.
    pub(crate) fn as_listed(&self, entity: &mut Entity) -> Self {
        let (mut whole, before) = (self.clone(), std::mem::take(&mut entity.listed));
        macro_rules! follow {
            ($($setting:ident)*) => {$(
                if self.$setting.is_some() {
                    entity.listed.push(stringify!($setting).into());
                } else if before.iter().any(|name| name == stringify!($setting)) {
                    whole.$setting = Some(Default::default());
                }
            )*};
        }
        follow!(cadence limits budgets time_zone calendar dry_run);
        whole
    }

    pub(crate) fn apply(&self, entity: &mut Entity) {
        if let Some(data) = &self.data {
            entity.data = data.clone();
        }
        if let Some(limits) = &self.limits {
            entity.limits = limits.clone();
        }
        entity.cadence = self.cadence.unwrap_or(entity.cadence);
        entity.budgets = self.budgets.clone().unwrap_or(entity.budgets.take());
        entity.time_zone = self.time_zone.clone().unwrap_or(entity.time_zone.take());
        entity.calendar = self.calendar.clone().unwrap_or(entity.calendar.take());
        entity.dry_run = self.dry_run.unwrap_or(entity.dry_run);
    }
}

impl<T: AsRef<str>> From<T> for Profile {
    fn from(id: T) -> Self {
        Self::new(id.as_ref())
    }
}
