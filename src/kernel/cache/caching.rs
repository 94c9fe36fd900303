//! The cache as a hook: it looks before each call, and keeps when the run ends.

use std::panic::AssertUnwindSafe;

use async_trait::async_trait;
use futures_util::FutureExt as _;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stock::{Kept, Question, Stock};
use super::{Cache, harvest, wording};
use crate::domain::text::describe;
use crate::domain::{BoxError, Digest};
use crate::govern::panic_message;
use crate::kernel::{Ending, Hook, Phase, Remark, Scene, Side, Subject, Task, prompts};
use crate::model::{Embedder, Message, Model, Reply, Request, similarity};

const KIND: &str = "cache";
/// A longer text holds data rather than a question, and an embedder reads only its start.
const LONGEST_QUESTION: usize = 400;

pub(in crate::kernel) struct Caching {
    pub(super) cache: Cache,
    pub(super) routed: Vec<String>,
}

/// The detail of one of the cache's remarks. From these, even a resumed run knows what to keep under which key.
#[derive(Deserialize, Serialize)]
pub(super) struct Lookup {
    /// The index of the entry that the reply was to become.
    pub(super) at: usize,
    pub(super) key: Digest,
    /// For a question that can be matched by its meaning, the key of all the rest of the request.
    pub(super) frame: Option<Digest>,
    /// The key of the reply that was served.
    pub(super) served: Option<Digest>,
}

struct Hit {
    key: Digest,
    kept: Kept,
    /// `None` for the same request.
    similarity: Option<f32>,
}

