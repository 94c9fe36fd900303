use std::ops::Range;

use super::{DetailHashes, Fault, Problem, Receipt, Trust, VERSION, Verified, hash_action, hash_wake};
use crate::domain::action::{ActionRecord, Status};
use crate::domain::entity::Entity;
use crate::domain::wake::WakeRecord;
use crate::domain::{Digest, Id};

impl Fault {
    fn of(wake: u64, problem: Problem) -> Self {
        Self { wake, action: None, problem }
    }
}

/// Walks a chain from its oldest wake, a record at a time. Any number in it may be false, so none overflows.
pub(crate) struct Verifier<'a> {
    trust: &'a Trust,
    agent: &'a Id,
    entity: &'a Entity,
    /// The rows of the audit trail that the receipts so far cover.
    covered: Range<u64>,
    head: Option<Link>,
}

struct Link {
    receipt: Receipt,
    hash: Digest,
    signed: bool,
    /// Whether it names another receipt than the one before it.
    astray: bool,
}

impl<'a> Verifier<'a> {
    pub(crate) fn new(trust: &'a Trust, agent: &'a Id, entity: &'a Entity) -> Result<Self, Fault> {
        let oldest = entity.ledger.oldest_wake;
        let witnessed = trust.witnessed.map(|(wake, _)| wake).filter(|wake| wake.saturating_add(1) < oldest);
        let required = trust.kept_from.map(|wake| wake.max(1)).filter(|wake| *wake < oldest);
        match required.into_iter().chain(witnessed).min() {
            Some(wake) => Err(Fault::of(wake, Problem::Removed)),
            None => Ok(Self { trust, agent, entity, covered: 1..1, head: None }),
        }
    }

    /// The numbers of the wakes that must be there.
    pub(crate) fn wakes(&self) -> Range<u64> {
        wakes_of(self.entity)
    }

    /// The numbers of the actions that the wakes so far cover.
    pub(crate) fn covered(&self) -> Range<u64> {
        self.covered.clone()
    }

    /// Checks what was found in the next wake's place, and returns the numbers of its actions.
    pub(crate) fn wake(
        &mut self,
        number: u64,
        found: Result<&WakeRecord, Problem>,
    ) -> Result<Range<u64>, Fault> {
        self.blame(found.ok().and_then(|record| record.receipt.as_ref()?.previous))?;
        let mut link = found.and_then(|record| self.link(record)).map_err(|it| Fault::of(number, it))?;
        let Receipt { previous, first_action, ref actions, .. } = link.receipt;
        let rows = first_action..first_action.saturating_add(actions.len() as u64);
        let witnessed = self.trust.witnessed.filter(|(wake, _)| wake.saturating_add(1) == number);
        let before = self.head.as_ref().map(|head| head.hash).or(witnessed.map(|(_, hash)| hash));
        link.astray = before.is_some() && previous != before;
        if self.head.is_none() && number > 1 {
            self.covered = first_action..first_action;
        }
        if first_action != self.covered.end && !link.astray {
            return Err(Fault::of(number, Problem::Altered));
        }
        let to_check = if link.astray { 0..0 } else { rows.clone() };
        (self.covered.end, self.head) = (rows.end, Some(link));
        Ok(to_check)
    }

    /// Names the altered side of a broken link: the earlier, if a key or `next` vouches for the later.
    fn blame(&self, next: Option<Digest>) -> Result<(), Fault> {
        let Some(Link { receipt, hash, signed, astray: true }) = &self.head else { return Ok(()) };
        let vouched_for = *signed || next == Some(*hash);
        Err(Fault::of(receipt.wake.saturating_sub(vouched_for.into()), Problem::Altered))
    }

