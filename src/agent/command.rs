use async_trait::async_trait;

use super::{Agent, Transcript, Wake};
use crate::domain::BoxError;
use crate::outside::program::Program;
use crate::outside::run::Excess;

/// Any program as the agent. It reads the report on its standard input, and what it prints is its output.
///
/// ```
/// use wakeloop::{Program, agent};
///
/// let agent = agent::Command::new(Program::new("./agent.py", ["--brief"]));
/// ```
///
/// It gets `WAKELOOP_ENTITY`, `WAKELOOP_WAKE` and `WAKELOOP_ATTEMPT`, and `WAKELOOP_DRY_RUN=1` in a dry run or
/// a preview. An exit with anything but 0 fails the wake. At the wake's timeout it is killed with its process
/// group.
///
/// What the program does by itself passes no envelope, so it may be done again after a crash.
#[derive(Clone, Debug)]
pub struct Command(Program);

impl Command {
    /// Runs `program` at each wake.
    pub fn new(program: Program) -> Self {
        Self(program)
    }

    fn program_for(&self, wake: &Wake) -> Program {
        let program =
            self.0.clone().told("WAKELOOP_WAKE", wake.number()).told("WAKELOOP_ATTEMPT", wake.attempt());
        if wake.claim().dry_run { program.told("WAKELOOP_DRY_RUN", 1) } else { program }
    }
}

#[async_trait]
impl Agent for Command {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let program = self.program_for(&wake);
        let output = program.run(Some(wake.entity()), wake.input(), Excess::IsCut).await?;
        Ok(Transcript::new(output.text(&program.secrets).trim_end()))
    }
}
