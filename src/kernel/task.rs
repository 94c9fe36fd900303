use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::heal::Call;

/// What a run is to do. Any text converts to one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The request, in words.
    pub text: String,
    /// The JSON Schema that the answer must follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// What must have been done before an answer is accepted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deliverables: Vec<Deliverable>,
    /// What the model is told before the request, such as what was recalled. It counts as evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<String>,
    /// The entity that a standalone run is [about](Task::about).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
}

/// Something that a run must produce. Only a tool call that was done counts, never the model's word.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Deliverable {
    /// What the receipt calls it.
    pub name: String,
    /// The tool that produces it.
    pub tool: String,
    /// The arguments that the call must have, among any others.
    pub arguments: Value,
}

impl Deliverable {
    /// Whether this call would produce it.
    pub(super) fn is(&self, call: &Call) -> bool {
        let mut arguments = self.arguments.as_object().into_iter().flatten();
        call.name == self.tool && arguments.all(|(name, value)| call.arguments[name] == *value)
    }
}

impl Task {
    /// A task with this request.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Gives a durable run the memory and other documents of this entity of the agent with the kernel's name. Without
    /// this it has its own. A run in a wake has those of the wake's entity.
    pub fn about(self, entity: impl Into<String>) -> Self {
        Self { about: Some(entity.into()), ..self }
    }

    /// Requires that this tool is used. It is then always among those on offer.
    pub fn require(self, tool: &str) -> Self {
        self.deliverable(tool, tool, Value::Null)
    }

    /// Requires a call of `tool` with at least these arguments, such as `json!({"path": "report.md"})`.
    pub fn deliverable(mut self, name: &str, tool: &str, arguments: Value) -> Self {
        self.deliverables.push(Deliverable { name: name.into(), tool: tool.into(), arguments });
        self
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.background.iter().map(String::len).sum::<usize>()
    }

    /// Requires an answer that follows this JSON Schema, of type `object`.
    pub fn schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Requires an answer that [parses](super::Run::parse) as the struct `T`.
    pub fn answer_as<T: schemars::JsonSchema>(self) -> Self {
        self.schema(crate::tool::schema_of::<T>())
    }
}

impl From<&str> for Task {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Task {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
