//! A stand-in for GitHub Enterprise Server, over a real git repository.
//!
//! Every REST request and reply is held against GitHub's published description, and dropping it fails the test if one
//! didn't fit. Its one GraphQL mutation is not described there.

mod api;
mod description;
mod git;
mod protocol;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use serde_json::{Value, json};

use self::git::Repository;
use super::{Forge, LABEL, Pull, Who};
use crate::Host;
use crate::server::Server;

const TOKEN: &str = "dummy-token-of-robot";
const WRITERS_TOKEN: &str = "dummy-token-of-acme";

pub struct GitHub {
    world: Arc<Mutex<World>>,
    server: Server,
}

/// Each record has only the fields that matter. The rest are filled in from the description.
#[derive(Default)]
struct World {
    repository: Repository,
    port: u16,
    /// Issues and pull requests, by their numbers from 1.
    issues: Vec<Value>,
    /// Each with the path that lists it.
    records: Vec<(String, Value)>,
    logs: Vec<String>,
    limits: Vec<Limit>,
    closed_until: Option<Instant>,
    tally: Tally,
    faults: Vec<String>,
}

/// A way in which GitHub asks for a wait.
#[derive(Debug, Clone, Copy)]
enum Limit {
    /// 403, with no calls remaining until a reset.
    Primary,
    /// 429, with `retry-after`.
    Secondary,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    /// The calls that count against the rate limit.
    pub charged: u32,
    pub not_modified: u32,
    pub later_pages: u32,
    pub limited: u32,
}

impl GitHub {
    pub fn start(host: &Host) -> Self {
        let listener = host.run(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("cannot listen");
        let port = listener.local_addr().expect("no address").port();
        let world = Arc::new(Mutex::new(World { port, ..World::default() }));
        let routes = Router::new().fallback(protocol::serve).with_state(world.clone());
        Self { server: Server::start(listener, routes).expect("cannot serve"), world }
    }

    /// The next calls meet each in turn. A call during a wait is a fault.
    pub fn limit_rate(&self) {
        self.world().limits = vec![Limit::Secondary, Limit::Primary];
    }

    pub fn tally(&self) -> Tally {
        self.world().tally
    }

    /// As someone with the triage role can, or an issue's template.
    pub fn label_as(&self, by: Who, issue: u64) {
        let mut world = self.world();
        world.issue(issue)["labels"] = json!([{ "name": LABEL }]);
        let event =
            json!({ "event": "labeled", "actor": { "login": by.login() }, "label": { "name": LABEL } });
        world.add(format!("issues/{issue}/events"), event);
    }

    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().expect("the stand-in has failed")
    }
}

impl World {
    fn issue(&mut self, number: u64) -> &mut Value {
        &mut self.issues[number as usize - 1]
    }

    fn open_issue(&mut self, mut issue: Value) -> u64 {
        let number = self.issues.len() as u64 + 1;
        (issue["id"], issue["number"], issue["state"]) =
            ((number + 1000).into(), number.into(), "open".into());
        self.issues.push(issue);
        number
    }

    fn add(&mut self, list: String, mut record: Value) -> Value {
        record["id"] = (self.records.len() + 1).into();
        self.records.push((list, record.clone()));
        record
    }

    fn list(&self, list: &str) -> Vec<Value> {
        self.records.iter().filter(|(its, _)| its == list).map(|(_, record)| record.clone()).collect()
    }

    /// With their heads as the repository has them now.
    fn pulls(&self) -> impl Iterator<Item = Value> {
        self.issues.iter().filter(|issue| issue["head"].is_object()).cloned().map(|mut pull| {
            pull["head"]["sha"] = self.repository.tip(text(&pull["head"]["ref"])).into();
            pull
        })
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Forge for GitHub {
    fn kind(&self) -> &'static str {
        "github"
    }

    fn port(&self) -> u16 {
        self.server.address().port()
    }

    fn token(&self) -> &str {
        TOKEN
    }

    fn writers_url(&self) -> String {
        format!("http://acme:{WRITERS_TOKEN}@{}/acme/app.git", self.server.address())
    }

    fn open_issue(&self, by: Who, title: &str, body: &str) -> u64 {
        self.world().open_issue(json!({ "title": title, "body": body, "user": { "login": by.login() } }))
    }

    fn label(&self, issue: u64) {
        self.label_as(Who::Writer, issue);
    }

    fn comment(&self, by: Who, issue: u64, text: &str) {
        self.world().add(
            format!("issues/{issue}/comments"),
            json!({ "body": text, "user": { "login": by.login() } }),
        );
    }

    fn review(&self, by: Who, pull: u64, file: &str, text: &str) {
        let (mut world, user) = (self.world(), json!({ "login": by.login() }));
        let review = world.add(
            format!("pulls/{pull}/reviews"),
            json!({ "state": "CHANGES_REQUESTED", "body": "", "user": user }),
        );
        let comment = json!({ "pull_request_review_id": review["id"], "path": file, "line": 1, "body": text, "user": user });
        world.add(format!("pulls/{pull}/comments"), comment);
    }

    /// As a job of GitHub Actions, beside three statuses that pass.
    fn report(&self, commit: &str, failure: Option<&str>) {
        let mut world = self.world();
        world.records.iter_mut().filter(|(list, _)| list.contains(commit)).for_each(|(list, _)| list.clear());
        for context in ["lint", "docs", "size"] {
            world.add(format!("commits/{commit}/status"), json!({ "context": context, "state": "success" }));
        }
        let conclusion = failure.map_or("success", |_| "failure");
        let run = json!({ "name": "ci", "status": "completed", "conclusion": conclusion, "app": { "slug": "github-actions" } });
        let job = world.add(format!("commits/{commit}/check-runs"), run)["id"].as_u64().unwrap_or_default()
            as usize;

        let noise = "Compiling.\n".repeat(2000);
        world.logs.resize(job + 1, String::new());
        world.logs[job] = format!(
            "{noise}{}\n##[error]Process completed with exit code 1.\n{noise}",
            failure.unwrap_or_default()
        );
    }

    fn merge(&self, pull: u64) {
        let mut world = self.world();
        let branch = text(&world.issue(pull)["head"]["ref"]).to_owned();
        let commit = world.repository.squash(&branch);
        let pull = world.issue(pull);
        (pull["state"], pull["merged_at"], pull["merge_commit_sha"]) =
            ("closed".into(), description::TIME.into(), commit.into());
    }

    fn close(&self, pull: u64) {
        self.world().issue(pull)["state"] = "closed".into();
    }

    fn pulls(&self) -> Vec<Pull> {
        let describe = |pull: Value| Pull {
            number: pull["number"].as_u64().unwrap_or_default(),
            title: text(&pull["title"]).into(),
            body: text(&pull["body"]).into(),
            branch: text(&pull["head"]["ref"]).into(),
            head: text(&pull["head"]["sha"]).into(),
            is_draft: pull["draft"] == true,
            is_open: pull["state"] == "open",
        };
        self.world().pulls().map(describe).collect()
    }

    fn comments(&self, issue: u64) -> Vec<String> {
        let all = self.world().list(&format!("issues/{issue}/comments"));
        all.iter().filter(|it| it["user"]["login"] == "robot").map(|it| text(&it["body"]).into()).collect()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let faults = self.world.lock().map_or_default(|world| world.faults.join("\n"));
        eprint!("{faults}");
        assert!(faults.is_empty() || std::thread::panicking(), "GitHub's rules were broken");
    }
}
