//! `verify`.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use serde::Serialize;
use wakeloop::receipt::{Receipt, Trust, Verified};
use wakeloop::{Error, Export};

use crate::agents::{self, Agent, HOW_TO_START};
use crate::config::File;
use crate::failure::Exit;
use crate::output::words::count;
use crate::output::{self, Listing};
use crate::{Failure, Global, input};

/// How many ledgers are checked at once.
const AT_ONCE: usize = 8;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Check only this one
    entity: Option<String>,
    /// Check what `wakeloop export` wrote. This needs no store and no configuration
    #[arg(long, conflicts_with = "entity")]
    file: Option<PathBuf>,
    /// Require signatures by this public key, as hex or @FILE, in place of the configured one. Repeat it for several
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// Require signatures only from this wake on
    #[arg(long, value_name = "WAKE")]
    signed_from: Option<u64>,
    /// Require every wake from this one on, whatever the ledger says of retention
    #[arg(long, value_name = "WAKE")]
    kept_from: Option<u64>,
}

#[derive(Serialize)]
struct Verdict {
    entity: String,
    ok: bool,
    signatures_checked: bool,
    wakes: Option<u64>,
    fault: Option<String>,
    head: Option<Receipt>,
}

struct Verdicts {
    listing: Listing,
    faults: usize,
}

pub(crate) async fn run(args: Args, global: &Global) -> Result<(), Failure> {
    let mut verdicts = Verdicts { listing: Listing::new(global), faults: 0 };
    let mut unchecked = Vec::new();
    if let Some(path) = &args.file {
        let (export, trust) = (exported(path)?, args.trust(None)?);
        let verdict = Verdict::of(&export.entity.id, &trust, export.verify(&trust).map_err(Error::from))?;
        verdicts.show(&export.agent, &[verdict])?;
    } else if let Some(entity) = &args.entity {
        let agent = agents::with_entity(global, entity).await?;
        let (trust, progress) = (args.trust(Some(&agent.file))?, output::progress("Verifying", None));
        let verdict = Verdict::of(entity, &trust, agent.verify(entity, &trust).await)?;
        drop(progress);
        verdicts.show(agent.name(), &[verdict])?;
    } else {
        for file in agents::files(global)? {
            let (name, trust) = (file.name().to_owned(), args.trust(Some(&file))?);
            // A store that was deleted or emptied must not pass for one that holds.
            if file.missing_store().is_some()
                || all_of(&Agent::open(file).await?, &trust, &mut verdicts).await? == 0
            {
                unchecked.push(name);
            }
        }
    }

    let Verdicts { listing, faults } = verdicts;
    let all = count(listing.finish(&format!("No entities. {HOW_TO_START}"))?, "ledger", "ledgers");
    match (faults, &unchecked[..]) {
        (0, []) => Ok(()),
        (0, names) => {
            Err(Failure::new(Exit::NotFound, format!("no ledger was found for {}", names.join(", "))))
        }
        _ => Err(Failure::new(Exit::Mismatch, format!("{faults} of {all} did not verify"))),
    }
}

fn exported(path: &Path) -> Result<Export, Failure> {
    input::text(path)?.parse().map_err(|error| Failure::new(Exit::Mismatch, input::fault(path, error)))
}

/// Returns how many entities it looked at.
async fn all_of(agent: &Agent, trust: &Trust, verdicts: &mut Verdicts) -> Result<u64, Failure> {
    let (mut pages, progress) = (agent.pages(false), output::progress("Verifying", None));
    while let Some(page) = pages.next().await? {
        let checks = stream::iter(&page).map(async |it| (&it.id, agent.verify(&it.id, trust).await));
        let (mut checks, mut found) = (checks.buffered(AT_ONCE), Vec::new());
        while let Some((entity, result)) = checks.next().await {
            // It may have been forgotten since the page was read.
            if !matches!(result, Err(Error::UnknownEntity(_))) {
                found.push(Verdict::of(entity, trust, result)?);
            }
            progress.inc(1);
            progress.set_message(format!("Verifying: {} done", progress.position()));
        }
        progress.suspend(|| verdicts.show(agent.name(), &found))?;
    }
    Ok(progress.position())
}

impl Args {
    fn trust(&self, file: Option<&File>) -> Result<Trust, Failure> {
        let mut trust =
            file.filter(|_| self.keys.is_empty()).map(File::trust).transpose()?.unwrap_or_default();
        for key in &self.keys {
            trust = trust.or_key(input::value(key)?.parse()?);
        }
        let trust = self.signed_from.into_iter().fold(trust, Trust::signed_from);
        Ok(self.kept_from.into_iter().fold(trust, Trust::kept_from))
    }
}

impl Verdict {
    /// It fails only if the ledger could not be checked.
    fn of(entity: &str, trust: &Trust, result: Result<Verified, Error>) -> Result<Self, Error> {
        let (wakes, head, fault) = match result {
            Ok(Verified { wakes, head, .. }) => (Some(wakes), head, None),
            Err(Error::Tampered(fault)) => (None, None, Some(fault.to_string())),
            Err(error @ Error::Damaged { .. }) => (None, None, Some(error.to_string())),
            Err(error) => return Err(error),
        };
        let (entity, signatures_checked) = (entity.into(), trust.requires_signatures());
        Ok(Self { entity, ok: fault.is_none(), signatures_checked, wakes, fault, head })
    }
}

impl Verdicts {
    fn show(&mut self, agent: &str, verdicts: &[Verdict]) -> Result<(), Failure> {
        self.faults += verdicts.iter().filter(|it| !it.ok).count();
        self.listing.rows(agent, verdicts, ["ENTITY", "WAKES", "RESULT"], |it| {
            let result = match &it.fault {
                Some(fault) => format!("FAILED: {fault}"),
                None if it.signatures_checked => "ok: the chain and its signatures hold".into(),
                None => "ok: the chain holds; no key to check signatures".into(),
            };
            [it.entity.clone(), it.wakes.map_or("-".into(), |wakes| wakes.to_string()), result]
        })
    }
}
