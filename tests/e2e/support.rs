//! What the tests share.

mod checkout;
pub mod cluster;
pub mod observer;
pub mod outsider;
mod processes;

use std::fmt;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use fleet_testkit::{Agent, Host, Machine, Model, Network, Phone, Step, apk, eventually};
use serde_json::{Value, json};

pub use self::checkout::Checkout;
pub use self::processes::{children, is_alive, kill, parent, peak_memory, processes_in, try_kill};

pub const FLEET: &str = env!("CARGO_BIN_EXE_fleet");

pub fn machine() -> Machine {
    Machine::new(FLEET, None)
}

/// A fleet of one machine, `home`, with two slots.
pub fn solo() -> Machine {
    let mut home = machine();
    home.found(&["--name", "home", "--slots", "2"]);
    home
}

/// A controller that runs nothing, and its worker `mini`.
pub fn pair() -> (Machine, Machine) {
    let (mut home, mut mini) = (machine(), machine());
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini", "--slots", "2"]);
    (home, mini)
}

/// Gives the machine the real Claude Code, and a model on its own loopback that follows `script`.
pub fn equip_with_claude(machine: &Machine, host: &Host, script: Vec<Step>) -> Model {
    let model = serve(host, script);
    machine.configure(&Agent::Claude.install(machine, &model));
    model
}

pub fn serve(host: &Host, script: Vec<Step>) -> Model {
    Model::serve(listener(Some(host.clone())), script)
}

/// On a free port of that host's loopback, or else of this machine's.
pub fn listener(host: Option<Host>) -> TcpListener {
    let bind = || TcpListener::bind("127.0.0.1:0").expect("cannot listen");
    host.map_or_else(bind, |host| host.run(bind))
}

/// A script that asks "Question 0?" and "Question 1?", and then writes a new `made` on each run.
pub const QUESTIONS: &str = "n=$(fleet agent context | grep -c '^## answer'); [ $n -ge 2 ] || exec fleet agent block \"Question $n?\"; date +%N >made";

/// A script that asks once, and writes the file `made` when it has been answered.
pub fn asking(question: &str, made: &str) -> String {
    let question = shlex::try_quote(question).expect("cannot quote");
    format!(
        "fleet agent context | grep -q '^## answer' || exec fleet agent block {question}\nprintf %s {} >made",
        shlex::try_quote(made).expect("cannot quote")
    )
}

/// A fleet of one machine, `home`, with no way out and these agents, each with a model of its own.
pub fn crew<const N: usize>(config: &str, agents: [(Agent, Vec<Step>); N]) -> (Machine, [Model; N]) {
    let host = Network::new(1).host(0);
    let (mut home, mut config) = (Machine::new(FLEET, Some(host.clone())), format!("{config}\n"));
    let models = agents.map(|(agent, script)| {
        let model = serve(&host, script);
        config.push_str(&agent.install(&home, &model));
        model
    });
    home.configure(&config);
    home.found(&["--name", "home", "--slots", "2"]);
    (home, models)
}

/// A fleet of one machine, `home`, with one slot and the phone `pixel`. Its folder has `1.apk` and so on, each of that version.
pub fn fleet_with_phone(builds: u32) -> (Machine, Phone) {
    let host = Network::new(1).host(0);
    let (mut home, phone) = (Machine::new(FLEET, Some(host.clone())), Phone::start(&host));
    (1..=builds).for_each(|version| apk::build_apk(&home.folder().join(format!("{version}.apk")), version));
    home.found(&["--name", "home", "--slots", "1"]);
    assert_eq!(home.json(&["device", "add", "pixel", &phone.address().to_string()])["state"], "online");
    (home, phone)
}

/// Adds a role whose text is a script.
pub fn add_script_role(home: &Machine, name: &str, script: &str) {
    write(&home.folder().join("role.md"), script);
    home.run(&["role", "add", name, "--engine", "shell", "--file", "role.md"]);
}

/// The steps with which an agent finishes.
pub fn finish(summary: &str) -> Vec<Step> {
    vec![Step::tool("done", json!({ "summary": summary })), Step::text("Bye.")]
}

/// An operator's commands, as the tests use them.
pub trait Operator {
    /// Submits a script, with no repository unless `options` names one.
    fn script(&self, script: &str, options: &[&str]) -> String;
    /// Runs a script in the repository `app`, and shows its task once that has settled.
    fn work(&self, script: &str, options: &[&str]) -> Value;
    fn show(&self, task: &str) -> Value;
    /// Waits for the task and its installs, and shows it.
    fn settled(&self, task: &str) -> Value;
    /// Waits until the task's log has `words`, and returns the log.
    fn logged(&self, task: &str, words: &str) -> String;
    fn outcome(&self, arguments: &[&str]) -> Outcome;
    /// The same, with this on its standard input.
    fn given(&self, input: &str, arguments: &[&str]) -> Outcome;
}

