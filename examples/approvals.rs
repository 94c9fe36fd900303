//! ```sh
//! cargo run --example approvals                      # the agent; it ends when nothing waits for a person
//! cargo run --example approvals -- list              # in another terminal, now or hours later
//! cargo run --example approvals -- approve ID
//! cargo run --example approvals -- deny ID REASON
//! ```
//!
//! An agent refunds three orders. The small refund runs at once, and the large ones wait for a person.
//! It needs no model and no key, and a refund is a printed line. Kill the agent whenever you like, and
//! run it again. State is in `./approvals.db`: delete `approvals.db*` to start over.

use std::process::ExitCode;

use serde_json::json;
use wakeloop::action::{ActionRecord, Cap};
use wakeloop::store::{Database, Scope};
use wakeloop::tool::{Governed, from_fn};
use wakeloop::wake::Chooser;
use wakeloop::{BoxError, Limits, Policy, Signal, Transcript, Wake, governed, proactive};

const AGENT: &str = "refunds";
const SHOP: &str = "shop";
const STORE: &str = "approvals.db";

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match command(&Vec::from_iter(arguments.iter().map(String::as_str))).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn command(arguments: &[&str]) -> Result<(), BoxError> {
    // Deciding takes only the agent's name and its store.
    let desk = async || Scope::new(AGENT, Database::sqlite(STORE).await?, Policy::default());
    let by = std::env::var("USER").unwrap_or("operator".into());
    match arguments {
        [] => run().await?,
        ["list"] => list(&desk().await?).await?,
        ["approve", id] => println!("{}", desk().await?.approve(&id.parse()?, &by).await?.brief()),
        ["deny", id, reason @ ..] => {
            println!("{}", desk().await?.deny(&id.parse()?, &by, &reason.join(" ")).await?.brief());
        }
        _ => return Err("usage: approvals [list | approve ID | deny ID REASON]".into()),
    }
    Ok(())
}

async fn list(scope: &Scope) -> Result<(), BoxError> {
    for request in scope.approvals(None, 100).await? {
        println!("{} waits: {} {}", request.id(), request.kind, request.arguments);
    }
    Ok(())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
    euros: u32,
}

fn refund() -> Governed {
    let tool = from_fn("refund", "Refund an order.", async |Refund { order, euros }, _| {
        println!("refunded {euros} euros for order {order}");
        Ok("refunded")
    });
    governed(tool)
        .subject(["order"])
        .once()
        .cap(Cap::per("1d", 20))
        .needs_approval_if(|call, _| call["euros"].as_u64().is_none_or(|euros| euros > 100))
}

/// Approved refunds have run by the time that this is called.
async fn agent(wake: Wake) -> Result<Transcript, BoxError> {
    for decided in wake.news() {
        println!("heard of {}", decided.brief());
    }
    let claims = Vec::from_iter(wake.signals().filter_map(|signal| signal.payload.as_array()).flatten());
    for claim in claims {
        if let Err(refusal) = wake.call(&refund(), claim.clone()).await {
            wake.warn(refusal);
        }
    }
    Ok(Transcript::new("Went through the claims."))
}

async fn run() -> Result<(), BoxError> {
    let handle = proactive(AGENT, agent)
        .tool(&refund())
        .limits(Limits::default().lease("3s"))
        .store(Database::sqlite(STORE).await?)
        .build()
        .await?;
    let claims = json!([{"order": 1, "euros": 20}, {"order": 2, "euros": 480}, {"order": 3, "euros": 9000}]);
    handle.start(SHOP).await?;
    // With its id, the signal is accepted once however often this runs.
    let ticket = handle.wake_with(SHOP, Signal::new("claims", claims).id("first")).await?;

    let mut wake = handle.outcome(&ticket).await?.number;
    list(&handle).await?;
    while has_work(&handle).await? {
        wake += 1;
        handle.finished(SHOP, wake).await?;
    }
    handle.shutdown().await;
    println!("nothing waits for a person");
    Ok(())
}

/// Whether a request is open, or the agent has yet to hear of a decision.
async fn has_work(scope: &Scope) -> Result<bool, BoxError> {
    let is_waiting = |action: &ActionRecord| action.is_request() && action.is_open();
    let waiting = scope.actions(SHOP, 100).await?.iter().any(is_waiting);
    Ok(waiting || scope.status(SHOP).await?.next_wake.is_none_or(|next| next.by == Chooser::Request))
}
