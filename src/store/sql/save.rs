//! From dossiers to rows: one statement for each table, however many entities changed.

use super::load::Slot;
use super::rows::{Cell, Rows, encode};
use super::sqlite::Conn;
use crate::domain::Error;
use crate::domain::signal::State;

/// Writes whatever changed in these slots.
pub(super) async fn changes(conn: &mut Conn, slots: &mut [Slot]) -> Result<(), Error> {
    let [mut entities, mut goals, mut signals, mut actions, mut wakes] = <[Rows; 5]>::default();
    for slot in slots {
        let Ok(dossier) = &mut slot.dossier else { continue };
        let entity = || ("entity", Cell::count(slot.serial));
        let doc = encode(&dossier.entity)?;
        if doc != slot.doc {
            entities.push([
                entity(),
                ("due_at", Cell::time(dossier.entity.due_at())),
                ("doc", Cell::Json(Some(doc))),
            ]);
        }
        for goal in dossier.goals.take_changed() {
            goals.push([
                entity(),
                ("key", Cell::text(&goal.key)),
                ("live", Cell::flag(goal.is_live())),
                ("doc", Cell::json(&goal)?),
            ]);
        }
        for signal in dossier.signals.take_changed() {
            let queue = match signal.state {
                State::Waiting => Cell::text("waiting"),
                State::Parked(_) => Cell::text("parked"),
                State::Taken(_) => Cell::Text(None),
            };
            signals.push([
                entity(),
                ("number", Cell::count(signal.number)),
                ("queue", queue),
                ("identity", Cell::Int(signal.identity().map(|identity| identity.short()))),
                ("doc", Cell::json(&signal)?),
            ]);
        }
        for action in dossier.actions.take_changed() {
            actions.push([
                entity(),
                ("number", Cell::count(action.number)),
                ("holds", Cell::Int(action.holds().map(|fingerprint| fingerprint.short()))),
                ("open", Cell::flag(action.is_open())),
                ("doc", Cell::json(&action)?),
            ]);
        }
        for mut wake in dossier.wakes.take_changed() {
            let detail = Cell::Json(wake.detail.take().as_ref().map(encode).transpose()?);
            wakes.push([
                entity(),
                ("number", Cell::count(wake.number)),
                ("doc", Cell::json(&wake)?),
                ("detail", detail),
            ]);
        }
    }

    let update =
        "UPDATE wakeloop_entities SET due_at = r.due_at, doc = r.doc FROM {rows} WHERE serial = r.entity";
    conn.execute_for(update, entities).await?;
    for (table, rows) in [("goals", goals), ("signals", signals), ("actions", actions), ("wakes", wakes)] {
        upsert(conn, table, rows).await?;
    }
    Ok(())
}

/// The first two columns are the table's key.
async fn upsert(conn: &mut Conn, table: &str, rows: Rows) -> Result<(), Error> {
    let Some((key, rest)) = rows.columns.split_at_checked(2) else { return Ok(()) };
    let (key, columns) = (key.join(", "), rows.columns.join(", "));
    let updates =
        rest.iter().map(|column| format!("{column} = excluded.{column}")).collect::<Vec<_>>().join(", ");
    // Without a WHERE, SQLite reads ON as the start of a join.
    let sql = format!(
        "INSERT INTO wakeloop_{table} ({columns}) SELECT {columns} FROM {{rows}} WHERE true
         ON CONFLICT ({key}) DO UPDATE SET {updates}"
    );
    conn.execute_for(&sql, rows).await
}
