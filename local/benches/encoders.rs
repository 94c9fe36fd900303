//! Times the local models on one text, ten and a hundred. The first run downloads 420 MB.
//!
//! ```sh
//! cargo bench --workspace --bench encoders
//! ```

use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use wakeloop::BoxError;
use wakeloop::model::{Classifier, Embedder};
use wakeloop_local::Checkpoint;

/// Sentences of many lengths, 30 words on average.
fn texts(count: usize) -> Vec<String> {
    let words = include_str!("../../LICENSE-APACHE").split_whitespace().cycle();
    (0..count)
        .map(|at| Vec::from_iter(words.clone().skip(at * 31).take(5 + (25 + at * 17) % 50)).join(" "))
        .collect()
}

/// `run` says how many results it got. The first round loads the model, and is never the median.
async fn row(name: &str, run: impl AsyncFn(Vec<&str>) -> Result<usize, BoxError>) -> Result<(), BoxError> {
    print!("| {name} |");
    for count in [1, 10, 100] {
        let (texts, mut times) = (texts(count), Vec::new());
        for _ in 0..5 {
            let began = Instant::now();
            assert_eq!(run(texts.iter().map(String::as_str).collect()).await?, count);
            times.push(began.elapsed());
        }
        times.sort();
        print!(" {:.0} |", times[2].as_secs_f64() * 1e3);
    }
    println!();
    Ok(())
}

/// About as much arithmetic as six layers of that width do, for 40 tokens a text.
async fn baseline(width: usize) -> Result<(), BoxError> {
    let weights = Tensor::ones((width, 12 * width), DType::F32, &Device::Cpu)?;
    row(&format!("Baseline: products {width} wide"), async |texts| {
        let tokens = Tensor::ones((40 * texts.len(), width), DType::F32, &Device::Cpu)?;
        (0..6).try_for_each(|_| tokens.matmul(&weights).map(drop))?;
        Ok(texts.len())
    })
    .await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    println!("| Median ms | 1 text | 10 | 100 |\n|---|---|---|---|");
    baseline(384).await?;
    let embedder = Checkpoint::from_hub("sentence-transformers/all-MiniLM-L6-v2").embedder();
    row("Embed", async |texts| Ok(embedder.embed(&texts).await?.vectors.len())).await?;
    baseline(768).await?;
    let entailment = Checkpoint::from_hub("cross-encoder/nli-MiniLM2-L6-H768").classifier();
    row("Classify", async |texts| {
        let pairs = Vec::from_iter(texts.into_iter().map(|text| (text, Some("The work may be copied."))));
        Ok(entailment.classify(&pairs).await?.len())
    })
    .await
}
