//! The table: Fleet's figures, the floor's, and the aims.

use std::thread;

use anyhow::Result;

use crate::IDLE;
use crate::history::{self, History};
use crate::install::{BITS_A_SECOND, Case};
use crate::knowledge::{FACTS, Knowledge, VAULTS};
use crate::landing::{CROWD, Landing};
use crate::large_plan::{LargePlan, PLAN_TASKS};
use crate::memory::Memory;
use crate::outage::{Outage, REASSIGN_AFTER};
use crate::peers::Alone;
use crate::samples::Samples;
use crate::session::{LINE_BYTES, LINES, Session};
use crate::trace::{Calls, CallsPerTask};
use crate::views::{Idle, SESSIONS, Views};

type Row = [String; 4];

pub struct Report {
    pub speed: Alone,
    pub landing: Landing,
    pub session: Session,
    /// There are none without the right to make network namespaces.
    pub installs: Vec<Case>,
    /// These also need Chromium and tmux.
    pub views: Option<Views>,
    pub knowledge: Knowledge,
    pub outage: Outage,
    pub chain: LargePlan,
    pub wide: LargePlan,
    pub history: History,
    pub calls: Option<CallsPerTask>,
}

impl Report {
    pub fn print(&self) -> Result<()> {
        let cores = thread::available_parallelism()?;
        let kernel = fs_err::read_to_string("/proc/sys/kernel/osrelease")?;
        println!("\n{cores} cores, Linux {}, loopback, sandbox: {}\n", kernel.trim_end(), self.speed.sandbox);

        let sections = [
            vec![row("", "Fleet", "Floor", "Aim")],
            self.speed.rows().collect(),
            landing(&self.landing),
            session(&self.session),
            installs(&self.installs),
            self.views.iter().flat_map(views).collect(),
            knowledge(&self.knowledge),
            outage(&self.outage),
            large_plan("a chain", &self.chain),
            large_plan("a wide graph", &self.wide),
            self.history(),
            self.calls(),
        ];
        print_table(&sections.concat());
        Ok(())
    }

