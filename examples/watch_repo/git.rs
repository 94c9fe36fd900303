//! Reading a repository with the `git` command.

use std::path::Path;

use tokio::process::Command;
use wakeloop::BoxError;

/// Stands for the last commit of a repository that has none.
pub(crate) const BEGINNING: &str = "no commits yet";
/// How far back the first look goes.
const FIRST_LOOK: &str = "--max-count=5";

pub(crate) struct Repository(String);

pub(crate) struct Commit {
    pub(crate) hash: String,
    pub(crate) author: String,
    pub(crate) subject: String,
    pub(crate) changes: String,
}

impl Repository {
    pub(crate) fn at(path: &str) -> Self {
        Self(path.into())
    }

    pub(crate) async fn containing(path: &Path) -> Result<Self, BoxError> {
        let root = Self::at(&path.to_string_lossy()).git(&["rev-parse", "--show-toplevel"]).await?;
        Ok(Self::at(root.trim_end()))
    }

    pub(crate) fn path(&self) -> &str {
        &self.0
    }

    /// The oldest commits after `last` or, if there is no such commit, the latest few.
    pub(crate) async fn commits_after(&self, last: &str, limit: usize) -> Result<Vec<Commit>, BoxError> {
        let known =
            is_hash(last) && !self.git(&["rev-list", "--ignore-missing", "-1", last, "--"]).await?.is_empty();
        let range = match last {
            BEGINNING => "HEAD".into(),
            _ if known => format!("^{last}"),
            _ => FIRST_LOOK.into(),
        };
        let list = ["rev-list", "--first-parent", "--reverse", "--ignore-missing", "HEAD", &range, "--"];
        let mut commits = Vec::new();
        for hash in self.git(&list).await?.lines().take(limit) {
            let shown = self
                .git(&["show", "--no-show-signature", "--format=%an%n%s", "--shortstat", hash, "--"])
                .await?;
            let mut lines = shown.lines().map(|line| line.trim().to_owned());
            let (author, subject) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
            commits.push(Commit { hash: hash.into(), author, subject, changes: lines.collect() });
        }
        Ok(commits)
    }

    /// The hash comes from a model, so it must not be able to pass for an option.
    pub(crate) async fn diff(&self, hash: &str) -> Result<String, BoxError> {
        if !is_hash(hash) {
            return Err("that is not a commit's hash".into());
        }
        self.git(&[
            "show",
            "--no-show-signature",
            "--no-ext-diff",
            "--no-textconv",
            "--format=%B",
            hash,
            "--",
        ])
        .await
    }

    async fn git(&self, arguments: &[&str]) -> Result<String, BoxError> {
        let running = Command::new("git").args(["-C", &self.0]).args(arguments).kill_on_drop(true).output();
        let output = running.await.map_err(|error| format!("cannot run git: {error}"))?;
        if !output.status.success() {
            return Err(format!(
                "git failed in {}: {}",
                self.0,
                String::from_utf8_lossy(&output.stderr).trim()
            )
            .into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

fn is_hash(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit())
}
