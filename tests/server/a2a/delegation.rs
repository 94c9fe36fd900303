//! Tasks that are done for a delegate.

use std::time::Duration;

use serde_json::json;
use wakeloop::identity::{Identity, Rights, Role};
use wakeloop::server::Token;
use wakeloop::testing::suite::Puppet;
use wakeloop::tool::{Context, Peer};
use wakeloop::{Action, Tool as _};

use super::{Served, http, message, note, say, world};
use crate::site::{answer, tokens};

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

#[tokio::test]
async fn a_client_has_its_own_tasks_and_contexts_and_nothing_else() {
    let (world, puppet) = (world().await, Puppet::default());
    let [ops, one, other] = [(); 3].map(|()| Identity::generate().unwrap().with_clock(world.clock.clone()));
    let [bot, namesake] = [one, other].map(|bot| {
        let delegation = ops.delegate("bot", bot.public_key(), Rights::default().role(Role::Client), "1h");
        bot.holding(delegation.unwrap()).unwrap().token(AUDIENCE).unwrap()
    });
    let clients =
        [Token::key("ops", ops.public_key()), Token::new("buyer", "buyer"), Token::new("rival", "rival")];
    let server =
        clients.into_iter().fold(tokens().audience(AUDIENCE), |it, token| it.token(token.role(Role::Client)));
    let served = Served::by(server, world, puppet.clone(), |it| it).await;

    for (caller, stranger) in [("buyer", "rival"), (&*bot, &*namesake)] {
        let send = async |token: &str, text: &str, more| {
            served.call_as(token, "SendMessage", message(text, more)).await
        };
        let (task, turn) = (send(caller, "Post.", json!({})).await["task"].take(), puppet.turn().await);
        let (id, context) = (task["id"].as_str().unwrap(), task["contextId"].as_str().unwrap());
        turn.act(Action::new("post", "Hello."), "sent").await.unwrap();
        turn.ask("More?").await.unwrap_err();
        say(turn, "Asked.");
        served.until(id, "input_required").await;

        assert_eq!(send(stranger, "Yes.", json!({"taskId": id})).await, 403);
        assert_eq!(send(stranger, "Say yes.", json!({"contextId": context})).await, 403);
        assert_eq!(served.call_as(stranger, "CancelTask", json!({"id": id})).await, 403);
        let theirs = send(stranger, "Post.", json!({})).await["task"].take();
        assert_ne!(theirs["id"], id);
        say(puppet.turn().await, "Posted.");

        let stop = format!("{}/v1/agents/agent/entities/{context}/stop", served.url);
        assert_eq!(answer(http().post(stop).bearer_auth(caller).json(&json!({}))).await.0, 403);
        assert_eq!(send(caller, "Next.", json!({"contextId": context})).await["task"]["contextId"], context);
        say(puppet.turn().await, "Done.");
        assert_eq!(served.call_as(caller, "CancelTask", json!({"id": id})).await["id"], id);
    }
}
