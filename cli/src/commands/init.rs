//! `init`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write as _};
use std::path::Path;

use serde_json::json;

use crate::failure::Exit;
use crate::{Failure, Global, output};

const WELCOME: &str = "Add, change or remove a file in this folder, and the agent takes note.\n";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// What the agent does
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    starter: Starter,
}

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Starter {
    /// Keeps a record of what arrives in a folder. It needs no key and no network
    #[default]
    Folder,
    /// Tells a Slack channel what needs a person in a GitHub repository
    GithubSlack,
}

pub(crate) async fn run(Args { starter }: Args, global: &Global) -> Result<(), Failure> {
    let [path] = &global.config[..] else { return Err(Failure::config("`init` writes one file at a time")) };
    let (text, next) = match starter {
        Starter::Folder => (include_str!("../../starters/folder.toml"), "Start it with `wakeloop run`."),
        Starter::GithubSlack => (
            include_str!("../../starters/github-slack.toml"),
            "Follow the steps at its top, and try them with `wakeloop check`.",
        ),
    };
    let shown = path.display();
    if !write_new(path, text)? {
        return Err(Failure::new(Exit::Conflict, format!("{shown} exists, and was left as it is")));
    }
    if let Starter::Folder = starter {
        // With nothing to find, the first wake would be skipped.
        write_new(&path.with_file_name("inbox").join("welcome.txt"), WELCOME)?;
    }
    match global.json {
        true => output::json(&json!({"file": shown.to_string()})),
        false => output::say(&format!("Wrote {shown}. {next}")),
    }
}

/// Returns whether it was written, which it is not if something is there.
fn write_new(path: &Path, text: &str) -> Result<bool, Failure> {
    let failed = |error| Failure::failed(format!("cannot write {}: {error}", path.display()));
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file.and_then(|mut file| file.write_all(text.as_bytes())).map(|()| true).map_err(failed),
    }
}
