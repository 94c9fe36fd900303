use super::Move;
use crate::domain::text::cut;
use crate::domain::{Bills, Usage};

const MAX_OUTPUT: usize = 64_000;
const MAX_TEXT: usize = 4_000;
/// The first half of these and the last half are kept.
const MAX_MOVES: usize = 200;

/// What an agent did and said in one run.
///
/// Whatever went through the [`Wake`](super::Wake) is recorded already, and need not be repeated here.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// Its last word.
    pub output: String,
    /// What it did on the way.
    pub moves: Vec<Move>,

    /// Whether it found a change, if it knows. Rule-based reflection paces by this.
    pub changed: Option<bool>,
    pub(crate) bills: Bills,
    dropped: usize,
}

impl Transcript {
    /// A run that ended with these words.
    pub fn new(output: impl Into<String>) -> Self {
        Self { output: output.into(), ..Self::default() }
    }

    /// Adds what the agent did.
    pub fn moves(mut self, moves: impl IntoIterator<Item = Move>) -> Self {
        self.moves.extend(moves);
        self
    }

    /// Adds tokens that the agent used on the model with this name, other than through
    /// [`Wake::meter`](super::Wake::meter). Budgets are charged for them when the wake ends.
    pub fn usage(mut self, model: &str, usage: Usage) -> Self {
        self.bills.add(model, false, usage);
        self
    }

    /// Says whether the agent found a change.
    pub fn changed(self, changed: bool) -> Self {
        Self { changed: Some(changed), ..self }
    }

    /// Adds a move that is already [`bounded`].
    pub(super) fn push(&mut self, step: Move) {
        if self.moves.len() == MAX_MOVES {
            self.moves.remove(MAX_MOVES / 2);
            self.dropped += 1;
            self.moves[MAX_MOVES / 2] =
                Move::Said { text: format!("[cut: {} more moves]", self.dropped + 1) };
        }
        self.moves.push(step);
    }

    /// Last words that were recorded as they came are kept only as the output.
    pub(super) fn set_output(&mut self, output: &str) {
        self.moves.pop_if(|last| matches!(last, Move::Said { text } if *text == cut(output, MAX_TEXT)));
        self.output = cut(output, MAX_OUTPUT).into();
    }
}

pub(super) fn bounded(step: &Move) -> Move {
    let short = |text: &str| cut(text, MAX_TEXT).into_owned();
    match step {
        Move::Said { text } => Move::Said { text: short(text) },
        Move::Called { tool, arguments, result, failed } => Move::Called {
            tool: short(tool),
            arguments: short(arguments),
            result: short(result),
            failed: *failed,
        },
        Move::Replied { model, usage } => Move::Replied { model: short(model), usage: *usage },
        Move::Posted { by, kind, text } => {
            Move::Posted { by: short(by), kind: short(kind), text: short(text) }
        }
    }
}
