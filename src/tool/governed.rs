use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::schema::withhold;
use super::{Context, Tool, ToolSpec};
use crate::domain::action::{Action, ActionRecord, Denial, Person, Rules, rule_setters};
use crate::domain::{BoxError, Invalid};
use crate::govern::{self, Envelope, NotDone, Permit, Sieve, shield};

const OVERRIDE: &str = "override_reason";
/// Recording an action takes some of its time, and the tool is to have all of its own.
const MARGIN: Duration = Duration::from_secs(5);

type Rule<T> = Arc<dyn Fn(&Value, &Context) -> T + Send + Sync>;
type Precondition = Arc<dyn Fn(Value, Context) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync>;

/// Sends each call of `tool` through the envelope, as an action whose type is the tool's name.
///
/// The model sees one more optional argument, `override_reason`, which the tool never does. A denial
/// comes back as an error that tells the model what to do. In an [ungoverned](Context::ungoverned)
/// context the tool just runs, unless the call needs approval.
pub fn governed(tool: impl Tool) -> Governed {
    let time_limit = tool.time_limit();
    let governed = Governed {
        name: tool.name().into_owned(),
        tool: Arc::new(tool),
        subject: Vec::new(),
        bindings: Vec::new(),
        approval: None,
        holds: Vec::new(),
        precondition: None,
        rules: Rules::default(),
        sieve: None,
        forks: Vec::new(),
    };
    if let Some(limit) = time_limit { governed.timeout(limit.saturating_add(MARGIN)) } else { governed }
}

/// A tool behind the envelope. See [`governed`]. Cloning is cheap.
#[derive(Clone)]
pub struct Governed {
    tool: Arc<dyn Tool>,
    name: String,
    subject: Vec<String>,
    /// Arguments' names, and where in the entity's data their values are.
    bindings: Vec<(String, String)>,
    approval: Option<Rule<bool>>,
    holds: Vec<Rule<Option<String>>>,
    precondition: Option<Precondition>,
    rules: Rules,
    /// For approved calls, which run with no context of their agent's.
    sieve: Option<Arc<dyn Sieve>>,
    /// The way down to the part of an agent that has it, from the top.
    forks: Vec<Fork>,
}

/// Where an agent splits into parts: their names, and the one that a tool is in.
#[derive(Clone)]
struct Fork {
    parts: Arc<[String]>,
    taken: Option<String>,
}

impl Governed {
    /// Names the arguments that say what a call is about, such as `["issue"]`. Calls that agree on them
    /// are the same action, however the rest is worded. Every call fails if the tool has no such argument.
    pub fn subject(mut self, arguments: impl IntoIterator<Item: Into<String>>) -> Self {
        let subject = Vec::from_iter(arguments.into_iter().map(Into::into));
        subject.iter().for_each(|name| self.require(name, "each argument that `subject` names"));
        Self { subject, ..self }
    }

    /// Takes an argument out of the model's reach, and fills it from the entity's data at a JSON pointer
    /// such as `"/email"`. A call fails if nothing is there, or if the tool has no such argument.
    ///
    /// The value is audited. A tool that needs a secret reads it from [`Context::data`] instead.
    pub fn bind(mut self, argument: impl Into<String>, pointer: impl Into<String>) -> Self {
        let argument = argument.into();
        self.require(&argument, "the argument that `bind` names");
        self.bindings.push((argument, pointer.into()));
        self
    }

    /// Parks every call until a person approves it.
    pub fn needs_approval(self) -> Self {
        self.needs_approval_if(|_, _| true)
    }

    /// Parks the calls that `rule` picks by their arguments. Those may not follow the schema, so let the
    /// rule say yes to what it can't read.
    pub fn needs_approval_if(self, rule: impl Fn(&Value, &Context) -> bool + Send + Sync + 'static) -> Self {
        Self { approval: Some(Arc::new(rule)), ..self }
    }

    /// Holds back the calls for which `rule` gives a reason. The model is told it, and can override it.
    pub fn hold_if(
        mut self,
        rule: impl Fn(&Value, &Context) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.holds.push(Arc::new(rule));
        self
    }

