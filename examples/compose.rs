//! ```sh
//! cargo run --example compose
//! ```
//!
//! Prices an order with a pipe of three stages: a race between two carriers, two checks side by side, and a
//! clerk that is built on demand and hands the booking to a sub-agent. It needs no model and no key. The carriers
//! are made up, so are the effects, and the store is in memory.

use std::time::Duration;

use wakeloop::agent::run_once;
use wakeloop::compose::{SubAgent, lazy, parallel, pipe, race};
use wakeloop::store::{Database, Scope};
use wakeloop::{Action, Agent, BoxError, Policy, Transcript, Wake};

/// Asks for a quote, which takes a while, and then holds a slot.
fn carrier(name: &'static str, euros: u32, takes: Duration) -> impl Agent {
    move |wake: Wake| async move {
        let ask = async |_| {
            tokio::time::sleep(takes).await;
            println!("{name} quotes {euros} euros");
            Ok(euros)
        };
        wake.perform(Action::new("quote", [name, wake.input()].to_vec()), ask).await?;
        wake.perform(Action::new("hold", name), async |_| Ok("held")).await?;
        Ok(Transcript::new(euros.to_string()))
    }
}

fn at_most(limit: u32) -> impl Agent {
    move |wake: Wake| async move {
        let euros: u32 = wake.input().parse()?;
        if euros > limit {
            return Err(format!("{euros} euros is over {limit}").into());
        }
        Ok(Transcript::new(format!("{euros} euros is within {limit}")))
    }
}

async fn book(wake: Wake) -> Result<Transcript, BoxError> {
    wake.perform(Action::new("book", wake.input()), async |_| Ok("booked")).await?;
    Ok(Transcript::new(format!("Booked, after these checks:\n{}", wake.input())))
}

async fn clerk(wake: Wake) -> Result<Transcript, BoxError> {
    let booker = SubAgent::new("booker", "Books a shipment.", book).max_depth(1);
    Ok(Transcript::new(booker.spawn(&wake, wake.input()).await?))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let quotes = race()
        .with("hare", carrier("hare", 42, Duration::from_millis(50)))
        .with("tortoise", carrier("tortoise", 30, Duration::from_secs(1)));
    let checks = parallel().with("budget", at_most(100)).with("policy", at_most(50));
    let order = pipe().with("quote", quotes).with("check", checks).with("clerk", lazy(async || Ok(clerk)));

    let scope = Scope::new("shipping", Database::memory().await?, Policy::default())?;
    println!("\n{}\n", run_once(order, &scope, "order-7", "2 kg to Lyon").await?.output);

    // The loser's quote was under way, so it settled. It never got to hold a slot.
    for action in scope.actions("order-7", 10).await?.iter().rev() {
        println!("{:<15} {}", action.part.as_deref().unwrap_or_default(), action.brief());
    }
    Ok(())
}
