//! ```sh
//! cargo run --example spend --features artifacts            # four wakes on a copy of examples/spend/books
//! cargo run --example spend --features artifacts -- FOLDER  # one, on your spend.csv, budget.csv and policy.md
//! ```
//!
//! Audits spend against a budget and a policy. Rust computes each figure, each sentence cites its rows and lines, and
//! a wake does only the work that a change calls for. It needs no model and no network. The books are made up.

mod audit;

use std::fs;
use std::path::Path;

use wakeloop::agent::run_once;
use wakeloop::artifact::{Context, Reactor};
use wakeloop::store::{Database, Scope};
use wakeloop::tool::Files;
use wakeloop::{BoxError, Policy};

const ENTITY: &str = "march";

/// Has one wake, and prints its commits and its report.
async fn wake(auditor: &Reactor, scope: &Scope, title: &str) -> Result<(), BoxError> {
    let context = Context::open(&scope.shelf(ENTITY)?);
    let before = context.summary().await?.commit;
    let result = run_once(auditor.clone(), scope, ENTITY, "").await;
    println!("== {title}\n");
    let commits = context.summary().await?.commit - before;
    for commit in context.history(None, commits.try_into()?).await?.iter().rev() {
        println!("   {}", commit.cause);
    }
    println!("\n{}\n", result.map_or_else(|error| format!("The wake failed: {error}"), |it| it.output));
    Ok(())
}

async fn demonstrate(scope: &Scope) -> Result<(), BoxError> {
    let (books, copy) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/spend/books"), tempfile::tempdir()?);
    for name in ["spend.csv", "budget.csv", "policy.md"] {
        fs::copy(books.join(name), copy.path().join(name))?;
    }
    let (auditor, spend) = (audit::auditor(&Files::within(&copy)?)?, copy.path().join("spend.csv"));
    wake(&auditor, scope, "The first wake does all the work").await?;

    let sheet = fs::read_to_string(&spend)?;
    let (header, mut rows) = ("ID;Date;Vendor;Category;Amount;Approved by", Vec::from_iter(sheet.lines()));
    rows.retain(|row| row.starts_with("T-"));
    let save = |rows: &[&str]| fs::write(&spend, format!("{header}\r\n{}", rows.join("\r\n")));
    rows.reverse();
    save(&rows)?;
    wake(&auditor, scope, "The sheet is sorted: no producer runs, and the citations follow their rows")
        .await?;

    rows.insert(0, "T-106;30.03.2026;Taxi;Travel;131,25;");
    save(&rows)?;
    wake(&auditor, scope, "A payment is inserted: it alone is checked, and the sums are made again").await?;

    rows.insert(0, "T-107;31.03.2026;Chairs;Office;about 900;");
    save(&rows)?;
    wake(&auditor, scope, "A cell is unreadable: the wake fails, and the last audit stands").await?;

    let context = Context::open(&scope.shelf(ENTITY)?);
    let replayed = auditor.replay(&context).await?;
    println!(
        "A replay of {} reactions, with no file read, ends at the hash {}.\n",
        replayed.replayed, replayed.hash
    );
    println!("{}", context.provenance(&"finding/policy/card/T-102".parse()?).await?.mermaid());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let scope = Scope::new("auditor", Database::memory().await?, Policy::default())?;
    let Some(folder) = std::env::args_os().nth(1) else { return demonstrate(&scope).await };
    let audit = run_once(audit::auditor(&Files::within(folder)?)?, &scope, ENTITY, "").await;
    println!("{}", audit.map_err(|error| error.to_string())?.output);
    Ok(())
}