impl Operator for Machine {
    fn script(&self, script: &str, options: &[&str]) -> String {
        let no_repo: &[&str] = if options.contains(&"--repo") { &[] } else { &["--no-repo"] };
        self.run(&[&["run", "--engine", "shell", script], no_repo, options].concat())
    }

    fn work(&self, script: &str, options: &[&str]) -> Value {
        self.settled(&self.script(script, &[&["--repo", "app"], options].concat()))
    }

    fn show(&self, task: &str) -> Value {
        self.json(&["show", task])
    }

    fn settled(&self, task: &str) -> Value {
        let waited = self.outcome(&["wait", task, "--installs", "--timeout", "120s"]);
        assert!(matches!(waited.code, 0 | 1 | 3), "{waited}\n{}", self.run(&["show", task]));
        self.show(task)
    }

    fn logged(&self, task: &str, words: &str) -> String {
        eventually(&format!("the log to have {words:?}"), || {
            Some(self.run(&["logs", task])).filter(|log| log.contains(words))
        })
    }

    fn outcome(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.fleet(arguments), self)
    }

    fn given(&self, input: &str, arguments: &[&str]) -> Outcome {
        let file = self.folder().join("input");
        write(&file, input);
        Outcome::of(self.fleet(arguments).stdin(std::fs::File::open(file).expect("no input")), self)
    }
}

/// How a command ended, with the machine's folder left out of its words.
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command, machine: &Machine) -> Self {
        let output = command.output().expect("cannot run the command");
        let text =
            |bytes| String::from_utf8_lossy(bytes).replace(&machine.folder().display().to_string(), "…");
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}exit {}", self.stdout, self.stderr, self.code)
    }
}

/// Each attempt of a shown task as "PURPOSE WORKER OUTCOME".
pub fn attempts(task: &Value) -> Vec<String> {
    let describe =
        |attempt: &Value| ["purpose", "worker", "outcome"].map(|key| text(&attempt[key])).join(" ");
    task["attempts"].as_array().expect("no attempts").iter().map(describe).collect()
}

/// Each task as "NAME STATE", oldest first.
pub fn states(home: &Machine) -> Vec<String> {
    let describe = |task: &Value| format!("{} {}", text(&task["name"]), text(&task["state"]));
    home.json(&["list", "--all"]).as_array().expect("no tasks").iter().map(describe).collect()
}

/// Every event so far.
pub fn events(home: &Machine) -> Vec<Value> {
    events_since(home, "0")
}

/// It makes an invitation, whose event shows where the present is.
pub fn events_since(home: &Machine, cursor: &str) -> Vec<Value> {
    static MARKS: AtomicU32 = AtomicU32::new(1);
    let mark = format!("{}h", MARKS.fetch_add(1, Ordering::Relaxed) * 1000);
    home.run(&["invite", "--ttl", &mark]);

    let mut watcher = home.fleet(&["watch", "--json", "--since", cursor]);
    let mut watcher = watcher.stdout(Stdio::piped()).spawn().expect("cannot watch");
    let lines = BufReader::new(watcher.stdout.take().expect("no output")).lines().map_while(Result::ok);
    let events = lines.map(|line| serde_json::from_str::<Value>(&line).expect("an event is not JSON"));
    let events = events.take_while(|event| !text(&event["detail"]).ends_with(&format!(" {mark}"))).collect();
    watcher.kill().and_then(|()| watcher.wait()).expect("cannot stop watching");
    events
}

/// That field of each item of an array.
pub fn column<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    items.as_array().expect("not an array").iter().map(|item| text(&item[field])).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Holds a script at one point until the test lets it go on.
pub struct Gate(PathBuf);

impl Gate {
    pub fn new(machine: &Machine, name: &str) -> Self {
        Self(machine.folder().join(name))
    }

    /// Shell code that waits for [`Self::open`], and gives up if the test has gone.
    pub fn pass(&self) -> String {
        let (gate, folder) = (self.0.display(), self.0.with_file_name(""));
        format!("until [ -e {gate} ]; do [ -e {} ] || exit 1; sleep 0.02; done", folder.display())
    }

    pub fn open(&self) {
        write(&self.0, "");
    }
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    fs_err::create_dir_all(path.with_file_name(""))
        .and_then(|()| fs_err::write(path, contents))
        .expect("cannot write");
}

/// The names in a folder, which may not exist.
pub fn entries(folder: &Path) -> Vec<String> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    found.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// Waits until the node's sessions have all been collected, which needs no controller.
pub fn await_collection(node: &Machine) {
    let sessions = node.home().join("node/sessions");
    let is_collected = |name: &String| {
        fs_err::read_to_string(sessions.join(name).join("journal"))
            .is_ok_and(|journal| journal.contains("collected"))
    };
    eventually("the session to be collected", || entries(&sessions).iter().all(is_collected).then_some(()));
}
