//! `completions`.

use std::io::{self, Write};

use clap::CommandFactory;

use crate::{Cli, Failure, Global};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    shell: clap_complete::Shell,
}

pub(crate) async fn run(Args { shell }: Args, _: &Global) -> Result<(), Failure> {
    // The generator panics if it can't write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "wakeloop", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
