//! Doing what participants ask for, within the run's budgets and once across attempts.

use serde_json::Value;

use super::Bus;
use crate::compose::check_names;
use crate::domain::Invalid;
use crate::domain::action::MAX_ARGUMENTS;
use crate::domain::text::check_json;
use crate::team::job::{Job, Petition};
use crate::team::seat::{Seat, verdict};
use crate::team::turn::Ask;
use crate::team::{Kind, USER};

impl Bus<'_> {
    /// If any of it is a mistake, none is done.
    pub(super) fn grant(&mut self, at: usize, asked: Vec<(String, Ask)>) -> Result<(), Invalid> {
        let mut names = Vec::from_iter(self.seats.iter().map(|seat| &*seat.name).chain([USER]));
        for (_, ask) in &asked {
            match ask {
                Ask::Invite(name, _) => names.push(name),
                Ask::Start(Job::Call(_, call)) => check_arguments(&call.arguments)?,
                _ => {}
            }
        }
        check_names(names)?;

        let from = self.seats[at].name.clone();
        for (id, ask) in asked {
            let is_known = self.log.number_of(&id).is_some();
            match ask {
                Ask::Post(kind) if is_known || self.has_room(1) => _ = self.log.post(id, &from, kind),
                Ask::Invite(name, participant) if is_known || self.has_room(1) => {
                    let joined = self.log.post(id, &name, Kind::Joined);
                    self.seats.push(Seat::new(&name, &self.wake, participant, joined));
                }
                Ask::Start(job) if !self.log.has_ended(&id) => self.take_on(at, id, job),
                _ => {}
            }
        }
        Ok(())
    }

    fn take_on(&mut self, at: usize, id: String, job: Job) {
        let event = if let Job::Call(_, call) = &job {
            let (kind, known) = (Kind::Call(call.clone()), self.log.number_of(&id));
            // The guards judge what is in the log, so a call that has changed since the crash goes there again.
            let known = known.filter(|number| self.log.entries[*number].event.kind == kind);
            if known.is_none() && !self.has_room(2) {
                return;
            }
            let id = if self.log.number_of(&id).is_some() { self.fresh_id(at) } else { id.clone() };
            Some(known.unwrap_or_else(|| self.log.post(id, &self.seats[at].name, kind)))
        } else if self.has_room(1) && self.may_think() {
            None
        } else {
            return;
        };
        self.owed += 1;
        match job {
            Job::Infer(..) => self.start(at, id, job),
            _ => self.seats[at].line.push_back((id, job, event)),
        }
    }

    /// Puts an action from within a job before everyone, as a call.
    pub(super) fn hear(&mut self, mut petition: Petition) {
        if let Err(invalid) = check_arguments(&petition.call.arguments) {
            _ = petition.verdict.send(Err(invalid.to_string()));
        } else if self.has_room(2) {
            petition.call.id = self.fresh_id(petition.seat);
            let (id, from) = (petition.call.id.clone(), &self.seats[petition.seat].name);
            let event = self.log.post(id, from, Kind::Call(petition.call.clone()));
            self.owed += 1;
            self.petitions.push((event, petition));
        } else {
            _ = petition.verdict.send(Err("the team is at its budget".into()));
        }
    }

    pub(super) fn judge_petitions(&mut self) {
        for (event, petition) in std::mem::take(&mut self.petitions) {
            let Some(verdict) = verdict(&self.seats, event) else {
                self.petitions.push((event, petition));
                continue;
            };
            self.owed -= 1;
            if let Err(why) = &verdict {
                let refused = Kind::Result(petition.call, Err(format!("Not done: {why}")));
                self.log.post(self.fresh_id(petition.seat), &self.seats[petition.seat].name, refused);
            }
            _ = petition.verdict.send(verdict);
        }
    }

    /// For an event that no handler will ask for again.
    fn fresh_id(&self, at: usize) -> String {
        format!("{}/{}", self.seats[at].name, self.log.entries.len())
    }

    /// Once one thing has not fitted, nothing does, since it may have depended on that.
    fn has_room(&mut self, events: usize) -> bool {
        if self.log.entries.len() + self.owed + events > self.team.max_events {
            self.spent.get_or_insert_with(|| format!("its budget of {} events", self.team.max_events));
            self.is_full = true;
        }
        !self.is_full
    }

    fn may_think(&mut self) -> bool {
        self.model_calls += 1;
        if self.model_calls > self.team.max_model_calls {
            self.spent = Some(format!("its budget of {} model calls", self.team.max_model_calls));
        }
        self.spent.is_none()
    }
}

/// The journal must be able to read them back.
fn check_arguments(arguments: &Value) -> Result<(), Invalid> {
    check_json("a call's arguments", arguments, MAX_ARGUMENTS)
}
