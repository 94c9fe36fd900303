//! Installing and running the libraries that a benchmark is compared with.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Where they are kept from run to run.
pub(crate) fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench")
}

/// A Python that has this requirement installed.
pub(crate) fn python_with(requirement: &str) -> PathBuf {
    let python = cache().join("venv/bin/python");
    output(Command::new("python3").args(["-m", "venv"]).arg(cache().join("venv")));
    output(Command::new(&python).args(["-m", "pip", "install", "--quiet", requirement]));
    python
}

/// The numbers that a baseline prints for these sizes, one on each line.
pub(crate) fn figures(command: &mut Command, sizes: &[usize]) -> Vec<f64> {
    output(command.args(sizes.iter().map(usize::to_string)))
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

fn output(command: &mut Command) -> String {
    let output =
        command.stderr(Stdio::inherit()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8(output.stdout).unwrap()
}
