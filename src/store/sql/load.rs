//! From rows to dossiers: one statement for each kind of need, however many entities have it.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use super::rows::{Cell, Rows};
use super::sqlite::Conn;
use crate::domain::clock::Timestamp;
use crate::domain::entity::Entity;
use crate::domain::wake::WakeRecord;
use crate::domain::{Dossier, Error, Id, Need, Page, Record, Table};

/// One entity's place in a batch. A damaged record spoils its own entity's slot and no other.
pub(super) struct Slot {
    pub(super) serial: u64,
    /// The entity as it was read, to tell whether it needs writing.
    pub(super) doc: String,
    pub(super) due_at: Option<Timestamp>,
    pub(super) dossier: Result<Dossier, Error>,
}

impl Slot {
    pub(super) fn of((serial, id, doc): (i64, String, String)) -> Self {
        let serial = serial.unsigned_abs();
        let entity = serde_json::from_str(&doc).map_err(|error| damaged(&id, &error));
        let dossier = entity.map(|entity| Dossier::new(Entity { serial, ..entity }));
        Self {
            serial,
            doc,
            due_at: dossier.as_ref().ok().and_then(|dossier| dossier.entity.due_at()),
            dossier,
        }
    }
}

/// Gives the place and not the text, which may be the user's data.
fn damaged(entity: &str, error: &serde_json::Error) -> Error {
    Error::Damaged {
        entity: entity.into(),
        cause: format!("{:?} error at byte {}", error.classify(), error.column()),
    }
}

pub(super) async fn next_due(conn: &mut Conn, agent: &Id) -> Result<Option<Timestamp>, Error> {
    let sql = "SELECT due_at FROM wakeloop_entities WHERE agent = $1 AND due_at IS NOT NULL ORDER BY due_at LIMIT 1";
    let first: Option<(i64,)> = conn.fetch(sql, vec![Cell::text(agent)]).await?.pop();
    first.map(|(micros,)| Timestamp::from_microsecond(micros).map_err(Error::unavailable)).transpose()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Goals,
    Signals,
    Actions,
    Wakes,
    WakeDetails,
}

/// Where a need's records are, which of them it wants, and the values of `r.a` and `r.b` in that condition.
fn select(need: &Need) -> (Source, &'static str, [Cell; 2]) {
    const ON_PAGE: &str = "t.number BETWEEN r.a AND r.b";
    let page = |page: &Page| [Cell::count(page.first), Cell::count(page.last)];
    let only = |a| [a, Cell::Int(None)];
    let nothing = || only(Cell::Int(None));
    match need {
        Need::LiveGoals => (Source::Goals, "t.live = 1", nothing()),
        Need::Goals => (Source::Goals, "true", nothing()),
        Need::Goal(key) => (Source::Goals, "t.key = r.a", only(Cell::text(key))),
        Need::Signals(signals) => (Source::Signals, ON_PAGE, page(signals)),
        Need::WaitingSignals { after } => (
            Source::Signals,
            "t.queue = 'waiting' AND t.number > r.a AND t.number <= coalesce((
                SELECT number FROM wakeloop_signals WHERE entity = r.entity AND queue = 'waiting' AND number > r.a
                ORDER BY number LIMIT 1 OFFSET 99), 9223372036854775807)",
            only(Cell::count(*after)),
        ),
        Need::ParkedSignals => (Source::Signals, "t.queue = 'parked'", nothing()),
        Need::SignalWith(identity) => (Source::Signals, "t.identity = r.a", only(Cell::Int(Some(identity.short())))),
        Need::Actions(actions) => (Source::Actions, ON_PAGE, page(actions)),
        Need::OpenActions => (Source::Actions, "t.open = 1", nothing()),
        Need::Holders(fingerprint) => (
            Source::Actions,
            "t.holds = r.a AND t.number >= coalesce((
                SELECT number FROM wakeloop_actions WHERE entity = r.entity AND holds = r.a
                ORDER BY number DESC LIMIT 1 OFFSET 1), 0)",
            only(Cell::Int(Some(fingerprint.short()))),
        ),
        Need::Wakes(wakes) => (Source::Wakes, ON_PAGE, page(wakes)),
        Need::WakeDetails(wakes) => (Source::WakeDetails, ON_PAGE, page(wakes)),
    }
}

/// Loads the records that each slot needs.
pub(super) async fn records(
    conn: &mut Conn,
    slots: &mut [Slot],
    needs: BTreeSet<(usize, Need)>,
) -> Result<(), Error> {
    let mut statements = BTreeMap::<_, Rows>::new();
    for (slot, need) in &needs {
        let (source, condition, [a, b]) = select(need);
        let (entity, slot) = (Cell::count(slots[*slot].serial), Cell::count(*slot as u64));
        statements.entry((source, condition)).or_default().push([
            ("slot", slot),
            ("entity", entity),
            ("a", a),
            ("b", b),
        ]);
    }

    for ((source, condition), rows) in statements {
        let (table, detail) = match source {
            Source::Goals => ("goals", "NULL"),
            Source::Signals => ("signals", "NULL"),
            Source::Actions => ("actions", "NULL"),
            Source::Wakes => ("wakes", "NULL"),
            Source::WakeDetails => ("wakes", "t.detail"),
        };
        // CROSS JOIN tells SQLite to start from the batch and not from the table.
        let sql = format!(
            "SELECT r.slot, t.doc, {detail} FROM {{rows}} CROSS JOIN wakeloop_{table} AS t
             WHERE t.entity = r.entity AND {condition}"
        );
        for (slot, doc, detail) in conn.fetch_for::<(i64, String, Option<String>)>(&sql, rows).await? {
            let slot = &mut slots[slot as usize];
            if let Ok(dossier) = &mut slot.dossier
                && let Err(error) = file(dossier, source, &doc, detail.as_deref())
            {
                slot.dossier = Err(damaged(&dossier.entity.id, &error));
            }
        }
    }
    Ok(())
}

fn file(dossier: &mut Dossier, source: Source, doc: &str, detail: Option<&str>) -> serde_json::Result<()> {
    fn into<R: Record + DeserializeOwned>(table: &mut Table<R>, doc: &str) -> serde_json::Result<()> {
        serde_json::from_str(doc).map(|record| table.load(record))
    }

    match source {
        Source::Goals => into(&mut dossier.goals, doc),
        Source::Signals => into(&mut dossier.signals, doc),
        Source::Actions => into(&mut dossier.actions, doc),
        Source::Wakes | Source::WakeDetails => {
            let detail = detail.map(serde_json::from_str).transpose()?;
            serde_json::from_str(doc).map(|record| dossier.wakes.load(WakeRecord { detail, ..record }))
        }
    }
}
