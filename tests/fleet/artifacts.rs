//! Artifacts, whose rows rest on the database's order of keys and its compare-and-set.

use serde::{Deserialize, Serialize};
use wakeloop::Policy;
use wakeloop::agent::run_once;
use wakeloop::artifact::{Artifact, Context, Item, Key, Patch, Producer, Reaction, Reactor};
use wakeloop::store::{Database, Scope};
use wakeloop::tool::{from_fn, governed};

use crate::{POSTGRES, soon};

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Note {
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Count(u64);

impl Artifact for Note {
    const KIND: &'static str = "note";
}

impl Artifact for Count {
    const KIND: &'static str = "count";
}

fn note(text: &str) -> Note {
    Note { text: text.into() }
}

/// A process with a pool of its own.
async fn open(url: &str) -> (Scope, Context) {
    let scope = Scope::new("agent", Database::postgres(url).await.unwrap(), Policy::default()).unwrap();
    let context = Context::open(&scope.shelf("e").unwrap());
    (scope, context)
}

/// Counts and posts each note.
fn reactor() -> Reactor {
    let count = Producer::each("count", async |note: Item<Note>, reaction: Reaction| {
        reaction.update("notes", |old: Option<Count>| Count(old.map_or(1, |old| old.0 + 1))).await?;
        Ok(reaction.act("post", note.id(), &note.value).map(drop)?)
    });
    let post = governed(from_fn("post", "Posts.", async |_: Note, _| Ok("posted"))).hold_repeats_for("0s");
    Reactor::builder().producer(count.produces::<Count>().tool(post)).build().unwrap()
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn two_processes_lose_no_artifact_and_no_increment() {
    let url = POSTGRES.database().await;
    let race = async |name: &str| {
        let (_, context) = open(&url).await;
        for number in 0..5 {
            context.put(&format!("{name}{number}"), &note("Hello.")).await.unwrap();
        }
        reactor().settle(&context).await.unwrap();
    };
    soon(async { tokio::join!(race("a"), race("b")) }).await;
    let (_, context) = open(&url).await;
    assert_eq!(context.get::<Count>("notes").await.unwrap().unwrap().0, 10);
    assert_eq!(reactor().replay(&context).await.unwrap().replayed, 10);
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn artifacts_keep_their_order_and_hash_across_pages_and_branches() {
    let (_, stored) = open(&POSTGRES.database().await).await;
    let mut patch = Patch::default();
    for number in 0..40 {
        for start in ["a", "B", "a-", "a/", "_", "%", "é", "東"] {
            patch.put(&format!("{start}{number}"), &note("A NUL: \0")).unwrap();
        }
    }
    let mut seen = Vec::new();
    for context in [Context::memory(), stored] {
        context.commit(&patch, "").await.unwrap();
        let branch = context.branch("b").await.unwrap();
        branch.remove(&Key::of::<Note>("B7").unwrap()).await.unwrap();
        context.put("a/7", &note("Changed.")).await.unwrap();
        context.merge("b", None).await.unwrap();
        context.prune(2).await.unwrap();
        let keys = Vec::from_iter(context.list::<Note>().await.unwrap().into_iter().map(|it| it.key));
        assert_eq!(keys.len(), 319);
        seen.push((keys, context.verify().await.unwrap()));
    }
    assert_eq!(seen[0], seen[1]);
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn an_act_goes_out_once_across_processes_and_a_rollback() {
    let url = POSTGRES.database().await;
    for _ in 0..2 {
        let (scope, context) = open(&url).await;
        context.put("1", &note("Hello.")).await.unwrap();
        let output = soon(run_once(reactor(), &scope, "e", "")).await.unwrap().output;
        assert_eq!(
            (&*output, scope.actions("e", 10).await.unwrap().len()),
            ("Reactions: 1. Failures: 0.", 1)
        );
        context.rollback(0).await.unwrap();
    }
}
