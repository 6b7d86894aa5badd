//! What leaves the fleet at each level of autonomy, and what happens when upstream won't take it.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use fleet_testkit::{Inbox, Machine, Tool, eventually, require};

use crate::support::{Checkout, Operator, events, listener, solo, text, write};

/// A fleet with the checkout `app`, whose `origin` is a bare repository.
struct Scene {
    home: Machine,
    checkout: Checkout,
    forge: PathBuf,
}

impl Scene {
    fn at(level: &str) -> Self {
        let home = solo();
        let (checkout, forge) = (Checkout::new(&home, &[]), home.folder().join("forge.git"));
        checkout.git(&home, &["clone", "--bare", ".", "../forge.git"]);
        checkout.git(&home, &["remote", "add", "origin", &format!("file://{}", forge.display())]);
        home.run(&["repo", "add", "app", "--autonomy", level]);
        Self { home, checkout, forge }
    }

    /// Every ref that the forge has, with its subject.
    fn upstream(&self) -> String {
        let listing = [
            "--git-dir",
            &self.forge.display().to_string(),
            "for-each-ref",
            "--format=%(refname) %(subject)",
        ];
        self.checkout.git(&self.home, &listing)
    }

    fn land(&self, name: &str, options: &[&str]) -> String {
        let task = self.home.work(
            &format!("date +%N >{name}; fleet agent done {name}"),
            &[&["--name", name], options].concat(),
        );
        text(&task["state"]).into()
    }

    fn arrives(&self, subject: &str) {
        eventually("the push", || (self.upstream() == format!("refs/heads/main {subject}")).then_some(()));
        eventually("the trouble to end", || {
            (self.home.json(&["status"])["attention"][0].is_null()).then_some(())
        });
    }

    fn trouble(&self) -> String {
        eventually("the trouble to show", || {
            Some(text(&self.home.json(&["status"])["attention"][0]["reason"]).to_owned())
                .filter(|it| !it.is_empty())
        })
    }
}

#[test]
fn nothing_leaves_when_gated_or_by_default_and_only_trunk_does_with_push() {
    require!(Tool::NatsServer);
    let scene @ Scene { home, .. } = &Scene::at("gated");
    assert_eq!(scene.land("first", &[]), "review");
    home.run(&["approve", "first"]);
    assert_eq!(home.settled("first")["state"], "done");
    home.run(&["repo", "set", "app", "--autonomy", "land"]);
    assert_eq!([scene.land("second", &[]), scene.land("aside", &["--branch", "aside"])], ["done"; 2]);
    assert_eq!(scene.upstream(), "refs/heads/main Start");
    assert!(!events(home).iter().any(|event| text(&event["kind"]).starts_with("upstream")));

    home.run(&["repo", "set", "app", "--autonomy", "push"]);
    scene.arrives("second");
    scene.land("apart", &["--branch", "aside"]);
    scene.land("third", &[]);

    scene.arrives("third");
}

#[test]
fn protected_branch_gives_its_reason_and_takes_the_work_once_it_is_opened() {
    require!(Tool::NatsServer);
    let scene = Scene::at("push");
    let hook = scene.forge.join("hooks/pre-receive");
    write(&hook, "#!/bin/sh\necho 'Changes must come by pull request.' >&2; exit 1\n");
    fs_err::set_permissions(&hook, PermissionsExt::from_mode(0o755)).unwrap();

    assert_eq!(scene.land("first", &[]), "done");

    let trouble = scene.trouble();
    assert!(trouble.starts_with("app is not pushed: upstream declined the push, as it does if main is protected: Changes must come"), "{trouble}");
    fs_err::remove_file(hook).unwrap();
    scene.home.run(&["repo", "set", "app", "--autonomy", "push"]);
    scene.arrives("first");
}

#[test]
fn upstream_that_has_diverged_keeps_its_commits_and_gets_the_hubs_with_the_next_task() {
    require!(Tool::NatsServer);
    let scene @ Scene { home, checkout, .. } = &Scene::at("land");
    scene.land("first", &[]);
    checkout.commit(home, "Theirs", &[("theirs", "")]);
    checkout.git(home, &["push", "origin", "main"]);

    home.run(&["repo", "set", "app", "--autonomy", "push"]);

    assert!(scene.trouble().contains("upstream's main has commits that the push lacks"));
    assert_eq!(scene.upstream(), "refs/heads/main Theirs");
    scene.land("second", &["--check", "test -e first -a -e theirs"]);
    scene.arrives("second");

    checkout.git(home, &["pull", "--ff-only", "origin", "main"]);
    checkout.commit(home, "Later", &[("later", "")]);
    checkout.git(home, &["push", "origin", "main"]);
    let pushes = || events(home).iter().filter(|event| event["kind"] == "upstream_pushed").count();
    let before = pushes();
    home.run(&["repo", "set", "app", "--autonomy", "push"]);
    eventually("an upstream that is ahead to count as pushed to", || (pushes() > before).then_some(()));
    scene.arrives("Later");
}

#[test]
fn bad_token_is_named_as_the_cause_and_is_never_shown() {
    require!(Tool::NatsServer);
    let (scene, server) = (Scene::at("land"), Inbox::serve(listener(None)));
    scene.land("first", &[]);
    server.answer([401; 8]);
    let helper = "!f() { echo username=me; echo password=hunter2-hunter2; }; f";
    scene.checkout.git(&scene.home, &["config", "--global", "credential.helper", helper]);

    scene.home.run(&["repo", "set", "app", "--autonomy", "push", "--upstream", &server.url("/app.git")]);

    let trouble = scene.trouble();
    assert!(trouble.contains("upstream refused the git login") && !trouble.contains("hunter2"), "{trouble}");
    scene.home.run(&["repo", "set", "app", "--upstream", &scene.forge.display().to_string()]);
    scene.arrives("first");
}

#[test]
fn checkout_is_never_pushed_to_and_nor_is_an_origin_that_takes_no_pushes() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::new(&home, &[]);
    let refusal = || home.outcome(&["repo", "add", "app", "--autonomy", "push"]).stderr;
    assert!(refusal().contains("app has no upstream to push to"));

    checkout.git(&home, &["remote", "add", "origin", "../forge.git"]);
    checkout.git(&home, &["remote", "set-url", "--push", "origin", "DISABLED"]);

    assert!(refusal().contains("app has no upstream to push to"));
    home.run(&["repo", "add", "app"]);
    for url in ["ssh://me:secret@127.0.0.1/app", "HTTPS://secret@127.0.0.1/app"] {
        assert!(
            home.outcome(&["repo", "set", "app", "--upstream", url]).stderr.contains("credential helper"),
            "{url}"
        );
    }
}

#[test]
fn commit_that_was_purged_upstream_is_not_put_back() {
    require!(Tool::NatsServer);
    let scene @ Scene { home, checkout, .. } = &Scene::at("push");
    scene.land("leak", &[]);
    scene.arrives("leak");
    eventually("the push to be noted", || {
        let tip = home.json(&["repo", "list"])[0]["tip"].take();
        events(home)
            .into_iter()
            .find(|it| it["kind"] == "upstream_pushed" && text(&it["detail"]).ends_with(&text(&tip)[..8]))
    });
    checkout.git(home, &["push", "--force", "origin", "main"]);

    scene.land("second", &[]);

    assert!(scene.trouble().contains("upstream's main has been rewritten"));
    assert_eq!(scene.upstream(), "refs/heads/main Start");
}
