//! Between the protocol's types and ours.

use a2a::{
    A2AError, Artifact, Message, Part, PartContent, Role, StreamResponse, TaskArtifactUpdateEvent, TaskState,
    TaskStatus, TaskStatusUpdateEvent, error_code,
};

use super::refusal::Refusal;
use super::task::{Line, Task, context_of};
use crate::domain::clock::Timestamp;
use crate::domain::text::{check_name, check_size};
use crate::domain::{Digest, Invalid};
use crate::server::access::Caller;

const MAX_MESSAGE: usize = 64_000;

impl Line {
    pub(super) fn read(message: &Message, caller: &Caller) -> Result<Self, Refusal> {
        check_name("the `messageId`", &message.message_id)?;
        Invalid::unless(message.role == Role::User, "the message's role", "ROLE_USER")?;
        let texts = message.parts.iter().map(|part| match &part.content {
            PartContent::Text(text) => Ok(text.clone()),
            PartContent::Data(data) => Ok(data.to_string()),
            PartContent::Raw(_) | PartContent::Url(_) => {
                Err(A2AError::new(error_code::CONTENT_TYPE_NOT_SUPPORTED, "send text or data, and no files"))
            }
        });
        let text = texts.collect::<Result<Vec<_>, _>>()?.join("\n");
        check_size("the message", &text, MAX_MESSAGE)?;
        if text.trim().is_empty() {
            return Err(Invalid::Empty { what: "the message" }.into());
        }
        let key = caller.mandate.as_ref().and_then(|it| it.parties().last()).map(|party| party.key);
        Ok(Self { id: message.message_id.clone(), by: Some(caller.name().into()), key, text })
    }
}

impl Task {
    /// With its latest `history` messages, or all.
    pub(super) fn shown(&self, history: Option<usize>) -> a2a::Task {
        let lines = self.lines.iter().skip(history.map_or(0, |kept| self.lines.len().saturating_sub(kept)));
        a2a::Task {
            id: self.id.clone(),
            context_id: context_of(&self.id).into(),
            status: self.status(&self.note, self.since),
            artifacts: self.artifact().map(|artifact| vec![artifact]),
            history: (history != Some(0)).then(|| lines.map(|line| self.message(line)).collect()),
            metadata: None,
        }
    }

    /// To its caller, a task that has begun is at work between its wakes too.
    pub(super) fn shown_state(&self) -> TaskState {
        let goes_on = self.state == TaskState::Submitted && !self.wakes.is_empty();
        if goes_on { TaskState::Working } else { self.state.clone() }
    }

    pub(super) fn status_update(&self, note: &str, at: Timestamp) -> StreamResponse {
        StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
            task_id: self.id.clone(),
            context_id: context_of(&self.id).into(),
            status: self.status(note, at),
            metadata: None,
        })
    }

    pub(super) fn artifact_update(&self) -> Option<StreamResponse> {
        Some(StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
            task_id: self.id.clone(),
            context_id: context_of(&self.id).into(),
            artifact: self.artifact()?,
            append: None,
            last_chunk: Some(true),
            metadata: None,
        }))
    }

    fn status(&self, note: &str, at: Timestamp) -> TaskStatus {
        let id = Digest::of_text(&format!("{} {at} {note}", self.id)).to_string();
        TaskStatus {
            state: self.shown_state(),
            message: (!note.is_empty()).then(|| self.message(&Line::of_agent(id, note.into()))),
            timestamp: at.to_string().parse().ok(),
        }
    }

    fn artifact(&self) -> Option<Artifact> {
        let answer = self.answer.as_ref().filter(|_| self.state == TaskState::Completed)?;
        Some(Artifact {
            artifact_id: "answer".into(),
            name: Some("answer".into()),
            description: None,
            parts: vec![Part::text(answer)],
            metadata: None,
            extensions: None,
        })
    }

    fn message(&self, Line { id, by, text, .. }: &Line) -> Message {
        Message {
            message_id: id.clone(),
            context_id: Some(context_of(&self.id).into()),
            task_id: Some(self.id.clone()),
            ..Message::new(if by.is_some() { Role::User } else { Role::Agent }, vec![Part::text(text)])
        }
    }
}
