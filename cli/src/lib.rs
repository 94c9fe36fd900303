//! Runs a governed, proactive agent from one TOML file, and works on its store from another process.

mod agents;
mod args;
mod commands;
mod config;
mod failure;
mod input;
mod logging;
#[cfg(feature = "otel")]
mod otel;
mod output;
mod signals;

use std::process::ExitCode;
use std::time::Duration;

use crate::args::{Cli, Global};
use crate::failure::{Exit, Failure};
use crate::logging::Logging;

/// Does what the process's arguments ask for.
pub fn main() -> ExitCode {
    let (exit, complaint) = match Cli::from_env().map(run) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(failure)) => (failure.exit, format!("error: {failure}")),
        Err(usage) if usage.use_stderr() => (Exit::Usage, usage.to_string()),
        Err(help) => help.exit(),
    };
    output::complain(&complaint);
    ExitCode::from(exit as u8)
}

fn run(Cli { global, command }: Cli) -> Result<(), Failure> {
    let _logging = Logging::start()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run(&global));
    // Tasks end their child processes as they are dropped, but a read of standard input can't be cancelled.
    runtime.shutdown_timeout(Duration::from_secs(1));
    result
}
