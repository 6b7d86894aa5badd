//! What goes into a pull request, and what happens when the forge won't have it.

use fleet_testkit::forge::{Forge, Gitea, Who};
use fleet_testkit::{Need, Tool, eventually, require};
use serde_json::json;

use super::Scene;
use crate::support::{Operator, events, text};

fn scene(level: &str) -> Scene<Gitea> {
    Scene::at(level, Gitea::start)
}

#[test]
fn with_pr_each_task_leaves_alone_and_a_child_waits_for_its_parents_merge() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Gitea);
    let scene @ Scene { home, forge, .. } = &scene("land");
    assert_eq!(scene.write("private", &[]), "done");
    assert_eq!(scene.branches(), ["main"]);

    home.run(&["repo", "set", "app", "--autonomy", "pr"]);
    assert_eq!(
        [scene.write("one", &[]), scene.write("two", &[]), scene.write("aside", &["--branch", "aside"])],
        ["done"; 3]
    );
    assert_eq!(home.work("true", &[])["state"], "done");
    let [one, two] = ["one", "two"].map(|task| scene.pull(task, "checking"));
    assert_eq!(scene.branches(), [&one.branch, &two.branch, "main"]);
    assert_eq!(
        [&one.branch, &two.branch, "main"].map(|it| scene.files(it)),
        ["README one", "README two", "README"]
    );
    assert_eq!((one.title.as_str(), one.is_draft), ("WIP: Add one", true));
    assert!(home.run(&["status"]).contains("/acme/app/pulls/1  waiting for the forge's checks"));

    assert_eq!(scene.write("child", &["--after", "one"]), "blocked");
    assert!(
        text(&home.show("child")["reason"]).starts_with("it goes on once the pull request of one is merged")
    );
    forge.report(&one.head, None);
    scene.pull("one", "ready");
    forge.merge(one.number);
    assert_eq!(scene.files(&scene.pull("child", "checking").branch), "README child one");

    forge.close(two.number);
    scene.pull("two", "closed");
    assert!(home.run(&["pr", "two"]).ends_with("/acme/app/pulls/4"));

    let said = format!("{:?}{}", events(home), home.log());
    let mut search = home.command("grep");
    let holders = search.args(["-rlF", forge.token(), "fleet", "user", "app"]).output().unwrap().stdout;
    assert_eq!(
        (said.contains(forge.token()), String::from_utf8_lossy(&holders).trim()),
        (false, "fleet/controller/forges.json")
    );
}

#[test]
fn on_demand_only_that_tasks_commit_leaves_and_a_script_gets_no_fix() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Gitea);
    let scene @ Scene { home, forge, .. } = &scene("land");
    ["private", "wanted", "later"].into_iter().for_each(|name| _ = scene.write(name, &[]));
    home.work("echo more >>private", &["--name", "dependent"]);

    let url = home.run(&["pr", "wanted"]);
    assert_eq!(
        (url.as_str(), home.run(&["pr", "wanted"])),
        ("http://127.0.0.1:3000/acme/app/pulls/1", url.clone())
    );
    assert!(home.outcome(&["pr", "dependent"]).stderr.contains("conflicts with upstream's main in private"));
    let pull = scene.pull("wanted", "checking");
    assert_eq!((scene.files(&pull.branch), scene.branches().len()), ("README wanted".into(), 2));

    ["first", "second"].into_iter().for_each(|name| _ = scene.write(name, &["--branch", "aside"]));
    home.run(&["pr", "second"]);
    scene.write("third", &["--branch", "aside"]);
    home.run(&["pr", "third"]);
    let files = ["first", "third"].map(|task| scene.files(&scene.pull(task, "checking").branch));
    assert_eq!(files, ["README first second", "README third"]);

    forge.review(Who::Writer, pull.number, "wanted", "$(touch run)");
    scene.trouble("a change is asked for, but a script can make no fix");
    scene.inbox.sees("/", "pull stuck");
}

#[test]
fn fix_starts_from_what_a_person_has_pushed_and_puts_back_nothing_that_they_took_out() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Gitea);
    let scene @ Scene { home, forge, checkout, .. } = &scene("pr");
    home.run(&["run", "Greet", "--repo", "app", "--role", "implementer", "--name", "greet", "--wait"]);
    let pull = scene.pull("greet", "checking");
    let push = |option| scene.git(&["push", option, &forge.writers_url(), &format!("HEAD:{}", pull.branch)]);

    scene.look_at(&pull.branch, &["checkout", "FETCH_HEAD"]);
    checkout.commit(home, "Theirs", &[("theirs", "")]);
    push("--quiet");
    forge.comment(Who::Writer, pull.number, "Thanks!");
    forge.comment(Who::Writer, pull.number, "/fleet Greet twice");
    eventually("the fix", || (scene.files(&pull.branch) == "README greeting theirs told").then_some(()));
    assert!(!scene.git(&["show", "FETCH_HEAD:told"]).contains("Thanks"));

    scene.pull("greet", "checking");
    push("--force");
    forge.comment(Who::Writer, pull.number, "/fleet Greet in French");
    eventually("the second fix", || scene.files(&pull.branch).ends_with("told").then_some(()));
    assert_eq!(
        scene.git(&["log", "--format=%s", "FETCH_HEAD"]),
        "Add a greeting\nTheirs\nAdd a greeting\nStart"
    );
    assert!(!scene.git(&["show", "FETCH_HEAD:told"]).contains("twice"));
}

#[test]
fn protected_branch_and_bad_token_each_give_their_reason_and_lose_nothing() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Gitea);
    let scene @ Scene { home, forge, .. } = &scene("pr");
    assert!(scene.log_in("not-the-token").contains("it refuses the token"));

    forge.admin("POST", "branch_protections", json!({ "rule_name": "fleet/*" }));
    assert_eq!(scene.write("one", &[]), "done");
    assert!(scene.trouble("upstream declined the push").contains("Not allowed to push to protected branch"));
    assert!(home.outcome(&["pr", "one"]).stderr.contains("protected"));
    forge.admin("DELETE", "branch_protections/fleet%2F*", json!(null));
    home.run(&["pr", "one"]);

    forge.admin("PATCH", "", json!({ "private": true }));
    let token = forge.replace_token();
    scene.trouble("the forge of app is not followed: it refuses the token");
    scene.inbox.sees("/", "it refuses the token");
    home.script("ls >two", &["--repo", "app", "--name", "two"]);
    scene.trouble("new work on app waits, as upstream could not be fetched");

    assert_eq!(scene.log_in(&token), "");
    assert_eq!(scene.files(&scene.pull("two", "checking").branch), "README two");
    eventually("the trouble to end", || home.json(&["status"])["attention"][0].is_null().then_some(()));
}
