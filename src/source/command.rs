use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::news::{ENTITY, fingerprint, fit, json_or_text, size};
use super::{Look, Seen, Source};
use crate::domain::BoxError;
use crate::outside::process::Program;
use crate::outside::secrets::Secrets;

/// Runs a program, with no shell. Its output is news when it differs from the last.
///
/// ```
/// let head = wakeloop::source::Command::new("git", ["-C", "{entity}", "rev-parse", "HEAD"]);
/// ```
///
/// The program gets the entity in `WAKELOOP_ENTITY`, and `{"entity", "data", "cursor", "room"}` as a line of
/// JSON on its standard input. It is killed with its children when the look ends or is dropped.
#[derive(Clone)]
#[must_use]
pub struct Command {
    program: Program,
    secrets: Secrets,
    max_bytes: usize,
    own_cursor: bool,
}

/// What a program that keeps its own cursor prints.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    news: Option<Value>,
    cursor: Value,
    #[serde(default)]
    more: bool,
}

impl Command {
    /// An argument that is exactly `{entity}` becomes the entity's id. Of this process's environment the
    /// program gets only the basics, such as `PATH` and `HOME`.
    pub fn new(program: impl Into<PathBuf>, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        let program = Program::new(program.into(), arguments.into_iter().map(Into::into).collect());
        let secrets = Secrets::in_arguments(&program.arguments);
        Self { program, secrets, max_bytes: 1 << 20, own_cursor: false }
    }

    /// Sets a variable for the program. Its value is kept out of errors, but not out of news.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let value = value.into();
        self.secrets.add_private(&value.to_string_lossy());
        self.program.env.push((name.into(), value));
        self
    }

    /// Sets a variable for the program, and keeps its value out of errors and news.
    pub fn secret_env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let value = value.into();
        self.secrets.add(&value.to_string_lossy());
        self.env(name, value)
    }

    /// Passes on one of this process's variables, as by [`secret_env`](Self::secret_env). It must be set.
    pub fn pass_secret(self, name: &str) -> Result<Self, BoxError> {
        let value = std::env::var_os(name).ok_or_else(|| format!("the variable {name} is not set"))?;
        Ok(self.secret_env(name, value))
    }

    /// Sets the folder that the program runs in.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.program.folder = Some(folder.into());
        self
    }

    /// Sets how much the program may print. More than that fails the look. Default: 1 MiB.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Lets the program say what is new. It prints `{"cursor": .., "news": .., "more": ..}`, of which only
    /// the cursor is required, and keeps the news within the room that it was given.
    pub fn own_cursor(self) -> Self {
        Self { own_cursor: true, ..self }
    }

    fn program_for(&self, entity: &str) -> Result<Program, &'static str> {
        let mut program = self.program.clone();
        for argument in &mut program.arguments {
            if argument == ENTITY && entity.starts_with('-') {
                return Err("the entity begins with `-`, and would be read as an option");
            } else if argument == ENTITY {
                *argument = entity.into();
            } else if argument.to_string_lossy().contains(ENTITY) {
                // The argument may be a script, in which the entity would be code.
                return Err("`{entity}` must be a whole argument; a script can read WAKELOOP_ENTITY");
            }
        }
        program.env.push(("WAKELOOP_ENTITY".into(), entity.into()));
        Ok(program)
    }

    async fn output(&self, look: &Look) -> Result<Vec<u8>, BoxError> {
        let started = self.program_for(&look.entity)?.start();
        let (mut group, mut stdin, stdout, stderr) =
            started.map_err(|error| format!("it could not be started: {error}"))?;
        let input =
            json!({"entity": look.entity, "data": look.data, "cursor": look.cursor, "room": look.room});
        // A program need not read its input.
        let write = async move { _ = stdin.write_all(format!("{input}\n").as_bytes()).await };
        let read = async {
            let mut output = Vec::new();
            stdout.take((self.max_bytes as u64).saturating_add(1)).read_to_end(&mut output).await?;
            if output.len() > self.max_bytes {
                return Err(format!("its output is over the limit of {} bytes", self.max_bytes).into());
            }
            Ok::<_, BoxError>(output)
        };
        // This drops the group, so a child that is left behind can't hold the output open.
        let end = async move {
            let status = tokio::select! {
                status = group.leader_ends() => status,
                () = write => group.leader_ends().await,
            };
            Ok(status?)
        };
        let (output, status) = tokio::try_join!(read, end)?;
        if !status.success() {
            return Err(format!("it ended with {status}{}", stderr.clause(&self.secrets).await).into());
        }
        Ok(output)
    }

    async fn see(&self, look: Look) -> Result<Seen, BoxError> {
        let output = self.output(&look).await?;
        if self.own_cursor {
            let Answer { news, cursor, more } = serde_json::from_slice(&output).map_err(|error| {
                let why = self.secrets.out_of_error(&error.to_string());
                format!("it must print JSON with a `cursor`, and optionally `news` and `more`: {why}")
            })?;
            let news = news.map(|news| self.secrets.out_of_json(news));
            if news.as_ref().is_some_and(|news| size(news) > look.room) {
                let room = look.room;
                return Err(
                    format!("its news is over the room of {room} bytes: print less, with `more`").into()
                );
            }
            return Ok(Seen { news, cursor, more });
        }
        let cursor = Value::from(fingerprint(&[&output], 32));
        if look.cursor.as_ref() == Some(&cursor) {
            return Ok(Seen::nothing(cursor));
        }
        let news = self.secrets.out_of_json(json_or_text(&String::from_utf8_lossy(&output)));
        Ok(Seen::news(fit(news, look.room), cursor))
    }
}

#[async_trait]
impl Source for Command {
    async fn look(&self, look: Look) -> Result<Seen, BoxError> {
        self.see(look).await.map_err(|error| format!("{}: {error}", self.program.path.display()).into())
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("program", &self.program.path).finish_non_exhaustive()
    }
}
