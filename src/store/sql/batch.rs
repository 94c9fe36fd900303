//! One transaction for many callers: lock, load, apply, save.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::load::{self, Slot};
use super::rows::{Cell, Rows};
use super::save;
use super::sqlite::{Conn, Pool};
use crate::domain::clock::{Clock, Moment, Timestamp};
use crate::domain::entity::Entity;
use crate::domain::step::{Answer, Begin, Setting, Step};
use crate::domain::{Error, Id, Policy};
use crate::store::Due;

/// How long a damaged entity is left alone before it is tried, and reported, again.
const PUT_OFF: Duration = Duration::from_mins(5);

pub(super) struct Caller {
    pub(super) agent: Id,
    pub(super) policy: Arc<Policy>,
    pub(super) clock: Arc<dyn Clock>,
}

impl Caller {
    fn setting(&self) -> Setting<'_> {
        Setting { agent: &self.agent, policy: &self.policy, now: self.clock.now() }
    }
}

/// A call of `Store::apply`.
pub(super) struct Write {
    pub(super) caller: Caller,
    pub(super) entity: Id,
    pub(super) step: Arc<dyn Step>,
}

impl Write {
    fn target(&self) -> (&Id, &Id) {
        (&self.caller.agent, &self.entity)
    }
}

/// A call of `Store::claim_due`.
pub(super) struct Sweep {
    pub(super) caller: Caller,
    pub(super) due_by: Timestamp,
    pub(super) limit: usize,
}

/// What a committed batch has to tell.
#[derive(Default)]
pub(super) struct Committed {
    pub(super) answers: Vec<Result<Answer, Error>>,
    pub(super) dues: Vec<Due>,
    /// For each agent, the earliest time that an entity was moved to.
    pub(super) moved: BTreeMap<Id, Timestamp>,
}

pub(super) async fn run(pool: &Pool, writes: &[Write], sweeps: &[Sweep]) -> Result<Committed, Error> {
    let mut conn = pool.write().await?;
    let mut committed = Committed::default();
    apply(&mut conn, writes, &mut committed).await?;
    // Claims come last, so that they find what the writes made due.
    for sweep in sweeps {
        committed.dues.push(claim(&mut conn, sweep).await?);
    }
    conn.commit().await?;
    Ok(committed)
}

async fn apply(conn: &mut Conn, writes: &[Write], committed: &mut Committed) -> Result<(), Error> {
    let mut locked = Locked::default();
    locked.add(conn, writes.iter()).await?;
    let missing: Vec<_> =
        writes.iter().filter(|write| write.step.creates() && locked.slot_of(write).is_none()).collect();
    create(conn, &missing).await?;
    locked.add(conn, missing.into_iter()).await?;

    let mut needs = BTreeSet::new();
    for (write, at) in writes.iter().filter_map(|write| Some((write, locked.slot_of(write)?))) {
        if let Ok(dossier) = &locked.slots[at].dossier {
            needs.extend(
                write.step.needs(&dossier.entity, &write.caller.policy).into_iter().map(|need| (at, need)),
            );
        }
    }
    load::records(conn, &mut locked.slots, needs).await?;

    committed.answers.extend(writes.iter().map(|write| {
        let at = locked.slot_of(write).ok_or_else(|| Error::UnknownEntity(write.entity.clone()))?;
        let dossier = locked.slots[at].dossier.as_mut().map_err(|damaged| damaged.clone())?;
        write.step.apply(dossier, write.caller.setting())
    }));
    for ((agent, _), at) in locked.index {
        let slot = &locked.slots[at];
        let due_at = slot.dossier.as_ref().ok().and_then(|dossier| dossier.entity.due_at());
        if let Some(due_at) = due_at.filter(|due_at| Some(*due_at) != slot.due_at) {
            committed.moved.entry(agent.clone()).and_modify(|at| *at = due_at.min(*at)).or_insert(due_at);
        }
    }
    save::changes(conn, &mut locked.slots).await
}

