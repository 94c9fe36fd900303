//! Counts the tasks that the kernel finishes, and those that a bare loop finishes, on one model.
//!
//! ```sh
//! scripts/local-model compare                 # on a small local model
//! cargo run --example compare                 # on the provider that the environment names
//! cargo run --example compare -- development  # the three tasks to tune on, in place of the ten
//! ```
//!
//! Further words narrow it to the sides (`bare`, `native`, `text`) or tasks of those names. The table goes to
//! standard output, and each reply to standard error. `docs/local-models.md` has the method and the figures.

mod case;

use std::process::ExitCode;

use async_trait::async_trait;
use wakeloop::kernel::{Protocol, Tier};
use wakeloop::model::{self, Message, Provider, Reply, Request};
use wakeloop::store::Database;
use wakeloop::tool::Context;
use wakeloop::{BoxError, Kernel, Model, Tool, governed};

use crate::case::{Case, Effects};

const INSTRUCTIONS: &str = "Use the tools to do the task. Then answer in one short sentence.";
const STEPS: u32 = 6;
const REPLY_TOKENS: u32 = 160;
const SIDES: [(&str, Option<Protocol>); 3] =
    [("bare", None), ("native", Some(Protocol::Native)), ("text", Some(Protocol::Text))];
const DEFAULT_SIDES: [&str; 2] = ["bare", "text"];

#[tokio::main]
async fn main() -> ExitCode {
    compare()
        .await
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn compare() -> Result<(), BoxError> {
    let mut words = Vec::from_iter(std::env::args().skip(1));
    let mut take = |word: &str| words.extract_if(.., |given| given == word).count() > 0;
    let cases =
        if take("development") { include_str!("development.json") } else { include_str!("tasks.json") };
    let mut sides = Vec::from_iter(SIDES.into_iter().filter(|(name, _)| take(name)));
    if sides.is_empty() {
        sides.extend(SIDES.into_iter().filter(|(name, _)| DEFAULT_SIDES.contains(name)));
    }
    let mut cases: Vec<Case> = serde_json::from_str(cases)?;
    if let Some(stray) = words.iter().find(|word| cases.iter().all(|case| case.name != **word)) {
        return Err(format!("no side or task is named {stray}").into());
    }
    cases.retain(|case| words.is_empty() || words.contains(&case.name));
    let model =
        Narrated(model::from_env()?.ok_or("name a model in the environment, or run scripts/local-model")?);

    println!("| Side | Task | Result |\n|---|---|---|");
    // Side by side would cost the server its cached prefix at every turn.
    for (side, protocol) in sides {
        let mut finished = 0;
        for case in &cases {
            eprintln!("{side}, {}: {}", case.name, case.task);
            let effects = Effects::default();
            let answer = match protocol {
                Some(protocol) => kernel(&model, protocol, case, &effects).await?,
                None => bare(&model, case, &effects).await?,
            };
            let result = answer.and_then(|answer| case.check(&answer, &effects));
            finished += usize::from(result.is_ok());
            println!("| {side} | {} | {} |", case.name, result.err().unwrap_or("finished".into()));
        }
        println!("| {side} | all | {finished} of {} finished |", cases.len());
    }
    Ok(())
}

/// An answer, or why the loop ended without one.
type Ended = Result<String, String>;

/// Calls the model, runs its native calls and feeds back their results, until it makes none.
async fn bare(model: &Narrated, case: &Case, effects: &Effects) -> Result<Ended, BoxError> {
    let tools = Vec::from_iter(case.tools.iter().map(|fixture| fixture.tool(effects)));
    let request = Request::new(&case.task).system(INSTRUCTIONS).tools(tools.iter().map(Tool::spec));
    let mut request = request.temperature(0.0).max_tokens(REPLY_TOKENS);
    for _ in 0..STEPS {
        let reply = model.complete(&request).await?;
        if reply.calls.is_empty() {
            return Ok(Ok(reply.text));
        }
        request.messages.push(Message::Assistant(reply.clone()));
        for call in &reply.calls {
            let result = async {
                let tool =
                    tools.iter().find(|tool| tool.name() == call.name).ok_or("there is no such tool")?;
                let result =
                    tool.call(serde_json::from_str(&call.arguments)?, &Context::ungoverned()).await?;
                Ok::<_, BoxError>(result.as_str().map_or_else(|| result.to_string(), String::from))
            };
            request.messages.push(call.answer(result.await.map_err(|error| error.to_string())));
        }
    }
    Ok(Err("out of steps".into()))
}

/// It is given no deliverable, schema or hook. It knows only which tools have effects.
async fn kernel(
    model: &Narrated,
    protocol: Protocol,
    case: &Case,
    effects: &Effects,
) -> Result<Ended, BoxError> {
    let mut builder = Kernel::builder(model.clone())
        .instructions(INSTRUCTIONS)
        .tier(Tier { reply_tokens: REPLY_TOKENS, ..Tier::SMALL })
        .protocol(protocol)
        .temperature(0.0)
        .max_steps(STEPS)
        .store(Database::memory().await?);
    for fixture in &case.tools {
        let tool = fixture.tool(effects);
        builder = if fixture.effect { builder.tool(governed(tool)) } else { builder.tool(tool) };
    }
    let run = builder.build()?.run(case.task.as_str()).await?;
    Ok(run.answer().map(String::from).map_err(|ending| ending.to_string()))
}

/// Prints what the model was last told, and its reply.
#[derive(Clone)]
struct Narrated(Provider);

#[async_trait]
impl Model for Narrated {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, model::Error> {
        match request.messages.last() {
            Some(Message::User(text)) => eprintln!("  > {text:?}"),
            Some(Message::Tool(result)) => eprintln!("  > {:?}", result.content),
            _ => {}
        }
        let reply = self.0.complete(request).await?;
        let calls = reply.calls.iter().map(|call| format!(" {}({})", call.name, call.arguments));
        eprintln!("  < {:?}{}", reply.text, calls.collect::<String>());
        Ok(reply)
    }
}
