//! Takes a request's credentials out of text that a server or a library wrote.

use std::cmp::Reverse;

use reqwest::Url;
use reqwest::header::HeaderMap;
use serde_json::Value;

/// Anything shorter protects nothing, and would blot out parts of ordinary words and numbers.
const SHORTEST: usize = 4;

/// Every spelling in which a request's secrets may come back.
pub(super) struct Secrets(Vec<String>);

impl Secrets {
    /// The URL's credentials and query, and the headers that are marked sensitive.
    pub(super) fn of(url: &Url, headers: &HeaderMap) -> Self {
        let mut found = Vec::new();
        for value in headers.values().filter(|value| value.is_sensitive()) {
            let value = String::from_utf8_lossy(value.as_bytes());
            // A token is often echoed without its scheme, `Bearer` or `Basic`.
            found.extend(value.split_once(' ').map(|(_, token)| token.to_owned()));
            found.push(value.into_owned());
        }
        let query = url.query().unwrap_or_default().split('&');
        let values = query.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        for encoded in values.chain([url.username()]).chain(url.password()) {
            let decoded = percent_decoded(encoded);
            found.extend([encoded.to_owned(), decoded.replace('+', " "), decoded]);
        }
        found.retain(|secret| secret.len() >= SHORTEST);

        let escaped: Vec<_> = found.iter().map(|secret| json_escaped(secret)).collect();
        found.extend(escaped);
        // One secret may hold another, and must go as a whole.
        found.sort_by_key(|secret| Reverse(secret.len()));
        Self(found)
    }

    pub(super) fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece
            .split_at_checked(2)
            .map(|(digits, rest)| (const_hex::decode_to_array::<_, 1>(digits), rest))
        {
            Some((Ok(byte), rest)) => bytes.extend(byte.into_iter().chain(rest.bytes())),
            _ => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
