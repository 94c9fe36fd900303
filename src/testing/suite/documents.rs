//! Documents: what memories, skills and artifacts are kept in.

use serde_json::json;

use super::World;
use crate::store::{Batch, Shelf};
use crate::{Error, Policy};

async fn put(shelf: &Shelf, keys: impl IntoIterator<Item: Into<String>>) -> Result<Option<u64>, Error> {
    let mut batch = Batch::default();
    keys.into_iter().for_each(|key| _ = batch.put(key, json!("a\0b")));
    shelf.write(batch).await
}

async fn keys(shelf: &Shelf) -> Vec<String> {
    shelf.all().await.unwrap().into_iter().map(|document| document.key).collect()
}

pub(super) async fn a_shelf_lists_its_own_documents_in_byte_order_and_goes_with_its_entity(world: World) {
    let scope = world.scope(Policy::default());
    let (root, many) = (scope.shelf("e").unwrap(), Vec::from_iter((0..600).map(|n| format!("{n:03}"))));
    assert!(keys(&root).await.is_empty());
    put(&root.within("a"), ["é", "a", "Z"]).await.unwrap();
    put(&root.within("ab"), many.clone()).await.unwrap();
    put(&scope.shared_shelf().within("a"), ["shared"]).await.unwrap();

    assert_eq!(keys(&root.within("a")).await, ["Z", "a", "é"]);
    assert_eq!(keys(&root.within("ab")).await, many);
    assert_eq!(*root.get("a/Z").await.unwrap().unwrap().body, "a\0b");
    assert!(keys(&scope.shelf("other").unwrap()).await.is_empty());
    assert_eq!(scope.export("e").await.unwrap().documents.len(), 603);
    assert!(scope.forget("e").await.unwrap());
    assert!(keys(&root).await.is_empty());
    assert_eq!(keys(&scope.shared_shelf()).await, ["a/shared"]);
}

pub(super) async fn a_batch_is_written_only_if_what_it_read_is_unchanged(world: World) {
    let shelf = world.scope(Policy::default()).shelf("e").unwrap();
    let first = put(&shelf, ["old"]).await.unwrap();
    let replace = |key: &str, version| {
        let mut batch = Batch::default();
        batch.expect("old", version).delete("old").put(key, json!(1));
        shelf.write(batch)
    };
    assert_eq!(replace("new", None).await.unwrap(), None);
    let (a, b) = tokio::join!(replace("a", first), replace("b", first));
    assert_ne!(a.unwrap().is_some(), b.unwrap().is_some());
    assert_eq!(keys(&shelf).await.len(), 1);

    put(&shelf, ["old"]).await.unwrap();
    assert_eq!(replace("new", first).await.unwrap(), None, "a key that comes back has a new version");
}

pub(super) async fn a_wake_writes_documents_behind_its_fence_and_a_preview_writes_none(world: World) {
    let process = world.started(|b| b).await;
    let play = async {
        let turn = process.turn().await;
        put(&turn.context().shelf().unwrap(), ["previewed"]).await.unwrap();
        put(&turn.context().shared_shelf().unwrap(), ["previewed"]).await.unwrap();
        turn.succeed();
    };
    tokio::join!(process.preview("e"), play).0.unwrap();
    let turn = process.next_turn().await;
    let shelf = turn.context().shelf().unwrap();
    put(&shelf, ["live"]).await.unwrap();
    process.succeed(turn).await;

    assert!(matches!(put(&shelf, ["late"]).await, Err(Error::LeaseLost)));
    assert_eq!(keys(&shelf).await, ["live"]);
    assert!(keys(&process.shared_shelf()).await.is_empty());
}
