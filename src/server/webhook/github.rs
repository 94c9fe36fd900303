//! Most of a GitHub payload is links into its API, and the same users and repositories again and again.

use serde_json::Value;

const OF_A_USER: &[&str] = &["id", "login", "type"];
const OF_A_REPOSITORY: &[&str] =
    &["archived", "default_branch", "fork", "full_name", "html_url", "id", "name", "owner", "private"];
const NOISE: [&str; 4] = ["_links", "avatar_url", "node_id", "reactions"];
/// What a user wrote for their own ends, in a dispatch or a deployment.
const USERS_OWN: [&str; 3] = ["client_payload", "inputs", "payload"];

/// The payload without those. What is kept stays where it was, so GitHub's documentation still describes it.
pub(super) fn gist(value: &Value) -> Value {
    let fields = match value {
        Value::Object(fields) => fields,
        Value::Array(items) => return items.iter().map(gist).collect(),
        scalar => return scalar.clone(),
    };
    let only = |keys: &[&str]| keys.iter().filter_map(|key| Some((*key, gist(fields.get(*key)?)))).collect();
    if fields.contains_key("followers_url") {
        only(OF_A_USER)
    } else if fields.contains_key("forks_url") && fields.contains_key("full_name") {
        only(OF_A_REPOSITORY)
    } else {
        let kept =
            fields.iter().filter(|(key, value)| !NOISE.contains(&key.as_str()) && !is_api_link(key, value));
        kept.map(|(key, value)| {
            (key, if USERS_OWN.contains(&key.as_str()) { value.clone() } else { gist(value) })
        })
        .collect()
    }
}

/// GitHub Enterprise Server has its API under a path.
fn is_api_link(key: &str, value: &Value) -> bool {
    let leads_there = |url: &str| url.starts_with("https://api.github.com/") || url.contains("/api/v3/");
    key.ends_with("url") && value.as_str().is_some_and(leads_there)
}
