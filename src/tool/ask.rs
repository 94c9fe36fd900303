use super::{Context, Tool, from_fn};
use crate::domain::action::{Action, Denial};
use crate::govern::Error;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Question {
    /// The whole question. The person sees nothing else.
    question: String,
    /// Leave this out, unless a call was held back and you were told that a reason lets it pass.
    override_reason: Option<String>,
}

/// A tool with which a model asks a person a question. The answer comes in the report of a later wake.
pub fn ask_a_person() -> impl Tool {
    let description = "Ask a person a question. The answer comes in a later wake, so go on with other work.";
    from_fn("ask_a_person", description, async |Question { question, override_reason }, context: Context| {
        let envelope = context.envelope().ok_or(Error::Denied(Denial::NeedsApproval))?;
        let action = Action { by_model: true, ..Action::question(&question) };
        let action = action.override_reason(override_reason.unwrap_or_default());
        Error::unless_pending(envelope.perform(action, |_| async { Ok(()) }).await)
    })
}
