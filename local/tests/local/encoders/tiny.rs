//! A BERT with random weights, which serves as an embedder and as a classifier.

use candle_core::{DType, Device};
use candle_nn::{VarBuilder, VarMap, linear};
use candle_transformers::models::bert::BertModel;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Its window is 16 tokens, and each of the letters `a`, `b` and `c` is one.
pub(super) fn model() -> TempDir {
    let folder = TempDir::new().unwrap();
    let config = json!({
        "model_type": "bert", "vocab_size": 7, "hidden_size": 16, "num_hidden_layers": 1,
        "num_attention_heads": 2, "intermediate_size": 16, "hidden_act": "gelu", "hidden_dropout_prob": 0.1,
        "max_position_embeddings": 16, "type_vocab_size": 2, "initializer_range": 0.02,
        "layer_norm_eps": 1e-12, "pad_token_id": 0, "id2label": {"0": "Yes", "1": "NO"},
    });
    write(&folder, "config.json", &config);
    write(&folder, "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\nb\nc\n");

    let weights = VarMap::new();
    let root = VarBuilder::from_varmap(&weights, DType::F32, &Device::Cpu);
    BertModel::load(root.pp("bert"), &serde_json::from_value(config).unwrap()).unwrap();
    linear(16, 16, root.pp("bert.pooler.dense")).unwrap();
    linear(16, 2, root.pp("classifier")).unwrap();
    weights.save(folder.path().join("model.safetensors")).unwrap();
    folder
}

pub(super) fn write(folder: &TempDir, file: &str, content: impl ToString) {
    let path = folder.path().join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content.to_string()).unwrap();
}

pub(super) fn read(folder: &TempDir, file: &str) -> String {
    std::fs::read_to_string(folder.path().join(file)).unwrap()
}

pub(super) fn configure(folder: &TempDir, key: &str, value: Value) {
    let mut config: Value = serde_json::from_str(&read(folder, "config.json")).unwrap();
    config[key] = value;
    write(folder, "config.json", config);
}
