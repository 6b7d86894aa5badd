//! The web board and `fleet top`, on a fleet with many open tasks and live sessions.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fleet_testkit::{Browser, Machine, Need, Network, Terminal, eventually};

use crate::IDLE;
use crate::large_plan::PLAN_TASKS;
use crate::plan::{Plan, Shape};
use crate::samples::Samples;

pub const SESSIONS: usize = 50;
const LOADS: usize = 20;
const KEYS: usize = 100;
const PAGES: [&str; 6] =
    ["/", "/graph", "/machines", "/tasks?state=todo", "/tasks/task-0", "/tasks/task-0/transcript"];
const FIRST_PAINT: &str = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime";

/// Once the lock on `$GO` is free, it writes two lines a second, and comments every five seconds.
const SCRIPT: &str = r#"echo started; flock -s "$GO" true
for round in $(seq 20); do for line in $(seq 10); do echo "line $round.$line"; sleep 0.5; done; fleet agent comment "Round $round"; done"#;

pub struct Views {
    pub pages: Vec<(&'static str, Samples)>,
    pub idle: Idle,
    /// From its start until it shows a session.
    pub top_start: Duration,
    pub key: Samples,
    /// The same two calls of tmux, with no key that does anything.
    pub key_floor: Samples,
    pub busy_board: Samples,
    pub busy_key: Samples,
}

/// What is used in [`IDLE`] while nothing changes.
pub struct Idle {
    pub top: Duration,
    pub controller: Duration,
    /// With no view open.
    pub controller_alone: Duration,
    pub requests: usize,
}

impl Views {
    pub fn can_measure() -> Result<()> {
        [Need::Namespaces, Need::Installed("chromium"), Need::Installed("tmux")]
            .into_iter()
            .try_for_each(Need::check)
    }

    pub fn measure(program: &Path) -> Result<Self> {
        Self::can_measure()?;
        let host = Network::new(1).host(0);
        let [mut home, mut worker] = [(); 2].map(|()| Machine::new(program, Some(host.clone())));
        let hold = fs_err::File::create(home.folder().join("go"))?;
        hold.file().lock()?;
        worker.configure(&format!("[engines.shell]\nenv.GO = {:?}", hold.path()));
        home.found(&["--slots", "0"]);
        worker.join(&home, &["--slots", &SESSIONS.to_string()]);
        fs_err::write(
            home.folder().join("plan.toml"),
            Plan { shape: Shape::Wide, tasks: PLAN_TASKS, script: SCRIPT }.toml(),
        )?;
        home.run(&["apply", "plan.toml"]);
        let last = format!("task-{}", SESSIONS - 1);
        eventually("the sessions to start", || home.run(&["logs", &last]).contains("started").then_some(()));

        let [controller_alone] = idle_time([home.pid()]);
        let (mut browser, link) = (Browser::start(&home), home.run(&["web"]));
        let origin = link.split("/sign-in").next().context("no link")?;
        browser.open(&link);
        browser.sees("#running", "task-0");
        let pages = PAGES.map(|path| (path, first_paints(&mut browser, &format!("{origin}{path}")))).into();

        browser.open(origin);
        let start = Instant::now();
        let top = Terminal::start(&home, (160, 50), &format!("exec {} top", program.display()));
        top.sees("started");
        let top_start = start.elapsed();

        let requests = browser.requests().len();
        let [controller, top_time] = idle_time([home.pid(), top.fact("pane_pid").parse()?]);
        let idle = Idle {
            top: top_time,
            controller,
            controller_alone,
            requests: browser.requests().len() - requests,
        };
        let key_floor = (0..KEYS).map(|_| time(|| (top.press(&["x"]), top.screen()))).collect();
        let key = keys(&top);

        drop(hold);
        top.sees("line 2.");
        let (busy_key, busy_board) = (keys(&top), first_paints(&mut browser, origin));
        ensure!(home.json(&["status"])["tasks"]["running"] == SESSIONS, "the sessions have ended");
        Ok(Self { pages, idle, top_start, key, key_floor, busy_board, busy_key })
    }
}

fn first_paints(browser: &mut Browser, url: &str) -> Samples {
    let load = |_| {
        browser.open("about:blank");
        browser.open(url);
        Duration::from_secs_f64(eventually("a paint", || browser.eval(FIRST_PAINT).as_f64()) / 1000.0)
    };
    (0..LOADS).map(load).collect()
}

/// Until the prompt that a key opens is on the screen.
fn keys(top: &Terminal) -> Samples {
    let press = |_| {
        let took = time(|| {
            top.press(&["/"]);
            while !top.screen().contains("Name or id") {}
        });
        top.press(&["Escape"]);
        top.sees("quit");
        took
    };
    (0..KEYS).map(press).collect()
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

/// How long each process spends on a core.
fn idle_time<const N: usize>(processes: [u32; N]) -> [Duration; N] {
    let used = |pid: u32| -> Duration {
        let threads = fs_err::read_dir(format!("/proc/{pid}/task")).expect("the process has ended").flatten();
        let counts =
            threads.filter_map(|thread| fs_err::read_to_string(thread.path().join("schedstat")).ok());
        counts.filter_map(|counts| counts.split(' ').next()?.parse().ok()).map(Duration::from_nanos).sum()
    };
    // Spare threads end after ten seconds, and take their counts with them.
    sleep(IDLE + Duration::from_secs(2));
    let before = processes.map(|pid| (pid, used(pid)));
    sleep(IDLE);
    before.map(|(pid, before)| used(pid).saturating_sub(before))
}
