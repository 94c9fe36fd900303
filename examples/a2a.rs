//! ```sh
//! cargo run --example a2a --features a2a
//! ```
//!
//! Serves a stockroom agent over A2A on a free port of loopback, and has a buyer agent call it as a tool. The
//! stockroom asks a question, and the buyer answers it. It needs no model and no key. The stock is made up, and the
//! store is in memory.

use serde_json::json;
use wakeloop::agent::run_once;
use wakeloop::server::a2a::{Card, Tasks};
use wakeloop::server::{Role, Server, Token};
use wakeloop::store::{Database, Scope};
use wakeloop::tool::{Governed, Peer};
use wakeloop::{Action, BoxError, Policy, Tool as _, Transcript, Wake, proactive};

/// The first time, `ask` ends the wake and the task waits. The answer wakes it again, and `ask` then returns that.
async fn stockroom(wake: Wake) -> Result<Transcript, BoxError> {
    let colour = wake.ask("In which colour?").await?;
    let shelf = wake.perform(Action::new("reserve", colour.clone()), async |_| Ok("B7")).await?;
    Ok(Transcript::new(format!("Reserved in {colour}, on shelf {shelf}.")))
}

async fn buyer(wake: Wake, stockroom: Governed) -> Result<Transcript, BoxError> {
    let mut reply = stockroom.call(json!({"message": wake.input()}), &wake.context()).await?;
    if reply["state"] == "input_required" {
        println!("The stockroom asks: {}", reply["text"]);
        reply =
            stockroom.call(json!({"message": "teal", "task_id": reply["task_id"]}), &wake.context()).await?;
    }
    Ok(Transcript::new(reply["text"].as_str().unwrap_or_default()))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (store, secret) = (Database::memory().await?, Token::random_secret()?);
    let served = proactive("stockroom", Tasks::new(stockroom)).store(store.clone()).quiet().build().await?;
    served.resume().await?;
    let server = Server::new()
        .a2a(served.clone(), Card::new("stockroom", "Reserves goods."))
        .token(Token::new("buyer", &secret).role(Role::Client).entities(["buyer/*"]))
        .bind("127.0.0.1:0")
        .await?;
    let url = format!("http://{}", server.address());
    println!("The card is at {url}/.well-known/agent-card.json");
    tokio::spawn(server.serve(std::future::pending()));

    let tool = Peer::new("ask_stockroom", "Reserve goods.", &url)?.bearer(&secret)?.tool();
    let scope = Scope::new("buyer", store, Policy::default())?;
    let bought =
        run_once(move |wake| buyer(wake, tool.clone()), &scope, "order-1", "Reserve a chair.").await?;
    println!("The buyer hears: {}", bought.output);

    for scope in [&scope, &*served] {
        println!("\nThe audit trail of the {}:", scope.agent());
        for entity in scope.entities(None, 10).await? {
            scope
                .actions(&entity.id, 10)
                .await?
                .iter()
                .rev()
                .for_each(|action| println!("  {}", action.brief()));
        }
    }
    served.shutdown().await;
    Ok(())
}
