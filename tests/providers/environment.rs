//! Picking a provider from variables. No test here calls a default URL.

use wakeloop::model::{self, Error, Model, Provider, Request};

use crate::formats::Kind::*;
use crate::mock::Mock;

/// The provider that `NAME=value` pairs, separated by commas, give.
fn pick(vars: &str) -> Result<Option<Provider>, Error> {
    let lookup = |name: &str| vars.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    model::from_vars(|name| lookup(name).map(String::from))
}

#[test]
fn unset_and_blank_variables_pick_nothing() {
    for vars in
        ["", "ANTHROPIC_API_KEY=,OPENAI_BASE_URL= ,WAKELOOP_MODEL=", "ANTHROPIC_BASE_URL=http://a.invalid"]
    {
        assert!(pick(vars).unwrap().is_none(), "{vars}");
    }
}

#[test]
fn variables_pick_the_provider_model_and_server() {
    for (vars, name, origin) in [
        ("ANTHROPIC_API_KEY=k,OPENAI_API_KEY=k", "claude-sonnet-5-6", "https://api.anthropic.com"),
        ("ANTHROPIC_API_KEY=k,ANTHROPIC_BASE_URL=http://a.invalid", "claude-sonnet-5-6", "http://a.invalid"),
        (
            "ANTHROPIC_API_KEY=k,OPENAI_API_KEY=k,WAKELOOP_PROVIDER=OpenAI",
            "gpt-6-sol",
            "https://api.openai.com",
        ),
        (
            "OPENAI_API_KEY=k,OPENAI_BASE_URL=https://api.openai.com/v1/",
            "gpt-6-sol",
            "https://api.openai.com",
        ),
        ("OPENAI_BASE_URL=http://a.invalid/v1,WAKELOOP_MODEL=m", "m", "http://a.invalid"),
        (
            "GEMINI_API_KEY= ,GOOGLE_API_KEY=k",
            "gemini-4-hydrogen",
            "https://generativelanguage.googleapis.com",
        ),
        ("WAKELOOP_PROVIDER=ollama,WAKELOOP_MODEL=m", "m", "http://127.0.0.1:11434"),
        ("OLLAMA_HOST=a.invalid,WAKELOOP_MODEL=m", "m", "http://a.invalid:11434"),
        ("OLLAMA_HOST=:9,WAKELOOP_MODEL=m", "m", "http://127.0.0.1:9"),
        ("OLLAMA_HOST=[::1],WAKELOOP_MODEL=m", "m", "http://[::1]:11434"),
        ("OLLAMA_HOST=https://a.invalid,WAKELOOP_MODEL=m", "m", "https://a.invalid"),
    ] {
        let provider = pick(vars).unwrap().unwrap();
        assert_eq!(provider.name(), name, "{vars}");
        assert!(format!("{provider:?}").contains(&format!("{origin:?}")), "{vars}: {provider:?}");
    }
}

#[test]
fn an_incomplete_environment_says_what_to_set() {
    for (vars, remedy) in [
        ("OLLAMA_HOST=a.invalid", "WAKELOOP_MODEL"),
        ("OPENAI_API_KEY=k,OPENAI_BASE_URL=http://a.invalid/v1", "WAKELOOP_MODEL"),
        ("OPENAI_BASE_URL=a.invalid:80,WAKELOOP_MODEL=m", "http://"),
        ("WAKELOOP_MODEL=m", "OLLAMA_HOST"),
        ("WAKELOOP_PROVIDER=gemini,OPENAI_API_KEY=k", "GEMINI_API_KEY"),
        ("WAKELOOP_PROVIDER=claude", "anthropic, openai, gemini, ollama"),
    ] {
        let error = pick(vars).unwrap_err().to_string();
        assert!(error.contains(remedy), "{vars}: {error}");
    }
}

#[tokio::test]
async fn a_key_from_the_environment_goes_only_to_the_environments_server() {
    for (kind, key_var, url_var) in [
        (Anthropic, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
        (OpenAi, "OPENAI_API_KEY", "OPENAI_BASE_URL"),
        (Gemini, "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        (Ollama, "OLLAMA_API_KEY", "OLLAMA_HOST"),
    ] {
        let (home, other) = (Mock::greeting(kind).await, Mock::greeting(kind).await);
        let vars = format!("WAKELOOP_MODEL=m,{key_var}=ambient\n,{url_var}={}", home.url);
        let picked = || pick(&vars).unwrap().unwrap();
        for (model, server, key) in [
            (picked(), &home, Some("ambient")),
            (picked().base_url(format!("{}/v2", home.url)), &home, Some("ambient")),
            (picked().api_key(""), &home, None),
            (picked().base_url(&other.url), &other, None),
            (picked().api_key("given").base_url(&other.url), &other, Some("given")),
        ] {
            model.complete(&Request::new("Hi")).await.unwrap();
            let headers = server.last().headers;
            let sent = headers.get("authorization").or(headers.get("x-goog-api-key"));
            assert_eq!(sent.map(|key| key.to_str().unwrap().trim_start_matches("Bearer ")), key, "{kind:?}");
        }
    }
}
