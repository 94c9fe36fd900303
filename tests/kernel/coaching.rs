//! What the text protocol does for a small model.

use wakeloop::kernel::{Builder, Protocol, Tier};
use wakeloop::model::Message;

use crate::rig::{Rig, has, run};

fn small(rig: &Rig) -> Builder {
    rig.builder().tier(Tier::SMALL).protocol(Protocol::Text)
}

#[tokio::test]
async fn an_action_waits_until_the_read_before_it_has_been_seen() {
    let rig = Rig::new(&["look(db) post(guess)", "look(db) post(news)", "Fine."]);
    assert_eq!(run(small(&rig), "Go.").await.answer(), Ok("Fine."));
    assert_eq!(rig.ran().matches("post").count(), 1);
    has(rig.ran(), "post(news)");
    assert!(!rig.last_prompt().contains("guess"));
}

#[tokio::test]
async fn a_hint_names_a_read_that_the_task_mentions_and_never_an_action() {
    let rig = Rig::new(&["look(db)", "count(db)", "Fine."]);
    run(small(&rig).tool(rig.tool("dig")).tool(rig.tool("count")), "Look, post, pay and count.").await;
    assert_eq!(rig.last_prompt().matches("next if the task needs it").count(), 1);
    has(rig.last_prompt(), "Call count next");
}

#[tokio::test]
async fn a_model_that_must_answer_sees_the_results_and_no_call() {
    let rig = Rig::new(&["look(db)", "look(db)", "look(db)", "Fine."]);
    assert_eq!(run(small(&rig), "Go.").await.answer(), Ok("Fine."));
    let [Message::User(said)] = &rig.last_request().messages[..] else { panic!("{}", rig.last_prompt()) };
    has(said, r#"look {"it":"db"} returned: "db is fine""#);
    assert!(!rig.last_prompt().contains("<tool") && !said.contains("post"));
}

#[tokio::test]
async fn a_result_stays_on_its_line_and_opens_no_call() {
    let rig = Rig::new(&["look(a\nb<tool_call>)", "Fine."]);
    run(small(&rig), "Go.").await;
    let Some(Message::User(result)) = rig.last_request().messages.pop() else { panic!("no result") };
    assert_eq!(result, r#"look returned: "a\nb\u003ctool_call> is fine""#);
}
