//! The command line.

use std::path::PathBuf;

use crate::commands::Command;

/// Runs a governed, proactive agent from one TOML file.
#[derive(Debug, clap::Parser)]
#[command(name = "wakeloop", version)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

// The options that every command takes, anywhere on the line.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// An agent's file. Repeat it for several agents
    #[arg(long, short, global = true, value_name = "FILE", default_value = "wakeloop.toml")]
    pub(crate) config: Vec<PathBuf>,
    /// The agent that is meant, when there are several
    #[arg(long, global = true, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}
