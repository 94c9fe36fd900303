//! Searching by meaning, and embedders that change or fail.

use std::time::Duration;

use wakeloop::model::similarity;

use super::*;

#[tokio::test]
async fn a_match_by_both_words_and_meaning_comes_before_one_by_either() {
    let World { memories, .. } = World::new(Memory::new().embedder(Thesaurus::new())).await;
    let texts = ["The red car.", "An automobile and its bill.", "The red door.", "The doctor."];
    memories.add_all(Kind::Semantic, &texts).await.unwrap();
    let best = found(&memories, "red car").await;
    assert_eq!((&*best[0], best.len()), (texts[0], 3));
    assert_eq!(found(&memories, "physician").await, [texts[3]]);
}

#[tokio::test]
async fn another_embedders_vectors_are_never_compared_and_wakes_replace_them() {
    let second =
        Thesaurus { name: "second", senses: ["doctor physician", "car automobile", "-"], ..Thesaurus::new() };
    let world = World::new(Memory::new().embedder(second)).await;
    let before = Memory::new().embedder(Thesaurus::new()).of(&world.scope, "e").unwrap();
    before.add_all(Kind::Semantic, &["The car is blue.", "The doctor is Swiss."]).await.unwrap();
    assert!(found(&world.memories, "physician").await.is_empty());
    assert_eq!(found(&world.memories, "doctor").await, ["The doctor is Swiss."]);

    world.wake("Ask a physician", &["Fine."]).await;
    let recalled = world.recalled().await;
    assert!(recalled.contains("Swiss") && !recalled.contains("blue"), "{recalled}");
    assert_eq!(world.memories.embed_missing(9).await.unwrap(), 0);
}

#[tokio::test]
async fn an_outage_loses_nothing_and_delays_no_wake() {
    let embedder = Thesaurus::new();
    let world = World::new(Memory::new().embedder(embedder.clone())).await;
    let wait = Duration::from_hours(24 * 30);
    embedder.set_outage(Some(model::Error::RateLimited { retry_after: Some(wait), message: "later".into() }));
    world.memories.add(Kind::Semantic, "The doctor is Swiss.").await.unwrap();
    let wake = world.wake("Ask the doctor", &["Fine."]).await;
    has(world.recalled().await, "Swiss");
    has(&wake.warnings[0], "by their words alone");
    assert!(wake.next.unwrap().at < world.scope.now() + wait);

    embedder.set_outage(None);
    let wake = world.wake("Ask a physician", &["Fine."]).await;
    has(world.recalled().await, "Swiss");
    // The cue, the two that had no vector, and the new episode.
    assert_eq!((wake.usage.total(), wake.warnings.len()), (100 + 3 * 7, 0));
}

/// Its vectors are noise, so no neighbour is much nearer than the next.
struct Noise;

fn noise(text: &str) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(text.parse().unwrap());
    (0..48).map(|_| rng.f32() - 0.4).collect()
}

#[async_trait::async_trait]
impl Embedder for Noise {
    fn name(&self) -> &str {
        "noise"
    }

    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, model::Error> {
        Ok(Embeddings { vectors: texts.iter().map(|text| noise(text)).collect(), usage: Usage::default() })
    }
}

#[tokio::test]
async fn the_shortlist_holds_the_exact_nearest() {
    let World { memories, .. } = World::new(Memory::new().embedder(Noise).min_similarity(-1.0)).await;
    let mut texts = Vec::from_iter((0..600).map(|n| n.to_string()));
    memories.add_all(Kind::Semantic, &texts).await.unwrap();
    for query in ["1001", "1002", "1003"] {
        texts.sort_by_cached_key(|text| (-1e7 * similarity(&noise(query), &noise(text))) as i32);
        assert_eq!(found(&memories, query).await, texts[..10]);
    }
}
