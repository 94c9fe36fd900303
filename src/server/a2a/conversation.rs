//! A context's tasks, and the changes that callers and wakes make to them. Nothing here does I/O.

use a2a::{A2AError, TaskState, error_code};
use serde::{Deserialize, Serialize};

use super::briefing;
use super::refusal::{Refusal, no_such_task};
use super::task::{Line, Task};
use crate::domain::action::{Finding, MAX_ANSWER, Status};
use crate::domain::mandate::Mandate;
use crate::domain::step::{DecideIfOpen, Rule as _, Setting};
use crate::domain::text::check_size;
use crate::domain::wake::Trigger;
use crate::domain::{Dossier, Error};
use crate::server::problem::Problem;

const MAX_OPEN: usize = 10;
const MAX_LINES: usize = 40;
/// Beyond either, the oldest tasks that have ended are dropped.
const MAX_TASKS: usize = 100;
const MAX_BYTES: usize = 1 << 20;

/// Oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Conversation(pub(super) Vec<Task>);

impl Conversation {
    pub(super) fn task(&mut self, id: &str) -> Result<&mut Task, A2AError> {
        self.0.iter_mut().find(|task| task.id == id).ok_or_else(|| no_such_task(id))
    }

    /// Adds a task and asks for a wake, unless this line has made one before.
    pub(super) fn submit(
        &mut self,
        line: &Line,
        mandate: Option<Mandate>,
        dossier: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<Task, Refusal> {
        let id = format!("{}/{}", dossier.entity.id, line.digest());
        if let Ok(task) = self.task(&id) {
            return task.has(line).map(|_| task.clone());
        }
        if dossier.entity.stopped {
            return Err(A2AError::unsupported_operation("this context was stopped").into());
        }
        if self.0.iter().filter(|task| !task.state.is_terminal()).count() >= MAX_OPEN {
            return Err(
                Problem::too_many(format!("this context has {MAX_OPEN} tasks that have not ended")).into()
            );
        }
        self.make_room();
        let mut task = Task { id, lines: vec![line.clone()], mandate, ..Task::default() };
        task.enter(TaskState::Submitted, "", setting.now);
        self.0.push(task.clone());
        dossier.entity.inbox.full_at = None;
        dossier.entity.ask(Trigger::Call, setting.policy, setting.now);
        Ok(task)
    }

    /// Takes a line as the answer to a task's questions. A mandate renews the task's.
    pub(super) fn answer(
        &mut self,
        id: &str,
        line: &Line,
        mandate: Option<Mandate>,
        dossier: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<Task, Refusal> {
        let task = self.task(id)?;
        if task.has(line)? {
            return Ok(task.clone());
        }
        let why_not = match &task.state {
            TaskState::InputRequired if task.lines.len() < MAX_LINES => None,
            TaskState::InputRequired => Some("the task has too many messages: cancel it"),
            TaskState::AuthRequired => {
                Some("the task waits for a person's approval, which no message can give")
            }
            state if state.is_terminal() => Some("the task has ended: leave out its id to begin another"),
            _ => Some("the task is being worked on, and has asked nothing"),
        };
        why_not.map_or(Ok(()), |why| Err(A2AError::unsupported_operation(why)))?;
        check_size("an answer", &line.text, MAX_ANSWER).map_err(Error::from)?;

        let questions =
            task.undecided(dossier, setting.now).into_iter().filter(|it| it.status == Status::Asked);
        for id in Vec::from_iter(questions.map(|question| question.id())) {
            let (finding, by) = (Finding::Answered(line.text.clone()), line.by.clone().unwrap_or_default());
            let mut unused = Dossier::new(dossier.entity.clone());
            DecideIfOpen { id, finding, by, wake: true }.apply(dossier, &mut unused, setting)?;
        }
        let asked = Line::of_agent(format!("{id}/{}", task.lines.len()), task.note.clone());
        task.lines.extend([asked, line.clone()]);
        task.mandate = mandate.or(task.mandate.take());
        task.settle(dossier, setting.now);
        Ok(task.clone())
    }

    pub(super) fn cancel(&mut self, id: &str, by: &str, setting: Setting<'_>) -> Result<Task, Refusal> {
        let task = self.task(id)?;
        match &task.state {
            TaskState::Canceled => {}
            state if state.is_terminal() => {
                return Err(A2AError::new(error_code::TASK_NOT_CANCELABLE, "the task has ended").into());
            }
            _ => task.enter(TaskState::Canceled, &format!("cancelled by {by}"), setting.now),
        }
        Ok(task.clone())
    }

    /// The task of the wake that is underway: the one that an earlier attempt took, or the oldest that waits.
    pub(super) fn take(&mut self, dossier: &mut Dossier, setting: Setting<'_>) -> Option<Task> {
        let (wake, waits) = (dossier.entity.wakes, |task: &Task| task.state == TaskState::Submitted);
        // The bucket is for floods of signals. A conversation goes at its caller's pace.
        dossier.entity.inbox.full_at = None;
        let at = self.0.iter().position(|task| task.is_in(wake)).or_else(|| self.0.iter().position(waits))?;
        if !self.0[at].is_in(wake) {
            let input = briefing::input(&self.0[..at], &self.0[at], dossier);
            let task = &mut self.0[at];
            task.enter(TaskState::Working, "", setting.now);
            task.wakes.push(wake);
            (task.input, task.answer, task.requests) = (input, None, Vec::new());
        }
        if self.0.iter().any(waits) {
            dossier.entity.ask(Trigger::Call, setting.policy, setting.now);
        }
        Some(self.0[at].clone()).filter(|task| task.state == TaskState::Working)
    }

    fn make_room(&mut self) {
        let size = |task: &Task| {
            let lines = task.lines.iter().map(|line| line.text.len()).sum::<usize>();
            lines + task.note.len() + task.answer.as_ref().map_or(0, String::len)
        };
        while (self.0.len() >= MAX_TASKS || self.0.iter().map(size).sum::<usize>() > MAX_BYTES)
            && let Some(oldest) = self.0.iter().position(|task| task.state.is_terminal())
        {
            self.0.remove(oldest);
        }
    }
}

impl Task {
    /// Whether it has been sent this line before.
    fn has(&self, line: &Line) -> Result<bool, Refusal> {
        match self.lines.iter().find(|it| it.id == line.id && it.by == line.by && it.key == line.key) {
            Some(earlier) if earlier != line => {
                Err(A2AError::invalid_params("another message has had this `messageId`").into())
            }
            earlier => Ok(earlier.is_some()),
        }
    }
}
