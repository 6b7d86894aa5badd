//! Receives spans as an OTLP collector does.

use std::iter::successors;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;

use crate::server::Server;

/// Each with the name of the service that sent it.
type Spans = Arc<Mutex<Vec<(String, Span)>>>;

/// It serves until it is dropped.
pub struct Collector {
    server: Server,
    spans: Spans,
}

impl Collector {
    pub fn serve(listener: TcpListener) -> Self {
        let spans = Spans::default();
        let routes = Router::new().route("/v1/traces", post(receive)).with_state(spans.clone());
        Self { server: Server::start(listener, routes).expect("cannot serve"), spans }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.server.address())
    }

    pub fn spans(&self) -> Vec<Span> {
        self.received().into_iter().map(|(_, span)| span).collect()
    }

    /// Each span as `SERVICE: ROOT > CHILD`, with as many of its ancestors as have come.
    pub fn paths(&self) -> Vec<String> {
        let spans = self.spans();
        let parent = |child: &&Span| spans.iter().find(|span| span.span_id == child.parent_span_id);
        let path = |(service, span): (String, Span)| {
            let names = successors(Some(&span), |it| parent(it)).map(|span| span.name.clone());
            format!(
                "{service}: {}",
                names.reduce(|below, name| format!("{name} > {below}")).unwrap_or_default()
            )
        };
        self.received().into_iter().map(path).collect()
    }

    fn received(&self) -> Vec<(String, Span)> {
        self.spans.lock().expect("the collector has failed").clone()
    }
}

async fn receive(State(spans): State<Spans>, body: Bytes) {
    let request = ExportTraceServiceRequest::decode(body).expect("that is not OTLP");
    for ResourceSpans { resource, scope_spans, .. } in request.resource_spans {
        let name = resource.into_iter().flat_map(|it| it.attributes).find(|it| it.key == "service.name");
        let Some(Value::StringValue(service)) = name.and_then(|it| it.value?.value) else {
            panic!("no service")
        };
        let new = scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| (service.clone(), span));
        spans.lock().expect("the test has failed").extend(new);
    }
}
