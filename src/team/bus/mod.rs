//! One run of a team. The bus alone adds events, and it waits for nothing but the journal.

mod grant;
mod outcome;

use std::collections::BTreeMap;

use futures_util::StreamExt as _;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::mpsc;

use super::job::{Ended, Job, Petition};
use super::log::{Log, Sort};
use super::participant::tell;
use super::seat::{Seat, verdict};
use super::turn::MAX_TEXT;
use super::{Kind, Participant, Team, Turn, USER};
use crate::agent::{Transcript, Wake};
use crate::compose::isolated;
use crate::domain::text::{cut, describe};
use crate::domain::wake::Cause;
use crate::domain::{BoxError, Error};
use crate::govern::Failure;

/// Past this many, an action waits to hand in its petition.
const PETITIONS: usize = 16;

pub(super) struct Bus<'a> {
    team: &'a Team,
    wake: Wake,
    log: Log,
    seats: Vec<Seat>,
    running: FuturesUnordered<BoxFuture<'static, Done>>,
    desk: (mpsc::Sender<Petition>, mpsc::Receiver<Petition>),
    /// Each with the number of its event.
    petitions: Vec<(usize, Petition)>,
    /// The jobs that have not ended, for each of which room for one event is kept.
    owed: usize,
    model_calls: usize,
    /// The budget that the run has reached. No model call starts after that.
    spent: Option<String>,
    is_full: bool,
    /// Why jobs failed in this attempt, by the number of the event.
    errors: BTreeMap<usize, BoxError>,
}

enum Done {
    Handler { seat: usize, handled: Result<(Box<dyn Participant>, Box<Turn>), BoxError> },
    Job { seat: usize, id: String, sort: Sort, from_line: bool, ended: Box<Ended> },
}

impl<'a> Bus<'a> {
    pub(super) async fn open(team: &'a Team, wake: Wake) -> Result<Self, Error> {
        let (mut log, mut seats) = (Log::open(&wake).await?, Vec::new());
        for member in &team.members {
            log.post(format!("{}/joined", member.name), &member.name, Kind::Joined);
            seats.push(Seat { guards: member.guards, ..Seat::new(&member.name, &wake, (member.fresh)(), 0) });
        }
        log.post(USER.into(), USER, Kind::Message(wake.input().into()));
        Ok(Self {
            model_calls: log.entries.iter().filter(|entry| entry.ends == Some(Sort::Thought)).count(),
            team,
            wake,
            log,
            seats,
            running: FuturesUnordered::new(),
            desk: mpsc::channel(PETITIONS),
            petitions: Vec::new(),
            owed: 0,
            spent: None,
            is_full: false,
            errors: BTreeMap::new(),
        })
    }

    pub(super) async fn run(mut self) -> Result<Transcript, BoxError> {
        loop {
            self.judge_petitions();
            (0..self.seats.len()).for_each(|seat| self.advance_line(seat));
            // Nobody hears of an event, and no job starts, until all that led to it would survive a crash.
            self.log.save().await?;
            (0..self.seats.len()).for_each(|seat| self.tell_next(seat));
            tokio::select! {
                biased;
                done = self.running.next() => match done {
                    Some(Done::Handler { seat, handled }) => self.handled(seat, handled),
                    Some(Done::Job { seat, id, sort, from_line, ended }) => {
                        self.seats[seat].is_working &= !from_line;
                        self.ended(seat, &id, sort, *ended);
                    }
                    None => return self.outcome(),
                },
                Some(petition) = self.desk.1.recv() => self.hear(petition),
            }
        }
    }

    fn tell_next(&mut self, at: usize) {
        let seat = &mut self.seats[at];
        let Some(event) = self.log.entries.get(seat.next).map(|entry| entry.event.clone()) else { return };
        let Some(mut participant) = seat.participant.take() else { return };
        let failed_before = self.log.number_of(&seat.failure()).is_some();
        let mut turn = Box::new(Turn::new(&seat.name, &seat.wake, seat.next, self.team.max_events));
        let (wake, timeout, guards) = (self.wake.clone(), self.team.handler_timeout, seat.guards);
        let work = async move {
            if failed_before {
                return Err("it failed in an earlier attempt".into());
            }
            tell(&mut *participant, &mut turn, &event).await?;
            if turn.veto.is_some() && !(guards && matches!(event.kind, Kind::Call(_))) {
                return Err("only a guard can veto, and only while it handles a call".into());
            }
            Ok((participant, turn))
        };
        self.running.push(Box::pin(async move {
            Done::Handler { seat: at, handled: isolated(&wake, Some(timeout), work).await }
        }));
    }

    fn handled(&mut self, at: usize, handled: Result<(Box<dyn Participant>, Box<Turn>), BoxError>) {
        let (name, event) = (self.seats[at].name.clone(), self.seats[at].next);
        let stays = handled.and_then(|(participant, turn)| {
            let Turn { asked, veto, leaves, .. } = *turn;
            if let Some(reason) = veto {
                self.log.note_veto(&name, event, &reason);
                self.seats[at].vetoes.insert(event, reason);
            }
            self.grant(at, asked)?;
            Ok((!leaves).then_some(participant))
        });
        let participant = stays.unwrap_or_else(|error| {
            self.log.post(self.seats[at].failure(), &name, error_event(&error));
            None
        });
        let seat = &mut self.seats[at];
        if participant.is_some() {
            (seat.participant, seat.next) = (participant, event + 1);
        } else {
            seat.has_left = true;
            self.log.post(format!("{name}/left"), &name, Kind::Left);
        }
    }

    /// Starts the next in a seat's line, if the guards have passed it.
    fn advance_line(&mut self, at: usize) {
        while let Some((_, _, event)) = self.seats[at].line.front().filter(|_| !self.seats[at].is_working) {
            let Some(verdict) = event.map_or(Some(Ok(())), |event| verdict(&self.seats, event)) else {
                return;
            };
            match (self.seats[at].line.pop_front(), verdict) {
                (Some((id, Job::Call(_, call), _)), Err(why)) => {
                    let refused = Kind::Result(call, Err(format!("Not done: {why}")));
                    self.ended(at, &id, Sort::Call, Ok((refused, None)));
                }
                (Some((id, job, _)), _) => self.start(at, id, job),
                (None, _) => {}
            }
        }
    }

    fn start(&mut self, seat: usize, id: String, job: Job) {
        let sort = if matches!(job, Job::Call(..)) { Sort::Call } else { Sort::Thought };
        let from_line = !matches!(job, Job::Infer(..));
        self.seats[seat].is_working |= from_line;
        let (wake, desk) = (self.seats[seat].wake.clone(), self.desk.0.clone());
        self.running.push(Box::pin(async move {
            let ended = Box::new(job.run(&id, seat, &wake, desk).await);
            Done::Job { seat, id, sort, from_line, ended }
        }));
    }

    fn ended(&mut self, seat: usize, id: &str, sort: Sort, ended: Ended) {
        self.owed -= 1;
        let (kind, answer) = ended.unwrap_or_else(|error| {
            if Failure::of(&*error).cause == Cause::Budget {
                self.spent.get_or_insert_with(|| "the wake's budget".into());
            }
            let kind = error_event(&error);
            self.errors.insert(self.log.entries.len(), error);
            (kind, None)
        });
        self.log.end(id, sort, &self.seats[seat].name, kind, answer);
    }
}

fn error_event(error: &BoxError) -> Kind {
    Kind::Error(cut(&describe(&**error), MAX_TEXT).into())
}
