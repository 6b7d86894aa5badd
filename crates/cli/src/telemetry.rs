//! Where a process's logs and spans go. Spans go nowhere unless the standard `OTEL_*` variables name a collector.

pub(crate) mod courier;
mod log_file;
mod repeats;

use std::time::Duration;

use fleet_core::trace::Trace;
use fleet_link::enrol::host_name;
use fleet_link::home::Home;
use fleet_link::trace;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, ResourceDetector};
use opentelemetry_sdk::trace::{SdkTracerProvider, TracerProviderBuilder};
use tracing::{Level, Metadata, Span, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt};

use self::courier::Courier;
use self::log_file::LogFile;
use self::repeats::Repeats;
use crate::output::warn;

const FAREWELL: Duration = Duration::from_secs(1);

/// Dropping it sends the spans that have ended.
pub(crate) struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    /// For `up` and `join`. `FLEET_LOG` takes levels by module, as in `FLEET_LOG=fleet=debug,async_nats=info`.
    pub(crate) fn for_machine(home: &Home, json: bool) -> Self {
        let chosen = std::env::var("FLEET_LOG").ok().and_then(|levels| levels.parse().ok());
        let repeats = chosen.is_none().then(Repeats::default);
        let levels: Targets = chosen.unwrap_or_else(|| Targets::new().with_target("fleet", Level::INFO));

        let stderr = fmt::layer().with_target(false).log_internal_errors(false).with_writer(std::io::stderr);
        let stderr = if json { stderr.json().flatten_event(true).boxed() } else { stderr.boxed() };
        let file = fmt::layer().with_target(false).log_internal_errors(false).with_writer(LogFile::of(home));
        let logs = stderr.and_then(file.json().flatten_event(true));
        let logs = logs.with_filter(filter_fn(|it| it.is_event())).with_filter(levels);

        let provider = provider(|| Ok(SdkTracerProvider::builder().with_batch_exporter(exporter().build()?)));
        provider.iter().for_each(|provider| global::set_tracer_provider(provider.clone()));
        tracing_subscriber::registry().with(logs).with(spans(provider.as_ref())).with(repeats).init();
        Self(provider)
    }

    /// For a command that submits tasks. Its span is below any that its caller names in `TRACEPARENT`.
    pub(crate) fn for_command(span: impl FnOnce() -> Span) -> (Option<Trace>, (Span, Self)) {
        let exporter = || exporter().with_http_client(Courier).build();
        let provider = provider(|| Ok(SdkTracerProvider::builder().with_simple_exporter(exporter()?)));
        if provider.is_some() {
            tracing_subscriber::registry().with(spans(provider.as_ref())).init();
        }
        let mut place = std::env::var(Trace::VARIABLE).ok().and_then(|it| it.parse().ok());
        let span = trace::descend(&mut place, span());
        (place, (span, Self(provider)))
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A collector that is away loses the last spans.
        self.0.iter().for_each(|provider| _ = provider.shutdown_with_timeout(FAREWELL));
    }
}

fn exporter() -> opentelemetry_otlp::SpanExporterBuilder<opentelemetry_otlp::HttpExporterBuilderSet> {
    SpanExporter::builder().with_http()
}

/// A setting that can't be used stops nothing but the tracing.
fn provider(
    build: impl FnOnce() -> Result<TracerProviderBuilder, ExporterBuildError>,
) -> Option<SdkTracerProvider> {
    let built = match wanted_protocol()?.as_str() {
        "http/protobuf" => build().map_err(|error| error.to_string()),
        other => {
            Err(format!("the OTLP protocol must be http/protobuf, usually on port 4318, and is {other}"))
        }
    };
    let builder = built.inspect_err(|error| warn(format_args!("no traces are sent: {error}"))).ok()?;

    let own = Resource::builder_empty().with_service_name("fleet").with_attributes([
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("host.name", host_name().to_string()),
    ]);
    let chosen = EnvResourceDetector::new().detect();
    let chosen = chosen.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let name = variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name));
    Some(builder.with_resource(own.with_attributes(chosen.chain(name)).build()).build())
}

/// Unset if no traces are wanted.
fn wanted_protocol() -> Option<String> {
    let setting = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
            .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_off = variable("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let is_on =
        variable("OTEL_TRACES_EXPORTER").map_or(setting("ENDPOINT").is_some(), |it| it.contains("otlp"));
    (is_on && !is_off).then(|| setting("PROTOCOL").unwrap_or_else(|| "http/protobuf".into()))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Log lines stay out of spans, since they may quote anything.
fn spans<S>(provider: Option<&SdkTracerProvider>) -> impl Layer<S> + use<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let (is_on, layer) = (provider.is_some(), tracing_opentelemetry::layer());
    let layer =
        layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
    let is_wanted = move |it: &Metadata| is_on && it.is_span() && it.target().starts_with("fleet");
    provider.map(|provider| layer.with_tracer(provider.tracer("fleet"))).with_filter(filter_fn(is_wanted))
}
