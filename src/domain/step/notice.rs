//! Taking notices out of an entity's outbox, one at a time.

use std::time::Duration;

use super::{Rule, Setting};
use crate::domain::action::{ActionRecord, Effect, Status};
use crate::domain::clock::Moment;
use crate::domain::entity::Entity;
use crate::domain::notice::{FAILING, Kind, LONGEST_PAUSE, Matter, Notice, Untold};
use crate::domain::text::{quote, quote_json};
use crate::domain::{Digest, Dossier, Error, Need, Page, Policy};

/// How long one try may take.
pub(crate) const NOTICE_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// Keeps a matter for a person to be told of, if the agent has anyone to tell.
pub(super) fn raise(entity: &mut Entity, matter: Matter, Setting { policy, now, .. }: Setting<'_>) {
    if policy.notices {
        entity.outbox.push(matter, now);
    }
}

/// Takes the oldest notice that still matters, with its number, and keeps other workers from it for one try.
pub(crate) struct TakeNoticeIfDue;

impl Rule for TakeNoticeIfDue {
    type Answer = Option<(u64, Notice)>;

    fn needs(&self, entity: &Entity, _: &Policy) -> Vec<Need> {
        let action = |untold: &Untold| match untold.matter {
            Matter::Action(number) => Some(Need::Actions(Page::only(number))),
            _ => None,
        };
        entity.outbox.waiting.iter().filter_map(action).collect()
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        _: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<Self::Answer, Error> {
        if !dossier.entity.outbox.is_due(setting.now) {
            return Ok(None);
        }
        while let Some(untold) = dossier.entity.outbox.waiting.first() {
            let taken = word(untold, dossier, setting).map(|notice| (untold.number, notice));
            let outbox = &mut dossier.entity.outbox;
            if taken.is_some() {
                let tries = outbox.tried.map_or(0, |(tries, _)| tries).saturating_add(1);
                outbox.tried = Some((tries, setting.now.plus(2 * NOTICE_TIMEOUT)));
                return Ok(taken);
            }
            outbox.waiting.remove(0);
            outbox.tried = None;
        }
        Ok(None)
    }
}

/// `None` if the matter was dealt with in the meantime.
fn word(untold: &Untold, dossier: &Dossier, Setting { agent, now, .. }: Setting<'_>) -> Option<Notice> {
    let entity = &dossier.entity;
    let (kind, text, action) = match &untold.matter {
        Matter::Action(number) => {
            let action = dossier.actions.get(number).filter(|action| !action.has_lapsed(now))?;
            let (kind, text) = about(action)?;
            (kind, format!("{text} (id {})", action.id()), Some(action.id().to_string()))
        }
        Matter::Budget(shortfall) if shortfall.resets_at > now => (Kind::Budget, shortfall.to_string(), None),
        Matter::Failures(error) if entity.failures >= FAILING => {
            let text = format!("{} wakes in a row have failed: {}", entity.failures, quote(error, 500));
            (Kind::Failures, text, None)
        }
        Matter::Parked(signal) if entity.inbox.parked > 0 => (
            Kind::Parked,
            format!("signal {signal} kept making wakes fail, and is parked until it is retried"),
            None,
        ),
        Matter::Budget(_) | Matter::Failures(_) | Matter::Parked(_) => return None,
    };
    let (born, number) = (entity.created_at.as_microsecond().to_be_bytes(), untold.number.to_be_bytes());
    let id = Digest::of(&[agent.as_bytes(), entity.id.as_bytes(), &born, &number]).to_string();
    Some(Notice {
        id: format!("notice_{}", &id[..32]),
        at: untold.at,
        agent: agent.clone(),
        entity: entity.id.clone(),
        kind,
        action,
        text: format!("[{agent} {}] {text}", entity.id),
    })
}

fn about(action: &ActionRecord) -> Option<(Kind, String)> {
    let (kind, arguments) = (quote(&action.kind, 100), quote_json(&action.arguments, 1_000));
    match (action.effect(), &action.status) {
        (Effect::Waiting, Status::Asked) => Some((Kind::Question, format!("asks {arguments}"))),
        (Effect::Waiting, _) => Some((Kind::Approval, format!("needs approval for {kind} {arguments}"))),
        (Effect::Unknown, _) => {
            Some((Kind::Unknown, format!("can't tell whether {kind} {arguments} happened")))
        }
        _ => None,
    }
}

/// Records how a try at a notice went.
pub(crate) struct SettleNotice {
    pub(crate) number: u64,
    pub(crate) told: bool,
}

impl Rule for SettleNotice {
    type Answer = ();

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, setting: Setting<'_>) -> Result<(), Error> {
        let outbox = &mut dossier.entity.outbox;
        if outbox.waiting.first().is_none_or(|oldest| oldest.number != self.number) {
            return Ok(());
        }
        if self.told {
            outbox.waiting.remove(0);
        }
        outbox.tried = outbox.tried.filter(|_| !self.told).map(|(tries, _)| {
            let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(tries - 1)).min(LONGEST_PAUSE);
            (tries, setting.now.plus(pause))
        });
        Ok(())
    }
}
