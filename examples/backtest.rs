//! `git log --since=1.year --format=%cI | cargo run --example backtest -- -`
//!
//! Replays event times under four ways of waking, and prints what each would cost and how late it would be.
//! `docs/cost.md` explains the table.

use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::{env, fs};

use wakeloop::BoxError;
use wakeloop::cadence::backtest::{Backtest, Events};
use wakeloop::domain::Cadence;

const USAGE: &str = "usage: backtest FILE [--json] [--svg FILE] [--min 15m] [--max 24h] [--eagerness 1] \
                     [--wake-cost 0.03]\nFILE has one time a line, as RFC 3339 or Unix seconds. - is standard input.";

fn main() -> ExitCode {
    match run().and_then(|output| Ok(writeln!(io::stdout(), "{output}")?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("backtest: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<String, BoxError> {
    let (mut file, mut svg, mut json, mut eagerness, mut wake_cost) = (None, None, false, None, None);
    let (mut min, mut max) = ("15m".to_owned(), "24h".to_owned());
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or_else(|| format!("{argument} needs a value"));
        let number =
            |text: String| text.parse().map_err(|_| format!("{argument} needs a number, not {text:?}"));
        match argument.as_str() {
            "-h" | "--help" => return Ok(USAGE.into()),
            "--json" => json = true,
            "--svg" => svg = Some(value()?),
            "--min" => min = value()?,
            "--max" => max = value()?,
            "--eagerness" => eagerness = Some(number(value()?)?),
            "--wake-cost" => wake_cost = Some(number(value()?)?),
            _ if file.is_none() && !argument.starts_with("--") => file = Some(argument),
            _ => return Err(format!("unexpected {argument:?}\n{USAGE}").into()),
        }
    }
    let (file, cadence) = (file.ok_or(USAGE)?, Cadence::new(min.as_str(), max.as_str())?);

    let mut backtest =
        Backtest::new(read(&file).map_err(|error| format!("{file}: {error}"))?).cadence(cadence);
    if let Some(eagerness) = eagerness {
        backtest = backtest.eagerness(eagerness);
    }
    if let Some(wake_cost) = wake_cost {
        backtest = backtest.wake_cost(wake_cost);
    }
    let report = backtest.run()?;
    if let Some(path) = svg {
        fs::write(&path, backtest.svg()?).map_err(|error| format!("{path}: {error}"))?;
    }
    Ok(if json { serde_json::to_string(&report)? } else { report.to_string() })
}

fn read(file: &str) -> Result<Events, BoxError> {
    let mut bytes = Vec::new();
    match file {
        "-" => io::stdin().read_to_end(&mut bytes)?,
        path => fs::File::open(path)?.read_to_end(&mut bytes)?,
    };
    // This follows a byte order mark, since PowerShell's `>` writes UTF-16.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.parse()?)
}
