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
use crate::domain::step::{Answer, Begin, Setting, Shared, Step};
use crate::domain::{Dossier, Error, Id, Policy};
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

fn unused_dossier() -> Dossier {
    Dossier::new(Entity::new(Id::shared(), Timestamp::UNIX_EPOCH))
}

async fn apply(conn: &mut Conn, writes: &[Write], committed: &mut Committed) -> Result<(), Error> {
    let shared_id = Id::shared();
    let uses = Vec::from_iter(writes.iter().map(|write| write.step.shared(&write.caller.policy)));
    let mut wanted = Wanted::new();
    for (Write { caller, entity, step }, uses) in writes.iter().zip(&uses) {
        let mut want = |id, create: bool| {
            let creator = wanted.entry((&caller.agent, id)).or_default();
            *creator = creator.or(create.then_some(caller));
        };
        want(entity, step.creates());
        if *uses != Shared::Unused {
            want(&shared_id, *uses != Shared::Read);
        }
    }
    let Locked { mut slots, index } = Locked::take(conn, &wanted).await?;

    let mut needs = BTreeSet::new();
    for (Write { caller, entity, step }, uses) in writes.iter().zip(&uses) {
        let Some(&at) = index.get(&(&caller.agent, entity)) else { continue };
        if let Ok(dossier) = &slots[at].dossier {
            needs.extend(step.needs(&dossier.entity, &caller.policy).into_iter().map(|need| (at, need)));
        }
        if let (Shared::Write(shared_needs), Some(&at)) = (uses, index.get(&(&caller.agent, &shared_id))) {
            needs.extend(shared_needs.iter().map(|need| (at, need.clone())));
        }
    }
    load::records(conn, &mut slots, needs).await?;

    let mut unused = Ok(unused_dossier());
    committed.answers.extend(writes.iter().zip(&uses).map(|(Write { caller, entity, step }, uses)| {
        let own = *index.get(&(&caller.agent, entity)).ok_or_else(|| Error::UnknownEntity(entity.clone()))?;
        let (own, shared) = match index.get(&(&caller.agent, &shared_id)).filter(|_| *uses != Shared::Unused)
        {
            Some(&shared) => {
                let [own, shared] = slots.get_disjoint_mut([own, shared]).map_err(Error::unavailable)?;
                (&mut own.dossier, &mut shared.dossier)
            }
            None => (&mut slots[own].dossier, &mut unused),
        };
        match (own, shared) {
            (Ok(own), Ok(shared)) => step.apply(own, shared, caller.setting()),
            (Err(damaged), _) | (_, Err(damaged)) => Err(damaged.clone()),
        }
    }));

    for slot in &slots {
        let due_at = slot.dossier.as_ref().ok().and_then(|dossier| dossier.entity.due_at());
        if let Some(due_at) = due_at.filter(|due_at| Some(*due_at) != slot.due_at) {
            committed
                .moved
                .entry(slot.agent.clone())
                .and_modify(|at| *at = due_at.min(*at))
                .or_insert(due_at);
        }
    }
    save::changes(conn, &mut slots).await
}

/// An agent's name and an entity's id.
type Target<'a> = (&'a Id, &'a Id);

/// The entities that a batch is about, each with the caller that creates it if it is missing.
type Wanted<'a> = BTreeMap<Target<'a>, Option<&'a Caller>>;

/// The entities that this transaction holds.
#[derive(Default)]
struct Locked<'a> {
    slots: Vec<Slot>,
    index: BTreeMap<Target<'a>, usize>,
}

impl<'a> Locked<'a> {
    async fn take(conn: &mut Conn, wanted: &Wanted<'a>) -> Result<Self, Error> {
        let mut this = Self::default();
        this.add(conn, wanted.keys().copied().collect()).await?;

        let (mut created, mut rows) = (Vec::new(), Rows::default());
        for (&(agent, id), creator) in wanted.iter().filter(|(target, _)| !this.index.contains_key(target)) {
            let Some(creator) = creator else { continue };
            let doc = Cell::json(&Entity::new(id.clone(), creator.clock.now()))?;
            rows.push([("agent", Cell::text(agent)), ("id", Cell::text(id)), ("doc", doc)]);
            created.push((agent, id));
        }
        let sql =
            "INSERT INTO wakeloop_entities (agent, id, doc) SELECT agent, id, doc FROM {rows} WHERE true
                   ON CONFLICT (agent, id) DO NOTHING";
        conn.execute_for(sql, rows).await?;
        this.add(conn, created).await?;
        Ok(this)
    }

    async fn add(&mut self, conn: &mut Conn, targets: Vec<Target<'a>>) -> Result<(), Error> {
        let mut rows = Rows::default();
        for (at, (agent, id)) in targets.iter().enumerate() {
            rows.push([("at", Cell::count(at as u64)), ("agent", Cell::text(agent)), ("id", Cell::text(id))]);
        }
        let sql =
            "SELECT r.at, t.serial, t.doc FROM {rows} CROSS JOIN wakeloop_entities AS t {by entities_by_key}
                   WHERE t.agent = r.agent AND t.id = r.id {lock}";
        for (at, serial, doc) in conn.fetch_for::<(i64, i64, String)>(sql, rows).await? {
            let (agent, id) = targets[at as usize];
            self.index.insert((agent, id), self.slots.len());
            self.slots.push(Slot::of(agent, (serial, id.to_string(), doc)));
        }
        Ok(())
    }
}

async fn claim(conn: &mut Conn, Sweep { caller, due_by, limit }: &Sweep) -> Result<Due, Error> {
    let sql =
        "SELECT serial, id, doc FROM wakeloop_entities {by entities_due} WHERE agent = $1 AND due_at <= $2
               ORDER BY due_at LIMIT $3 {skip_locked}";
    let due_by = caller.clock.now().min(*due_by);
    let args = vec![Cell::text(&caller.agent), Cell::time(Some(due_by)), Cell::count(*limit as u64)];
    let rows = conn.fetch(sql, args).await?;
    let mut slots = Vec::from_iter(rows.into_iter().map(|row| Slot::of(&caller.agent, row)));

    let mut needs = BTreeSet::new();
    for (at, slot) in slots.iter().enumerate() {
        let Ok(dossier) = &slot.dossier else { continue };
        needs.extend(Begin::needs(&dossier.entity, &caller.policy).into_iter().map(|need| (at, need)));
    }
    load::records(conn, &mut slots, needs).await?;
    let shared = Slot::find(conn, &caller.agent, &Id::shared()).await?;
    let shared = shared.map_or_else(|| Ok(unused_dossier()), |slot| slot.dossier);

    let (mut due, setting) = (Due::default(), caller.setting());
    for slot in &mut slots {
        match (
            slot.dossier.as_mut().map_err(|damaged| damaged.clone()),
            shared.as_ref().map_err(Clone::clone),
        ) {
            (Ok(dossier), Ok(shared)) => due.claims.push(Begin::apply(dossier, shared, setting)),
            (Err(damaged), _) | (_, Err(damaged)) => {
                due.damaged.push(damaged);
                let args = vec![Cell::time(Some(setting.now.plus(PUT_OFF))), Cell::count(slot.serial)];
                conn.fetch::<()>("UPDATE wakeloop_entities SET due_at = $1 WHERE serial = $2", args).await?;
            }
        }
    }
    save::changes(conn, &mut slots).await?;
    due.next = load::next_due(conn, &caller.agent).await?;
    Ok(due)
}
