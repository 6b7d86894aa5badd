//! The stand-in's repository, served by git's own CGI program.

use std::io::{Seek, Write};
use std::process::Command;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use tempfile::TempDir;

use crate::command::run;

pub(super) struct Repository(TempDir);

impl Default for Repository {
    fn default() -> Self {
        let repository = Self(TempDir::new().expect("cannot make a folder"));
        repository.run(&["init", "--bare", "--initial-branch=main"]);
        repository
    }
}

impl Repository {
    pub(super) fn tip(&self, branch: &str) -> String {
        self.run(&["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")])
    }

    pub(super) fn squash(&self, branch: &str) -> String {
        let tree = self.run(&["merge-tree", "--write-tree", "main", branch]);
        let commit = self.run(&["commit-tree", &tree, "-p", "main", "-m", &format!("Merge {branch}")]);
        self.run(&["update-ref", "refs/heads/main", &commit]);
        commit
    }

    /// `path` is below the repository's own.
    pub(super) fn serve(&self, path: &str, request: &Parts, body: &[u8]) -> anyhow::Result<Response> {
        let mut input = tempfile::tempfile()?;
        input.write_all(body).and_then(|()| input.rewind())?;
        let header =
            |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let variables = [
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "someone"),
            ("PATH_INFO", path),
            ("REQUEST_METHOD", request.method.as_str()),
            ("QUERY_STRING", request.uri.query().unwrap_or_default()),
            ("CONTENT_TYPE", header("content-type")),
            ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ];
        let output = self
            .git()
            .arg("http-backend")
            .env("GIT_PROJECT_ROOT", self.0.path())
            .envs(variables)
            .stdin(input)
            .output()?;

        let gap = output.stdout.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap_or_default();
        let head = String::from_utf8_lossy(&output.stdout[..gap]);
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let response =
            headers.fold(Response::builder(), |response, (name, value)| response.header(name, value));
        Ok(response.body(Body::from(output.stdout[gap + 4..].to_vec()))?)
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/bin:/bin").current_dir(self.0.path());
        git.args(["-c", "user.name=GitHub", "-c", "user.email=github@fleet.invalid"]);
        git
    }

    fn run(&self, arguments: &[&str]) -> String {
        run(self.git().args(arguments)).expect("git failed").trim().into()
    }
}
