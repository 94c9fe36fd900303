//! The standard wake: one goal, one governed action on a fresh target, and a model that rewrites the scratchpad.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use wakeloop::model::{self, Reply, Request};
use wakeloop::store::Database;
use wakeloop::tool::{Context, ToolSpec};
use wakeloop::{
    BoxError, Builder, Goal, Handle, Model, Outcome, Tool, Transcript, Wake, governed, proactive,
};

/// A tool that only counts its calls.
#[derive(Clone, Default)]
pub(crate) struct Post(Arc<AtomicU64>);

impl Post {
    pub(crate) fn calls(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl Tool for Post {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(
            "post",
            "Posts to #eng.",
            json!({"type": "object", "properties": {"text": {"type": "string"}}}),
        )
    }

    async fn call(&self, _: Value, _: &Context) -> Result<Value, BoxError> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok("posted".into())
    }
}

pub(crate) struct Scripted {
    pub(crate) wait: Duration,
    calls: AtomicU64,
}

impl Scripted {
    pub(crate) fn taking(wait: Duration) -> Self {
        Self { wait, calls: 0.into() }
    }
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, _: &Request) -> Result<Reply, model::Error> {
        if !self.wait.is_zero() {
            tokio::time::sleep(self.wait).await;
        }
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        Ok(Reply::from_text(format!(
            r#"{{"entry": "Found change {call} and told #eng.", "changed": true, "new_goals": [],
                "goals": [{{"goal": "Watch", "scratchpad": "Reported everything up to change {call}."}}],
                "next_wake": "suggested", "next_wake_reason": "things are moving"}}"#
        )))
    }
}

/// `on_run` is called as the agent begins.
pub(crate) fn builder(
    store: Database,
    post: &Post,
    on_run: impl Fn(&Wake) + Send + Sync + 'static,
) -> Builder {
    let tool = Arc::new(governed(post.clone()));
    let agent = move |wake: Wake| {
        on_run(&wake);
        let tool = tool.clone();
        async move {
            wake.call(&*tool, json!({"text": format!("Change {} has landed.", wake.number())})).await?;
            Ok(Transcript::new("Told #eng of one change."))
        }
    };
    proactive("bench", agent)
        .reflect_with(Scripted::taking(Duration::ZERO))
        .goal(Goal::new("Watch", "Post when something needs a human.").pinned())
        .store(store)
        .quiet()
}

pub(crate) fn ids(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("acme/repo-{number}"))
}

/// The fewest wakes that an entity has finished, and how many all have.
pub(crate) async fn wakes(handle: &Handle) -> (u64, u64) {
    let wakes = handle.entities(None, 10_000).await.unwrap().into_iter().map(|status| status.wakes);
    (wakes.clone().min().unwrap(), wakes.sum())
}

/// Shuts down, and checks that the wakes were standard ones.
pub(crate) async fn finish(handle: &Handle, post: &Post) -> u64 {
    handle.shutdown().await;
    let (_, all) = wakes(handle).await;
    assert_eq!(post.calls(), all, "there should be one action for each wake");
    for id in handle.entities(None, 20).await.unwrap().into_iter().map(|status| status.id) {
        let last = handle.wakes(&id, 1).await.unwrap().remove(0);
        assert!(last.outcome == Outcome::Succeeded && last.acted && last.goals == ["Watch"], "{last:?}");
    }
    all
}
