use std::borrow::Cow;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::schema::{admit, of_an_object};
use super::timeout::Timeout;
use super::{Context, Tool, ToolSpec};
use crate::domain::BoxError;
use crate::govern::NotDone;
use crate::outside::program::Program;
use crate::outside::run::{Excess, Failure, Fault};

/// A program as a tool. It reads the arguments as one line of JSON, and prints the result as JSON or text.
///
/// ```
/// use serde_json::json;
/// use wakeloop::tool::{Command, ToolSpec};
/// use wakeloop::{Program, governed};
///
/// let schema = json!({"properties": {"text": {"type": "string"}}, "required": ["text"]});
/// let program = Program::new("./post.sh", ["#eng"]);
/// let post = governed(Command::new(ToolSpec::new("post", "Post to #eng.", schema), program));
/// ```
///
/// An exit with 0 is done. One with [`NOT_DONE`](Self::NOT_DONE), or a failure to start, is not done. Any
/// other end is unknown. A governed call has the action's idempotency key in `WAKELOOP_KEY`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Command {
    spec: ToolSpec,
    program: Program,
    timeout: Timeout,
}

impl Command {
    /// The exit code with which a program says that nothing happened. It is `EX_TEMPFAIL` in `sysexits.h`.
    pub const NOT_DONE: i32 = 75;

    /// Arguments are checked as by [`from_schema`](super::from_schema), so the program must check their values.
    pub fn new(spec: ToolSpec, program: Program) -> Self {
        Self { spec: of_an_object(spec), program, timeout: Timeout::default() }
    }

    /// Sets how long it may run before it is killed with its process group. Default: one minute.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Timeout(Some(timeout)), ..self }
    }
}

#[async_trait]
impl Tool for Command {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.spec.name)
    }

    fn time_limit(&self) -> Option<Duration> {
        self.timeout.0
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let input = format!("{}\n", admit(&self.spec.parameters, arguments)?);
        let mut program = self.program.clone();
        if let Some(key) = context.key() {
            program = program.told("WAKELOOP_KEY", key);
        }
        let running = program.run(context.entity().map(|entity| &**entity), &input, Excess::IsCut);
        Ok(self.timeout.bound(running).await?.map_err(outcome)?.result(&program.secrets))
    }
}

fn outcome(failure: Failure) -> BoxError {
    match failure.fault {
        Fault::Unstarted(_) => NotDone::because(failure).into(),
        Fault::Ended { status, .. } if status.code() == Some(Command::NOT_DONE) => {
            NotDone::because(failure).into()
        }
        _ => failure.into(),
    }
}
