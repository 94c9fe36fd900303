//! Listings and pages, with 100,000 entities and a million wakes.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection, SqliteConnection};
use wakeloop::{Action, BoxError, Goal, Limits, Transcript, Wake};

use crate::flood::{self, Child};
use crate::{probe, shrunk};

/// These have real wakes. To run all the rest would take minutes, so their rows are copies.
const REAL: usize = 1_000;
const COPIES: usize = 99;
const WAKES_EACH: u64 = 10;
const REQUESTS: usize = 200;

/// `{entity}` is another at each request, and `{any}` is an id from anywhere in the store.
const PATHS: [&str; 17] = [
    "/v1/agents",
    "/v1/agents/agent",
    "/v1/agents/agent/entities",
    "/v1/agents/agent/entities?after={any}",
    "/v1/agents/agent/entities?prefix={any}",
    "/v1/agents/agent/entities?troubled=true",
    "/v1/agents/agent/approvals",
    "/v1/agents/agent/questions",
    "/v1/agents/agent/unknown-actions",
    "/v1/agents/agent/entities/{any}/wakes",
    "/v1/agents/agent/entities/{any}/actions",
    "/v1/agents/agent/entities/{entity}/wakes/10",
    "/metrics",
    "/",
    "/?prefix={any}",
    "/entity?agent=agent&id={any}",
    "/wake?agent=agent&entity={entity}&number=10",
];

/// Every wake posts. Of 200 entities, two end up failing, two ask for approval, one asks a question and one
/// has an action whose outcome is unknown.
async fn agent(wake: Wake) -> Result<Transcript, BoxError> {
    let text = format!("Change {} has landed.", wake.number());
    let post = |to: &str| Action::new("post", json!({"to": to, "text": text}));
    wake.perform(post("#eng"), async |_| Ok("posted")).await?;
    wake.note("Watch", format!("Reported everything up to change {}.", wake.number()));
    let lot = wake.entity().rsplit('-').next().unwrap().parse::<usize>()? % 200;
    match (lot, WAKES_EACH - wake.number()) {
        (0 | 1, 0..3) => return Err("the key is wrong".into()),
        (2 | 3, 0) => _ = wake.perform(post("#all").needs_approval(), async |_| Ok(())).await,
        (4, 0) => _ = wake.ask("Which region?").await,
        (5, 0) => _ = wake.perform(post("#ops"), async |_| Err::<(), _>("it hung up".into())).await,
        _ => {}
    }
    Ok(Transcript::new("Told #eng of one change."))
}

async fn fill(store: &str, real: usize, copies: usize) {
    let builder = flood::builder(store, agent).await.cadence("12h", "24h").concurrency(real);
    let builder = builder.goal(Goal::new("Watch", "Post when something needs a human.").pinned());
    let handle = builder.limits(Limits::default().signal_refill("0s")).build().await.unwrap();
    let ids = Vec::from_iter((0..real).map(|number| format!("org-0/repo-{number}")));
    handle.start_many(&ids).await.unwrap();
    for _ in 0..WAKES_EACH {
        join_all(ids.iter().map(async |id| handle.outcome(&handle.wake(id).await.unwrap()).await.unwrap()))
            .await;
    }
    handle.shutdown().await;

    let renamed = |column: &str| format!("replace({column}, 'org-0/', 'org-' || n || '/')");
    let entities = format!("agent, {}, due_at, troubled, untold, {}", renamed("id"), renamed("doc"));
    let tables = [
        ("entities", "serial", entities),
        ("goals", "entity", "key, live, doc".into()),
        ("actions", "entity", format!("number, holds, open, {}", renamed("doc"))),
        ("wakes", "entity", format!("number, {}, detail", renamed("doc"))),
    ];
    let copy = |(table, serial, columns): (&str, &str, String)| {
        format!(
            "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})
             INSERT INTO wakeloop_{table} SELECT {serial} + n * 1000000, {columns} FROM copies CROSS JOIN wakeloop_{table}
             WHERE {serial} IN (SELECT serial FROM wakeloop_entities WHERE id LIKE 'org-0/%');"
        )
    };
    let sql = tables.map(copy).concat();
    if store.starts_with("postgres:") {
        let mut connection = PgConnection::connect(store).await.unwrap();
        // Otherwise the database would do these by itself, during the measurement.
        for sql in [&sql, "VACUUM ANALYZE", "CHECKPOINT"] {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
        }
    } else {
        let mut connection = SqliteConnection::connect(store).await.unwrap();
        let sql = sql + "PRAGMA wal_checkpoint(TRUNCATE);";
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    }
    let last = format!("org-{copies}/repo-{}", real - 1);
    assert_eq!(handle.wakes(&last, 100).await.unwrap().len() as u64, WAKES_EACH);
    assert_eq!(handle.troubled(None, 10_000).await.unwrap().len(), real.div_ceil(200) * 2 * (copies + 1));
}

pub(crate) async fn latency(name: &str, store: &str) {
    let (real, copies, began) = (shrunk(REAL), shrunk(COPIES), Instant::now());
    fill(store, real, copies).await;
    let entities = real * (copies + 1);
    let (wakes, seconds) = (entities as u64 * WAKES_EACH, began.elapsed().as_secs());
    println!(
        "{name}, {entities} entities and {wakes} wakes, filled in {seconds} s. Median and worst, in ms:"
    );

    let server = Child::spawn(store, &[]);
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    let client = client.build().unwrap();
    for path in PATHS {
        let mut times = Vec::new();
        for _ in 0..shrunk(REQUESTS) {
            let id = |copy| format!("org-{copy}%2Frepo-{}", fastrand::usize(..real));
            let path = path.replace("{entity}", &id(0)).replace("{any}", &id(fastrand::usize(..=copies)));
            let request = client.get(format!("http://{}{path}", server.address)).bearer_auth(flood::TOKEN);
            let began = Instant::now();
            let response = request.send().await.unwrap();
            let (status, body) = (response.status(), response.text().await.unwrap());
            times.push(began.elapsed());
            assert!(status == 200 && !body.contains(r#""items":[]"#), "{path}: {status} {body}");
        }
        let worst = times.iter().max().unwrap().as_secs_f64() * 1e3;
        println!("  {:6.1} {worst:6.1}  {path}", probe::quantile(&mut times, 0.5));
    }
}
