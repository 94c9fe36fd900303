//! What a server was trusted with, to be taken out of whatever it says.

use std::cmp::Reverse;
use std::ffi::OsString;

use reqwest::Url;

/// Shorter values would blot out parts of ordinary words, which matters more in a result.
const SHORTEST_IN_ERROR: usize = 4;
const SHORTEST_IN_RESULT: usize = 8;
const SHORTEST_IN_PATH: usize = 16;
const SECRET_OPTIONS: [&str; 5] = ["auth", "key", "password", "secret", "token"];

/// Values, longest first, and whether each is kept out of results as well as errors.
#[derive(Default)]
pub(super) struct Secrets(Vec<(String, bool)>);

impl Secrets {
    /// The credentials in URLs, and the values of options such as `--api-key`.
    pub(super) fn in_arguments(arguments: &[OsString]) -> Self {
        let arguments = Vec::from_iter(arguments.iter().map(|argument| argument.to_string_lossy()));
        let mut secrets = Self::default();
        for (at, argument) in arguments.iter().enumerate() {
            secrets.add_url(argument);
            let next = arguments.get(at + 1).map_or("", |next| next);
            let (option, value) = argument.split_once('=').unwrap_or((argument, next));
            if option.starts_with('-') {
                secrets.add_url(value);
                if SECRET_OPTIONS.iter().any(|word| option.to_lowercase().contains(word)) {
                    secrets.add_private(value);
                }
            }
        }
        secrets
    }

    pub(super) fn add(&mut self, secret: &str) {
        self.push(secret, true);
        // `Bearer x` may come back as `x`.
        if let Some((_, token)) = secret.split_once(' ') {
            self.push(token, true);
        }
    }

    /// A value that may be a secret, or may be a path or a word that results rightly hold.
    pub(super) fn add_private(&mut self, value: &str) {
        self.push(value, false);
        self.add_url(value);
    }

    pub(super) fn add_url(&mut self, url: &str) {
        let Ok(url) = Url::parse(url.trim()) else { return };
        self.push(url.password().unwrap_or(url.username()), url.password().is_some());
        // Some hosted servers put the key in the path.
        let segments = url.path().split('/').filter(|segment| segment.len() >= SHORTEST_IN_PATH);
        segments.for_each(|segment| self.push(segment, false));
        let written = url.query().unwrap_or_default().split('&');
        for ((name, decoded), pair) in url.query_pairs().zip(written.filter(|pair| !pair.is_empty())) {
            let is_secret = SECRET_OPTIONS.iter().any(|word| name.to_lowercase().contains(word));
            self.push(&decoded, is_secret);
            self.push(pair.split_once('=').map_or(pair, |(_, value)| value), is_secret);
        }
    }

    fn push(&mut self, value: &str, in_results: bool) {
        let value = value.trim();
        if value.len() >= SHORTEST_IN_ERROR {
            let in_results = in_results && value.len() >= SHORTEST_IN_RESULT;
            let json = serde_json::Value::from(value).to_string();
            self.0.extend([value, &json[1..json.len() - 1]].map(|spelling| (spelling.into(), in_results)));
            self.0.sort_by_key(|(value, _)| Reverse(value.len()));
        }
    }

    pub(super) fn out_of_error(&self, text: &str) -> String {
        blot(text, self.0.iter())
    }

    pub(super) fn out_of_result(&self, text: &str) -> String {
        blot(text, self.0.iter().filter(|(_, in_results)| *in_results))
    }
}

fn blot<'a>(text: &str, secrets: impl Iterator<Item = &'a (String, bool)>) -> String {
    secrets.fold(text.to_owned(), |text, (secret, _)| text.replace(secret, "***"))
}
