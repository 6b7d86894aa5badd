//! The real Gitea, which refuses to run as root.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Forge, LABEL, Pull, Who};
use crate::command::run;
use crate::{Host, Tool, eventually};

const PORT: u16 = 3000;
const PASSWORD: &str = "dummy-password";
/// Those that the manual asks for.
const SCOPES: &str = "write:repository,write:issue,read:user";
const REPO: &str = "repos/acme/app";

pub struct Gitea {
    host: Host,
    tokens: BTreeMap<&'static str, String>,
    server: Child,
    _folder: TempDir,
}

impl Gitea {
    pub fn start(host: &Host) -> Self {
        let folder = tempfile::Builder::new().prefix("fleet-gitea-").tempdir().expect("cannot make a folder");
        fs_err::write(folder.path().join("app.ini"), include_str!("gitea.ini")).expect("cannot configure");
        run(Command::new("cp").arg(Tool::Gitea.path()).arg(folder.path())).expect("cannot copy");
        run(Command::new("chown").args(["-R", "65534:65534"]).arg(folder.path())).expect("cannot chown");
        let gitea = |arguments: &str| {
            let mut command = Command::new("/usr/bin/setpriv");
            command.args(["--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=KILL"]);
            command.arg(folder.path().join("gitea")).arg("--config").arg(folder.path().join("app.ini"));
            command.args(arguments.split(' ')).current_dir(folder.path()).env_clear();
            command.env("PATH", "/usr/bin:/bin").env("USER", "nobody").env("HOME", folder.path());
            host.enter(&mut command);
            command
        };

        run(&mut gitea("migrate")).expect("cannot make Gitea's database");
        let enrol = |name| {
            let scopes = if name == "acme" { "all" } else { SCOPES };
            let account = format!(
                "--username {name} --email {name}@fleet.invalid --password {PASSWORD} --must-change-password=false"
            );
            let said = run(&mut gitea(&format!(
                "admin user create {account} --access-token --access-token-scopes {scopes}"
            )));
            (
                name,
                said.expect("cannot make an account")
                    .split_whitespace()
                    .last()
                    .unwrap_or_default()
                    .to_owned(),
            )
        };
        let tokens = ["acme", "robot", "outsider"].map(enrol).into();
        let server = gitea("web").stdout(Stdio::null()).spawn().expect("cannot run Gitea");

        let this = Self { host: host.clone(), tokens, server, _folder: folder };
        eventually("Gitea to answer", || this.try_call(Who::Writer, "GET", "version", Value::Null).ok());
        this.call(Who::Writer, "POST", "user/repos", json!({ "name": "app", "default_branch": "main" }));
        this.admin("PUT", "collaborators/robot", json!({ "permission": "admin" }));
        this.admin("POST", "labels", json!({ "name": LABEL, "color": "#336699" }));
        this
    }

    /// Revokes the token of `robot`, and returns a new one.
    pub fn replace_token(&self) -> String {
        let call = |method, path, body| {
            self.curl(["--user", &format!("robot:{PASSWORD}")], method, path, body).expect("Gitea refused")
        };
        call("DELETE", "users/robot/tokens/gitea-admin", Value::Null);
        let token = call(
            "POST",
            "users/robot/tokens",
            json!({ "name": "new", "scopes": Vec::from_iter(SCOPES.split(',')) }),
        );
        token["sha1"].as_str().expect("no token").into()
    }

    /// A call below the repository's path, as its owner.
    #[track_caller]
    pub fn admin(&self, method: &str, path: &str, body: Value) -> Value {
        self.call(Who::Writer, method, format!("{REPO}/{path}").trim_end_matches('/'), body)
    }

