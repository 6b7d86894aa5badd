//! Joining spans to a trace that began in another process. Where nothing exports spans, a trace is handed on as it came.

use std::collections::HashMap;

use fleet_core::trace::Trace;
use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tonic::Request;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Puts a new span below `place`, and moves `place` to that span.
pub fn descend(place: &mut Option<Trace>, span: Span) -> Span {
    if span.is_disabled() {
        return span;
    }
    if let Some(parent) = place {
        // It fails only where spans aren't exported.
        let _ = span.set_parent(context(parent));
    }
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
    *place = fields.get(Trace::HEADER).and_then(|it| it.parse().ok()).or(place.take());
    span
}

pub fn context(trace: &Trace) -> Context {
    let fields = HashMap::from([(Trace::HEADER.to_owned(), trace.to_string())]);
    TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
}

/// Says how the span's work ended, and marks it if that was badly.
pub fn conclude(span: &Span, outcome: &'static str, is_failure: bool) {
    span.set_attribute("outcome", outcome);
    if is_failure {
        span.set_status(opentelemetry::trace::Status::error(outcome));
    }
}

pub fn request<T>(message: T, trace: Option<Trace>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(Ok(value)) = trace.map(|trace| trace.to_string().parse()) {
        request.metadata_mut().insert(Trace::HEADER, value);
    }
    request
}

pub fn of<T>(request: &Request<T>) -> Option<Trace> {
    request.metadata().get(Trace::HEADER)?.to_str().ok()?.parse().ok()
}