    /// Runs `check` on the arguments just before each effect, also after an approval. If it fails, panics
    /// or takes half the timeout, the action is not done, and the model is told why.
    pub fn precondition<F>(self, check: impl Fn(Value, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        Self {
            precondition: Some(Arc::new(move |arguments, context| Box::pin(check(arguments, context)))),
            ..self
        }
    }

    rule_setters!();

    /// The same name and rules in front of another tool. An adapter hands each call its host's state so.
    pub fn with_tool(&self, tool: impl Tool) -> Self {
        Self { tool: Arc::new(tool), ..self.clone() }
    }

    /// A misspelt name would leave the real argument unguarded. A schema that may take others can't tell.
    fn require(&mut self, argument: &str, what: &'static str) {
        let schema = self.tool.spec().parameters;
        let open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"]
            .iter()
            .any(|keyword| schema.get(keyword).is_some_and(|it| *it != false));
        let listed = schema.get("properties").is_none_or(|properties| properties.get(argument).is_some());
        self.rules.mistake.keep(Invalid::unless(open || listed, what, "in the tool's schema"));
    }

    /// The first mistake in its settings, which would otherwise deny every call.
    pub fn check(&self) -> Result<(), Invalid> {
        self.rules.check()
    }

    /// The tool's name, which is the type of its actions.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[cfg(feature = "guardrails")]
    pub(crate) fn sifting(self, sieve: Option<Arc<dyn Sieve>>) -> Self {
        Self { sieve, ..self }
    }

    /// The tools of an agent that has some of its `own`, and parts that each have theirs. Each remembers whose it is,
    /// since two may have one name.
    pub(crate) fn of_parts(
        own: Vec<Self>,
        parts: impl IntoIterator<Item = (String, Vec<Self>)>,
    ) -> Vec<Self> {
        let (parts, theirs): (Vec<String>, Vec<_>) = parts.into_iter().unzip();
        let parts = Arc::<[String]>::from(parts);
        let mut all = Vec::new();
        for (taken, tools) in [(None, own)].into_iter().chain(parts.iter().cloned().map(Some).zip(theirs)) {
            for mut tool in tools {
                tool.forks.insert(0, Fork { parts: parts.clone(), taken: taken.clone() });
                all.push(tool);
            }
        }
        all
    }

    /// The same for an agent with these tools, of which those with an agent behind them are its parts.
    #[cfg(feature = "kernel")]
    pub(crate) fn among<'a>(tools: impl Iterator<Item = &'a Arc<dyn Tool>>) -> Vec<Self> {
        let (parts, own): (Vec<_>, Vec<_>) =
            tools.partition(|it| it.has_effects() && it.as_governed().is_none());
        let parts = parts.into_iter().map(|tool| (tool.name().into_owned(), tool.governed_tools()));
        Self::of_parts(own.into_iter().flat_map(Tool::governed_tools).collect(), parts)
    }

    /// Whether it is the tool for an action of this type that the part at this path asked for. A name in the path
    /// that no fork knows, such as a guest's, rules out none.
    pub(crate) fn serves(&self, kind: &str, path: &str) -> bool {
        let mut names = path.split('/');
        self.name == kind
            && self.forks.iter().all(|Fork { parts, taken }| {
                let found = names.find(|name| parts.iter().any(|part| part == name));
                found.is_none() || found == taken.as_deref()
            })
    }

    /// Runs a request that a person has approved, with the arguments that they saw.
    pub(crate) async fn carry_out(
        &self,
        request: &ActionRecord,
        envelope: &Envelope,
    ) -> Result<Value, govern::Error> {
        // Whatever the tool does through its context is the delegate's too.
        let envelope = &envelope.under(request.mandate.clone());
        self.perform(
            Action { rules: self.rules.clone(), ..request.into() },
            envelope,
            &Context { sieve: self.sieve.clone(), ..envelope.clone().into() },
        )
        .await
    }