    #[track_caller]
    fn call(&self, by: Who, method: &str, path: &str, body: Value) -> Value {
        self.try_call(by, method, path, body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    fn try_call(&self, by: Who, method: &str, path: &str, body: Value) -> anyhow::Result<Value> {
        self.curl(["--oauth2-bearer", &self.tokens[by.login()]], method, path, body)
    }

    fn curl(&self, proof: [&str; 2], method: &str, path: &str, body: Value) -> anyhow::Result<Value> {
        let mut curl = Command::new("/usr/bin/curl");
        curl.env_clear().args(["--silent", "--show-error", "--fail", "--request", method]);
        curl.args(proof).arg(format!("http://127.0.0.1:{PORT}/api/v1/{path}"));
        curl.args((!body.is_null()).then(|| ["--json".into(), body.to_string()]).into_iter().flatten());
        self.host.enter(&mut curl);
        Ok(serde_json::from_str(&run(&mut curl)?).unwrap_or_default())
    }
}

impl Forge for Gitea {
    fn kind(&self) -> &'static str {
        "gitea"
    }

    fn port(&self) -> u16 {
        PORT
    }

    fn token(&self) -> &str {
        &self.tokens["robot"]
    }

    fn writers_url(&self) -> String {
        format!("http://acme:{}@127.0.0.1:{PORT}/acme/app.git", self.tokens["acme"])
    }

    fn open_issue(&self, by: Who, title: &str, body: &str) -> u64 {
        let issue = self.call(by, "POST", &format!("{REPO}/issues"), json!({ "title": title, "body": body }));
        issue["number"].as_u64().expect("no number")
    }

    fn label(&self, issue: u64) {
        self.admin("POST", &format!("issues/{issue}/labels"), json!({ "labels": [LABEL] }));
    }

    fn comment(&self, by: Who, issue: u64, text: &str) {
        self.call(by, "POST", &format!("{REPO}/issues/{issue}/comments"), json!({ "body": text }));
    }

    fn review(&self, by: Who, pull: u64, file: &str, text: &str) {
        let review = json!({ "event": "REQUEST_CHANGES", "body": "See the line.", "comments": [{ "path": file, "new_position": 1, "body": text }] });
        self.call(by, "POST", &format!("{REPO}/pulls/{pull}/reviews"), review);
    }

    fn report(&self, commit: &str, failure: Option<&str>) {
        let state = failure.map_or("success", |_| "failure");
        self.admin(
            "POST",
            &format!("statuses/{commit}"),
            json!({ "context": "ci", "state": state, "description": failure }),
        );
    }

    fn merge(&self, pull: u64) {
        let path = format!("{REPO}/pulls/{pull}/merge");
        let squash = json!({ "Do": "squash", "delete_branch_after_merge": true });
        eventually("Gitea to find it mergeable", || {
            self.try_call(Who::Writer, "POST", &path, squash.clone()).ok()
        });
    }

    fn close(&self, pull: u64) {
        self.admin("PATCH", &format!("pulls/{pull}"), json!({ "state": "closed" }));
    }

    fn pulls(&self) -> Vec<Pull> {
        let page = |page| {
            let path = format!("{REPO}/pulls?state=all&sort=oldest&page={page}");
            // It answers 404 until its queue has got to the repository's first push.
            eventually("the pull requests", || self.try_call(Who::Writer, "GET", &path, Value::Null).ok())
        };
        let pages = (1..).map_while(|number| page(number).as_array().filter(|it| !it.is_empty()).cloned());
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let describe = |pull: Value| Pull {
            number: pull["number"].as_u64().unwrap_or_default(),
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            branch: text(&pull["head"]["label"]),
            head: text(&pull["head"]["sha"]),
            is_draft: pull["draft"] == true,
            is_open: pull["state"] == "open",
        };
        pages.flatten().map(describe).collect()
    }

    fn comments(&self, issue: u64) -> Vec<String> {
        let all = self.admin("GET", &format!("issues/{issue}/comments"), Value::Null);
        let own = all.as_array().into_iter().flatten().filter(|comment| comment["user"]["login"] == "robot");
        own.map(|comment| comment["body"].as_str().unwrap_or_default().into()).collect()
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}
