//! Picks a provider from environment variables.

use reqwest::Url;

use super::Provider;
use super::wire::{self, Wire};
use crate::model::Error;

/// Looks up a variable. A blank one is unset.
pub(super) type Vars<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The provider that the environment names, or `None` if it names none.
///
/// | Provider | Picked by | Default model |
/// |---|---|---|
/// | `anthropic` | `ANTHROPIC_API_KEY` | `claude-sonnet-5-6` |
/// | `openai` | `OPENAI_API_KEY` or `OPENAI_BASE_URL` | `gpt-6-sol`, on OpenAI itself |
/// | `gemini` | `GEMINI_API_KEY` or `GOOGLE_API_KEY` | `gemini-4-hydrogen` |
/// | `ollama` | `OLLAMA_HOST` | none |
///
/// The first row that matches wins, unless `WAKELOOP_PROVIDER` names another. `WAKELOOP_MODEL` names the
/// model. A blank variable counts as unset.
///
/// # Errors
///
/// If the variables ask for a model and do not add up to one. The message says what to set.
pub fn from_env() -> Result<Option<Provider>, Error> {
    from_vars(process)
}

/// Like [`from_env`], with the variables looked up by `lookup`.
pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Provider>, Error> {
    let vars = |name: &str| filled(lookup(name));
    let model = vars("WAKELOOP_MODEL");
    let is_set = |wire: &&Wire| wire.picked_by.iter().any(|name| vars(name).is_some());
    let wire = match (vars("WAKELOOP_PROVIDER"), wire::ALL.into_iter().find(is_set)) {
        (Some(name), _) => wire::named(&name)?,
        (None, Some(wire)) => wire,
        (None, None) if model.is_none() => return Ok(None),
        (None, None) => {
            let choices = wire::ALL.map(|wire| wire.picked_by.join(", ")).join(", ");
            return Err(Error::BadRequest(format!("WAKELOOP_MODEL needs a provider: set one of {choices}")));
        }
    };

    // A variable that picks its provider by URL alone points at a server with models of its own.
    let self_served = wire.picked_by.contains(&wire.url_var)
        && !Url::parse(&base_url(wire, &vars)).is_ok_and(|url| wire.is_hosted_at(&url));
    let default = wire.default_model.filter(|_| !self_served);
    let Some(model) = model.or(default.map(String::from)) else {
        let server = wire.name;
        return Err(Error::BadRequest(format!("set WAKELOOP_MODEL to a model that the {server} server has")));
    };
    let provider = Provider::new(wire, model, &vars);
    provider.check()?;
    Ok(Some(provider))
}

pub(super) fn process(name: &str) -> Option<String> {
    filled(std::env::var(name).ok())
}

pub(super) fn base_url(wire: &Wire, vars: Vars) -> String {
    vars(wire.url_var).map_or_else(|| wire.default_url.to_owned(), wire.expand_url)
}

fn filled(value: Option<String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
