//! The example in `examples/migration`, on two workers.

use std::path::Path;

use fleet_testkit::{Machine, Need, require};
use serde_json::json;

use crate::support::{Checkout, Operator, attempts, entries, machine, states, text};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/migration");

/// The old site, with its roles taken from the folder `roles`.
fn add_site(home: &Machine, roles: &str) -> Checkout {
    let read = |from: &str, to: &'static str| {
        let folder = Path::new(EXAMPLE).join(from);
        let file = move |name: String| {
            (format!("{to}/{name}"), fs_err::read_to_string(folder.join(name)).expect("cannot read"))
        };
        entries(&Path::new(EXAMPLE).join(from)).into_iter().map(file)
    };
    let files: Vec<_> = read("site/pages", "pages").chain(read(roles, ".fleet/roles")).collect();
    let files =
        files.iter().map(|(name, text)| (name.as_str(), text.as_str())).chain([(".gitignore", "public/\n")]);
    Checkout::added(home, &files.collect::<Vec<_>>(), &[])
}

#[test]
fn the_migration_survives_a_restart_of_everything_while_it_waits_for_an_answer() {
    require!(Need::NatsServer);
    let [mut home, mut mini, mut attic] = [(); 3].map(|()| machine());
    home.found(&["--name", "home", "--slots", "0"]);
    mini.join(&home, &["--name", "mini", "--slots", "1"]);
    attic.join(&home, &["--name", "attic", "--slots", "1"]);
    let site = add_site(&home, "scripted");
    let apply = ["apply", &format!("{EXAMPLE}/plan.toml"), "--repo", "app", "--wait"];

    assert_eq!(home.outcome(&apply).code, 3);
    assert_ne!(
        home.show("templates")["attempts"][0]["worker"],
        home.show("hosting")["attempts"][0]["worker"]
    );

    [&mut mini, &mut attic, &mut home].into_iter().for_each(Machine::kill);
    [&mut home, &mut mini, &mut attic].into_iter().for_each(Machine::restart);
    let again = home.outcome(&apply);
    assert!(again.code == 3 && again.stderr.contains("already applied"), "{again}");
    assert_eq!(states(&home), ["templates done", "hosting blocked", "qa todo"]);
    assert_eq!(home.show("hosting")["reason"], "Which domain should the site have?");
    assert!(
        text(&home.show("qa")["reason"]).starts_with("waiting for hosting, which is blocked; `fleet unblock")
    );
    assert_eq!(attempts(&home.show("hosting")).len(), 1);

    home.run(&["unblock", "hosting", "Use example.org"]);
    assert_eq!(home.settled("qa")["state"], "review");
    assert_eq!(home.show("hosting")["metadata"], json!({ "domain": "example.org" }));
    let brief = home.run(&["context", "qa"]);
    for part in
        ["Visitors must see no change", "> Serve the site at example.org", r#"> {"build":"sh build.sh"}"#]
    {
        assert!(brief.contains(part), "{part:?} is missing from:\n{brief}");
    }

    home.run(&["checkout", "qa", "look"]);
    assert!(home.folder().join("look/compare.sh").exists());
    assert_eq!(site.pull(&home).len(), 3);

    home.run(&["approve", "qa"]);
    let qa = home.settled("qa");
    assert_eq!((text(&qa["state"]), attempts(&qa).len()), ("done", 2));
    assert_eq!(
        site.pull(&home)[1..],
        [
            "Build the pages from one layout",
            "Serve the site at example.org",
            "Compare each built page with the old one"
        ]
    );
    assert!(site.read("deploy/Caddyfile").starts_with("example.org {"));
}

#[test]
fn the_plan_is_valid_with_its_agents_roles_and_says_when_no_worker_has_the_engine() {
    require!(Need::NatsServer);
    let home = crate::support::solo();
    add_site(&home, "site/.fleet/roles");

    insta::assert_snapshot!(home.outcome(&["apply", &format!("{EXAMPLE}/plan.toml"), "--repo", "app", "--dry-run"]), @r"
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
