//! The URLs that a server points to.

use reqwest::Url;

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
