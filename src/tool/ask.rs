use super::{Context, Tool, from_fn};
use crate::domain::action::Denial;
use crate::govern::Error;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Question {
    /// The whole question. The person sees nothing else.
    question: String,
}

/// A tool with which a model asks a person a question. The answer comes in the report of a later wake.
pub fn ask_a_person() -> impl Tool {
    let description = "Ask a person a question. The answer comes in a later wake, so go on with other work.";
    from_fn("ask_a_person", description, async |Question { question }, context: Context| {
        let envelope = context.envelope().ok_or(Error::Denied(Denial::NeedsApproval))?;
        Error::unless_pending(envelope.ask(&question).await)
    })
}
