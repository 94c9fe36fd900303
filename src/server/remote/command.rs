//! A command agent that can reach its wake.

use std::net::Ipv4Addr;

use async_trait::async_trait;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::job::Job;
use super::{Remote, for_jobs};
use crate::Program;
use crate::agent::{self, Agent, Transcript, Wake};
use crate::domain::BoxError;
use crate::tool::{Governed, Tool};

/// An [`agent::Command`] that can also act through the envelope, keep notes and set its pace.
///
/// The program gets `WAKELOOP_URL`, a port on loopback that serves only the calls of a job, and in
/// `WAKELOOP_CREDENTIAL` a credential that ends when it exits.
#[derive(Debug)]
pub struct Command {
    program: Program,
    remote: Remote,
    listener: OnceCell<(String, AbortOnDropHandle<()>)>,
}

impl Command {
    /// Runs `program` at each wake.
    pub fn new(program: Program) -> Self {
        Self { program, remote: Remote::default(), listener: OnceCell::new() }
    }

    /// Adds a tool that runs here, and that the program can call.
    pub fn tool(self, tool: impl Tool) -> Self {
        Self { remote: self.remote.tool(tool), ..self }
    }

    async fn listen(&self) -> std::io::Result<(String, AbortOnDropHandle<()>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (url, routes) =
            (format!("http://{}", listener.local_addr()?), for_jobs([&self.remote].into_iter()));
        let serving = tokio::spawn(crate::server::serve::serve(listener, routes, Default::default()));
        Ok((url, AbortOnDropHandle::new(serving)))
    }
}

#[async_trait]
impl Agent for Command {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let (url, _) = self.listener.get_or_try_init(|| self.listen()).await?;
        let open = self.remote.desk.open(Job::of_wake(wake.clone(), &self.remote.tools)?);
        let program = self.program.clone().told("WAKELOOP_URL", url);
        agent::Command::new(program.secret_env("WAKELOOP_CREDENTIAL", &open.job.credential)).run(wake).await
    }

    fn governed_tools(&self) -> Vec<Governed> {
        self.remote.tools.governed().collect()
    }
}
