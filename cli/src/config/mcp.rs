//! `[[mcp_servers]]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use toml::Spanned;
use wakeloop::Tool;
use wakeloop::tool::Governed;
use wakeloop::tool::mcp::Server;

use super::mistake::{At as _, Mistake};
use super::place::Place;
use super::reach::{Target, section_with_reach};
use super::rules::{Adjustment, Rules};
use super::settings::Settings as _;
use super::value::{Interval, Key};

section_with_reach! {
    McpServer {
        pub(super) name: Spanned<String>,
        prefix: Key<String>,
        only: Key<Vec<String>>,
        #[serde(default)]
        read_only: Vec<Spanned<String>>,
        ignore_marks: Key<bool>,
        #[serde(default)]
        fails_cleanly: Vec<Spanned<String>>,
        timeout: Key<Interval>,
        start_timeout: Key<Interval>,
        #[serde(default)]
        govern_each: Rules,
        #[serde(default)]
        govern: BTreeMap<String, Rules>,
    }
}

impl McpServer {
    pub(super) async fn connect(&self, place: &Place) -> Result<Vec<Arc<dyn Tool>>, Mistake> {
        self.server(place)?.connect().await.at(&self.name)
    }

    fn server(&self, place: &Place) -> Result<Server, Mistake> {
        let target = self.reach().target(place)?;
        let mut server = match target.ok_or("an MCP server needs a `command` or a `url`").at(&self.name)? {
            Target::Program(program) => Server::command(program),
            Target::Endpoint { url, headers } => Server::http(url.get_ref())
                .given(&headers, |server, header| server.header(&header.name, &header.value))?,
        };
        server = server.govern_each(in_turn(self.govern_each.adjustments()?));
        for (tool, rules) in &self.govern {
            server = server.govern(tool, in_turn(rules.adjustments()?));
        }
        server
            .when(&self.ignore_marks, Server::ignore_marks)
            .given(&self.prefix, |server, prefix| server.prefix(prefix))?
            .given(&self.only, |server, tools| server.only(tools))?
            .given(&self.read_only, |server, tool| server.read_only(tool))?
            .given(&self.fails_cleanly, |server, tool| server.fails_cleanly(tool))?
            .given(&self.timeout, |server, timeout| server.timeout(timeout.0))?
            .given(&self.start_timeout, |server, timeout| server.start_timeout(timeout.0))?
            .given(&self.max_bytes, |server, bytes| server.max_bytes(bytes.get()))
    }
}

fn in_turn(adjustments: Vec<Spanned<Adjustment>>) -> impl Fn(Governed) -> Governed {
    move |tool| adjustments.iter().fold(tool, |tool, adjust| adjust.get_ref()(tool))
}
