//! A model's files, as the `transformers` and `sentence-transformers` libraries save them.

use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Fault;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const VOCABULARY: &str = "vocab.txt";
pub(crate) const MODULES: &str = "modules.json";
pub(crate) const SENTENCE_CONFIG: &str = "sentence_bert_config.json";
pub(crate) const POOLING: &str = "1_Pooling/config.json";

/// The files that only some models have.
pub(crate) const OPTIONAL: [&str; 6] =
    [TOKENIZER, TOKENIZER_CONFIG, VOCABULARY, MODULES, SENTENCE_CONFIG, POOLING];

#[derive(Clone, Copy)]
pub(crate) struct Folder<'a>(pub &'a Path);

impl Folder<'_> {
    /// `None` if there is no such file.
    pub(crate) fn bytes(self, file: &str) -> Result<Option<Vec<u8>>, Fault> {
        match std::fs::read(self.0.join(file)) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(file, error)),
        }
    }

    pub(crate) fn parsed<T>(
        self,
        file: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let parse = |text: Vec<u8>| parse(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text));
        self.bytes(file)?.map(parse).transpose().map_err(|error| unreadable(file, error))
    }

    pub(crate) fn json<T: DeserializeOwned>(self, file: &str) -> Result<Option<T>, Fault> {
        self.parsed(file, |text| Ok(serde_json::from_slice(text)?))
    }
}

pub(crate) fn missing(file: &str) -> Fault {
    format!("it has no {file}").into()
}

pub(crate) fn unreadable(file: &str, cause: impl std::fmt::Display) -> Fault {
    format!("its {file} is unreadable: {cause}").into()
}