    pub(crate) async fn perform(
        &self,
        action: Action,
        envelope: &Envelope,
        context: &Context,
    ) -> Result<Value, govern::Error> {
        let arguments = merged(&action.arguments, &action.bound);
        let effect = |permit: Permit| async move {
            let context = Context { key: Some(permit.key), needs_approval: false, ..context.clone() };
            if let Some(check) = self.precondition.clone() {
                let (arguments, context) = (arguments.clone(), context.clone());
                let checking = async move { check(arguments, context).await };
                let checked = shield("it", envelope.clock(), self.rules.timeout / 2, checking).await;
                checked.map_err(|failure| {
                    NotDone::because(format!("its precondition failed: {}", failure.error))
                })?;
            }
            self.tool.call(arguments, &context).await
        };
        envelope.sifting(context.sieve.clone()).perform(action, effect).await
    }

    /// The action that a model's call stands for.
    pub(crate) fn action(&self, mut arguments: Value, context: &Context) -> Action {
        let mut take = |name: &str| arguments.as_object_mut().and_then(|arguments| arguments.remove(name));
        let reason = take(OVERRIDE);
        self.bindings.iter().for_each(|(name, _)| _ = take(name));
        let mut action =
            Action { rules: self.rules.clone(), by_model: true, ..Action::new(&self.name, arguments) };

        for (name, pointer) in &self.bindings {
            match context.data().pointer(pointer).filter(|value| !value.is_null()) {
                Some(value) if action.arguments.is_object() => {
                    _ = action.bound.insert(name.clone(), value.clone())
                }
                Some(_) => action
                    .rules
                    .mistake
                    .note(Invalid::OutOfRange { what: "the arguments", allowed: "an object" }),
                None => action
                    .rules
                    .mistake
                    .note(Invalid::Unbound { argument: name.clone(), pointer: pointer.clone() }),
            }
        }
        let whole = merged(&action.arguments, &action.bound);
        // A call with none of those arguments has no subject, or unrelated calls would look the same.
        let present =
            |name: &String| Some((name.clone(), whole.get(name).filter(|it| !it.is_null())?.clone()));
        let subject: Map<_, _> = self.subject.iter().filter_map(present).collect();
        action.subject = (!subject.is_empty()).then_some(subject.into());
        let asks = context.needs_approval || self.approval.as_ref().is_some_and(|rule| rule(&whole, context));
        action.person = asks.then_some(Person::Approval);
        if let Some(why) = self.holds.iter().find_map(|rule| rule(&whole, context)) {
            action = action.hold(why);
        }
        action.override_reason(reason.as_ref().and_then(Value::as_str).unwrap_or_default())
    }
}

fn merged(arguments: &Value, bound: &Map<String, Value>) -> Value {
    let mut whole = arguments.clone();
    whole.as_object_mut().into_iter().for_each(|whole| whole.extend(bound.clone()));
    whole
}

#[async_trait]
impl Tool for Governed {
    fn spec(&self) -> ToolSpec {
        let mut spec = self.tool.spec();
        self.bindings.iter().for_each(|(name, _)| withhold(&mut spec.parameters, name));
        let Some(schema) = spec.parameters.as_object_mut() else { return spec };
        if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
            let description =
                "Leave this out, unless a call was held back and you were told that a reason lets it pass.";
            properties.insert(OVERRIDE.into(), json!({"type": "string", "description": description}));
        }
        spec
    }

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.name)
    }

    fn time_limit(&self) -> Option<Duration> {
        self.tool.time_limit()
    }

    fn as_governed(&self) -> Option<&Governed> {
        Some(self)
    }

    fn governed_tools(&self) -> Vec<Governed> {
        std::iter::once(self.clone()).chain(self.tool.governed_tools()).collect()
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let action = self.action(arguments, context);
        let Some(envelope) = context.envelope() else {
            action.rules.mistake.check()?;
            if action.person.is_some() {
                return Err(govern::Error::Denied(Denial::NeedsApproval).into());
            }
            let arguments = merged(&action.arguments, &action.bound);
            if let Some(check) = &self.precondition {
                check(arguments.clone(), context.clone()).await?;
            }
            return self.tool.call(arguments, context).await;
        };
        govern::Error::unless_pending(self.perform(action, envelope, context).await)
    }
}

impl fmt::Debug for Governed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Governed")
            .field("name", &self.name)
            .field("rules", &self.rules)
            .finish_non_exhaustive()
    }
}
