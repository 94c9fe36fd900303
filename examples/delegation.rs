//! ```sh
//! cargo run --example delegation --features identity
//! ```
//!
//! An operator's key delegates to a support agent, which delegates less to a sub-agent. Halfway through the run the
//! operator revokes the first link. It needs no model and no network. The effects are made up, and the store is in memory.

use wakeloop::agent::run_under;
use wakeloop::compose::SubAgent;
use wakeloop::identity::{Identity, Mandate, Rights, Role};
use wakeloop::store::{Database, Scope};
use wakeloop::{Action, BoxError, Policy, Transcript, Wake};

/// A denial is in the audit trail, so the agents here just go on.
async fn attempt(wake: &Wake, tool: &str, text: &str) {
    _ = wake.perform(Action::new(tool, text), async |_| Ok("done")).await;
}

async fn writer(wake: Wake) -> Result<Transcript, BoxError> {
    attempt(&wake, "reply", wake.input()).await;
    attempt(&wake, "refund", "a little extra").await;
    Ok(Transcript::new("Replied."))
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scope = Scope::new("support", Database::memory().await?, Policy::default())?;
    let (ops, support, scribe) = (Identity::generate()?, Identity::generate()?, Identity::generate()?);
    let operator = Rights::default().role(Role::Operator);
    let trusted = Mandate::trusting("ops", ops.public_key(), operator.clone());

    let rights = operator.clone().entities(["ticket-*"]).tools(["reply", "refund"]);
    let delegation = ops.delegate("support", support.public_key(), rights, "8h")?;
    let (mandate, link) = (delegation.verify(&trusted)?, delegation.id().ok_or("it has a link")?);

    // It asks for `delete` and for a week too, and gets neither.
    let rights = operator.tools(["reply", "delete"]);
    let onward = support.holding(delegation)?.delegate("writer", scribe.public_key(), rights, "7d")?;
    let narrower = onward.verify(&mandate)?;
    println!("{narrower} may: {}\n", serde_json::to_string(narrower.rights())?);

    let store = scope.clone();
    let agent = move |wake: Wake| {
        let (store, narrower) = (store.clone(), narrower.clone());
        async move {
            let (writer, its_wake) = (SubAgent::new("writer", "Replies.", writer), wake.under(narrower)?);
            attempt(&wake, "refund", "20 euros").await;
            writer.spawn(&its_wake, "Your refund is on its way.").await?;
            store.revoke(link).await?;
            attempt(&its_wake, "reply", "One more thing.").await;
            Ok(Transcript::new("Done."))
        }
    };
    run_under(mandate, agent, &scope, "ticket-7", "The parcel never came.").await?;

    for action in scope.actions("ticket-7", 10).await?.iter().rev() {
        action.mandate.iter().for_each(|mandate| println!("{mandate:<27} {}", action.brief()));
    }
    Ok(())
}
