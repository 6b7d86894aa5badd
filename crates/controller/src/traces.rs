//! The controller's spans. They hold ids, names and states, and no text that a person or an agent wrote.

use std::time::UNIX_EPOCH;

use fleet_core::decision::{Change, Decision};
use fleet_core::id::MemberId;
use fleet_core::protocol::ToNode;
use fleet_core::task::{Status, Task};
use fleet_link::trace;
use opentelemetry::trace::{self as otel, Span as _, Tracer};
use opentelemetry::{KeyValue, global};
use tracing::{Span, info_span};

/// For an order that is part of a trace. The node's spans come below it.
pub(crate) fn dispatch(node: MemberId, message: &mut ToNode) -> Span {
    match message.order.trace().filter(|trace| trace.is_some()) {
        Some(trace) => trace::descend(trace, info_span!("dispatch", otel.kind = "producer", %node)),
        None => Span::none(),
    }
}

/// A task may outlast the controller's process, so its span is made when it ends.
pub(crate) fn close_tasks(decision: &Decision) {
    for change in &decision.changes {
        if let Change::Task(task) = change
            && task.state.status().is_finished()
            && decision.events.iter().any(|event| event.task == Some(task.id) && event.kind.ends_task())
        {
            close(task);
        }
    }
}

fn close(task: &Task) {
    let Some(parent) = &task.trace else { return };
    let (tracer, state) = (global::tracer("fleet"), task.state.status());
    let attributes = [("task", task.id.to_string()), ("label", task.label()), ("outcome", state.to_string())];
    let mut span = tracer
        .span_builder("task")
        .with_start_time(UNIX_EPOCH + task.submitted.as_duration().unsigned_abs())
        .with_attributes(attributes.map(|(key, value)| KeyValue::new(key, value)))
        .start_with_context(&tracer, &trace::context(parent));
    if state == Status::Failed {
        span.set_status(otel::Status::error(state.to_string()));
    }
}
