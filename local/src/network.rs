//! The transformer under both kinds of model: it gives each token a vector.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{self, BertModel};
use candle_transformers::models::xlm_roberta::{self, XLMRobertaModel};
use serde_json::{Map, Value};
use tokenizers::Encoding;

use crate::Fault;
use crate::folder::{CONFIG, Folder, WEIGHTS, missing, unreadable};

pub(crate) enum Architecture {
    Bert(bert::Config),
    /// XLM-RoBERTa differs only in its tokenizer.
    Roberta(xlm_roberta::Config),
}

impl Architecture {
    pub(crate) fn of(folder: Folder) -> Result<Self, Fault> {
        let mut config: Map<String, Value> = folder.json(CONFIG)?.ok_or_else(|| missing(CONFIG))?;
        let positions = config.entry("position_embedding_type").or_insert("absolute".into());
        if positions != "absolute" {
            return Err(format!("its position embeddings are {positions}; only absolute ones run").into());
        }
        let config = Value::Object(config);
        let kind = config["model_type"].clone();
        match kind.as_str() {
            Some("bert") => serde_json::from_value(config).map(Self::Bert),
            Some("roberta" | "xlm-roberta") => serde_json::from_value(config).map(Self::Roberta),
            _ => return Err(format!("its model_type is {kind}; only bert, roberta and xlm-roberta run").into()),
        }
        .map_err(|error| unreadable(CONFIG, error))
    }
}

enum Layers {
    Bert(BertModel),
    Roberta(XLMRobertaModel),
}

pub(crate) struct Network {
    layers: Layers,
    padding: u32,
    /// The length of a token's vector.
    pub width: usize,
    /// The longest input.
    pub max_tokens: usize,
}

impl Network {
    /// Also returns all the weights, among which a classifier finds its own.
    pub(crate) fn open(folder: Folder) -> Result<(Self, VarBuilder<'static>), Fault> {
        let architecture = Architecture::of(folder)?;
        let bytes = folder.bytes(WEIGHTS)?.ok_or_else(|| missing(WEIGHTS))?;
        if bytes.starts_with(b"version https://git-lfs") {
            return Err(unreadable(WEIGHTS, "it is a Git LFS pointer; run `git lfs pull`"));
        }
        let weights = VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)
            .map_err(|error| unreadable(WEIGHTS, error))?;
        // A model that was saved with a head has its layers under a prefix.
        let under = |prefix: &str| {
            let nested = weights.pp(prefix);
            if nested.contains_tensor("embeddings.word_embeddings.weight") { nested } else { weights.clone() }
        };
        let network = match architecture {
            Architecture::Bert(config) => Self {
                layers: Layers::Bert(BertModel::load(under("bert"), &config)?),
                padding: config.pad_token_id.try_into()?,
                width: config.hidden_size,
                max_tokens: config.max_position_embeddings,
            },
            Architecture::Roberta(config) => Self {
                layers: Layers::Roberta(XLMRobertaModel::new(&config, under("roberta"))?),
                padding: config.pad_token_id,
                width: config.hidden_size,
                // Its positions are numbered from just after the padding token's id.
                max_tokens: config.max_position_embeddings.saturating_sub(config.pad_token_id as usize + 1),
            },
        };
        Ok((network, weights))
    }

    /// The names of the two layers that turn the first token's vector into a score for each label.
    pub(crate) fn head(&self) -> [&'static str; 2] {
        match self.layers {
            Layers::Bert(_) => ["bert.pooler.dense", "classifier"],
            Layers::Roberta(_) => ["classifier.dense", "classifier.out_proj"],
        }
    }

    /// Vectors by input and token. Those past the end of an input mean nothing.
    pub(crate) fn read(&self, batch: &[Encoding]) -> candle_core::Result<Tensor> {
        let longest = batch.iter().map(Encoding::len).max().unwrap_or(0);
        let padded = |field: fn(&Encoding) -> &[u32], filler: u32| {
            let row = |input| field(input).iter().copied().chain(std::iter::repeat(filler)).take(longest);
            Tensor::from_vec(batch.iter().flat_map(row).collect(), (batch.len(), longest), &Device::Cpu)
        };
        let ids = padded(Encoding::get_ids, self.padding)?;
        let mask = padded(Encoding::get_attention_mask, 0)?;
        match &self.layers {
            Layers::Bert(layers) => layers.forward(&ids, &padded(Encoding::get_type_ids, 0)?, Some(&mask)),
            Layers::Roberta(layers) => layers.forward(&ids, &mask, &ids.zeros_like()?, None, None, None),
        }
    }
}
