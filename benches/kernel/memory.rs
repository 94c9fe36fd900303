//! How long recall takes, and how much of the exact answer it finds, beside a plain scan.
//!
//! The embedder is arithmetic, so its time is left out. Its vectors have 384 dimensions, and lie in topics around a
//! common mean, as a real model's do. The words follow Zipf's law.

use std::hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use fastrand::Rng;
use wakeloop::Policy;
use wakeloop::kernel::memory::{Kind, Memory};
use wakeloop::model::{self, Embedder, Embeddings, similarity};
use wakeloop::store::{Database, Scope};

use crate::servers::Postgres;

const SIZES: [usize; 3] = [1_000, 10_000, 100_000];
const DIMENSIONS: usize = 384;
const TOPICS: u64 = 100;
const VOCABULARY: f64 = 50_000.0;

struct Arithmetic;

fn vector(text: &str) -> Vec<f32> {
    let seed = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
    let mut parts = [(0, 0.4), (1 + seed % TOPICS, 0.6), (seed, 0.7)]
        .map(|(seed, weight)| (Rng::with_seed(seed), weight));
    (0..DIMENSIONS).map(|_| parts.iter_mut().map(|(rng, weight)| (rng.f32() - 0.5) * *weight).sum()).collect()
}

#[async_trait::async_trait]
impl Embedder for Arithmetic {
    fn name(&self) -> &str {
        "arithmetic"
    }

    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, model::Error> {
        Ok(Embeddings { vectors: texts.iter().map(|text| vector(text)).collect(), ..Embeddings::default() })
    }
}

fn sentence(rng: &mut Rng, words: usize) -> String {
    Vec::from_iter((0..words).map(|_| format!("w{}", VOCABULARY.powf(rng.f64()) as u32))).join(" ")
}

async fn timed(what: &str, tries: usize, mut work: impl AsyncFnMut()) {
    let mut times = Vec::<Duration>::new();
    for _ in 0..tries {
        let began = Instant::now();
        work().await;
        times.push(began.elapsed());
    }
    times.sort();
    println!("  {what}: p50 {:.1?}, p99 {:.1?} of {tries}", times[tries / 2], times[tries * 99 / 100]);
}

async fn on(name: &str, store: Database, size: usize) {
    println!("{name}, {size} memories:");
    let (scope, rng) = (Scope::new("bench", store, Policy::default()).unwrap(), &mut Rng::with_seed(1));
    let with_no_cache = || Memory::new().embedder(Arithmetic).capacity(200_000).of(&scope, "e").unwrap();
    let (memories, mut texts) = (with_no_cache(), Vec::new());
    for (kind, percent, words) in
        [(Kind::Semantic, 50, 15), (Kind::Procedural, 5, 30), (Kind::Episodic, 45, 60)]
    {
        let some = Vec::from_iter((0..size * percent / 100).map(|_| sentence(rng, words)));
        memories.add_all(kind, &some).await.unwrap();
        texts.extend(some);
    }
    assert_eq!(memories.embed_missing(1).await.unwrap(), 0);

    timed("search, warm", 200, async || {
        assert_eq!(memories.search(&sentence(rng, 10), None, 10).await.unwrap().len(), 10);
    })
    .await;
    let cues = |rng: &mut Rng| [sentence(rng, 30), sentence(rng, 20)];
    timed("a wake's recall for its news and its goals, warm", 200, async || {
        assert!(memories.recall(&cues(rng).each_ref().map(String::as_str)).await.unwrap().len() > 8);
    })
    .await;
    timed("the same, with no index in the process", 20, async || {
        assert!(with_no_cache().recall(&cues(rng).each_ref().map(String::as_str)).await.unwrap().len() > 8);
    })
    .await;

    // These queries share no word with a memory, so that the vectors alone rank them.
    let vectors = Vec::from_iter(texts.iter().map(|text| vector(text)));
    let (queries, mut exact) = (Vec::from_iter((0..50).map(|n| format!("query{n}"))), Vec::new());
    timed("baseline, every cosine, with the vectors in the process", queries.len(), async || {
        let asked = vector(&queries[exact.len()]);
        let mut all = Vec::from_iter(vectors.iter().map(|it| similarity(&asked, it)).zip(&texts));
        all.select_nth_unstable_by(10, |a, b| b.0.total_cmp(&a.0));
        exact.push(all[..10].iter().map(|it| it.1).collect::<Vec<_>>());
    })
    .await;
    let items = scope.shelf("e").unwrap().within("memory").within("item");
    timed("baseline, reading every memory", 3, async || {
        assert_eq!(items.all().await.unwrap().len(), texts.len())
    })
    .await;
    let mut hits = 0;
    for (query, exact) in queries.iter().zip(&exact) {
        hits += memories
            .search(query, None, 10)
            .await
            .unwrap()
            .iter()
            .filter(|it| exact.contains(&&it.text))
            .count();
    }
    println!("  share of the exact top 10 found: {:.3}", hits as f64 / (10 * queries.len()) as f64);
    timed("adding one", 20, async || drop(memories.add(Kind::Semantic, &sentence(rng, 15)).await.unwrap()))
        .await;
}

pub(crate) async fn measure(sizes: Vec<usize>) {
    let (server, folder) = (Postgres::start(""), tempfile::tempdir().unwrap());
    for size in if sizes.is_empty() { SIZES.into() } else { sizes } {
        on("SQLite", Database::sqlite(folder.path().join(format!("{size}.db"))).await.unwrap(), size).await;
        on("Postgres", Database::postgres(&server.database().await).await.unwrap(), size).await;
    }
}
