//! Sends spans over OTLP/HTTP. OpenTelemetry's own environment variables say where and how.

use std::sync::atomic::{AtomicBool, Ordering};

use opentelemetry::Key;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, SpanExporter};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{self, SdkTracerProvider, SpanData};
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

use crate::{Failure, output};

/// Dropping it sends the spans that are left.
pub(crate) struct Export(SdkTracerProvider);

/// The SDK drops a batch that fails, in silence. This warns, once for each outage.
#[derive(Debug)]
struct Watched {
    exporter: SpanExporter,
    endpoint: String,
    failing: AtomicBool,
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
        let exporter = Watched { exporter, endpoint, failing: AtomicBool::new(false) };
        let provider =
            SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource()).build();
        Ok(Some(Self(provider)))
    }

    pub(crate) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        tracing_opentelemetry::layer().with_tracer(self.0.tracer("wakeloop"))
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        if let Err(error) = self.0.shutdown() {
            output::note(&format!("warning: cannot export the last spans: {error}"));
        }
    }
}

impl trace::SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let failure = self.exporter.export(batch).await.err();
        let was_failing = self.failing.swap(failure.is_some(), Ordering::Relaxed);
        if let Some(error) = failure.filter(|_| !was_failing) {
            output::note(&format!("warning: {}", complaint(&self.endpoint, error)));
        }
        Ok(())
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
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
