//! The protocol's methods, for one caller and one agent.

use a2a::{
    A2AError, CancelTaskRequest, GetTaskRequest, JsonRpcId, SendMessageRequest, SendMessageResponse,
    StreamResponse, SubscribeToTaskRequest, TaskState,
};
use axum::response::Response;

use super::context::Context;
use super::follower::{Follower, Replies};
use super::refusal::{Refusal, no_such_task};
use super::task::{Line, Task, context_of};
use crate::domain::mandate::Mandate;
use crate::domain::text::check_size;
use crate::domain::{Id, Invalid};
use crate::server::Role;
use crate::server::access::{Caller, forbidden};
use crate::server::api::sse;
use crate::server::app::{App, Hosted};

/// Leaves room for a task's and an action's id, and keeps them short.
const MAX_CONTEXT: usize = 256;

pub(super) struct Call<'a> {
    pub(super) app: &'a App,
    pub(super) caller: &'a Caller,
    pub(super) agent: &'a Hosted,
    pub(super) id: JsonRpcId,
}

impl Call<'_> {
    /// Unless it is told not to, it waits until the task has ended or needs someone.
    pub(super) async fn send(&self, request: SendMessageRequest) -> Result<SendMessageResponse, Refusal> {
        let settings = request.configuration.as_ref();
        let history = length(settings.and_then(|it| it.history_length))?;
        let waits = settings.and_then(|it| it.return_immediately) != Some(true);
        let _open = waits.then(|| self.caller.keep_open()).transpose()?;
        let (context, task) = self.accept(&request).await?;
        let mut follower = Follower::new(context, task, |it| it.state.is_terminal() || it.is_interrupted());
        let following = async { while waits && follower.news().await.is_some() {} };
        self.app.closing().run_until_cancelled(following).await;
        Ok(SendMessageResponse::Task(follower.task.shown(history)))
    }

    /// An approval comes from elsewhere, so the stream stays open for it.
    pub(super) async fn stream(&self, request: SendMessageRequest) -> Result<Response, Refusal> {
        let history = length(request.configuration.as_ref().and_then(|it| it.history_length))?;
        // A task must not begin for a stream that is then refused.
        drop(self.caller.keep_open()?);
        let (context, task) = self.accept(&request).await?;
        let is_over = |it: &Task| it.state.is_terminal() || it.state == TaskState::InputRequired;
        self.follow(Follower::new(context, task, is_over), history)
    }

    pub(super) async fn subscribe(&self, request: SubscribeToTaskRequest) -> Result<Response, Refusal> {
        let (context, task) = self.find(&request.id).await?;
        if task.state.is_terminal() {
            return Err(A2AError::unsupported_operation("the task has ended: read it with GetTask").into());
        }
        self.follow(Follower::new(context, task, |it| it.state.is_terminal()), None)
    }

    pub(super) async fn get(&self, request: GetTaskRequest) -> Result<a2a::Task, Refusal> {
        let history = length(request.history_length)?;
        Ok(self.find(&request.id).await?.1.shown(history))
    }

    pub(super) async fn cancel(&self, request: CancelTaskRequest) -> Result<a2a::Task, Refusal> {
        self.mandate()?;
        let (context, id) = self.find_own(&request.id, self.caller.has(Role::Operator)).await?;
        let by = self.caller.name().to_owned();
        let cancelled = context.change(false, move |it, _, setting| it.cancel(&id, &by, setting));
        Ok(cancelled.await??.shown(None))
    }

    /// Lets a client or an operator give tasks, which are then done under the mandate that this returns.
    fn mandate(&self) -> Result<Option<Mandate>, Refusal> {
        let rights = &self.caller.token.rights;
        if !rights.has(Role::Client) && !rights.has(Role::Operator) {
            return Err(forbidden("this takes the client or the operator role").into());
        }
        Ok(self.caller.mandate.clone())
    }

    /// Stores a message, as a new task or as the answer that one waits for.
    async fn accept(&self, request: &SendMessageRequest) -> Result<(Context, Task), Refusal> {
        let (message, mandate) = (&request.message, self.mandate()?);
        if request.configuration.as_ref().is_some_and(|it| it.task_push_notification_config.is_some()) {
            return Err(A2AError::push_notification_not_supported().into());
        }
        let line = Line::read(message, self.caller)?;
        self.agent.handle()?.resume().await?;

        if let Some(id) = given(&message.task_id) {
            // A delegate must not steer a task that may have more rights than it has.
            let (context, id) =
                self.find_own(id, mandate.is_none() && self.caller.has(Role::Operator)).await?;
            let agrees = given(&message.context_id).is_none_or(|named| context.id == named);
            Invalid::unless(agrees, "the `contextId`", "that of the task")?;
            let answered = context
                .change(false, move |it, dossier, at| it.answer(&id, &line, mandate.clone(), dossier, at));
            let task = answered.await??;
            return Ok((context, task));
        }
        let name = given(&message.context_id).map_or_else(|| self.new_context(&line), Into::into);
        check_size("the `contextId`", &name, MAX_CONTEXT)?;
        Id::of("the `contextId`", &name)?;
        let refusal = || forbidden("this token is limited to some entities: name one as the `contextId`");
        let context = self.context(&name).ok_or_else(refusal)?;
        let caller = self.caller.clone();
        let submitted = context.change(true, move |it, dossier, at| {
            // What is said in a context reaches its later tasks, and so would steer another's.
            if !caller.has(Role::Operator)
                && !it.0.is_empty()
                && !it.0.iter().any(|task| task.belongs_to(&caller))
            {
                return Err(forbidden("the context is another caller's").into());
            }
            it.submit(&line, mandate.clone(), dossier, at)
        });
        let task = submitted.await??;
        Ok((context, task))
    }

    /// A name among the caller's entities, which the same message gets again.
    fn new_context(&self, line: &Line) -> String {
        let mut allowed = self.caller.token.rights.entities.iter().flatten();
        format!("{}{}", allowed.find(|it| it.is_prefix).map_or("", |it| &it.start), line.digest())
    }

    /// Unless the caller may not see it.
    pub(super) fn context(&self, name: &str) -> Option<Context> {
        let agent = self.caller.entity(self.app, self.agent.name(), name).ok()?;
        Some(Context::new(&agent.scope, Id::new(name).ok()?))
    }

    async fn find(&self, id: &str) -> Result<(Context, Task), Refusal> {
        let context = self.context(context_of(id)).ok_or_else(|| no_such_task(id))?;
        let task = context.look().await?.task(id)?.clone();
        Ok((context, task))
    }

    async fn find_own(&self, id: &str, or_anothers: bool) -> Result<(Context, String), Refusal> {
        let (context, task) = self.find(id).await?;
        if !or_anothers && !task.belongs_to(self.caller) {
            return Err(forbidden("the task is another caller's").into());
        }
        Ok((context, task.id))
    }

    fn follow(&self, follower: Follower, history: Option<usize>) -> Result<Response, Refusal> {
        let replies = Replies(self.id.clone(), follower);
        let first = replies.of(StreamResponse::Task(replies.1.task.shown(history)));
        Ok(sse::respond(self.app, self.caller, vec![first], replies)?)
    }
}

/// Protocol Buffers do not tell an empty string from none.
pub(super) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

pub(super) fn length(history: Option<i32>) -> Result<Option<usize>, Invalid> {
    let negative = |_| Invalid::OutOfRange { what: "the `historyLength`", allowed: "zero or more" };
    history.map(usize::try_from).transpose().map_err(negative)
}
