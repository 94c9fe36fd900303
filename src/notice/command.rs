use async_trait::async_trait;

use super::{Notice, Notify};
use crate::domain::BoxError;
use crate::outside::program::Program;
use crate::outside::run::Excess;

/// Tells a person by running a program, with the [`Notice`] as one line of JSON on its standard input.
///
/// ```
/// use wakeloop::{Program, notice};
///
/// let pager = notice::Command::new(Program::new("./page.sh", ["on-call"]));
/// ```
///
/// The notice is delivered if the program exits with 0, and is otherwise tried again.
#[derive(Clone, Debug)]
pub struct Command(Program);

impl Command {
    /// Runs `program` for each notice.
    pub fn new(program: Program) -> Self {
        Self(program)
    }
}

#[async_trait]
impl Notify for Command {
    async fn notify(&self, notice: Notice) -> Result<(), BoxError> {
        let line = serde_json::to_string(&notice)? + "\n";
        self.0.run(Some(&notice.entity), &line, Excess::IsCut).await?;
        Ok(())
    }
}
