//! Sends spans over OTLP/HTTP. OpenTelemetry's own environment variables say where and how.

use opentelemetry::Key;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

use crate::{Failure, output};

/// Dropping it sends the spans that are left.
pub(crate) struct Export {
    provider: SdkTracerProvider,
    endpoint: String,
}

impl Export {
    /// `None` unless an endpoint is set.
    pub(crate) fn from_env() -> Result<Option<Self>, Failure> {
        let set = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let disabled = set("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let endpoint = set(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT).or_else(|| set(OTEL_EXPORTER_OTLP_ENDPOINT));
        let Some(endpoint) = endpoint.filter(|_| !disabled) else { return Ok(None) };

        let exporter = SpanExporter::builder().with_http().build();
        let exporter = exporter.map_err(|error| Failure::config(complaint(&endpoint, error)))?;
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource()).build();
        Ok(Some(Self { provider, endpoint }))
    }

    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer().with_tracer(self.provider.tracer("wakeloop"))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Err(error) = self.provider.shutdown() {
            output::note(&format!("warning: {}", complaint(&self.endpoint, error)));
        }
    }
}

/// The endpoint is left out, since it may hold a password.
fn complaint(endpoint: &str, error: impl ToString) -> String {
    format!("cannot export spans: {}", error.to_string().replace(endpoint, "[the endpoint]"))
}

/// The service is called `wakeloop`, unless the environment names it.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    match detected.get(&Key::new("service.name")) {
        Some(name) if !name.as_str().starts_with("unknown_service") => detected,
        _ => Resource::builder().with_service_name("wakeloop").build(),
    }
}
