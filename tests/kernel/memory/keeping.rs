//! Adding, finding and deleting, and the bounds.

use serde_json::json;
use wakeloop::Error;
use wakeloop::store::{Batch, Database};

use super::*;

#[tokio::test]
async fn rare_words_rank_first_in_any_form_and_script_and_only_for_their_entity() {
    let World { memories, scope, .. } = World::new(Memory::new()).await;
    let texts = [
        "The pager rota is in the wiki.",
        "Deploys stop on Fridays.",
        "The wiki moved.",
        "本社は東京にあります",
    ];
    memories.add_all(Kind::Semantic, &texts).await.unwrap();
    assert_eq!(found(&memories, "Can I DEPLOY the wiki?").await, [texts[1], texts[2], texts[0]]);
    assert_eq!(found(&memories, "東京").await, [texts[3]]);
    assert!(found(&memories, "what is the").await.is_empty());
    assert!(memories.search("wiki", Some(Kind::Episodic), 5).await.unwrap().is_empty());
    assert!(found(&Memory::new().of(&scope, "other").unwrap(), "wiki").await.is_empty());
}

#[tokio::test]
async fn the_same_text_is_one_memory_and_a_bad_one_adds_nothing() {
    let world = World::new(Memory::new()).await;
    let texts = ["Keep it\nshort.", "\u{feff} keep  IT\r\nshort", "Keep it long."];
    let added = world.memories.add_all(Kind::Semantic, &texts).await.unwrap();
    assert_eq!(Vec::from_iter(added.iter().map(|record| record.number)), [1, 1, 2]);
    for (bad, why) in [(" \u{200b}".into(), "is empty"), ("x".repeat(2_001), "limit of 2000")] {
        has(world.memories.add_all(Kind::Semantic, &["Fine.".into(), bad]).await.unwrap_err(), why);
    }
    assert_eq!(world.all(Kind::Semantic).await.len(), 2);
    has(world.rig.builder().memory(Memory::new().capacity(1)).build().unwrap_err(), "capacity");
}

#[tokio::test]
async fn a_deleted_memory_leaves_nothing_in_the_store_or_in_another_process() {
    let memory = || Memory::new().embedder(Thesaurus::new());
    let World { memories, scope, .. } = World::new(memory()).await;
    let shelf = scope.shelf("e").unwrap().within("memory");
    let bodies = async || {
        Vec::from_iter(shelf.all().await.unwrap().into_iter().filter(|it| it.key != "head").map(|it| it.body))
    };
    memories.add(Kind::Semantic, "The invoice is paid.").await.unwrap();
    let before = bodies().await;
    let secret = memories.add(Kind::Semantic, "She saw a doctor.").await.unwrap();
    let other = memory().of(&scope, "e").unwrap();
    assert_eq!(found(&other, "physician").await, [&*secret.text]);

    assert_eq!(memories.delete(secret.number).await.unwrap(), Some(secret));
    assert_eq!(memories.delete(2).await.unwrap(), None);
    assert!(found(&other, "physician doctor").await.is_empty());
    assert_eq!(bodies().await, before);

    scope.forget("e").await.unwrap();
    assert_eq!(memories.add(Kind::Semantic, "A car.").await.unwrap().number, 1);
    assert_eq!(found(&other, "invoice automobile").await, ["A car."]);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_with_their_own_connections_and_caches_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        let store = Database::sqlite(folder.path().join("shared.db")).await.unwrap();
        Memory::new().of(&Scope::new("agent", store, Policy::default()).unwrap(), "e").unwrap()
    };
    let reader = open().await;
    reader.add_all(Kind::Episodic, &Vec::from_iter((0..250).map(|n| format!("old{n}")))).await.unwrap();
    let mut writers = Vec::new();
    for writer in 0..4 {
        let memories = open().await;
        writers.push(tokio::spawn(async move {
            for n in 0..5 {
                let text = format!("w{writer}n{n}");
                memories.add_all(Kind::Semantic, &[&text, "common"]).await.unwrap();
                assert!(memories.delete(1 + writer * 5 + n).await.unwrap().is_some());
                assert_eq!(found(&memories, &text).await, [text]);
            }
        }));
    }
    soon(futures_util::future::try_join_all(writers)).await.unwrap();
    assert_eq!(reader.list(None, None, 999).await.unwrap().len(), 250 - 20 + 20 + 1);
    assert_eq!(found(&reader, "old0 old19 old20").await, ["old20"]);
}

#[tokio::test]
async fn an_index_that_has_thinned_out_shrinks_and_still_finds_all() {
    let World { memories, scope, .. } = World::new(Memory::new()).await;
    let segments = async || scope.shelf("e").unwrap().within("memory/index").all().await.unwrap().len();
    memories.add_all(Kind::Semantic, &Vec::from_iter((1..=260).map(|n| format!("n{n}")))).await.unwrap();
    assert_eq!(segments().await, 2);
    for number in [1, 100, 256, 257] {
        memories.delete(number).await.unwrap();
    }
    assert_eq!(segments().await, 1);
    let restarted = Memory::new().of(&scope, "e").unwrap();
    assert_eq!(found(&restarted, "n1 n2 n255 n257 n260").await, ["n260", "n255", "n2"]);
    let page = restarted.list(None, Some(259), 2).await.unwrap();
    assert_eq!((page[0].number, page[1].number), (258, 255));
}

#[tokio::test]
async fn old_episodes_make_room_before_facts_and_a_users_memory_never_does() {
    let world = World::new(Memory::new().capacity(20).consolidate_every(0)).await;
    world.will_call("remember", json!({"text": "The first fact."})).wake("", &["Fine."]).await;
    world.memories.add_all(Kind::Semantic, &Vec::from_iter((0..13).map(|n| format!("n{n}")))).await.unwrap();
    for n in 0..8 {
        world.wake(&format!("event{n}"), &["Fine."]).await;
    }
    let episodes = world.all(Kind::Episodic).await;
    assert_eq!((episodes.len(), &*world.all(Kind::Semantic).await[0].text), (6, "The first fact."));
    has(&episodes[0].text, "event2");

    // This writer sets no capacity, and is held to the entity's.
    let other = Memory::new().of(&world.scope, "e").unwrap();
    other.add_all(Kind::Semantic, &Vec::from_iter((13..20).map(|n| format!("n{n}")))).await.unwrap();
    assert!(matches!(other.add(Kind::Semantic, "More.").await, Err(Error::Full { limit: 20, .. })));
    has(&world.wake("event9", &["Fine."]).await.warnings[0], "already has 20 memories");
    assert_eq!(world.all(Kind::Semantic).await.len(), 20);
}

#[tokio::test]
async fn a_damaged_index_is_an_error_and_the_wake_goes_on_and_is_told() {
    let world = World::new(Memory::new()).await;
    let writer = Memory::new().of(&world.scope, "e").unwrap();
    writer.add(Kind::Semantic, "A fact.").await.unwrap();
    let mut batch = Batch::default();
    batch.put("memory/index/000000000001", json!("AQ=="));
    world.scope.shelf("e").unwrap().write(batch).await.unwrap();
    assert!(matches!(world.memories.search("fact", None, 1).await, Err(Error::Damaged { .. })));
    has(&world.wake("fact", &["Fine."]).await.warnings[0], "could not be recalled");
    has(world.recalled().await, "could not be read");
}
