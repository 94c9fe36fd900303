//! A URL that the user names, and what its server is trusted with.

use std::fmt;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};

use super::secrets::{Secrets, names_a_secret};
use super::template::Template;
use crate::domain::BoxError;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: Template,
    pub(crate) client: Client,
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
    /// The rest of a URL may be a secret, even its path, so errors name only this.
    pub(crate) origin: String,
}

impl Endpoint {
    pub(crate) fn new(written: &str, client: Client) -> Result<Self, BoxError> {
        let (url, unfilled) = Template::parse(written)?;
        let origin = unfilled.origin().ascii_serialization();
        // This moves a user name and password into a header, which is then guarded like the others.
        let request = client.get(unfilled).build().map_err(reqwest::Error::without_url)?;
        let mut secrets = Secrets::of(request.url(), request.headers());
        secrets.add_url(written);
        Ok(Self { url, client, headers: request.headers().clone(), secrets, origin })
    }

    /// Its value is kept out of errors, and out of results if its name suggests a secret.
    pub(crate) fn header(&mut self, name: &str, text: &str) -> Result<(), BoxError> {
        let text = text.trim();
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(text)) else {
            return Err("a header holds a character that HTTP does not allow".into());
        };
        if names_a_secret(name.as_str()) {
            self.secrets.add(text);
        }
        self.secrets.add_private(text);
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    pub(crate) fn secret_header(&mut self, name: &str, text: &str) -> Result<(), BoxError> {
        self.secrets.add(text.trim());
        self.header(name, text)
    }

    /// Whether the headers may go to this URL.
    pub(crate) fn owns(&self, url: &Url) -> bool {
        url.origin().ascii_serialization() == self.origin
    }

    /// An error's message, with the origin and with no secret.
    pub(crate) fn blame(&self, why: &str) -> String {
        format!("{}: {}", self.origin, self.secrets.out_of_error(why))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}
