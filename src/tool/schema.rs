use std::borrow::Cow;

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Context, Tool, ToolSpec};
use crate::domain::BoxError;
use crate::govern::NotDone;

/// A tool whose JSON Schema is known only at run time.
///
/// `function` gets an object that has every argument which the schema's top level requires. Any other call
/// is [`NotDone`], and so is every call if the schema is not that of an object. Values are not checked.
///
/// ```
/// use serde_json::{Value, json};
///
/// let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
/// let echo = wakeloop::tool::from_schema("echo", "Say it back.", schema, async |call: Value, _context| {
///     Ok(call["text"].clone())
/// });
/// ```
pub fn from_schema<T, F, Fut>(
    name: &str,
    description: &str,
    schema: Value,
    function: F,
) -> impl Tool + use<T, F, Fut>
where
    T: Serialize,
    F: Fn(Value, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send,
{
    Untyped { spec: of_an_object(ToolSpec::new(name, description, schema)), function }
}

/// Providers refuse a schema that leaves its type unsaid.
pub(super) fn of_an_object(mut spec: ToolSpec) -> ToolSpec {
    if let Some(keywords) = spec.parameters.as_object_mut() {
        keywords.entry("type").or_insert("object".into());
    }
    spec
}

/// Takes an argument out of what a model is offered.
pub(super) fn withhold(schema: &mut Value, argument: &str) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != argument);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| name != argument);
    }
}

struct Untyped<F> {
    spec: ToolSpec,
    function: F,
}

#[async_trait]
impl<T, F, Fut> Tool for Untyped<F>
where
    T: Serialize,
    F: Fn(Value, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.spec.name)
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let running = (self.function)(admit(&self.spec.parameters, arguments)?, context.clone());
        Ok(serde_json::to_value(running.await?)?)
    }
}

pub(super) fn admit(schema: &Value, arguments: Value) -> Result<Value, NotDone> {
    if schema["type"] != "object" {
        return Err(NotDone::because("the tool's schema must be a JSON Schema of type \"object\""));
    }
    let arguments = match arguments {
        Value::Null => json!({}),
        Value::Object(_) => arguments,
        _ => return Err(NotDone::because("the arguments must be a JSON object")),
    };
    let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let missing: Vec<_> = required.filter(|name| arguments.get(name).is_none()).collect();
    if missing.is_empty() {
        Ok(arguments)
    } else {
        Err(NotDone::because(format!("these arguments are missing: {}", missing.join(", "))))
    }
}
