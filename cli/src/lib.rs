//! Runs a governed, proactive agent from one TOML file, and works on its store from another process.

mod args;
mod commands;
mod config;
mod failure;
mod signals;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Global};
use crate::failure::Failure;

/// Does what the process's arguments ask for.
pub fn main() -> ExitCode {
    run(Cli::parse()).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(Cli { global, command }: Cli) -> Result<(), Failure> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run(&global));
    // A read of standard input can't be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    result
}
