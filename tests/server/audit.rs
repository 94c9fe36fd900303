//! An agent of artifacts that audits spending, for the tests of what shows them.

use serde::{Deserialize, Serialize};
use serde_json::json;
use wakeloop::artifact::{Artifact, Item, Producer, Reaction, Reactor};
use wakeloop::heartbeat::Heartbeat;
use wakeloop::store::Scope;
use wakeloop::{Agent, Signal};

#[derive(Serialize, Deserialize)]
struct Expense {
    what: String,
    euros: u64,
}

#[derive(Serialize, Deserialize)]
struct Total(u64);

#[derive(Serialize, Deserialize)]
struct Answer {
    text: String,
}

impl Artifact for Expense {
    const KIND: &'static str = "expense";
}

impl Artifact for Total {
    const KIND: &'static str = "total";
}

impl Artifact for Answer {
    const KIND: &'static str = "answer";
}

/// Sums the expenses, adds `error`, and says the sum in an answer that cites the taxi.
pub(crate) fn auditor(error: u64) -> Reactor {
    let sum = Producer::all("sum", move |expenses: Vec<Item<Expense>>, reaction: Reaction| async move {
        reaction.put("march", &Total(error + expenses.iter().map(|it| it.euros).sum::<u64>()))?;
        Ok(())
    });
    let say = Producer::each("say", async |total: Item<Total>, reaction: Reaction| {
        let answer =
            reaction.put(total.id(), &Answer { text: format!("We spent {} euros.", total.value.0) })?;
        reaction.link(&answer, "cites", &"expense/taxi".parse()?)?;
        Ok(())
    });
    let reactor = Reactor::builder().signals_by("expense", |expense: &Expense| expense.what.clone());
    reactor.producer(sum.produces::<Total>()).producer(say.produces::<Answer>()).build().unwrap()
}

/// One wake that takes these expenses. That makes three commits.
pub(crate) async fn spend(agent: impl Agent, scope: &Scope, entity: &str, expenses: &[(&str, u64)]) {
    scope.start(entity).await.unwrap();
    for (what, euros) in expenses {
        scope.wake_with(entity, Signal::new("expense", json!({"what": what, "euros": euros}))).await.unwrap();
    }
    let record = Heartbeat::new(agent).beat(scope, entity).await.unwrap();
    assert_eq!((record.outcome, record.warnings), (wakeloop::Outcome::Succeeded, Vec::<String>::new()));
}

/// Two wakes, in the second of which the taxi costs more.
pub(crate) async fn march(scope: &Scope, entity: &str) {
    spend(auditor(0), scope, entity, &[("hotel", 300), ("taxi", 40)]).await;
    spend(auditor(0), scope, entity, &[("taxi", 55)]).await;
}
