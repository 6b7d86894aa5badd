//! The table: Fleet's figures, the floor's, and the aims.

use std::thread;

use anyhow::Result;

use crate::memory::{Footprint, Memory};
use crate::samples::Samples;
use crate::speed::Speed;
use crate::trace::{Calls, CallsPerTask};
use crate::{IDLE, SLOTS, TASKS};

type Row = [String; 4];

pub struct Report {
    pub speed: Speed,
    pub fresh: Footprint,
    pub loaded: Footprint,
    pub calls: Option<CallsPerTask>,
    pub sandbox: String,
}

impl Report {
    pub fn print(&self) -> Result<()> {
        let cores = thread::available_parallelism()?;
        let kernel = fs_err::read_to_string("/proc/sys/kernel/osrelease")?;
        println!("\n{cores} cores, Linux {}, loopback, sandbox: {}\n", kernel.trim_end(), self.sandbox);

        let header = vec![row("", "Fleet", "Floor", "Aim")];
        print_table(&[header, self.times(), self.rates(), self.memory(), self.calls()].concat());
        Ok(())
    }

    fn times(&self) -> Vec<Row> {
        let speed = &self.speed;
        vec![
            heading("Time: p50 / p99 (samples)"),
            row("  submit to start, API", &time(&speed.start), &time(&speed.start_floor), "6 ms"),
            row("  submit to start, `fleet run`", &time(&speed.start_by_cli), "", ""),
            row("  submit to landed, one file", &time(&speed.landed), "", ""),
            row("  `fleet status`", &time(&speed.status), &time(&speed.status_floor), "12 ms"),
        ]
    }

    fn rates(&self) -> Vec<Row> {
        let [fleet, floor] = [self.speed.rate, self.speed.rate_floor].map(|rate| format!("{rate:.0}"));
        vec![
            heading("Tasks a second"),
            row(&format!("  {TASKS} no-ops, {SLOTS} slots"), &fleet, &floor, "350"),
        ]
    }

    fn memory(&self) -> Vec<Row> {
        vec![
            heading(&format!("Memory after {IDLE:?} idle: RSS / PSS (processes)")),
            row("  controller, bus and worker, fresh", &size(&self.fresh.split), "", "65 MiB"),
            row("  controller, bus and worker, after the load", &size(&self.loaded.split), "", "65 MiB"),
            row("  one `fleet up`, fresh", &size(&self.fresh.single), "", ""),
            row("  one `fleet up`, after the load", &size(&self.loaded.single), "", ""),
        ]
    }

    fn calls(&self) -> Vec<Row> {
        let title = "Per task: spawns / syncs";
        let Some(calls) = &self.calls else { return vec![row(title, "strace is not installed", "", "")] };
        vec![
            heading(title),
            row("  no repository", &counts(&calls.without_repo), "", ""),
            row("  landing one file", &counts(&calls.with_repo), "", ""),
        ]
    }
}

fn time(samples: &Samples) -> String {
    let [p50, p99] = [50, 99].map(|percent| samples.percentile(percent).as_secs_f64() * 1000.0);
    format!("{p50:.1} / {p99:.1} ms ({})", samples.count())
}

fn size(memory: &Memory) -> String {
    let [rss, pss] = [memory.rss_kib, memory.pss_kib].map(|kib| f64::from(kib) / 1024.0);
    format!("{rss:.1} / {pss:.1} MiB ({})", memory.processes)
}

fn counts(calls: &Calls) -> String {
    format!("{:.1} / {:.1}", calls.spawns, calls.syncs)
}

fn heading(title: &str) -> Row {
    row(title, "", "", "")
}

fn row(name: &str, fleet: &str, floor: &str, aim: &str) -> Row {
    [name, fleet, floor, aim].map(Into::into)
}

fn print_table(rows: &[Row]) {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}   ", width(column)));
        println!("{}", cells.collect::<String>().trim_end());
    }
}
