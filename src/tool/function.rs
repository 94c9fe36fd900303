use std::borrow::Cow;
use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Context, Tool, ToolSpec};
use crate::domain::BoxError;
use crate::govern::NotDone;

/// A tool made of an async function. Its schema is derived from the type of its first argument.
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Post {
///     /// What to say.
///     text: String,
/// }
///
/// let post = wakeloop::tool::from_fn("post", "Post to #eng.", |post: Post, _context| async move {
///     println!("{}", post.text);
///     Ok("posted")
/// });
/// ```
pub fn from_fn<A, T, F, Fut>(name: &str, description: &str, function: F) -> impl Tool + use<A, T, F, Fut>
where
    A: DeserializeOwned + JsonSchema + 'static,
    T: Serialize,
    F: Fn(A, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send,
{
    Function { spec: ToolSpec::new(name, description, schema_of::<A>()), function, arguments: PhantomData }
}

/// It names every key that it takes, since serde would drop a stray one such as `dry_run` without a word.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The name of a Rust type tells a model nothing.
    schema.remove("title");
    if schema.get("properties").is_some()
        && ["oneOf", "anyOf", "allOf"].iter().all(|key| schema.get(*key).is_none())
    {
        schema.ensure_object().entry("additionalProperties").or_insert(false.into());
    }
    schema.to_value()
}

struct Function<A, F> {
    spec: ToolSpec,
    function: F,
    arguments: PhantomData<fn(A)>,
}

#[async_trait]
impl<A, T, F, Fut> Tool for Function<A, F>
where
    A: DeserializeOwned + 'static,
    T: Serialize,
    F: Fn(A, Context) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.spec.name)
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let misfit = |error| NotDone::because(format!("the arguments do not fit the tool's schema: {error}"));
        let running = (self.function)(serde_json::from_value(arguments).map_err(misfit)?, context.clone());
        Ok(serde_json::to_value(running.await?)?)
    }
}