/// The entities that this transaction holds.
#[derive(Default)]
struct Locked<'a> {
    slots: Vec<Slot>,
    index: BTreeMap<(&'a Id, &'a Id), usize>,
}

impl<'a> Locked<'a> {
    fn slot_of(&self, write: &Write) -> Option<usize> {
        self.index.get(&write.target()).copied()
    }

    async fn add(&mut self, conn: &mut Conn, writes: impl Iterator<Item = &'a Write>) -> Result<(), Error> {
        let targets = Vec::from_iter(writes.map(Write::target).collect::<BTreeSet<_>>());
        let mut rows = Rows::default();
        for (at, (agent, id)) in targets.iter().enumerate() {
            rows.push([("at", Cell::count(at as u64)), ("agent", Cell::text(agent)), ("id", Cell::text(id))]);
        }
        // Locks are taken in the order of the rows, which is the same for all, so batches don't deadlock.
        let sql = "SELECT r.at, t.serial, t.doc FROM {rows} CROSS JOIN wakeloop_entities AS t
                   WHERE t.agent = r.agent AND t.id = r.id {lock}";
        for (at, serial, doc) in conn.fetch_for::<(i64, i64, String)>(sql, rows).await? {
            let target = targets[at as usize];
            self.index.insert(target, self.slots.len());
            self.slots.push(Slot::of((serial, target.1.to_string(), doc)));
        }
        Ok(())
    }
}

async fn create(conn: &mut Conn, writes: &[&Write]) -> Result<(), Error> {
    let mut rows = Rows::default();
    for Write { caller, entity, .. } in writes {
        let doc = Cell::json(&Entity::new(entity.clone(), caller.clock.now()))?;
        rows.push([("agent", Cell::text(&caller.agent)), ("id", Cell::text(entity)), ("doc", doc)]);
    }
    let sql = "INSERT INTO wakeloop_entities (agent, id, doc) SELECT agent, id, doc FROM {rows} WHERE true
               ON CONFLICT (agent, id) DO NOTHING";
    conn.execute_for(sql, rows).await
}

async fn claim(conn: &mut Conn, Sweep { caller, due_by, limit }: &Sweep) -> Result<Due, Error> {
    let sql = "SELECT serial, id, doc FROM wakeloop_entities WHERE agent = $1 AND due_at <= $2
               ORDER BY due_at LIMIT $3 {skip_locked}";
    let due_by = caller.clock.now().min(*due_by);
    let args = vec![Cell::text(&caller.agent), Cell::time(Some(due_by)), Cell::count(*limit as u64)];
    let mut slots: Vec<_> = conn.fetch(sql, args).await?.into_iter().map(Slot::of).collect();

    let mut needs = BTreeSet::new();
    for (at, dossier) in
        slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.dossier.as_ref().ok()?)))
    {
        needs.extend(Begin::needs(&dossier.entity, &caller.policy).into_iter().map(|need| (at, need)));
    }
    load::records(conn, &mut slots, needs).await?;

    let (mut due, mut put_off, setting) = (Due::default(), Rows::default(), caller.setting());
    for slot in &mut slots {
        match &mut slot.dossier {
            Ok(dossier) => due.claims.push(Begin::apply(dossier, setting)),
            Err(damaged) => {
                due.damaged.push(damaged.clone());
                put_off.push([
                    ("entity", Cell::count(slot.serial)),
                    ("due_at", Cell::time(Some(setting.now.plus(PUT_OFF)))),
                ]);
            }
        }
    }
    conn.execute_for(
        "UPDATE wakeloop_entities SET due_at = r.due_at FROM {rows} WHERE serial = r.entity",
        put_off,
    )
    .await?;
    save::changes(conn, &mut slots).await?;
    due.next = load::next_due(conn, &caller.agent).await?;
    Ok(due)
}
