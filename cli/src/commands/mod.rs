//! The commands, in the order that `--help` lists them.

mod completions;
mod embed;

use crate::{Failure, Global};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Serve one parent process, as the Python and TypeScript packages do
    #[command(hide = true)]
    Embed(embed::Args),
}

impl Command {
    pub(crate) async fn run(self, global: &Global) -> Result<(), Failure> {
        match self {
            Self::Completions(args) => completions::run(args, global).await,
            Self::Embed(args) => embed::run(args).await,
        }
    }
}
