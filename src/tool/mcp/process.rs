//! A server's process, from its start to the end of its last child.

use std::io;
use std::time::Duration;

use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::outside::process::{Group, LastWords};
use crate::outside::program::Program;
use crate::outside::secrets::Secrets;

/// How long a server has to end after its input closes, and again after it is asked to.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping this ends the process.
pub(super) struct Process {
    exit: watch::Receiver<Option<String>>,
    stderr: LastWords,
    _unwanted: DropGuard,
}

impl Process {
    pub(super) fn start(program: &Program) -> io::Result<(Self, ChildStdout, ChildStdin)> {
        let (group, stdin, stdout, stderr) = program.start(None)?;
        let (unwanted, (tell, exit)) = (CancellationToken::new(), watch::channel(None));
        tokio::spawn(supervise(group, unwanted.clone(), tell));
        Ok((Self { exit, stderr, _unwanted: unwanted.drop_guard() }, stdout, stdin))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.exit.borrow().is_some()
    }

    /// How it ended and what it last wrote to standard error, as a clause to follow an error.
    pub(super) async fn last_words(&self, secrets: &Secrets) -> String {
        // Its output closes a moment before it has an exit status.
        let mut exit = self.exit.clone();
        let ended = async { _ = timeout(LastWords::WAIT, exit.wait_for(Option::is_some)).await };
        let ((), said) = tokio::join!(ended, self.stderr.clause(secrets));
        let exit = self.exit.borrow().as_ref().map(|exit| format!("; it ended with {exit}"));
        exit.unwrap_or_default() + said.as_str()
    }
}

async fn supervise(mut group: Group, unwanted: CancellationToken, tell: watch::Sender<Option<String>>) {
    if let Some(exit) = unwanted.run_until_cancelled(group.leader_ends()).await {
        tell.send_replace(Some(exit.map_or_else(|error| error.to_string(), |status| status.to_string())));
    } else if timeout(GRACE, group.leader_ends()).await.is_err() {
        #[cfg(unix)]
        if group.ask_to_end().is_ok() {
            _ = timeout(GRACE, group.leader_ends()).await;
        }
    }
}