    fn history(&self) -> Vec<Row> {
        let History { short, long, floor } = &self.history;
        let [few, many] = [history::SHORT.total(), history::LONG.total()];
        vec![
            heading("With finished tasks: p50 / p99 (samples)"),
            row(&format!("  `fleet status`, {few}"), &time(&short.status), &time(floor), ""),
            row(&format!("  `fleet status`, {many}"), &time(&long.status), &time(floor), "the same"),
            row(&format!("  `fleet list`, {few}"), &time(&short.list), &time(floor), ""),
            row(&format!("  `fleet list`, {many}"), &time(&long.list), &time(floor), "the same"),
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

pub fn landing(landing: &Landing) -> Vec<Row> {
    let mut rows = vec![heading("One file, submit to landed, beside a worktree: p50 / p99 (samples)")];
    for size in &landing.sizes {
        let ratio = size.worktree.percentile(50).div_duration_f64(size.fleet.percentile(50));
        let name = format!("  {} files: {ratio:.1} times as fast; {:.2?} when cold", size.files, size.cold);
        let aim = if size.files == 5000 { "3 times" } else { "" };
        rows.push(row(&name, &time(&size.fleet), &time(&size.worktree), aim));
    }

    rows.push(heading(&format!(
        "{CROWD} sessions that end together: runs of the check (time until all have landed)"
    )));
    for crowd in &landing.crowds {
        let runs = format!("{} ({:.2?})", crowd.check_runs, crowd.time);
        rows.push(row(&format!("  `{}`", crowd.check), &runs, "", "3"));
    }
    rows
}

pub fn session(session: &Session) -> Vec<Row> {
    let place = if session.has_hosts { "another host" } else { "loopback" };
    let weighed = format!("  supervisor's private memory after {LINES} lines of {LINE_BYTES} bytes");
    vec![
        heading(&format!("A session on {place}: p50 / p99 (samples)")),
        row("  a line reaches `fleet logs -f`", &time(&session.log_line), "", "20 ms"),
        row("  a killed engine runs again", &time(&session.rerun), "", "1000 ms"),
        row(&weighed, &format!("{:.1} MiB", f64::from(session.supervisor_kib) / 1024.0), "", "8 MiB"),
    ]
}

pub fn knowledge(Knowledge { memory, wikis }: &Knowledge) -> Vec<Row> {
    let mut rows = vec![
        heading(&format!("With {FACTS} facts: p50 / p99 (samples)")),
        row("  recall, API", &time(&memory.recall), "", "20 ms"),
        row("  recall with a rare tag, API", &time(&memory.tagged_recall), "", "20 ms"),
        row("  `fleet memory recall`", &time(&memory.recall_by_cli), "", "20 ms"),
        row("  retain, API", &time(&memory.retain), "", ""),
        row("  facts retained a second", &format!("{:.0}", memory.retained_a_second), "", ""),
    ];
    for (pages, wiki) in VAULTS.iter().zip(wikis) {
        rows.extend([
            heading(&format!("With {pages} pages: p50 / p99 (samples)")),
            row("  `fleet wiki sync` adopts them", &format!("{:.2?}", wiki.adoption), "", ""),
            row("  `fleet wiki sync` with no change", &time(&wiki.idle_sync), "", ""),
            row("  read, API", &time(&wiki.read), "", ""),
            row("  search, API", &time(&wiki.search), "", ""),
            row("  write, API", &time(&wiki.write), "", ""),
        ]);
    }
    rows
}

pub fn installs(cases: &[Case]) -> Vec<Row> {
    let mut rows =
        vec![heading(&format!("An install at {} Mbit/s, beside adb: p50", BITS_A_SECOND / 1_000_000))];
    for case in cases {
        let stuff = if case.is_compressible { "code" } else { "noise" };
        let what = format!("{} MB of {stuff}, {} ms away", case.megabytes, case.delay.as_millis());
        for (kind, times, aim) in
            [("first", &case.first, "0.87 times"), ("rebuilt", &case.rebuild, "3 times")]
        {
            let [fleet, adb] = times.each_ref().map(|samples| samples.percentile(50));
            let name = format!("  {what}, {kind}: {:.2} times as fast", adb.div_duration_f64(fleet));
            rows.push(row(&name, &format!("{fleet:.2?}"), &format!("{adb:.2?}"), aim));
        }
    }
    rows
}

pub fn outage(outage: &Outage) -> Vec<Row> {
    let mut rows = vec![heading("Outages: p50 / p99 (samples)")];
    if let Some([offline, moved]) = &outage.silence {
        rows.push(row("  a silent host shows offline", &time(offline), "", "7 s"));
        let name = format!("  its task runs elsewhere, with reassign_after at {REASSIGN_AFTER:?}");
        rows.push(row(&name, &time(moved), "", "1 s more"));
    }
    let ([finished, unfinished], many) = (&outage.restart, history::LONG.total());
    rows.extend([
        row("  a removed operator's stream has ended", &time(&outage.removal), "", "1 s"),
        row("  a removed node is off the bus", &time(&outage.expulsion), "", "1 s"),
        row(&format!("  a restart answers, with {many} finished tasks"), &time(finished), "", "1 s"),
        row(&format!("  and with {PLAN_TASKS} unfinished too"), &time(unfinished), "", "1 s"),
    ]);
    rows
}

pub fn views(views: &Views) -> Vec<Row> {
    let Idle { top, controller, controller_alone, requests } = views.idle;
    let mut rows =
        vec![heading(&format!("With {PLAN_TASKS} open tasks and {SESSIONS} sessions: p50 / p99 (samples)"))];
    rows.extend(
        views
            .pages
            .iter()
            .map(|(path, paints)| row(&format!("  first paint of {path}"), &time(paints), "", "200 ms")),
    );
    rows.extend([
        row("  first paint of /, as the sessions write", &time(&views.busy_board), "", "200 ms"),
        row("  `top` starts", &format!("{:.0?}", views.top_start), "", ""),
        row("  `top` answers a key", &time(&views.key), &time(&views.key_floor), ""),
        row("  the same as the sessions write", &time(&views.busy_key), "", ""),
        heading(&format!("Used in {IDLE:?} with both open, while nothing changes")),
        row("  by `top`", &format!("{top:.1?}"), "", ""),
        row("  by the controller", &format!("{controller:.1?}"), &format!("{controller_alone:.1?}"), ""),
        row("  requests of the browser", &requests.to_string(), "", "0"),
    ]);
    rows
}

fn large_plan(shape: &str, plan: &LargePlan) -> Vec<Row> {
    vec![
        heading(&format!("{PLAN_TASKS} tasks in {shape}: p50 / p99 (samples)")),
        row("  `fleet apply`", &time(&plan.apply), &time(&plan.apply_floor), "1000 ms"),
        row("  the same file again", &time(&plan.apply_again), "", "1000 ms"),
        row("  `fleet list`", &time(&plan.list), "", ""),
        row("  `fleet graph`", &time(&plan.graph), "", ""),
    ]
}

pub fn time(samples: &Samples) -> String {
    let [p50, p99] = [50, 99].map(|percent| samples.percentile(percent).as_secs_f64() * 1000.0);
    format!("{p50:.1} / {p99:.1} ms ({})", samples.count())
}

pub fn size(memory: &Memory) -> String {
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

pub fn print_table<const N: usize>(rows: &[[String; N]]) {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or_default();
    for row in rows {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}   ", width(column)));
        println!("{}", cells.collect::<String>().trim_end());
    }
}
