//! The log of the controller and its runs, and their OpenTelemetry spans.

use std::collections::HashMap;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Metadata, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::diagnostic::{Diagnostic, Result};

pub const LOG_FORMAT: &str = "LOAM_LOG_FORMAT";
const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object a line
    Json,
}

/// Sends the last spans when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

pub fn start(format: LogFormat) -> Result<Telemetry> {
    let filter = EnvFilter::try_from_env("LOAM_LOG").unwrap_or_else(|_| EnvFilter::new("warn,loam=info"));
    // A run outlives the controller whose pipe it writes to, and must not die of that.
    let log = fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false).log_internal_errors(false);
    let log = match format {
        LogFormat::Text => log.boxed(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).boxed(),
    };
    let is_wanted = ENDPOINTS.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let provider = is_wanted.then(exporting).transpose()?;
    // What libraries trace, and what loam logs for debugging, is not searched for secrets.
    let is_own = |it: &Metadata<'_>| it.target().starts_with("loam") && (it.is_span() || *it.level() <= Level::INFO);
    let spans = (provider.as_ref())
        .map(|it| tracing_opentelemetry::layer().with_tracer(it.tracer("loam")).with_filter(filter_fn(is_own)));
    tracing_subscriber::registry().with(log.with_filter(filter)).with(spans).init();
    Ok(Telemetry(provider))
}

fn exporting() -> Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build().map_err(|error| {
        Diagnostic::error("Cannot export spans").detail(error).hint("Check the OTEL_EXPORTER_OTLP_ variables.")
    })?;
    let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "loam".into());
    let resource = Resource::builder().with_service_name(name).build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}

/// Makes `span` a child of one in another process.
pub fn continue_trace(span: &Span, context: &HashMap<String, String>) {
    // This fails only where no spans are exported.
    let _ = span.set_parent(TraceContextPropagator::new().extract(context));
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown()) {
            tracing::warn!("the last spans were not exported: {error}");
        }
    }
}
