//! The example in `examples/migration`, on two workers.

use fleet_testkit::{Machine, Tool, require};
use serde_json::json;

use super::Guide;
use crate::support::{Checkout, Operator, attempts, column, machine, solo, states, text};

/// What each attempt of the task was for, oldest first.
fn purposes(home: &Machine, task: &str) -> String {
    column(&home.show(task)["attempts"], "purpose").join(" ")
}

#[test]
fn migration_goes_through_review_rounds_and_a_restart_of_everything_on_its_own_branch() {
    require!(Tool::NatsServer);
    let [mut home, mut mini, mut attic] = [(); 3].map(|()| machine());
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini", "--slots", "1"]);
    attic.join(&home, &["--name", "attic", "--slots", "1"]);
    let (mut guide, site) = (Guide::open("migration"), Checkout { path: home.user_home().join("bakery") });
    guide.run(&home, "cp -R site");
    guide.run(&home, "scripted/");

    let applied = guide.run(&home, "fleet apply");
    assert!(applied.stdout.contains("waiting for hosting, which is blocked"), "{applied}");
    assert_ne!(
        home.show("templates")["attempts"][0]["worker"],
        home.show("hosting")["attempts"][0]["worker"]
    );

    [&mut mini, &mut attic, &mut home].into_iter().for_each(Machine::kill);
    [&mut home, &mut mini, &mut attic].into_iter().for_each(Machine::restart);
    let plan = guide.folder.join("plan.toml").display().to_string();
    let again = home.outcome(&["apply", &plan, "--repo", "bakery", "--wait"]);
    assert!(again.code == 3 && again.stderr.contains("already applied"), "{again}");
    assert_eq!(states(&home), ["templates done", "hosting blocked", "qa todo"]);
    assert_eq!(home.show("hosting")["reason"], "Which domain should the site have?");
    assert_eq!(attempts(&home.show("hosting")).len(), 1);

    let answered = guide.run(&home, "fleet unblock");
    assert!(answered.stdout.contains("build.sh leaves deleted pages"), "{answered}");
    assert_eq!(purposes(&home, "templates"), "work review work review review");
    assert_eq!(home.show("hosting")["metadata"], json!({ "domain": "example.org" }));
    let brief = home.run(&["context", "qa"]);
    for part in
        ["Visitors must see no change", "> Serve the site at example.org", r#"> {"build":"sh build.sh"}"#]
    {
        assert!(brief.contains(part), "{part:?} is missing from:\n{brief}");
    }

    let rejected = guide.run(&home, "fleet reject");
    assert!(rejected.stdout.contains("pages are the same"), "{rejected}");
    assert!(home.user_home().join("bakery-qa/compare.sh").exists());
    assert_eq!(purposes(&home, "qa"), "work check review review work check review review");
    assert_eq!(site.pull(&home), ["The old site"]);

    let merged = guide.run(&home, "fleet approve");
    assert!(merged.stdout.contains("2 pages are the same."), "{merged}");
    assert_eq!(
        site.pull(&home)[1..],
        [
            "Build the pages from one layout",
            "Serve the site at example.org",
            "Compare each built page with the old one"
        ]
    );
    assert_eq!(site.git(&home, &["rev-parse", "fleet/main"]), text(&home.show("qa")["commit"]));
    assert!(site.read("deploy/Caddyfile").starts_with("example.org {"));
}

#[test]
fn plan_is_valid_with_its_agents_roles_and_says_when_no_worker_has_the_engine() {
    require!(Tool::NatsServer);
    let (home, example) = (solo(), Guide::folder("migration"));
    let site = Checkout::new(&home, &[]);
    assert!(home.command("cp").arg("-R").arg(example.join("site/.")).arg("app").status().unwrap().success());
    site.commit(&home, "The old site", &[]);
    home.run(&["repo", "add", "app"]);
    let plan = example.join("plan.toml").display().to_string();

    insta::assert_snapshot!(home.outcome(&["apply", &plan, "--repo", "app", "--dry-run"]), @r"
    templates  new
    └─ qa …
    hosting    new
    └─ qa      new
    warning: templates, hosting and qa: no worker has claude; set one up and restart it, or invite another
    Dry run: would create 3 tasks.
    exit 0
    ");
    assert_eq!(states(&home), [""; 0]);
}
