//! A kernel's standalone runs.

mod stream;

use std::pin::pin;
use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::profile::With as _;
use super::tasks::Tasks;
use super::{AGENT, Accepted, Reply, Routes, accepted};
use crate::domain::text::check_json;
use crate::domain::{Error, Id, Invalid};
use crate::kernel::{Kernel, Running, Task};
use crate::server::Role;
use crate::server::problem::Problem;
use crate::server::view::{Run, RunState, RunSummary, Step, StepKind};

const RUN: &str = "/v1/agents/{agent}/runs/{run}";
const MAX_TASK: usize = 1 << 20;
/// How often to look whether a run that was set going is stored.
const GLANCE: Duration = Duration::from_millis(20);

pub(super) fn routes() -> Routes {
    Routes::of("runs")
        .reader(routes!(list_runs))
        .runner(routes!(start_run))
        .reader(routes!(get_run))
        .runner(routes!(resume_run))
        .reader(routes!(stream::stream_run))
}

/// Lists standalone runs, oldest first.
#[utoipa::path(get, context_path = AGENT, path = "/runs", params(Paging),
    responses((status = 200, body = Page<RunSummary>)))]
async fn list_runs(asked: Asked, Query(paging): Query<Paging>) -> Reply<Page<RunSummary>> {
    let found = asked.kernel()?.list_runs(paging.after::<String>()?.as_deref(), paging.wanted()).await?;
    paging.of(found, |run| run.id.clone(), RunSummary::from)
}

/// What a run is to do.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewRun {
    /// The request, in words.
    #[schema(min_length = 1, examples("Sum up the open issues."))]
    task: String,
    /// The JSON Schema, of type `object`, that the answer must follow.
    #[schema(value_type = Option<Object>)]
    schema: Option<Map<String, Value>>,
    /// What must have been done before an answer is accepted.
    #[serde(default)]
    deliverables: Vec<Deliverable>,
    /// The entity whose memory and cached replies the run has, of the agent with the kernel's name.
    #[schema(min_length = 1, examples("acme/api"))]
    about: Option<String>,
}

/// A call that a run must make.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Deliverable {
    /// The tool's name.
    tool: String,
    /// What the receipt calls it. Default: the tool's name.
    name: Option<String>,
    /// The arguments that the call must have, among any others.
    #[schema(value_type = Option<Object>)]
    arguments: Option<Map<String, Value>>,
}

/// Starts a run, and replies once it is stored. It goes on without the request.
#[utoipa::path(post, context_path = AGENT, path = "/runs", responses((status = 202, body = Run)))]
async fn start_run(
    asked: Asked,
    Extension(tasks): Extension<Tasks>,
    Json(new): Json<NewRun>,
) -> Accepted<Run> {
    let kernel = asked.kernel()?;
    if new.task.trim().is_empty() {
        return Err(Invalid::Empty { what: "the task" }.into());
    }
    if let Some(entity) = &new.about {
        Id::new(entity)?;
        // What the run leaves in the entity's memory steers wakes that have every tool.
        asked.caller.require(Role::Operator)?;
        asked.may_reach_entities_of(kernel)?;
    }
    let task = Task::new(new.task)
        .with(new.about, Task::about)
        .with(new.schema.map(Value::Object), Task::schema)
        .with(new.deliverables, |task, it| {
            task.deliverable(it.name.as_ref().unwrap_or(&it.tool), &it.tool, it.arguments.into())
        });
    check_json("the task", &json!(task), MAX_TASK)?;
    launch(&tasks, kernel, kernel.run(task).under(asked.caller.runs()?), 0).await
}

/// Shows a run, with its steps so far.
#[utoipa::path(get, path = RUN, responses((status = 200, body = Run)))]
async fn get_run(asked: Asked) -> Reply<Run> {
    read(asked.kernel()?, asked.segment("run")).await.map(Json)
}

/// Goes on with a run that was interrupted or that ended for now, and repeats no call that had finished.
///
/// One that can't go further is returned as it is. One that is running is a 409.
#[utoipa::path(post, context_path = RUN, path = "/resume", responses((status = 202, body = Run)))]
async fn resume_run(asked: Asked, Extension(tasks): Extension<Tasks>) -> Accepted<Run> {
    let (kernel, id) = (asked.kernel()?, asked.segment("run"));
    let run = read(kernel, id).await?;
    if run.state == RunState::Running {
        let message = "the run is running, or has lost its process and its lease has yet to run out";
        return Err(Problem::new(StatusCode::CONFLICT, "busy", message));
    }
    launch(&tasks, kernel, kernel.resume_run(id).under(asked.caller.runs()?), replies(&run.journal.steps))
        .await
}

/// Sets a run going, and replies once it has a lease and a journal, or is over.
async fn launch(tasks: &Tasks, kernel: &Kernel, running: Running, replies: usize) -> Accepted<Run> {
    let (runs, id) = (kernel.runs()?, running.id().to_owned());
    let mut over = pin!(tasks.spawn_run(runs.agent(), running, replies)?);
    loop {
        if let Ok(result) = tokio::time::timeout(GLANCE, &mut over).await {
            break result?;
        }
        let stored = runs.read(&id, |_| Vec::new()).await.map(|dossier| dossier.entity);
        if stored.is_ok_and(|run| run.journals.entries > 0 && RunState::is_held(&run, runs.now())) {
            break;
        }
    }
    accepted(read(kernel, &id).await?)
}

async fn read(kernel: &Kernel, id: &str) -> Result<Run, Problem> {
    match Run::read(kernel.runs()?, id).await {
        Err(Error::UnknownEntity(id)) => Err(Problem::not_found(format!("there is no run {id:?}"))),
        read => Ok(read?),
    }
}

fn replies(steps: &[Step]) -> usize {
    steps.iter().filter(|step| matches!(step.what, StepKind::Thought { .. })).count()
}
