use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Context, Tool, ToolSpec};
use crate::domain::BoxError;
use crate::domain::action::{Action, MAX_REASON, Rules, rule_setters};
use crate::domain::text::cut;
use crate::govern::Permit;

const OVERRIDE: &str = "override_reason";

/// Sends each call of `tool` through the envelope, as an action whose type is the tool's name.
///
/// The model sees one more optional argument, `override_reason`, which the tool never does. A denial
/// comes back as an error that tells the model what to do. In an [ungoverned](Context::ungoverned)
/// context the tool just runs.
pub fn governed<T: Tool>(tool: T) -> Governed<T> {
    Governed { name: tool.spec().name, tool, subject: Vec::new(), rules: Rules::default() }
}

/// A tool behind the envelope. See [`governed`].
#[derive(Debug)]
pub struct Governed<T> {
    tool: T,
    name: String,
    subject: Vec<String>,
    rules: Rules,
}

impl<T> Governed<T> {
    /// Names the arguments that say what a call is about, such as `["issue"]`. Calls that agree on them
    /// are the same action, however the rest is worded.
    pub fn subject(self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { subject: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    rule_setters!();

    /// `None` if the call has none of those arguments, since unrelated calls would then look the same.
    fn subject_of(&self, arguments: &Value) -> Option<Value> {
        let present =
            |name: &String| Some((name.clone(), arguments.get(name).filter(|it| !it.is_null())?.clone()));
        let subject: serde_json::Map<_, _> = self.subject.iter().filter_map(present).collect();
        (!subject.is_empty()).then_some(subject.into())
    }
}

#[async_trait]
impl<T: Tool> Tool for Governed<T> {
    fn spec(&self) -> ToolSpec {
        let mut spec = self.tool.spec();
        let properties =
            spec.parameters.as_object_mut().map(|schema| schema.entry("properties").or_insert(json!({})));
        if let Some(Value::Object(properties)) = properties {
            let description =
                "Leave this out, unless a call was held back and you were told that a reason lets it pass.";
            properties.insert(OVERRIDE.into(), json!({"type": "string", "description": description}));
        }
        spec
    }

    async fn call(&self, mut arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let reason = arguments.as_object_mut().and_then(|arguments| arguments.remove(OVERRIDE));
        let Some(envelope) = context.envelope() else { return self.tool.call(arguments, context).await };

        let reason =
            reason.as_ref().and_then(Value::as_str).map(str::trim).filter(|reason| !reason.is_empty());
        let action = Action {
            subject: self.subject_of(&arguments),
            override_reason: reason.map(|reason| cut(reason, MAX_REASON).into()),
            rules: self.rules.clone(),
            ..Action::new(&self.name, arguments.clone())
        };
        let effect = |permit: Permit| async move {
            self.tool.call(arguments, &Context { key: Some(permit.key), ..context.clone() }).await
        };
        Ok(envelope.perform(action, effect).await?)
    }
}
