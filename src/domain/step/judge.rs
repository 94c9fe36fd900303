//! Whether an action may run.

use super::Setting;
use crate::domain::action::{
    Action, ActionRecord, Cap, Counter, Denial, Effect, Person, REPEAT_WINDOW, Span, Status,
};
use crate::domain::clock::{Moment, human};
use crate::domain::mandate::{LinkId, Mandate};
use crate::domain::wake::Underway;
use crate::domain::{Digest, Dossier, Invalid};

/// How many requests one entity may have waiting for a person.
const MAX_REQUESTS: usize = 100;

/// An action, and all that bears on it.
#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub(super) action: &'a Action,
    pub(super) fingerprint: Digest,
    pub(super) invalid: Option<&'a Invalid>,
    pub(super) revoked: &'a [LinkId],
    /// `Some` in a dry run, with the wake's number if that is a preview.
    pub(super) pretence: Option<Option<u64>>,
    pub(super) underway: &'a Underway,
    pub(super) dossier: &'a Dossier,
    pub(super) shared: &'a Dossier,
    pub(super) setting: Setting<'a>,
}

pub(super) struct Ruling<'a> {
    pub(super) status: Status,
    /// The newest action with the same fingerprint that still matters.
    pub(super) earlier: Option<&'a ActionRecord>,
    pub(super) leave: Option<Leave<'a>>,
    /// The action's own, or else that of the approved request that it carries out.
    pub(super) mandate: Option<&'a Mandate>,
    pub(super) overrode: Vec<Denial>,
}

