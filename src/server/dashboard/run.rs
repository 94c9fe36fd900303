//! One standalone run of a kernel, live while it runs.

use askama::Template;
use axum::extract::State;
use serde::Deserialize;

use super::action::Card;
use super::findings::{Claims, Course, Steps};
use super::page::{Page, Visit, Visitor, render};
use super::place::{Agent, Place};
use super::show;
use crate::domain::Need;
use crate::server::app::App;
use crate::server::view::{Ending, EndingStatus, Run, RunState};

#[derive(Deserialize)]
pub(super) struct Which {
    agent: String,
    id: String,
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visitor: &'a Visitor,
    place: Place<'a>,
    run: &'a Run,
    state: (String, &'static str),
    requests: Vec<Card<'a>>,
}

pub(super) async fn run(State(app): State<App>, Visit(visitor, which): Visit<Which>) -> Page {
    let (visitor, id) = (&visitor, &*which.id);
    let agent = Agent(visitor.caller.entity(&app, &which.agent, id)?);
    let runs = agent.0.kernel()?.runs()?;
    let open = runs.read(id, |_| vec![Need::OpenRequests, Need::UnknownActions]);
    let (run, open) = tokio::try_join!(Run::read(runs, id), open)?;
    let requests = open.actions.iter().map(|record| Card::new(visitor, agent, record));
    render(&RunPage {
        visitor,
        place: agent.entity(id),
        run: &run,
        state: state(run.state, run.journal.ending.as_ref()),
        requests: requests.filter(|card| card.need().is_some()).collect(),
    })
}

/// Where a run stands in words, and the class that colours them.
pub(super) fn state(state: RunState, ending: Option<&Ending>) -> (String, &'static str) {
    match ending.map(|ending| ending.status) {
        _ if state == RunState::Running => (show::word(&state), "live"),
        None => (show::word(&state), "warn"),
        Some(status @ EndingStatus::Answered) => (show::word(&status), "good"),
        Some(status @ (EndingStatus::Failed | EndingStatus::Stuck)) => (show::word(&status), "bad"),
        Some(status) => (show::word(&status), "warn"),
    }
}

impl RunPage<'_> {
    fn can_resume(&self) -> bool {
        self.run.state != RunState::Running
            && self.run.journal.ending.as_ref().is_none_or(|ending| ending.resumable)
            && self.visitor.operates()
            && self.visitor.caller.sees_all_entities()
    }

    fn api(&self) -> String {
        format!("{}/runs/{}", self.place.agent.api(), super::place::encoded(&self.run.id))
    }
}
