//! Beginning the wake of a call from outside the loop.

use super::{Begin, BeginIfFree, Rule, Setting, Shared};
use crate::domain::entity::Entity;
use crate::domain::visit::MAX_REFUSED;
use crate::domain::wake::Claim;
use crate::domain::{Dossier, Error, Invalid, Need, Policy};

/// Begins a direct wake that goes on from the counts of the entity's visit. It creates no entity,
/// and undoes no stop.
#[derive(Clone, Copy)]
pub(crate) struct BeginVisitIfFree;

impl Rule for BeginVisitIfFree {
    type Answer = Claim;

    fn needs(&self, entity: &Entity, policy: &Policy) -> Vec<Need> {
        Begin::needs(entity, policy)
    }

    fn shared(&self, _: &Policy) -> Shared {
        Shared::Read
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        shared: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<Claim, Error> {
        Invalid::unless(!dossier.entity.stopped, "the entity", "started again by a person first")?;
        let length = dossier.entity.cadence(setting.policy).min();
        let mut visit = dossier.entity.visit.as_deref().cloned().unwrap_or_default().at(setting.now, length);
        if visit.is_flooded() {
            return Err(Error::Full { what: "refused calls", limit: MAX_REFUSED as usize });
        }
        let claim = BeginIfFree::direct(None).apply(dossier, shared, setting)?;
        visit.lend(claim.lease.wake, dossier.entity.held_by(&claim.lease)?);
        let held = visit.held();
        dossier.entity.visit = Some(visit.into());
        // Each call brings its own mandate, and must not get that of a wake which was interrupted.
        Ok(Claim { held, mandate: None, ..claim })
    }
}