/// An earlier action that lets this one past soft holds and the need for approval.
#[derive(Clone, Copy)]
pub(super) enum Leave<'a> {
    /// Its outcome is unknown, and it is safe to send again.
    Retry(&'a ActionRecord),
    /// A person approved it.
    Grant(&'a ActionRecord),
}

/// What the same action's past says about this one.
enum Precedent<'a> {
    Replay(u64),
    Leave(Leave<'a>),
    Objection(Denial),
}

impl<'a> Case<'a> {
    pub(super) fn rule(self) -> Ruling<'a> {
        let Self { action, dossier, setting, .. } = self;
        let pretended = self.pretence.map(|preview| self.fingerprint.in_pretence(preview));
        let holds = |record: &ActionRecord| {
            record.holds().is_some_and(|it| it == self.fingerprint || Some(it) == pretended)
        };
        let holders = dossier.actions.iter().rev().filter(|it| holds(it) && !it.has_lapsed(setting.now));
        let (earlier, precedent) = holders.filter_map(|it| Some((it, self.precedent(it)?))).next().unzip();
        let granted = earlier.filter(|_| matches!(precedent, Some(Precedent::Leave(Leave::Grant(_)))));
        let mandate = action.mandate.as_ref().or(granted.and_then(|request| request.mandate.as_ref()));
        let ruling = |status| Ruling { status, earlier, mandate, leave: None, overrode: Vec::new() };
        if let Some(invalid) = self.invalid {
            return ruling(Status::Denied(Denial::Invalid { problem: invalid.to_string() }));
        }
        let tool = (action.person != Some(Person::Answer)).then_some(&*action.kind);
        if let Some(Err(refused)) = mandate.map(|it| it.covers(setting.agent, &dossier.entity.id, tool)) {
            return ruling(Status::Denied(refused.into()));
        }

        let (leave, mut objections) = match precedent {
            Some(Precedent::Replay(number)) => return ruling(Status::Replayed(number)),
            Some(Precedent::Leave(leave)) => (Some(leave), Vec::new()),
            Some(Precedent::Objection(denial)) => (None, vec![denial]),
            None => (None, Vec::new()),
        };
        // After the precedent, so that what was done before a delegation ended is not reported as not done.
        objections.extend(
            mandate
                .and_then(|it| it.stands(setting.policy, setting.now, self.revoked).err())
                .map(Denial::from),
        );
        objections.extend(self.limits(leave));
        if leave.is_none() {
            objections.extend(self.reworded());
            objections.extend(action.hold.clone().map(|why| Denial::Held { why }));
        }
        let (soft, hard): (Vec<_>, Vec<_>) = objections.into_iter().partition(Denial::is_soft);
        let binding = leave.is_none() && action.override_reason.is_none();
        if let Some(denial) = hard.first().or(soft.first().filter(|_| binding)) {
            return ruling(Status::Denied(denial.clone()));
        }

        let status = match (self.pretence, action.person.filter(|_| leave.is_none())) {
            (Some(Some(_)), _) => Status::Previewed,
            (Some(None), _) => Status::DryRun,
            (None, Some(Person::Approval)) => Status::Pending,
            (None, Some(Person::Answer)) => Status::Asked,
            (None, None) => Status::Running,
        };
        Ruling { leave, overrode: soft, ..ruling(status) }
    }

    fn precedent(self, earlier: &'a ActionRecord) -> Option<Precedent<'a>> {
        let (Action { rules, arguments, bound, person, hold, .. }, now) = (self.action, self.setting.now);
        let (action, ago) = (earlier.number, now.past(earlier.at));
        let exactly =
            Digest::of_json(&earlier.arguments) == Digest::of_json(arguments) && earlier.bound == *bound;
        let decided_lately = earlier.resolution.as_ref().is_some_and(|it| now.past(it.at) < REPEAT_WINDOW);
        // A retry passes soft holds and inherits an approval, which is right only for the same arguments.
        let may_retry = match earlier.approval {
            Some(_) => exactly,
            None => person.is_none() && (exactly || hold.is_none()),
        };
        let objection = match earlier.effect() {
            Effect::Done(_) | Effect::Pretended if earlier.wake == self.dossier.entity.wakes => {
                return Some(Precedent::Replay(action));
            }
            Effect::Done(_) | Effect::Pretended if ago < rules.repeat_window => Denial::Repeat {
                earlier: earlier.brief().to_string(),
                ago: human(ago),
                soft: !rules.repeat_is_hard,
            },
            Effect::Running => Denial::InFlight { action },
            Effect::Unknown if rules.idempotent && may_retry => {
                return Some(Precedent::Leave(Leave::Retry(earlier)));
            }
            Effect::Unknown => Denial::Unresolved { action, wake: earlier.wake },
            Effect::Waiting => Denial::AlreadyAsked { action },
            Effect::Granted if exactly => return Some(Precedent::Leave(Leave::Grant(earlier))),
            Effect::Granted => Denial::NotAsApproved { action },
            Effect::Rejected if decided_lately => Denial::Rejected { action },
            Effect::Answered(_) if decided_lately => return Some(Precedent::Replay(action)),
            Effect::None | Effect::Done(_) | Effect::Pretended | Effect::Rejected | Effect::Answered(_) => {
                return None;
            }
        };
        Some(Precedent::Objection(objection))
    }

    /// The pause, and every cap that is full.
    fn limits(self, leave: Option<Leave<'_>>) -> impl Iterator<Item = Denial> {
        let Self { action, underway, dossier, shared, setting, .. } = self;
        let bounds = dossier.entity.bounds(setting.policy);
        let paused =
            (dossier.entity.paused || shared.entity.paused) && !matches!(self.pretence, Some(Some(_)));
        let for_goal = action.goal.as_ref().map(|goal| underway.ran_by_goal.get(goal).copied().unwrap_or(0));
        let requests = || dossier.actions.iter().filter(|it| it.effect() == Effect::Waiting).count();
        let standing = [
            paused.then_some(Denial::Paused),
            (underway.ran >= bounds.actions_per_wake)
                .then_some(Denial::WakeCap { limit: bounds.actions_per_wake }),
            for_goal
                .filter(|ran| *ran >= bounds.actions_per_goal)
                .map(|_| Denial::GoalCap { limit: bounds.actions_per_goal }),
            (action.person.is_some() && leave.is_none() && requests() >= MAX_REQUESTS)
                .then_some(Denial::TooManyRequests { limit: MAX_REQUESTS }),
        ];
        // A retry's window counted it the first time.
        let counts = move |cap: &&Cap| !matches!((leave, cap.span), (Some(Leave::Retry(_)), Span::Window(_)));
        let full = action.rules.caps.iter().filter(counts).filter(move |cap| self.count(cap) >= cap.limit);
        standing
            .into_iter()
            .flatten()
            .chain(full.map(|cap| Denial::Cap { cap: cap.to_string(), soft: cap.soft }))
    }

    /// A dry run or a preview counts live actions and its own. A live action counts only live ones.
    fn count(self, cap: &Cap) -> u32 {
        let counter = cap.counter(self.action, self.fingerprint);
        let in_this_wake = self.underway.ran_by_cap.get(&counter.key).copied().unwrap_or(0);
        let tallies = counted_in(&counter, &self.dossier.tallies, &self.shared.tallies);
        let in_window = |key| tallies.get(&key).map_or(0, |tally| tally.count(self.setting.now));
        match (counter.span, self.pretence) {
            (Span::Wake | Span::Goal, _) => in_this_wake,
            (Span::Window(_), None) => in_window(counter.key),
            (Span::Window(_), Some(None)) => {
                in_window(counter.key) + in_window(counter.key.in_pretence(None))
            }
            (Span::Window(_), Some(Some(_))) => in_window(counter.key) + in_this_wake,
        }
    }

    /// An action of the same type whose author never learned, or has forgotten, that it was taken.
    ///
    /// Code that retraces its steps asks for each action again in the same words, which accounts for it.
    /// Actions on different subjects are never taken for one another.
    fn reworded(self) -> Option<Denial> {
        let Self { action, underway, dossier: Dossier { entity, actions, .. }, setting, .. } = self;
        let forgotten = |it: &ActionRecord| match it.wake == entity.wakes {
            true => it.attempt < underway.attempt,
            false => action.by_model && entity.unfinished_from.is_some_and(|first| it.number >= first),
        };
        let lately = |it: &ActionRecord| it.wake == entity.wakes || setting.now.past(it.at) < REPEAT_WINDOW;
        let retraced = |it: &ActionRecord| {
            let ours =
                |later: &&ActionRecord| later.wake == entity.wakes && later.attempt == underway.attempt;
            actions.iter().rev().take_while(ours).any(|later| later.fingerprint == it.fingerprint)
        };
        let alike = |it: &&ActionRecord| {
            let told_apart = it.subject.is_some() && action.subject.is_some();
            it.kind == action.kind && it.fingerprint != self.fingerprint && !told_apart && lately(it)
        };
        let earlier = actions.iter().filter(alike).rfind(|it| match it.effect() {
            // A model that is refused the same words is apt to try others.
            Effect::Unknown if action.by_model => true,
            Effect::Unknown | Effect::Done(_) | Effect::Waiting => forgotten(it) && !retraced(it),
            _ => false,
        });
        earlier.map(|earlier| Denial::Reworded { earlier: earlier.brief().to_string() })
    }
}

/// The entity's tallies or the agent's, whichever hold this count.
pub(super) fn counted_in<T>(counter: &Counter, own: T, shared: T) -> T {
    if counter.shared { shared } else { own }
}
