//! Distilling episodes into facts and procedures.

use serde_json::json;
use wakeloop::Budget;
use wakeloop::model::{Finish, Model, Reply, Request};
use wakeloop::testing::ScriptedModel;

use super::*;

async fn tidied_every(memories: usize) -> (World, ScriptedModel) {
    let tidier = ScriptedModel::default();
    (World::new(Memory::new().consolidate_every(memories).consolidate_with(tidier.clone())).await, tidier)
}

fn current(records: &[Record]) -> Vec<&str> {
    records.iter().filter(|it| !it.is_outdated()).map(|it| &*it.text).collect()
}

#[tokio::test]
async fn episodes_become_facts_and_procedures_on_the_wakes_own_bill() {
    let world = World::new(Memory::new().consolidate_every(2)).await;
    world.wake("Kim owns billing", &["Fine."]).await;
    let lessons = "Sure!\n```json\n{facts: [{text: 'Kim owns billing.'}], procedures: [{text: 'On a disk alarm, call look.'}]}\n```";
    let wake = world.wake("Disk alarm", &["look(db)", "Fine.", lessons]).await;
    assert_eq!((wake.usage.total(), wake.warnings.len()), (300, 0));
    let (facts, procedures) = (world.all(Kind::Semantic).await, world.all(Kind::Procedural).await);
    assert_eq!((current(&facts), &*facts[0].drawn_from), (vec!["Kim owns billing."], &[1][..]));
    assert_eq!((procedures.len(), world.all(Kind::Episodic).await.len()), (1, 2));
    assert_eq!(world.wake("Who has billing?", &["Fine."]).await.usage.total(), 100);
    has(world.recalled().await, "fact of 2026-01-05: \"Kim owns billing.\"");
}

#[tokio::test]
async fn duplicates_merge_and_news_supersedes_and_old_news_brings_nothing_back() {
    let (world, tidier) = tidied_every(2).await;
    world.will_call("remember", json!({"text": "Kim owns billing."}));
    world.will_call("remember", json!({"text": "Billing belongs to Kim."}));
    tidier.say(json!({"facts": [{"text": "Kim owns billing.", "replaces": [1, 2]}]}));
    world.wake("", &["Fine."]).await;
    assert_eq!(current(&world.all(Kind::Semantic).await), ["Kim owns billing."]);

    for (fact, replaces) in [("Lee owns billing.", 1), ("Kim owns billing.", 5)] {
        tidier.say(json!({"facts": [{"text": fact, "replaces": [replaces]}]}));
        world.wake(&format!("Kim left {replaces}"), &["Fine."]).await;
        world.wake(&format!("Lee owns billing {replaces}"), &["Fine."]).await;
        let facts = world.all(Kind::Semantic).await;
        assert_eq!((current(&facts), facts[0].replaced_by), (vec!["Lee owns billing."], Some(5)));
    }
    has(tidier.requests()[1].to_prompt(), "Known:\n- Memory 1, fact");
}

#[tokio::test]
async fn a_bad_reply_changes_nothing_and_fails_no_wake() {
    let fact = |text: &str| {
        Reply::from_text(json!({"facts": [{"text": text, "replaces": [1, 2, 3, 99]}]}).to_string())
    };
    let replies = [
        Ok(Reply::from_text("I have tidied up.")),
        Ok(Reply { finish: Finish::Length, ..fact("Kim owns the wiki.") }),
        Ok(fact("")),
        Ok(fact("...")),
        Ok(fact("Penguins adore jazz.")),
        Ok(fact("Kim owns 4,512 billing wikis.")),
        Err(model::Error::transient("down")),
    ];
    for reply in replies {
        let (world, tidier) = tidied_every(2).await;
        tidier.answer(reply.clone());
        world.will_call("remember", json!({"text": "Kim owns billing."}));
        let wake = world.wake("The wiki moved", &["Fine."]).await;
        assert!(wake.warnings.concat().contains("were not consolidated"), "{reply:?}");
        assert_eq!(current(&world.memories.list(None, None, 9).await.unwrap()).len(), 2, "{reply:?}");
    }
}

#[tokio::test]
async fn a_lesson_replaces_no_users_fact_no_episode_and_nothing_unrelated() {
    let (world, tidier) = tidied_every(2).await;
    world.memories.add(Kind::Semantic, "The wiki is private.").await.unwrap();
    tidier.say(json!({"facts": [{"text": "The wiki moved.", "replaces": [1, 2, 3]}]}));
    world
        .will_call("remember", json!({"text": "Kim owns billing."}))
        .wake("The wiki moved", &["Fine."])
        .await;
    assert_eq!(current(&world.memories.list(None, None, 9).await.unwrap()).len(), 4);
}

#[tokio::test]
async fn a_model_that_never_manages_is_asked_seldom_and_goes_on_to_later_memories() {
    let (world, tidier) = tidied_every(2).await;
    (0..4).for_each(|_| _ = tidier.say("Hm."));
    for n in 1..=8 {
        world.wake(&format!("event{n}"), &["Fine."]).await;
    }
    let read_the_first = Vec::from_iter(tidier.requests().iter().map(|it| it.to_prompt().contains("event1")));
    assert_eq!((read_the_first, world.all(Kind::Episodic).await.len()), (vec![true, true, true, false], 8));
}

#[tokio::test]
async fn a_budget_with_no_room_for_it_stops_the_call_and_not_the_wake() {
    let (policy, tidier) =
        (Policy::default().budget(Budget::daily().tokens(15_000)), ScriptedModel::default());
    let world =
        World::under(policy, Memory::new().consolidate_every(1).consolidate_with(tidier.clone())).await;
    world.rig.model.answer(Ok(Reply { usage: Usage::new(13_000, 0), ..Reply::from_text("Fine.") }));
    let wake = world.wake("News", &[]).await;
    has(wake.warnings.concat(), "were not consolidated");
    assert!(tidier.requests().is_empty());
}

/// Does something to the world while it thinks, and then answers or hangs.
enum Slow {
    Deleting(Box<Memories>),
    Hanging(wakeloop::testing::ManualClock),
}

#[async_trait::async_trait]
impl Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn complete(&self, _: &Request) -> Result<Reply, model::Error> {
        match self {
            Self::Deleting(memories) => drop(memories.delete(1).await),
            Self::Hanging(clock) => {
                clock.advance("4m");
                std::future::pending().await
            }
        }
        Ok(Reply::from_text(r#"{"facts": [{"text": "Kim is ill."}]}"#))
    }
}

#[tokio::test]
async fn a_memory_deleted_meanwhile_does_not_come_back_and_a_hang_is_cut_short() {
    for (hangs, why) in [(false, "deleted meanwhile"), (true, "took longer")] {
        let mut world = World::new(Memory::new()).await;
        let slow = if hangs {
            Slow::Hanging(world.rig.clock.clone())
        } else {
            Slow::Deleting(world.memories.clone().into())
        };
        let memory = Memory::new().consolidate_every(1).consolidate_with(slow);
        world.kernel = world.rig.builder().memory(memory).build().unwrap();
        has(world.wake("Kim is ill", &["Fine."]).await.warnings.concat(), why);
        assert!(world.all(Kind::Semantic).await.is_empty());
    }
}
