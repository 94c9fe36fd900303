//! Embeddings from a provider.

use async_trait::async_trait;

use super::wire::Embedding;
use super::{Provider, failure::Failure};
use crate::domain::Usage;
use crate::model::{Embedder, Embeddings, Error};

/// OpenAI refuses a text of more than 8,192 tokens, and no token is shorter than a byte.
const TEXT_BYTES: usize = 8000;
/// Within OpenAI's 300,000 tokens for a request, and Gemini's 100 texts.
const BATCH: usize = 32;

/// An embedding model of a [`Provider`]. It reads the first 8,000 bytes of a text, and sends 32 texts at a time.
#[derive(Clone, Debug)]
pub struct ProviderEmbedder {
    provider: Provider,
    wire: &'static Embedding,
}

impl Provider {
    /// Uses the model for embeddings, with all of these settings. It fails for Anthropic, which serves none.
    ///
    /// ```
    /// let embedder = wakeloop::model::Provider::openai("text-embedding-3-small").embedder()?;
    /// # Ok::<_, wakeloop::model::Error>(())
    /// ```
    pub fn embedder(&self) -> Result<ProviderEmbedder, Error> {
        let wire = self.0.wire.embedding.as_ref().ok_or_else(|| {
            let name = self.0.wire.name;
            Error::BadRequest(format!("{name} has no embedding models: use another provider, or a local one"))
        })?;
        Ok(ProviderEmbedder { provider: self.clone(), wire })
    }
}

impl ProviderEmbedder {
    /// `width` is the length of the vectors so far.
    async fn batch(&self, texts: &[&str], width: Option<usize>) -> Result<Embeddings, Error> {
        // An empty text would have the whole request refused.
        let fitted = |text: &&str| match &text[..text.floor_char_boundary(TEXT_BYTES)] {
            "" => " ".to_owned(),
            start => start.to_owned(),
        };
        let texts: Vec<_> = texts.iter().map(fitted).collect();
        let settings = &self.provider.0;
        let exchange = settings.exchange(|_| (self.wire.write)(&settings.name, &texts))?;
        let read = |document: &str| {
            let embeddings = (self.wire.read)(document)?;
            let (vectors, asked) = (&embeddings.vectors, texts.len());
            if vectors.len() != asked {
                return Err(Failure::spent(format!("{} vectors came for {asked} texts", vectors.len())));
            }
            let width = width.or(vectors.first().map(Vec::len)).filter(|&width| width > 0);
            let is_sound =
                |vector: &Vec<f32>| Some(vector.len()) == width && vector.iter().all(|x| x.is_finite());
            if !vectors.iter().all(is_sound) {
                return Err(Failure::spent("the vectors are empty, not finite or of different lengths"));
            }
            Ok(embeddings)
        };
        exchange.document(read).await
    }
}

#[async_trait]
impl Embedder for ProviderEmbedder {
    fn name(&self) -> &str {
        &self.provider.0.name
    }

    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, Error> {
        let (mut vectors, mut usage) = (Vec::new(), Usage::default());
        for texts in texts.chunks(BATCH) {
            let batch = match self.batch(texts, vectors.first().map(Vec::len)).await {
                Ok(batch) => batch,
                Err(error) if vectors.is_empty() => return Err(error),
                // The earlier batches were billed, and budgets charge for no other kind of failure.
                Err(error) => {
                    return Err(Error::Unfinished(format!("after {} texts, {error}", vectors.len())));
                }
            };
            vectors.extend(batch.vectors);
            usage += batch.usage;
        }
        Ok(Embeddings { vectors, usage })
    }
}
