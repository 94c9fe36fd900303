//! A server's process, from its start to the end of its last child.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::secrets::Secrets;
use crate::domain::text::quote;

/// What programs need to run at all. Proxy settings are not among them, as they often hold a password.
const INHERITED: &[&str] = if cfg!(windows) {
    &["APPDATA", "COMSPEC", "LOCALAPPDATA", "PATH", "PATHEXT", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE"]
} else {
    &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"]
};
/// How long a server has to end after its input closes, and again after it is asked to.
const GRACE: Duration = Duration::from_secs(2);
const STDERR_KEPT: usize = 16_384;
const STDERR_SHOWN: usize = 600;

pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) arguments: Vec<OsString>,
    pub(super) env: Vec<(OsString, OsString)>,
    pub(super) folder: Option<PathBuf>,
}

impl Program {
    pub(super) fn new(path: PathBuf, arguments: Vec<OsString>) -> Self {
        Self { path, arguments, env: Vec::new(), folder: None }
    }

    pub(super) fn start(&self) -> io::Result<(Process, ChildStdout, ChildStdin)> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs(self.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);

        let mut group = Group(command.spawn()?);
        let pipes = (group.0.stdin().take(), group.0.stdout().take(), group.0.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (unwanted, (tell, state)) = (CancellationToken::new(), watch::channel(State::default()));
        tokio::spawn(keep_last_words(stderr, tell.clone()));
        tokio::spawn(group.supervise(unwanted.clone(), tell));
        Ok((Process { state, _unwanted: unwanted.drop_guard() }, stdout, stdin))
    }
}

/// Dropping this ends the process.
pub(super) struct Process {
    state: watch::Receiver<State>,
    _unwanted: DropGuard,
}

#[derive(Default)]
struct State {
    exit: Option<String>,
    stderr: Vec<u8>,
}

impl Process {
    pub(super) fn has_ended(&self) -> bool {
        self.state.borrow().exit.is_some()
    }

    /// How it ended and what it last wrote to standard error, as a clause to follow an error.
    pub(super) async fn last_words(&self, secrets: &Secrets) -> String {
        // Its output closes a moment before it has an exit status. The channel closes when all is known.
        let mut state = self.state.clone();
        _ = timeout(Duration::from_millis(500), async { while state.changed().await.is_ok() {} }).await;

        let state = state.borrow();
        let mut words = state.exit.as_ref().map(|exit| format!("; it ended with {exit}")).unwrap_or_default();
        let said = secrets.out_of_error(&String::from_utf8_lossy(&state.stderr));
        // A full buffer may begin in the middle of a secret.
        let whole = if state.stderr.len() < STDERR_KEPT { 0 } else { said.find('\n').unwrap_or(said.len()) };
        let said = said[said.ceil_char_boundary(said.len().saturating_sub(STDERR_SHOWN)).max(whole)..].trim();
        if !said.is_empty() {
            words += &format!("; it last wrote {}", quote(said, 2 * STDERR_SHOWN));
        }
        words
    }
}

/// A server whose standard error nobody read would block once the pipe was full.
async fn keep_last_words(mut stderr: ChildStderr, tell: watch::Sender<State>) {
    let mut chunk = vec![0; STDERR_KEPT];
    while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
        tell.send_modify(|State { stderr, .. }| {
            stderr.extend_from_slice(&chunk[..read]);
            stderr.drain(..stderr.len().saturating_sub(STDERR_KEPT));
        });
    }
}

/// A process and its descendants. They are killed when this is dropped, as it is when the runtime stops.
struct Group(Box<dyn ChildWrapper>);

impl Group {
    async fn supervise(mut self, unwanted: CancellationToken, tell: watch::Sender<State>) {
        if let Some(exit) = unwanted.run_until_cancelled(self.leader_ends()).await {
            tell.send_modify(|state| state.exit = Some(exit));
        } else if timeout(GRACE, self.leader_ends()).await.is_err() {
            #[cfg(unix)]
            if self.0.signal(libc::SIGTERM).is_ok() {
                _ = timeout(GRACE, self.leader_ends()).await;
            }
        }
    }

    async fn leader_ends(&mut self) -> String {
        let status = self.0.inner_mut().wait().await;
        status.map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // It fails only if nobody is left.
        _ = self.0.start_kill();
    }
}
