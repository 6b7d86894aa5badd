//! Prometheus metrics. Counters run from the controller's start, and gauges are read from its status at each scrape.

use std::time::Duration;

use fleet_core::attempt::{Attempt, AttemptState};
use fleet_core::decision::{Change, Decision};
use fleet_core::task::Status;
use fleet_proto as pb;
use prometheus::core::Collector;
use prometheus::{
    CounterVec, GaugeVec, Histogram, HistogramOpts, HistogramVec, Opts, Registry, Result, TextEncoder,
};
use strum::VariantArray;

const ATTEMPT_SECONDS: &[f64] = &[1.0, 10.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 7200.0];
const COMMIT_SECONDS: &[f64] = &[0.001, 0.004, 0.016, 0.064, 0.25, 1.0, 4.0];

#[derive(Clone)]
pub(crate) struct Metrics {
    events: CounterVec,
    tokens: CounterVec,
    dollars: CounterVec,
    attempts: HistogramVec,
    commits: Histogram,
}

impl Metrics {
    pub(crate) fn new() -> Result<Self> {
        let counter = |name, help, label| CounterVec::new(Opts::new(name, help), &[label]);
        let timing = |name, help, buckets: &[f64]| HistogramOpts::new(name, help).buckets(buckets.into());
        let attempts = timing("attempt_duration_seconds", "How long attempts took.", ATTEMPT_SECONDS);
        let commits =
            timing("commit_duration_seconds", "How long changes took to decide and sync.", COMMIT_SECONDS);
        Ok(Self {
            events: counter("events_total", "Events, as `fleet watch` shows them.", "kind")?,
            tokens: counter("tokens_total", "Tokens that agents have used.", "engine")?,
            dollars: counter("cost_dollars_total", "What engines say that they have spent.", "engine")?,
            attempts: HistogramVec::new(attempts, &["purpose", "outcome"])?,
            commits: Histogram::with_opts(commits)?,
        })
    }

    pub(crate) fn count_commit(&self, took: Duration) {
        self.commits.observe(took.as_secs_f64());
    }

    pub(crate) fn count(&self, decision: &Decision) {
        for event in &decision.events {
            self.events.with_label_values(&[<&str>::from(event.kind)]).inc();
        }
        for change in &decision.changes {
            match change {
                Change::Attempt(attempt) => self.count_attempt(attempt),
                Change::Expense(expense) => {
                    let engine = [expense.engine.name()];
                    self.tokens.with_label_values(&engine).inc_by(expense.usage.tokens as f64);
                    self.dollars.with_label_values(&engine).inc_by(expense.usage.micro_usd as f64 / 1e6);
                }
                _ => {}
            }
        }
    }

    fn count_attempt(&self, attempt: &Attempt) {
        if let AttemptState::Ended { at, outcome, .. } = &attempt.state {
            let seconds = at.duration_since(attempt.started).as_secs_f64().max(0.0);
            self.attempts
                .with_label_values(&[attempt.purpose.to_string(), outcome.to_string()])
                .observe(seconds);
        }
    }

    pub(crate) fn render(&self, status: &pb::FleetStatus, free_bytes: u64) -> Result<String> {
        let Self { events, tokens, dollars, attempts, commits } = self.clone();
        let counted: [Box<dyn Collector>; _] =
            [Box::new(events), Box::new(tokens), Box::new(dollars), Box::new(attempts), Box::new(commits)];
        let page = Page(Registry::new_custom(Some("fleet".into()), None)?);
        counted.into_iter().try_for_each(|metric| page.0.register(metric))?;

        page.describe(status)?;
        page.gauge("disk_free_bytes", "Free space on the controller's disk.", Some(free_bytes as f64))?;
        TextEncoder::new().encode_to_string(&page.0.gather())
    }
}

struct Page(Registry);

impl Page {
    fn describe(&self, status: &pb::FleetStatus) -> Result<()> {
        let states = Status::VARIANTS.iter().map(<&str>::from);
        let tasks = states.map(|state| (state, status.tasks.get(state).map_or(0.0, |count| *count as f64)));
        self.gauges("tasks", "Tasks in each state.", "state", tasks)?;

        let workers =
            |of: fn(&pb::Worker) -> u32| status.workers.iter().map(move |it| (&*it.name, of(it).into()));
        let is_up = |worker: &pb::Worker| (worker.state() != pb::worker::State::Offline).into();
        self.gauges("worker_up", "Whether a worker is online.", "worker", workers(is_up))?;
        self.gauges(
            "worker_slots",
            "How many agents a worker runs at once.",
            "worker",
            workers(|it| it.slots),
        )?;
        self.gauges(
            "worker_sessions",
            "A worker's sessions and checks.",
            "worker",
            workers(|it| it.running),
        )?;

        let devices =
            |of: fn(&pb::Device) -> u32| status.devices.iter().map(move |it| (&*it.name, of(it).into()));
        let is_up = |device: &pb::Device| (device.state() == pb::device::State::Online).into();
        self.gauges("device_up", "Whether a phone is online.", "device", devices(is_up))?;
        self.gauges(
            "device_waiting_installs",
            "Builds that wait for a phone.",
            "device",
            devices(|it| it.waiting),
        )?;

        let backup = status.last_backup.map(|time| time.seconds as f64);
        self.gauge("last_backup_timestamp_seconds", "When the last regular backup was taken.", backup)?;
        self.gauge("needs_attention", "Things that wait for a person.", Some(status.attention.len() as f64))?;
        self.gauge("paused", "Whether the fleet is paused.", Some(status.paused.into()))
    }

    fn gauge(&self, name: &str, help: &str, value: Option<f64>) -> Result<()> {
        let gauge = prometheus::Gauge::new(name, help)?;
        value.map_or(Ok(()), |value| {
            gauge.set(value);
            self.0.register(Box::new(gauge))
        })
    }

    fn gauges<'a>(
        &self,
        name: &str,
        help: &str,
        label: &str,
        values: impl Iterator<Item = (&'a str, f64)>,
    ) -> Result<()> {
        let gauges = GaugeVec::new(Opts::new(name, help), &[label])?;
        values.for_each(|(key, value)| gauges.with_label_values(&[key]).set(value));
        self.0.register(Box::new(gauges))
    }
}
