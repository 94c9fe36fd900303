//! A kernel's standalone runs, the newest first.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::extract::State;
use serde::Deserialize;

use super::page::{Page, Visit, Visitor, render};
use super::place::{Agent, encoded};
use super::{run, show};
use crate::domain::Error;
use crate::domain::clock::Moment as _;
use crate::domain::entity::Entity;
use crate::kernel::{Kernel, Summary};
use crate::server::app::App;
use crate::server::view::{RunState, RunSummary};
use crate::store::Which;

const RUNS: usize = 50;

#[derive(Deserialize)]
pub(super) struct Cursor {
    agent: String,
    /// Shows the runs that began before the one with this id.
    before: Option<String>,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    visitor: &'a Visitor,
    list: List<'a>,
}

pub(super) async fn runs(State(app): State<App>, Visit(visitor, at): Visit<Cursor>) -> Page {
    let agent = Agent(visitor.caller.agent(&app, &at.agent)?);
    agent.0.kernel()?;
    render(&RunsPage {
        visitor: &visitor,
        list: List::read(&visitor, agent, at.before.as_deref(), RUNS).await?,
    })
}

#[derive(Template)]
#[template(path = "run_list.html")]
pub(super) struct List<'a> {
    agent: Agent<'a>,
    /// Each with its state in words, and the class that colours them.
    rows: Vec<(RunSummary, (String, &'static str))>,
    older: Option<String>,
}

impl HtmlSafe for List<'_> {}

impl<'a> List<'a> {
    pub(super) async fn read(
        visitor: &Visitor,
        agent: Agent<'a>,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Self, Error> {
        let found = last(visitor, agent, before, limit).await?;
        let rows = Vec::from_iter(found.iter().rev().take(limit).map(|entity| {
            let summary = RunSummary::from(Summary::of(entity));
            let state = RunState::of(entity, summary.ending.is_some(), agent.0.scope.now());
            let state = run::state(state, summary.ending.as_ref());
            (summary, state)
        }));
        let oldest = rows.last().filter(|_| found.len() > limit);
        let older = oldest.map(|(run, _)| format!("{}&before={}", agent.runs(), encoded(&run.id)));
        Ok(Self { agent, rows, older })
    }
}

/// The last runs before an id, oldest first: more than `least` of them, unless that is all.
///
/// A store lists only forwards. But ids begin with their time, so the end is found by halving.
async fn last(
    visitor: &Visitor,
    agent: Agent<'_>,
    before: Option<&str>,
    least: usize,
) -> Result<Vec<Entity>, Error> {
    let full = 3 * least;
    let page = async |after: String| {
        let mut found = visitor.caller.entities(agent.0, Which::All, "", &after, full).await?;
        found.retain(|run| before.is_none_or(|before| *run.id < *before));
        Ok::<_, Error>(found)
    };
    let (mut found, mut until) = (page(String::new()).await?, agent.0.scope.now());
    while let Some(last) = found.get(full - 1) {
        let middle = last.created_at.plus(until.past(last.created_at) / 2);
        let later = page(Kernel::ids_from(middle).max(last.id.to_string())).await?;
        if later.len() > least {
            found = later;
        } else {
            (found, until) = (page(found[full - least - 2].id.to_string()).await?, middle);
        }
    }
    Ok(found)
}
