//! The tools of a Model Context Protocol server, over standard input and output or streamable HTTP.
//!
//! ```no_run
//! use wakeloop::Program;
//! use wakeloop::tool::mcp::Server;
//!
//! # async fn example() -> Result<(), wakeloop::BoxError> {
//! let tools = Server::command(Program::new("tracker-mcp", ["--stdio"]).pass_secret("TRACKER_TOKEN")?)
//!     .prefix("tracker_")
//!     .govern("close_issue", |tool| tool.needs_approval())
//!     .connect()
//!     .await?;
//! # Ok(()) }
//! ```

mod catalog;
mod http;
mod link;
mod outcome;
mod process;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Governed, Tool};
use crate::domain::Invalid;
use crate::domain::clock::IntoDuration;
use crate::outside::program::Program;
use crate::outside::secrets::Secrets;
use catalog::Catalog;
use http::Endpoint;
use link::{Limits, Link, Route};

/// Why a server gave no tools. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is at fault.
    #[error("an MCP server's settings are wrong: {0}")]
    Setting(String),
    /// The server did not start, connect or list its tools.
    #[error("cannot use the MCP server {server}: {cause}")]
    Unavailable {
        /// Its program's name, or its host.
        server: String,
        /// What went wrong.
        cause: String,
    },
}

/// How to reach a server, and what to make of its tools.
///
/// Methods that name a tool use the server's own name for it. [`connect`](Self::connect) fails if the server
/// has no such tool, since a misspelt name would leave the real one unguarded.
#[must_use]
pub struct Server {
    route: Route,
    limits: Limits,
    catalog: Catalog,
    secrets: Secrets,
    mistake: Option<String>,
}

impl Server {
    /// A program to run. It serves every entity, so its arguments can't hold `{entity}`.
    pub fn command(program: Program) -> Self {
        let (secrets, bytes) = (program.secrets.clone(), program.max_bytes);
        let server = Self::new(Route::Process(program), secrets);
        if let Some(bytes) = bytes { server.max_bytes(bytes) } else { server }
    }

    /// A streamable HTTP endpoint. Redirects are not followed, as they could take the headers elsewhere.
    pub fn http(url: impl AsRef<str>) -> Self {
        let mut secrets = Secrets::default();
        secrets.add_url(url.as_ref());
        Self::new(Route::Http(Endpoint::new(url.as_ref())), secrets)
    }

    fn new(route: Route, secrets: Secrets) -> Self {
        Self { route, secrets, limits: Limits::default(), catalog: Catalog::default(), mistake: None }
    }

    /// Sends a header with every request, and keeps its value out of errors and results.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        let value = value.as_ref().trim();
        self.secrets.add(value);
        let Route::Http(endpoint) = &mut self.route else {
            return self.mistaken("a header needs `Server::http`");
        };
        match endpoint.add_header(name, value) {
            Some(()) => self,
            None => self.mistaken("a header holds a character that HTTP does not allow"),
        }
    }

    /// Sets how long a call may take once it is sent. Default: one minute.
    pub fn timeout(self, timeout: impl IntoDuration) -> Self {
        self.with_duration(timeout, |limits| &mut limits.call)
    }

    /// Sets how long the server may take to start or connect, and then to list its tools. Default: 30 seconds.
    pub fn start_timeout(self, timeout: impl IntoDuration) -> Self {
        self.with_duration(timeout, |limits| &mut limits.start)
    }

    /// Sets the size of the largest message that the server may send. Default: 4 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.limits.bytes = bytes;
        if bytes == 0 { self.mistaken("`max_bytes` must be more than zero") } else { self }
    }

    /// Puts this before each tool's name, such as `"tracker_"`.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.catalog.prefix = prefix.into();
        self
    }

    /// Takes only these tools.
    pub fn only(mut self, tools: impl IntoIterator<Item: Into<String>>) -> Self {
        let tools = Vec::from_iter(tools.into_iter().map(Into::into));
        self.catalog.named.extend(tools.clone());
        self.filter(move |name| tools.iter().any(|tool| tool == name))
    }

    /// Takes only the tools whose names pass this, and every other filter.
    pub fn filter(mut self, keep: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.catalog.filters.push(Box::new(keep));
        self
    }

    /// Governs this tool however it is marked, and adjusts its rules.
    pub fn govern(
        mut self,
        tool: &str,
        adjust: impl Fn(Governed) -> Governed + Send + Sync + 'static,
    ) -> Self {
        self.catalog.named.push(tool.into());
        self.catalog.adjustments.push((Some(tool.into()), Box::new(adjust)));
        self
    }

    /// Adjusts the rules of every governed tool, before [`govern`](Self::govern) does.
    pub fn govern_each(mut self, adjust: impl Fn(Governed) -> Governed + Send + Sync + 'static) -> Self {
        self.catalog.adjustments.push((None, Box::new(adjust)));
        self
    }

    /// Declares that this tool has no side effect, however it is marked, so it is not governed.
    pub fn read_only(mut self, tool: &str) -> Self {
        self.catalog.named.push(tool.into());
        self.catalog.read_only.push(tool.into());
        self
    }

    /// Governs even the tools that the server marks read-only.
    pub fn ignore_marks(mut self) -> Self {
        self.catalog.ignores_marks = true;
        self
    }

    /// Declares that when this tool reports an error, nothing happened. Otherwise the outcome is unknown.
    pub fn fails_cleanly(mut self, tool: &str) -> Self {
        self.catalog.named.push(tool.into());
        self.catalog.fail_cleanly.push(tool.into());
        self
    }

    /// Starts or connects to the server, and lists its tools.
    ///
    /// They share one connection, which a call opens again if it has broken. When the last of them is
    /// dropped, the program is ended with its children, or the HTTP session is closed.
    pub async fn connect(self) -> Result<Vec<Arc<dyn Tool>>, Error> {
        if let Some(mistake) = self.mistake {
            return Err(Error::Setting(mistake));
        }
        let server = self.route.label();
        let link = Arc::new(Link::new(self.route, self.limits, self.secrets));
        let listed = link.list().await.map_err(|cause| Error::Unavailable { server, cause })?;
        self.catalog.tools(listed, &link).map_err(Error::Setting)
    }

    fn with_duration(mut self, duration: impl IntoDuration, field: fn(&mut Limits) -> &mut Duration) -> Self {
        let positive =
            |it: Duration| Invalid::unless(!it.is_zero(), "a timeout", "longer than zero").map(|()| it);
        match duration.into_duration().and_then(positive) {
            Ok(duration) => *field(&mut self.limits) = duration,
            Err(invalid) => return self.mistaken(invalid.to_string()),
        }
        self
    }

    fn mistaken(mut self, mistake: impl Into<String>) -> Self {
        self.mistake.get_or_insert(mistake.into());
        self
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("at", &self.route.label()).finish_non_exhaustive()
    }
}
