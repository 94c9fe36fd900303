//! The dashboard in headless Chromium.

use std::sync::{Arc, Mutex};

use axum::Router;
use serde_json::json;
use wakeloop::goal::Status;
use wakeloop::server::Server;
use wakeloop::store::Database;
use wakeloop::tool::from_fn;
use wakeloop::wake::Move;
use wakeloop::{Action, Transcript, Usage, Wake, governed, proactive};

use super::{example, runs, together};
use crate::site::{OWNER, client, tokens};

const PICTURES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/dashboard");

/// Serves under a prefix, and returns the address.
async fn serve(server: Server) -> String {
    let application = Router::new().nest("/ops", server.router().unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/ops", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, application).into_future());
    url
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Refund {
    order: u32,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run scripts/test-clients"]
async fn a_person_adds_a_goal_watches_a_wake_and_approves_an_action() {
    let refunded = Arc::new(Mutex::new(Vec::new()));
    let ledger = refunded.clone();
    let refund = governed(from_fn("refund", "Refunds an order.", move |refund: Refund, _| {
        ledger.lock().unwrap().push(refund.order);
        async { Ok("refunded") }
    }));
    let (refund, store) = (refund.needs_approval(), Arc::new(Database::memory().await.unwrap()));
    let (tool, scope) =
        (refund.clone(), wakeloop::store::Scope::new("shop", store.clone(), Default::default()).unwrap());
    let agent = move |wake: Wake| {
        let (tool, scope) = (tool.clone(), scope.clone());
        async move {
            if wake.number() == 1 {
                wake.record(&Move::Replied { model: "model".into(), usage: Usage::new(1_200, 34) });
                wake.record(&Move::Said { text: "Looking at the orders.".into() });
                // The browser sends a signal once it has seen that.
                while scope.status("orders").await?.signals_waiting == 0 {
                    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                }
                for order in [1, 2, 3] {
                    _ = wake.call(&tool, json!({"order": order})).await;
                }
                _ = wake.ask("Which account?").await;
                _ = wake
                    .perform(Action::new("mail", "hello"), async |_| Err::<(), _>("no reply".into()))
                    .await;
            }
            Ok(Transcript::new("Went through the orders."))
        }
    };
    let handle =
        proactive("shop", agent).store(store).tool(&refund).first_wake("1h").quiet().build().await.unwrap();
    handle.start("orders").await.unwrap();

    client("browser.py", &["work", &serve(tokens().agent(handle.clone())).await, OWNER]).await;

    assert_eq!(*refunded.lock().unwrap(), [1]);
    let goals = handle.list_goals("orders").await.unwrap();
    let goal = (&*goals[0].objective, &*goals[0].scratchpad, goals[0].status);
    assert_eq!(goal, ("Refund <b>late</b> orders, and say sorry.", "Written meanwhile.", Status::Completed));
    let follow_ups = handle.follow_ups("orders").await.unwrap();
    let follow_ups = Vec::from_iter(follow_ups.iter().map(|it| (&*it.promise, it.due.to_string())));
    assert_eq!(follow_ups, [("Call the bank again", "2040-01-02T00:30:00Z".into())]);
    let trail = handle.actions("orders", 100).await.unwrap();
    let outcomes = Vec::from_iter(trail.iter().rev().skip(1).take(4).map(|it| it.brief().outcome));
    let decided = [
        r#"rejected by "owner" ("Not this one")"#,
        r#"rejected by "owner" ("")"#,
        r#"answered by "owner": "The main one""#,
        r#"done, says "owner""#,
    ];
    assert_eq!(outcomes, decided);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run scripts/test-clients"]
async fn a_person_watches_a_run_and_reads_its_claims() {
    let gate = Arc::new(tokio::sync::Semaphore::new(0));
    let kernel = runs::checking("", &gate).store(Database::memory().await.unwrap()).build().unwrap();
    // The browser starts this entity once it has seen the run's phase.
    let opener = move |_: Wake| {
        gate.close();
        async { Ok(Transcript::new("Opened.")) }
    };
    let opener = proactive("gate", opener).store(Database::memory().await.unwrap()).first_wake("0s");
    let url = serve(tokens().kernel(kernel).agent(opener.quiet().build().await.unwrap())).await;
    client("browser.py", &["run", &url, OWNER, PICTURES]).await;
}

/// It leaves a picture of each in `target/tmp/dashboard`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "run scripts/test-clients"]
async fn every_page_fits_a_desktop_and_a_phone() {
    let url = serve(tokens().agent(example::repo_watcher().await)).await;
    client("browser.py", &["look", &url, OWNER, PICTURES]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run scripts/test-clients"]
async fn a_person_reads_a_teams_events_and_traces_an_answer() {
    let office = proactive("office", crate::audit::auditor(0)).store(Database::memory().await.unwrap());
    let office = office.control_only().quiet().build().await.unwrap();
    together::newsroom(&office, "news").await;
    crate::audit::march(&office, "travel").await;
    client("browser.py", &["together", &serve(tokens().agent(office)).await, OWNER, PICTURES]).await;
}
