//! The tools that an agent offers: ours, and its governed ones.

use futures_util::future::BoxFuture;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::call::Call;
use super::{acting, goals, reading};
use crate::tool::{Governed, ToolSpec, schema_of};
use crate::{BoxError, Tool as _};

/// Text, or an object.
pub(super) type Reply = Result<Value, BoxError>;

pub(super) struct Menu(Vec<Item>);

pub(super) struct Item {
    pub(super) tool: rmcp::model::Tool,
    /// The argument that names the entity, if the tool is about one.
    pub(super) entity_argument: Option<String>,
    /// The name of the agent's tool that it stands for, if it is not one of ours.
    pub(super) governed: Option<String>,
    /// Whether it is kept from tokens that only read.
    pub(super) for_operators: bool,
    pub(super) run: Box<dyn Fn(Value, Call) -> BoxFuture<'static, Reply> + Send + Sync>,
}

impl Menu {
    pub(super) fn new(governed: &[Governed]) -> Self {
        let closed = || ToolAnnotations::new().open_world(false);
        let reads = || closed().read_only(true);
        let changes = |destructive| closed().read_only(false).destructive(destructive).idempotent(true);
        let acts = |destructive| changes(destructive).idempotent(false).open_world(true);
        let mut menu = Self(vec![
            Item::ours("list_entities", reads(), reading::list_entities),
            Item::ours("get_report", reads(), reading::get_report).for_an_entity(),
            Item::ours("list_wakes", reads(), reading::list_wakes).for_an_entity(),
            Item::ours("list_actions", reads(), reading::list_actions).for_an_entity(),
            Item::ours("list_goals", reads(), reading::list_goals).for_an_entity(),
            Item::ours("add_goal", changes(false), goals::add).for_an_entity(),
            Item::ours("update_goal", changes(true), goals::update).for_an_entity(),
            Item::ours("wake", acts(false), acting::wake).for_an_entity(),
        ]);
        #[cfg(feature = "artifacts")]
        menu.0.extend(
            [
                Item::ours("list_artifacts", reads(), super::artifacts::list),
                Item::ours("list_artifact_commits", reads(), super::artifacts::commits),
                Item::ours("list_artifact_changes", reads(), super::artifacts::changes),
                Item::ours("get_artifact_graph", reads(), super::artifacts::graph),
            ]
            .map(|item| Item { for_operators: true, ..item.for_an_entity() }),
        );

        for (at, tool) in governed.iter().enumerate() {
            let has_it = |tools: &[Governed], name: &str| tools.iter().any(|it| it.name() == name);
            // A tool may be both the agent's and named on the builder. A wake, too, takes the first.
            if has_it(&governed[..at], tool.name()) {
                continue;
            }
            let taken = |name: &str| menu.find(name).is_some() || has_it(&governed[at + 1..], name);
            let name = match menu.find(tool.name()) {
                Some(_) => free(tool.name(), "agent_", taken),
                None => tool.name().into(),
            };
            let (spec, tool) = (ToolSpec { name, ..tool.spec() }, tool.clone());
            let governed = Some(tool.name().into());
            let run = move |arguments, call| acting::act(tool.clone(), arguments, call);
            menu.0.push(Item { governed, ..Item::new(spec, acts(true), run).for_an_entity() });
        }
        menu
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.iter()
    }

    pub(super) fn find(&self, name: &str) -> Option<&Item> {
        self.items().find(|item| item.tool.name == name)
    }
}

impl Item {
    fn new<F>(
        spec: ToolSpec,
        hints: ToolAnnotations,
        run: impl Fn(Value, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        let mut schema = spec.parameters.as_object().cloned().unwrap_or_default();
        // Clients refuse the whole list if one tool leaves this unsaid.
        schema.insert("type".into(), "object".into());
        Self {
            for_operators: hints.read_only_hint != Some(true),
            tool: rmcp::model::Tool::new(spec.name, spec.description, schema).annotate(hints),
            entity_argument: None,
            governed: None,
            run: Box::new(move |arguments, call| Box::pin(run(arguments, call))),
        }
    }

    /// The doc comment of its arguments' type describes it.
    fn ours<A, F>(name: &str, hints: ToolAnnotations, run: fn(A, Call) -> F) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        F: Future<Output = Reply> + Send + 'static,
    {
        let mut schema = schema_of::<A>();
        let description = schema.as_object_mut().and_then(|it| it.remove("description")).unwrap_or_default();
        let spec = ToolSpec::new(name, description.as_str().unwrap_or_default().replace('\n', " "), schema);
        Self::new(spec, hints, move |arguments, call| async move {
            let misfit = |error| format!("the arguments do not fit the tool's schema: {error}");
            run(serde_path_to_error::deserialize(arguments).map_err(misfit)?, call).await
        })
    }

    fn for_an_entity(mut self) -> Self {
        let schema = std::sync::Arc::make_mut(&mut self.tool.input_schema);
        // An argument of the tool's own may lie behind a `$ref` or a `oneOf`.
        let text = json!(schema).to_string();
        let name = free("entity", "wakeloop_", |name| text.contains(&format!("\"{name}\":")));
        if let Value::Object(properties) = schema.entry("properties").or_insert(Map::new().into()) {
            let description = "The id of the entity that this is for. Leave it out if there is only one.";
            properties.insert(name.clone(), json!({"type": "string", "description": description}));
        }
        Self { entity_argument: Some(name), ..self }
    }
}

/// The name, behind as many prefixes as it takes.
fn free(name: &str, prefix: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_owned();
    while taken(&name) {
        name.insert_str(0, prefix);
    }
    name
}
