//! What each operation does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{World, text};

/// `place` is the path below the repository's, and `values` are the parameters of the path and the query.
pub(super) struct Call<'a> {
    pub(super) operation: &'a str,
    pub(super) place: &'a str,
    pub(super) values: &'a BTreeMap<String, String>,
    pub(super) body: Value,
}

pub(super) enum Reply {
    One(u16, Value),
    /// With the field that holds each page, if that is an object.
    Many(Option<&'static str>, Vec<Value>),
    Redirect(String),
}

impl World {
    pub(super) fn perform(&mut self, Call { operation, place, values, body }: Call) -> Reply {
        let value = |name: &str| values.get(name).map_or("", String::as_str);
        let number = |name: &str| value(name).parse::<u64>().unwrap_or_default();
        let is_in_state = |it: &Value| ["all", text(&it["state"])].contains(&value("state"));

        match operation {
            "users/get-authenticated" => Reply::One(200, json!({ "login": "robot" })),
            "repos/get-collaborator-permission-level" => {
                let permission = if value("username") == "outsider" { "read" } else { "admin" };
                Reply::One(200, json!({ "permission": permission }))
            }
            "issues/list-for-repo" => {
                let is_listed = |it: &&Value| is_in_state(it) && it["labels"][0]["name"] == value("labels");
                Reply::Many(None, self.issues.iter().rev().filter(is_listed).cloned().collect())
            }
            "issues/list-events"
            | "issues/list-comments"
            | "pulls/list-reviews"
            | "pulls/list-review-comments" => Reply::Many(None, self.list(place)),
            "issues/create-comment" => Reply::One(
                201,
                self.add(place.into(), json!({ "body": body["body"], "user": { "login": "robot" } })),
            ),
            "issues/update-comment" => {
                let (_, comment) = &mut self.records[number("comment_id") as usize - 1];
                comment["body"] = body["body"].clone();
                Reply::One(200, comment.clone())
            }
            "pulls/list" => {
                let is_listed = |it: &Value| {
                    is_in_state(it) && format!("acme:{}", text(&it["head"]["ref"])) == value("head")
                };
                Reply::Many(None, self.pulls().filter(is_listed).collect())
            }
            "pulls/create" => self.open_pull(&body),
            "pulls/get" => self.pull(200, number("pull_number")),
            "pulls/update" => {
                self.issue(number("pull_number"))["body"] = body["body"].clone();
                self.pull(200, number("pull_number"))
            }
            "repos/get-combined-status-for-ref" => Reply::Many(Some("statuses"), self.list(place)),
            "checks/list-for-ref" => Reply::Many(Some("check_runs"), self.list(place)),
            "actions/download-job-logs-for-workflow-run" => {
                Reply::Redirect(format!("http://127.0.0.1:{}/logs/{}", self.port, value("job_id")))
            }
            other => panic!("Fleet has no business with {other}"),
        }
    }

    /// It would take a second one for a branch, so that a test can see one.
    fn open_pull(&mut self, asked: &Value) -> Reply {
        if self.repository.tip(text(&asked["head"])).is_empty() {
            return Reply::One(422, json!({ "message": "Validation Failed" }));
        }
        let (side, next) =
            (|branch: &Value| json!({ "ref": branch, "repo": { "id": 7 } }), self.issues.len() + 1);
        let number = self.open_issue(json!({
            "title": asked["title"],
            "body": asked["body"],
            "draft": asked["draft"] == true,
            "head": side(&asked["head"]),
            "base": side(&asked["base"]),
            "node_id": format!("PR_{next}"),
            "html_url": format!("http://127.0.0.1:{}/acme/app/pull/{next}", self.port),
        }));
        self.pull(201, number)
    }

    fn pull(&self, status: u16, number: u64) -> Reply {
        Reply::One(status, self.pulls().find(|pull| pull["number"] == number).expect("no such pull request"))
    }

    pub(super) fn mutate(&mut self, request: &Value) -> Value {
        let marks_ready =
            text(&request["query"]).contains("markPullRequestReadyForReview(input: {pullRequestId: $id})");
        match self.issues.iter_mut().find(|it| marks_ready && it["node_id"] == request["variables"]["id"]) {
            Some(pull) => {
                pull["draft"] = false.into();
                json!({ "data": { "markPullRequestReadyForReview": { "clientMutationId": null } } })
            }
            None => json!({ "errors": [{ "message": "Could not resolve to a node" }] }),
        }
    }
}
