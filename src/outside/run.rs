//! Runs a program to its end.

use std::io;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdout;

use super::output::{MAX_BYTES, Output};
use super::program::Program;

/// How long output may stay open once the group is dead, as it does if a daemon has left the group with it.
const LINGER: Duration = Duration::from_secs(2);

/// What output over the limit does to a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Excess {
    /// The program is killed at once.
    Fails,
    /// The program goes on, since it may be half-way through an effect.
    IsCut,
}

/// Why a run gave no output. It holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{program}: {fault}")]
pub(crate) struct Failure {
    program: String,
    pub(crate) fault: Fault,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it could not be started: {0}")]
    Unstarted(io::Error),
    #[error("it ended with {status}{last_words}")]
    Ended { status: ExitStatus, last_words: String },
    #[error("its output is over the limit of {0} bytes")]
    TooLong(usize),
    #[error(transparent)]
    Lost(#[from] io::Error),
}

impl Program {
    /// Gives it `input`, and returns what it printed if it exits with 0. Its process group is killed when it
    /// ends, or when this is dropped.
    pub(crate) async fn run(
        &self,
        entity: Option<&str>,
        input: &str,
        excess: Excess,
    ) -> Result<Output, Failure> {
        let failure = |fault| Failure { program: self.name(), fault };
        let (mut group, mut stdin, stdout, stderr) =
            self.start(entity).map_err(|error| failure(Fault::Unstarted(error)))?;
        // A program need not read its input.
        let write = async move { _ = stdin.write_all(input.as_bytes()).await };
        let end = async move {
            let status = tokio::select! {
                status = group.leader_ends() => status,
                () = write => group.leader_ends().await,
            };
            // A child that is left behind would hold the output open.
            drop(group);
            status
        };
        let (mut bytes, limit) = (Vec::new(), self.max_bytes.unwrap_or(MAX_BYTES));
        let status = until_both(end, read(stdout, &mut bytes, limit, excess)).await.map_err(failure)?;
        if !status.success() {
            return Err(failure(Fault::Ended { status, last_words: stderr.clause(&self.secrets).await }));
        }
        let cut_at = (bytes.len() > limit).then_some(limit);
        bytes.truncate(limit);
        Ok(Output { bytes, cut_at })
    }
}

/// Keeps up to one byte more than the limit.
async fn read(
    mut stdout: ChildStdout,
    kept: &mut Vec<u8>,
    limit: usize,
    excess: Excess,
) -> Result<(), Fault> {
    (&mut stdout).take((limit as u64).saturating_add(1)).read_to_end(kept).await?;
    if kept.len() > limit && excess == Excess::Fails {
        return Err(Fault::TooLong(limit));
    }
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
    Ok(())
}

async fn until_both(
    end: impl Future<Output = io::Result<ExitStatus>>,
    read: impl Future<Output = Result<(), Fault>>,
) -> Result<ExitStatus, Fault> {
    let (mut end, mut read) = (pin!(end), pin!(read));
    tokio::select! {
        read = &mut read => {
            read?;
            Ok(end.await?)
        }
        status = &mut end => {
            tokio::time::timeout(LINGER, read).await.unwrap_or(Ok(()))?;
            Ok(status?)
        }
    }
}
