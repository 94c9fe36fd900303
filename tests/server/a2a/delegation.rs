//! Tasks that are done for a delegate.

use std::time::Duration;

use serde_json::json;
use wakeloop::identity::{Identity, Rights, Role};
use wakeloop::server::Token;
use wakeloop::testing::suite::Puppet;
use wakeloop::tool::{Context, Peer};
use wakeloop::{Action, Tool as _};

use super::{Served, message, note, say, world};
use crate::site::tokens;

const AUDIENCE: &str = "https://clerk.example";

#[tokio::test]
async fn a_task_runs_under_the_delegation_that_a_peer_presents_until_that_is_revoked() {
    let (world, puppet) = (world().await, Puppet::default());
    let [ops, bot] = [(); 2].map(|()| Identity::generate().unwrap().with_clock(world.clock.clone()));
    let rights = Rights::default().role(Role::Operator).tools(["post"]);
    let delegation = ops.delegate("bot", bot.public_key(), rights, "8h").unwrap();
    let (link, bot) = (delegation.id().unwrap(), bot.holding(delegation).unwrap());
    let server =
        || tokens().audience(AUDIENCE).token(Token::key("ops", ops.public_key()).role(Role::Operator));
    let first = Served::by(server(), world, puppet.clone(), |it| it).await;
    let asks = async || {
        let turn = puppet.turn().await;
        turn.ask("What?").await.unwrap_err();
        say(turn, "Asked.");
    };

    let tool = Peer::new("ask", "Ask.", &first.url).unwrap().identity(bot.clone(), AUDIENCE).tool();
    let context = Context::ungoverned();
    let (asked, ()) =
        tokio::join!(tool.call(json!({"message": "Post.", "context_id": "c"}), &context), asks());
    let id = asked.unwrap()["task_id"].as_str().unwrap().to_owned();
    let (others, ()) = tokio::join!(first.send("Pay.", json!({})), asks());
    first.until(&others, "input_required").await;
    let token = bot.token(AUDIENCE).unwrap();
    assert_eq!(first.call_as(&token, "SendMessage", message("All.", json!({"taskId": others}))).await, 403);
    assert_eq!(first.call_as(&token, "CancelTask", json!({"id": others})).await, 403);

    first.send("Hello.", json!({"taskId": id})).await;
    let _cut_off = puppet.turn().await;
    first.call_as(&token, "SendMessage", message("Later.", json!({"contextId": "c"}))).await;
    first.handle.shutdown_within(Duration::ZERO).await;
    let second = Served::by(server(), first.world, puppet.clone(), |it| it).await;
    let turn = puppet.turn().await;
    turn.act_in_vain(Action::new("pay", 5)).await.unwrap_err();
    turn.act(Action::new("post", "Hello."), "sent").await.unwrap();
    let posted = second.handle.actions("c", 1).await.unwrap().remove(0);
    assert_eq!(posted.mandate.unwrap().to_string(), "bot for ops");

    second.handle.revoke(link).await.unwrap();
    turn.act_in_vain(Action::new("post", "More.")).await.unwrap_err();
    say(turn, "Posted.");
    second.handle.finished("c", 3).await.unwrap();
    let failed = second.call("ListTasks", json!({"status": "TASK_STATE_FAILED"})).await;
    assert!(note(&failed["tasks"][0]).contains("revoked"), "{failed}");
}
