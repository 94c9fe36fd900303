//! The commands, in the order that `--help` lists them.

mod completions;

use crate::{Failure, Global};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Print a shell's completion script
    Completions(completions::Args),
}

impl Command {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        match self {
            Self::Completions(args) => completions::run(args, global).await,
        }
    }
}
