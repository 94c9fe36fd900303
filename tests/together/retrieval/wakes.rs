//! Retrievers in a loop.

use std::time::Instant;

use wakeloop::agent::run_once;
use wakeloop::artifact::{Item, Producer, Reaction};
use wakeloop::wake::Cause;
use wakeloop::{Outcome, Signal};

use super::*;
use crate::stage::Notes;

fn sheet(folder: &Folder, name: &str) -> Retriever {
    Retriever::csv::<Row>(name, folder.origin(name), [Column::text("id").key(), Column::money("amount")])
}

#[tokio::test]
async fn an_origin_that_cannot_be_read_parks_no_signal() {
    let (folder, stage) = (Folder::new(), Stage::new().await);
    let reactor = Reactor::builder().retrieve(sheet(&folder, "spend")).build().unwrap();
    stage.scope.wake_with("e", Signal::new("note", json!(1))).await.unwrap();
    for _ in 0..8 {
        let wake = stage.beat(reactor.clone()).await;
        assert!(matches!(wake.outcome, Outcome::Failed { cause: Cause::Outage, .. }), "{wake:?}");
        assert!(wake.warnings.is_empty(), "{wake:?}");
        stage.clock.advance("1h");
    }
    folder.write("spend", "id,amount");
    assert_eq!(stage.beat(reactor).await.outcome, Outcome::Succeeded);
}

#[tokio::test]
async fn no_act_goes_out_before_each_origin_has_been_read() {
    let (folder, stage, posts) = (Folder::new(), Stage::new().await, Notes::default());
    let remind = Producer::each("remind", async |row: Item<Row>, reaction: Reaction| {
        if let Some(id) = row.id().strip_prefix("bills/")
            && reaction.get::<Row>(&format!("paid/{id}")).await?.is_none()
        {
            reaction.act("post", id, json!({"text": id}))?;
        }
        Ok(())
    });
    let reactor = Reactor::builder().retrieve(sheet(&folder, "bills")).retrieve(sheet(&folder, "paid"));
    let reactor = reactor.producer(remind.tool(posts.post())).build().unwrap();
    folder.write("bills", "id,amount\nA,1\nB,2");
    has(stage.run(reactor.clone()).await, "cannot read paid");
    folder.write("paid", "id,amount\nA,1");
    stage.run(reactor).await.unwrap();
    assert_eq!(posts.all(), ["B"]);
}

#[derive(Serialize, Deserialize)]
struct Note(String);

impl Artifact for Note {
    const KIND: &'static str = "note";
}

/// Has a first wake, an idle one and one after an edit, with a job for each row that cites it.
async fn wakes_on(rows: usize) {
    let (folder, stage) = (Folder::new(), Stage::new().await);
    let note = Producer::each("note", async |row: Item<Row>, reaction: Reaction| {
        let text = format!("{} {}", row.0["amount"], row.key.citation());
        reaction.cite(&reaction.put(row.id(), &Note(text.clone()))?, &text).await?;
        Ok(())
    });
    let reactor = Reactor::builder().retrieve(sheet(&folder, "spend")).producer(note.produces::<Note>());
    let (reactor, lines) =
        (reactor.build().unwrap(), String::from_iter((1..rows).map(|id| format!("\n{id},1"))));
    for (first, reactions) in [(1, rows), (1, 0), (2, 1)] {
        folder.write("spend", format!("id,amount\n0,{first}{lines}"));
        let began = Instant::now();
        let output = run_once(reactor.clone(), &stage.scope, "e", "").await.unwrap().output;
        println!("{rows} rows, {reactions} reactions: {:?}", began.elapsed());
        assert_eq!(output, format!("Reactions: {reactions}. Failures: 0."));
    }
}

#[tokio::test]
async fn one_changed_row_runs_one_reaction() {
    wakes_on(20).await;
}

#[tokio::test]
#[ignore = "slow: run it with --ignored --nocapture to see how the time grows"]
async fn so_it_does_in_the_largest_sheet() {
    wakes_on(1_000).await;
    wakes_on(10_000).await;
}

#[tokio::test]
#[ignore = "slow: run it with --ignored"]
async fn the_audit_takes_the_largest_sheet() {
    let (books, stage) = (Folder::new(), Stage::new().await);
    books.write("budget.csv", include_str!("../../../examples/spend/books/budget.csv"));
    books.write("policy.md", include_str!("../../../examples/spend/books/policy.md"));
    let rows = String::from_iter((1..10_000).map(|id| format!("\nT-{id},2026-03-04,Rail,Travel,1,")));
    for (first, sum) in [(1, "€10000.00"), (2, "€10001.00")] {
        let header = "id,date,vendor,category,amount,approved by";
        books.write("spend.csv", format!("{header}\nT-0,2026-03-04,Rail,Travel,{first},{rows}"));
        let audit = run_once(audit::auditor(&books.files()).unwrap(), &stage.scope, "e", "").await.unwrap();
        has(audit.output.split('[').next(), sum);
    }
}
