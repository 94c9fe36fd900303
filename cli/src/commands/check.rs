//! `check`.

use serde_json::json;

use crate::config::{self, Finding};
use crate::{Failure, Global, agents, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(Args {}: Args, global: &Global) -> Result<(), Failure> {
    let files = agents::files(global)?;
    let (mut findings, mut printed) = (Vec::new(), Ok(()));
    let mut tell = |finding: Finding| {
        if !global.json && printed.is_ok() {
            printed = output::say(&line(&finding, files.len() > 1));
        }
        findings.push(finding);
    };
    config::try_all(&files, &mut tell).await?;
    printed?;
    if global.json {
        let view = |it: &Finding| json!({"agent": it.agent, "part": it.part, "ok": it.verdict.is_ok(), "detail": detail(it)});
        output::json(&Vec::from_iter(findings.iter().map(view)))?;
    }
    match Vec::from_iter(findings.iter().filter_map(|finding| finding.verdict.as_ref().err()))[..] {
        [] => Ok(()),
        ref failures @ [first, ..] => {
            Err(Failure::new(first.exit, format!("{} of {} checks failed", failures.len(), findings.len())))
        }
    }
}

fn line(finding: &Finding, names_agent: bool) -> String {
    let mark = if finding.verdict.is_ok() { "ok" } else { "FAILED" };
    let part =
        if names_agent { format!("{}: {}", finding.agent, finding.part) } else { finding.part.clone() };
    format!("{mark:6}  {part:20}  {}", detail(finding))
}

/// The line that a mistake quotes goes in brackets.
fn detail(finding: &Finding) -> String {
    let text = finding.verdict.as_ref().map_or_else(ToString::to_string, String::clone);
    match text.split_once('\n') {
        Some((message, quoted)) => format!("{message} ({})", quoted.trim()),
        None => text,
    }
}
