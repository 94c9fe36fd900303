//! What an agent was told and did in a wake, whether that is over or not.

use crate::domain::Usage;
use crate::domain::entity::Entity;
use crate::domain::event::Kind;
use crate::domain::wake::{Detail, Move, Underway};
use crate::kernel::{Entry, Record};
use crate::server::feed::Feed;
use crate::store::Scope;

/// One reply of a model, and the moves that it led to.
pub(super) struct Step<'a> {
    /// The model's name, if it is known, and what the call used. An agent with a model of its own tells neither.
    pub(super) reply: Option<(&'a str, Usage)>,
    pub(super) moves: &'a [Move],
}

pub(super) fn steps(moves: &[Move]) -> Vec<Step<'_>> {
    let chunks = moves.chunk_by(|_, next| !matches!(next, Move::Replied { .. }));
    Vec::from_iter(chunks.map(|chunk| match chunk {
        [Move::Replied { model, usage }, moves @ ..] => Step { reply: Some((model, *usage)), moves },
        moves => Step { reply: None, moves },
    }))
}

/// The wake that an entity is in, so far. Only a kernel leaves a trace for other processes to read.
pub(super) fn so_far(
    feed: &Feed,
    scope: &Scope,
    entity: &Entity,
    underway: &Underway,
    runs: &[Record],
) -> Detail {
    from_feed(feed, scope, entity, underway).unwrap_or_else(|| from_journal(runs))
}

/// `None` unless this process has briefed the agent in the current attempt.
fn from_feed(feed: &Feed, scope: &Scope, entity: &Entity, underway: &Underway) -> Option<Detail> {
    let (log, mut detail) = (feed.log.borrow(), Detail::default());
    let newest_first = log.after(0).rev().map(|(_, event)| event).filter(|event| {
        event.wake == Some(entity.wakes)
            && event.entity.as_ref() == Some(&entity.id)
            && event.agent == *scope.agent()
            // An entity that was forgotten may have had a wake with this number.
            && event.at >= entity.created_at
    });
    for event in newest_first {
        match &event.kind {
            Kind::Moved(step) => detail.moves.push(step.clone()),
            Kind::Briefed(input) => detail.input = input.to_string(),
            Kind::WakeBegan { attempt, .. } => {
                detail.moves.reverse();
                return (*attempt == underway.attempt && !detail.input.is_empty()).then_some(detail);
            }
            _ => {}
        }
    }
    None
}

fn from_journal(runs: &[Record]) -> Detail {
    let mut detail = Detail::default();
    let runs = runs.iter().map(|run| &run.state);
    for (run, entry) in runs.flat_map(|run| run.turn().iter().map(move |entry| (run, entry))) {
        match entry {
            Entry::Began(opening) => detail.input.clone_from(&opening.task.text),
            Entry::Thought(thought) => {
                detail.moves.push(Move::Replied { model: String::new(), usage: thought.reply.usage });
                let said = Some(thought.text.clone()).filter(|text| !text.is_empty());
                detail.moves.extend(said.map(|text| Move::Said { text }));
            }
            Entry::Observed(seen) => {
                detail.moves.extend(run.call(seen.call).map(|made| seen.as_move(made.call)))
            }
            _ => {}
        }
    }
    detail
}
