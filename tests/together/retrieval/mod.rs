//! Retrieval from real files and a local web server.

#[path = "../../../examples/spend/audit.rs"]
mod audit;
mod csv;
mod text;
mod wakes;

use std::fs;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;
use wakeloop::artifact::retrieve::{Column, Origin, Retriever};
use wakeloop::artifact::{Artifact, Context, Reactor};
use wakeloop::tool::Files;

use crate::stage::{Stage, has};

#[derive(Serialize, Deserialize)]
struct Row(Value);

impl Artifact for Row {
    const KIND: &'static str = "row";
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn files(&self) -> Files {
        Files::within(&self.0).unwrap()
    }

    fn origin(&self, path: &str) -> Origin {
        Origin::path(&self.files(), path)
    }
}

/// The references of all the artifacts of a kind, in the alphabet's order.
async fn references(context: &Context, kind: &str) -> Vec<String> {
    let mut references = Vec::new();
    for record in context.records(Some(kind), None, 100).await.unwrap() {
        references.push(context.reference(&record.key).await.unwrap().to_string());
    }
    references.sort();
    references
}

#[tokio::test]
async fn the_audit_cites_its_evidence_and_redoes_only_what_changed() {
    let (books, stage) = (Folder::new(), Stage::new().await);
    let (spend, policy) = (
        include_str!("../../../examples/spend/books/spend.csv"),
        include_str!("../../../examples/spend/books/policy.md"),
    );
    books.write("budget.csv", include_str!("../../../examples/spend/books/budget.csv"));
    let context = Context::open(&stage.scope.shelf("e").unwrap());
    // Each wake has a new reactor, as after a restart.
    let wake = async |spend: &str, policy: &str| {
        books.write("spend.csv", spend);
        books.write("policy.md", policy);
        let before = context.summary().await.unwrap().commit;
        let output = stage.run(audit::auditor(&books.files()).unwrap()).await;
        let commits = context.history(None, 100).await.unwrap().into_iter().filter(|it| it.number > before);
        let ran = commits.rev().map(|it| it.cause.to_string()).filter(|it| !it.starts_with("input"));
        (output, Vec::from_iter(ran))
    };

    let (output, ran) = wake(spend, policy).await;
    has(&output, "travel is €1384.80 [5][6][7], €115.20 under its budget of €1500.00 [8]");
    has(
        &output,
        "€1240.00 went to Hotel, Zürich on 2026-03-05 with no approval [6], which more than €1000.00 needs [9]",
    );
    has(
        &output,
        r"[6] spend.csv, row 5\n[7] spend.csv, row 9\n[8] budget.csv, row 2\n[9] policy.md, lines 11-12",
    );
    assert_eq!(ran.len(), 8);

    let (output, ran) = wake(&format!("\n{spend}"), &format!("\n{policy}")).await;
    has(
        &output,
        r"[6] spend.csv, row 6\n[7] spend.csv, row 10\n[8] budget.csv, row 2\n[9] policy.md, lines 12-13",
    );
    assert_eq!(ran.len(), 0);

    let more =
        spend.replace("T-101", "T-106;30.03.2026;Taxi;TRAVEL;131,25;\nT-101").replace("3.619,15", "3.750,40");
    let (output, ran) = wake(&more, policy).await;
    has(&output, "€16.05 OVER its budget");
    assert_eq!(ran, ["check on payment/card/T-106", "add-up on every payment", "report on every finding"]);

    let hash = context.hash().await.unwrap();
    assert_eq!(wake("", policy).await, (Err("cannot read spend.csv: it is empty".into()), vec![]));
    assert_eq!(audit::auditor(&books.files()).unwrap().replay(&context).await.unwrap().hash, hash);

    let (output, _) = wake(&more, &policy.replace("1000", "2000")).await;
    assert!(!output.unwrap().contains("no approval"));
}

#[tokio::test]
async fn what_cannot_be_read_is_an_error_and_withdraws_nothing() {
    let (folder, context) = (Folder::new(), Context::memory());
    let sync = async |path| {
        Retriever::csv::<Row>("r", folder.origin(path), [Column::text("id")]).sync(&context).await
    };
    folder.write("in/a.csv", "id\n1");
    folder.write("none/.keep", "");
    sync("in").await.unwrap();
    for (path, content, cause) in [
        ("gone.csv", None, "cannot read gone.csv"),
        ("../a.csv", None, "it is outside the folder"),
        ("none", None, "it has no file that ends in .csv, .tsv"),
        ("in", Some(b" \r\n".to_vec()), "cannot read in/b.CSV: it is empty"),
        ("in", Some(b"id\ncaf\xe9".to_vec()), "b.CSV\": it is not text in UTF-8"),
        ("in", Some(vec![b'x'; 4 << 20]), "over the limit of 4 MiB"),
        ("in", Some(format!("id{}", "\n1".repeat(10_002)).into()), "over the limit of 10000 rows"),
    ] {
        content.iter().for_each(|content| folder.write("in/b.CSV", content));
        let error = sync(path).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(references(&context, "row").await, ["in/a.csv, row 2"]);
    }
    folder.write("in/b.CSV", "id\n");
    folder.write("in/a.csv", "id\n");
    sync("in").await.unwrap();
    assert!(context.list::<Row>().await.unwrap().is_empty());
}

#[test]
fn two_retrievers_cannot_share_a_name() {
    let retriever = Retriever::text("docs", Folder::new().origin("."));
    has(Reactor::builder().retrieve(retriever.clone()).retrieve(retriever).build(), "each retriever's name");
}
