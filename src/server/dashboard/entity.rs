//! One entity: its wakes, its spending, its goals.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::State;
use serde::Deserialize;

use super::action::Card;
use super::chart::Chart;
use super::page::{Page, Visit, Visitor, render};
use super::place::{Agent, Place};
use super::show;
use super::standing::{Standing, Troubled};
use crate::domain::follow_up::FollowUp;
use crate::domain::goal::{self, Goal, Priority};
use crate::domain::signal::State as SignalState;
use crate::domain::text::cut;
use crate::domain::wake::{Outcome, WakeRecord};
use crate::domain::{Cadence, Need};
use crate::server::app::App;
use crate::server::view;
use crate::store::Latest;

/// The chart shows all that are read, and the timeline as many as fit in its rows.
const WAKES: u32 = 200;
const ROWS: usize = 20;
const PARKED: usize = 20;

const PRIORITIES: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];
const STATUSES: [goal::Status; 4] =
    [goal::Status::Active, goal::Status::Paused, goal::Status::Completed, goal::Status::Archived];

#[derive(Deserialize)]
pub(super) struct Which {
    agent: String,
    id: String,
    /// Shows the wakes with lower numbers.
    before: Option<u64>,
    /// Shows closed goals too, of which there is no end.
    #[serde(default)]
    closed: bool,
}

#[derive(Template)]
#[template(path = "entity.html")]
struct EntityPage<'a> {
    visitor: &'a Visitor,
    which: &'a Which,
    place: Place<'a>,
    standing: Standing<'a>,
    all_paused: bool,
    cadence: Cadence,
    trouble: Option<Troubled<'a>>,
    requests: Vec<Card<'a>>,
    chart: Option<Chart<'a>>,
    /// Newest first. Each is one wake, or a run of those that were skipped for one reason.
    rows: Vec<&'a [WakeRecord]>,
    older: Option<u64>,
    goals: Vec<&'a Goal>,
    follow_ups: &'a [FollowUp],
    parked: Vec<view::Signal>,
    /// The words and the address of each link to its artifacts.
    artifacts: Vec<(String, String)>,
}

pub(super) async fn entity(State(app): State<App>, Visit(visitor, which): Visit<Which>) -> Page {
    let (visitor, id) = (&visitor, &*which.id);
    let agent = Agent(visitor.caller.entity(&app, &which.agent, id)?);
    let (scope, place) = (&agent.0.scope, agent.entity(id));
    let goals = if which.closed { Need::Goals } else { Need::LiveGoals };
    let needs = [goals, Need::OpenRequests, Need::UnknownActions, Need::ParkedSignals];
    let latest = Latest::from(WAKES).before(which.before.unwrap_or(u64::MAX));
    let (dossier, wakes, all_paused) =
        tokio::try_join!(scope.read(id, |_| needs.to_vec()), scope.wakes(id, latest), scope.is_paused())?;
    let entity = &dossier.entity;
    #[cfg(feature = "artifacts")]
    let artifacts = super::artifacts::Line::links(visitor, place).await;
    #[cfg(not(feature = "artifacts"))]
    let artifacts = Vec::new();

    let mut goals = Vec::from_iter(dossier.goals.iter().filter(|goal| which.closed || goal.is_open()));
    goals.sort_by_key(|goal| (!goal.is_open(), Reverse(goal.priority)));
    let folds = |a: &WakeRecord, b: &WakeRecord| is_idle(a) && is_idle(b) && a.outcome == b.outcome;
    let rows = Vec::from_iter(wakes.chunk_by(folds).take(ROWS));
    let oldest_shown = rows.last().and_then(|row| row.last()).map(|wake| wake.number);
    let requests = dossier.actions.iter().map(|record| Card::new(visitor, agent, record));
    let parked = dossier.signals.iter().filter(|signal| matches!(signal.state, SignalState::Parked(_)));
    render(&EntityPage {
        visitor,
        which: &which,
        place,
        standing: Standing::new(agent, entity, all_paused),
        all_paused,
        cadence: entity.cadence(scope.policy()),
        trouble: Troubled::of(visitor, agent, entity),
        requests: requests.filter(|card| card.need().is_some()).collect(),
        chart: Chart::of(place, &wakes),
        rows,
        older: oldest_shown.filter(|number| *number > entity.ledger.oldest_wake),
        goals,
        follow_ups: &entity.agenda.follow_ups,
        parked: parked.take(PARKED).cloned().map(Into::into).collect(),
        artifacts,
    })
}

/// A skipped wake may still have run an approved action, or have a warning.
fn is_idle(wake: &WakeRecord) -> bool {
    matches!(wake.outcome, Outcome::Skipped { .. }) && wake.actions.is_empty() && wake.warnings.is_empty()
}

impl EntityPage<'_> {
    fn edits(&self) -> bool {
        self.visitor.operates() && self.place.agent.has_loop()
    }

    fn title_of<'a>(&'a self, key: &'a str) -> &'a str {
        self.goals.iter().find(|goal| goal.key == key).map_or(key, |goal| &goal.title)
    }
}