    fn link(&self, record: &WakeRecord) -> Result<Link, Problem> {
        let (Some(receipt), Some(detail)) = (&record.receipt, &record.detail) else {
            return Err(Problem::Altered);
        };
        let (body, Trust { keys, signed_from, witnessed, .. }) = (receipt.body(), self.trust);
        let hash = Digest::of_text(&body);
        let signed = receipt.signature.is_some_and(|it| keys.iter().any(|key| key.signed(&body, &it)));
        let must_be_signed = record.number >= *signed_from || record.number == self.wakes().end - 1;
        if (&receipt.agent, &receipt.entity, receipt.wake) != (self.agent, &self.entity.id, record.number) {
            Err(Problem::Reordered)
        } else if (receipt.version, receipt.record, receipt.detail)
            != (VERSION, hash_wake(record), DetailHashes::of(detail))
            || witnessed.is_some_and(|(wake, seen)| wake == record.number && seen != hash)
        {
            Err(Problem::Altered)
        } else if !keys.is_empty() && must_be_signed && !signed {
            Err(Problem::Untrusted)
        } else {
            Ok(Link { receipt: Receipt::clone(receipt), hash, signed, astray: false })
        }
    }

    /// Checks what was found in the place of one of the last wake's actions.
    pub(crate) fn action(&self, number: u64, found: Result<&ActionRecord, Problem>) -> Result<(), Fault> {
        let Some(Link { receipt, .. }) = &self.head else { return Ok(()) };
        let hash = receipt.actions.get((number - receipt.first_action) as usize);
        let problem = match found {
            Ok(row) if hash == Some(&hash_action(row)) && !is_resolved_without_cause(row) => return Ok(()),
            Ok(_) => Problem::Altered,
            Err(problem) => problem,
        };
        Err(Fault { wake: receipt.wake, action: Some(number), problem })
    }

    /// Checks that neither end of the chain is missing, and that the records outside it have a reason to be.
    ///
    /// `latest` is the entity as of those records. It may have gone on since the walk began.
    pub(crate) fn finish<'r>(
        self,
        latest: &Entity,
        other_wakes: impl IntoIterator<Item = &'r WakeRecord>,
        other_actions: impl IntoIterator<Item = &'r ActionRecord>,
    ) -> Result<Verified, Fault> {
        let (Entity { ledger, underway, actions, .. }, wakes) = (self.entity, self.wakes());
        self.blame(ledger.head)?;
        let oldest_kept = self.head.as_ref().map_or(1, |head| head.receipt.oldest_kept);
        let next_action = underway.as_ref().map_or(actions.saturating_add(1), |it| it.first_action);
        let since = wakes.end..wakes_of(latest).end;
        let stray_wake = other_wakes.into_iter().find(|wake| !since.contains(&wake.number));
        let stray_action = other_actions.into_iter().find(|&&ActionRecord { wake, number, .. }| {
            let spared = (1..wakes.start).contains(&wake) && (1..self.covered.start).contains(&number);
            let later = (wakes.end..=latest.wakes).contains(&wake)
                && (self.covered.end..=latest.actions).contains(&number);
            !spared && !later
        });

        if oldest_kept < wakes.start {
            Err(Fault::of(oldest_kept, Problem::Removed))
        } else if let Some(stray) = stray_wake {
            Err(Fault::of(stray.number, Problem::Added))
        } else if let Some(stray) = stray_action {
            Err(Fault { wake: stray.wake, action: Some(stray.number), problem: Problem::Added })
        } else if self.trust.witnessed.is_some_and(|(wake, _)| wake >= wakes.end)
            || next_action > self.covered.end
        {
            Err(Fault::of(wakes.end, Problem::Removed))
        } else if self.head.as_ref().map(|head| head.hash) != ledger.head || next_action < self.covered.end {
            Err(Fault::of(wakes.end - 1, Problem::Altered))
        } else {
            Ok(Verified {
                wakes: wakes.end.saturating_sub(wakes.start),
                head: self.head.map(|head| head.receipt),
            })
        }
    }
}

/// The finished wakes that an entity says it has kept.
fn wakes_of(entity: &Entity) -> Range<u64> {
    let finished = entity.wakes.saturating_sub(entity.underway.is_some().into());
    entity.ledger.oldest_wake..finished.saturating_add(1)
}

/// No hash covers a resolution, so one must not be able to overrule a status that left nothing open.
fn is_resolved_without_cause(row: &ActionRecord) -> bool {
    row.resolution.is_some() && !row.is_request() && !matches!(row.status, Status::Unknown(_))
}
