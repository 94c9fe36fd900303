//! The URLs of a look: the entity's own, and those that a server points to.

use reqwest::Url;

use crate::source::news::{ENTITY, check_segments};

/// As a parsed URL spells [`ENTITY`] in its path.
const ESCAPED_ENTITY: &str = "%7Bentity%7D";

pub(super) fn parse(url: &str) -> Result<Url, &'static str> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("a source's URL must be a full http:// or https:// URL")?;
    if url.authority().contains(ENTITY) || url.authority().contains(ESCAPED_ENTITY) {
        return Err("`{entity}` can go only in a URL's path or query");
    }
    Ok(url)
}

pub(super) fn for_entity(template: &Url, entity: &str) -> Result<Url, String> {
    let escape = |byte: u8| match byte {
        b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped = String::from_iter(entity.bytes().map(escape));
    let mut url = template.clone();
    if template.path().contains(ESCAPED_ENTITY) {
        check_segments(entity)?;
        url.set_path(&template.path().replace(ESCAPED_ENTITY, &escaped.replace("%2F", "/")));
    }
    url.set_query(template.query().map(|query| query.replace(ENTITY, &escaped)).as_deref());
    Ok(url)
}

/// Where a redirect or a link leads.
pub(super) fn follow(from: &Url, to: &str) -> Result<Url, &'static str> {
    let url = from.join(to).ok().filter(|url| url.scheme() == "https" || url.scheme() == from.scheme());
    url.ok_or("the server points to something that is not an HTTP URL, or from https to http")
}

pub(super) fn with_parameter(first: &Url, name: &str, value: &str) -> Url {
    let mut url = first.clone();
    let others = first.query_pairs().filter(|(other, _)| other != name);
    url.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
    url
}

/// The target of `rel="next"` in a `Link` header. A target may hold commas and semicolons.
pub(super) fn next_link(header: &str) -> Option<&str> {
    header.split('<').filter_map(|link| link.split_once('>')).find_map(|(target, parameters)| {
        let mut parameters = parameters.split([';', ',']).filter_map(|pair| pair.split_once('='));
        let (_, relations) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        relations.split(['"', ' ']).any(|relation| relation.eq_ignore_ascii_case("next")).then_some(target)
    })
}
