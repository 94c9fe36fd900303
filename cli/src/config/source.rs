//! `[[sources]]`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use wakeloop::heartbeat::Watch;
use wakeloop::server::remote::Remote;
use wakeloop::source::{self, Look};

use super::mistake::{At as _, Mistake, at_most_one, refuse, span, span_if_on};
use super::place::Place;
use super::reach::{Header, Target, section_with_reach};
use super::settings::Settings as _;
use super::value::{Interval, Key, Pointer, value};

section_with_reach! {
    Source {
        pub(super) name: Spanned<String>,
        silent_baseline: Key<bool>,
        timeout: Key<Interval>,

        pub(super) remote: Key<bool>,

        own_cursor: Key<bool>,

        part: Key<Pointer>,
        items_by: Key<Pointer>,
        fields: Key<Vec<Pointer>>,
        next_url: Key<Pointer>,
        next_token: Key<NextToken>,
        first_pages: Key<usize>,

        path: Key<PathBuf>,
        ignore: Key<Vec<String>>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NextToken {
    at: Pointer,
    parameter: String,
}

impl Source {
    pub(super) fn watch(&self, remote: Option<&Remote>, place: &Place) -> Result<Watch, Mistake> {
        let source = match remote.filter(|_| self.is_remote()) {
            Some(remote) => self.check_kind().map(|()| Arc::new(remote.source(self.name.get_ref())))?,
            None => self.build(place)?,
        };
        let look = move |look: Look| {
            let source = source.clone();
            async move { source.look(look).await }
        };
        let watch = Watch::new(self.name.get_ref(), look).timeout(self.timeout());
        Ok(watch.when(&self.silent_baseline, Watch::silent_baseline))
    }

    pub(super) fn is_remote(&self) -> bool {
        span_if_on(&self.remote).is_some()
    }

    pub(super) fn timeout(&self) -> Duration {
        value(&self.timeout).map_or(Duration::from_mins(1), |timeout| timeout.0)
    }

    pub(super) fn build(&self, place: &Place) -> Result<Arc<dyn source::Source>, Mistake> {
        self.check_kind()?;
        Ok(match self.reach().target(place)? {
            Some(Target::Program(program)) => {
                Arc::new(source::Command::new(program).when(&self.own_cursor, source::Command::own_cursor))
            }
            Some(Target::Endpoint { url, headers }) => Arc::new(self.http(&url, &headers)?),
            None => {
                let path = value(&self.path)
                    .ok_or("a source needs a `command`, a `url` or a `path`")
                    .at(&self.name)?;
                let ignored = value(&self.ignore).into_iter().flatten();
                Arc::new(ignored.fold(source::Path::new(place.path(path)), source::Path::ignore))
            }
        })
    }

    fn check_kind(&self) -> Result<(), Mistake> {
        let reach = self.reach();
        at_most_one(
            [reach.span(), span(&self.path), span_if_on(&self.remote)],
            "`command`, `url`, `path` and `remote`",
        )?;
        at_most_one([span(&self.next_url), span(&self.next_token)], "`next_url` and `next_token`")?;
        refuse(
            [span_if_on(&self.own_cursor).filter(|_| self.command.is_none())],
            "this goes with `command`",
        )?;
        refuse([span(&self.ignore).filter(|_| self.path.is_none())], "this goes with `path`")?;
        let pointers = [&self.part, &self.items_by, &self.next_url].map(span).into_iter();
        let for_a_url = pointers.chain([span(&self.fields), span(&self.next_token), span(&self.first_pages)]);
        refuse(for_a_url.filter(|_| reach.url_span().is_none()), "this goes with `url`")
    }

    fn http(&self, url: &Spanned<String>, headers: &[Spanned<Header>]) -> Result<source::Http, Mistake> {
        source::Http::get(url.get_ref())
            .at(url)?
            .try_given(headers, |http, Header { name, value, is_secret }| match is_secret {
                true => http.secret_header(name, value),
                false => http.header(name, value),
            })?
            .try_given(&self.part, |http, at| http.part(&at.0))?
            .try_given(&self.items_by, |http, at| http.items_by(&at.0))?
            .try_given(&self.fields, |http, all| http.fields(all.iter().map(|at| &at.0)))?
            .try_given(&self.next_url, |http, at| http.next_url(&at.0))?
            .try_given(&self.next_token, |http, next| http.next_token(&next.at.0, &next.parameter))?
            .try_given(&self.first_pages, |http, pages| http.first_pages(*pages))?
            .given(&self.max_bytes, |http, bytes| http.max_bytes(bytes.get()))
    }
}