#[async_trait]
impl Hook for Caching {
    async fn on(&self, side: Side, _: Phase, subject: Subject<'_>, run: Scene<'_>) -> Result<(), Ending> {
        match subject {
            Subject::Request { request, model, reply: reply @ None } => {
                if let Some(stock) = self.stock(run) {
                    *reply = self.serve(&stock, request, &**model, run).await;
                }
            }
            Subject::Ending(ending) if side == Side::After => {
                if let Some(stock) = self.stock(run) {
                    forgiven(self.keep(&stock, ending, run), run).await;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Caching {
    /// `None` where nothing could be served again: with no entity, or with a report, which tells the time.
    fn stock(&self, run: Scene<'_>) -> Option<Stock> {
        let (wake, task) = (run.wake()?, &run.opening()?.task);
        let repeats =
            if is_standalone(run) { task.about.is_some() } else { !task.text.contains(wake.report()) };
        let shelf = run.context().shelf().filter(|_| repeats)?.within(KIND);
        Some(Stock { shelf, now: run.now(), ttl: self.cache.ttl, capacity: self.cache.capacity })
    }

    async fn serve(
        &self,
        stock: &Stock,
        request: &Request,
        model: &dyn Model,
        run: Scene<'_>,
    ) -> Option<Reply> {
        let (at, key) = (run.entries().len(), self.key(request, model));
        // A run that has had a reply to this request, and asks again, wants another.
        let is_answered = |it: &Lookup| it.key == key && harvest::reply_to(it, &run).is_some();
        if lookups(run).iter().any(|it| it.at == at || is_answered(it)) {
            return None;
        }
        let frame = self.frame(request, model, run);
        let hit = forgiven(self.find(stock, key, frame, run), run).await.flatten();
        let text = match hit.as_ref().map(|hit| hit.similarity) {
            None => "no reply was cached".into(),
            Some(None) => "served the reply to the same request".into(),
            Some(Some(it)) => format!("served the answer to a question with a similarity of {it:.2}"),
        };
        run.remark(Remark::new(
            KIND,
            text,
            Lookup { at, key, frame, served: hit.as_ref().map(|hit| hit.key) },
        ));
        hit.map(|hit| hit.kept.reply)
    }

    /// A carry is left out, since a cached reply has none, and would otherwise change every later key.
    fn key(&self, request: &Request, model: &dyn Model) -> Digest {
        let mut request = request.clone();
        for message in &mut request.messages {
            if let Message::Assistant(reply) = message {
                reply.carry = None;
            }
        }
        // Canonical JSON would round long numbers, and so give two requests one key.
        Digest::of_text(&json!([self.cache.version, model.name(), self.routed, request]).to_string())
    }

    /// In a wake, any task may tell of what was just seen. With tools, any answer may need a fresh look.
    fn frame(&self, request: &Request, model: &dyn Model, run: Scene<'_>) -> Option<Digest> {
        let (embedder, task) = (self.cache.embedder.as_ref()?, &run.opening()?.task);
        let is_only_a_question = is_standalone(run)
            && run.tools().is_empty()
            && (run.turn.began, run.turn.steps) == (0, 0)
            && task.text.len() <= LONGEST_QUESTION
            && request.messages == [Message::User(prompts::task(task))];
        is_only_a_question.then(|| {
            let rest = prompts::task(&Task { text: String::new(), ..task.clone() });
            let rest = Request { messages: vec![Message::User(rest)], ..request.clone() };
            Digest::of(&[self.key(&rest, model).bytes(), embedder.name().as_bytes()])
        })
    }

    async fn find(
        &self,
        stock: &Stock,
        key: Digest,
        frame: Option<Digest>,
        run: Scene<'_>,
    ) -> Result<Option<Hit>, BoxError> {
        if let Some((key, kept)) = stock.get([key]).await?.pop() {
            return Ok(Some(Hit { key, kept, similarity: None }));
        }
        let (Some(frame), Some((embedder, asked))) = (frame, self.question(&run)) else { return Ok(None) };
        let near = stock.answers(|it| it.frame == frame && !wording::differs(&it.text, asked)).await?;
        if near.is_empty() {
            return Ok(None);
        }
        let vector = embed(embedder, asked, run).await?;
        let scored = near.into_iter().map(|(key, kept)| (similarity(&vector, &kept.vector), key, kept));
        let best = scored.filter(|it| it.0 >= self.cache.threshold).max_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.map(|(similarity, key, kept)| Hit { key, kept, similarity: Some(similarity) }))
    }

    async fn keep(&self, stock: &Stock, ending: &Ending, run: Scene<'_>) -> Result<(), BoxError> {
        let lookups = lookups(run);
        let mut fresh = Vec::new();
        for (lookup, reply) in harvest::good(&lookups, ending, &run) {
            let (mut question, mut vector) = (None, Vec::new());
            // With no vector, the reply still serves the same request.
            if let Some((frame, (embedder, text))) = lookup.frame.zip(self.question(&run))
                && let Some(embedded) = forgiven(embed(embedder, text, run), run).await
            {
                (question, vector) = (Some(Question { frame, text: text.into() }), embedded);
            }
            fresh.push((lookup.key, question, Kept { at: stock.now, reply, vector }));
        }
        Ok(stock.change(&fresh, &harvest::bad(&lookups, ending, &run)).await?)
    }

    fn question<'a>(&'a self, run: &'a Scene<'_>) -> Option<(&'a dyn Embedder, &'a str)> {
        Some((self.cache.embedder.as_deref()?, &run.opening()?.task.text))
    }
}

fn is_standalone(run: Scene<'_>) -> bool {
    run.0.pauses()
}

fn lookups(run: Scene<'_>) -> Vec<Lookup> {
    run.remarks_so_far(KIND).iter().filter_map(|remark| Lookup::deserialize(&remark.detail).ok()).collect()
}

async fn embed(embedder: &dyn Embedder, text: &str, run: Scene<'_>) -> Result<Vec<f32>, BoxError> {
    let wake = run.wake().ok_or("the run has no store")?;
    let vector = wake.embed(embedder, &[text]).await?.vectors.pop();
    Ok(vector.filter(|it| it.iter().all(|part| part.is_finite())).ok_or("the embedder gave no vector")?)
}

/// Turns a failure or a panic into a warning.
async fn forgiven<T>(work: impl Future<Output = Result<T, BoxError>>, run: Scene<'_>) -> Option<T> {
    let cause = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(done)) => return Some(done),
        Ok(Err(error)) => describe(&*error),
        Err(panic) => panic_message(&*panic).into(),
    };
    let warning = format!("the cache failed: {cause}");
    run.wake().inspect(|wake| wake.warn(&warning));
    run.remark(Remark::new(KIND, warning, ()));
    None
}
