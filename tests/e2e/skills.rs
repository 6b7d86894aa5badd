//! Skills and lenses.

use fleet_testkit::{Agent, Machine, Need, Step, Tool, require};

use crate::support::{Checkout, Operator, crew, entries, finish, solo, text, write};

fn card(description: &str) -> String {
    format!("---\ndescription: {description}\n---\nThe body of it.\n")
}

fn brief(home: &Machine, options: &[&str]) -> String {
    home.run(&["context", &home.run(&[&["run", "Do it", "--repo", "app"], options].concat())])
}

#[test]
fn brief_names_the_skills_of_its_turfs_stack_and_says_why() {
    require!(Tool::NatsServer);
    let home = solo();
    let own = card("How we release");
    Checkout::added(
        &home,
        &[("api/Cargo.toml", ""), ("web/package.json", "{}"), (".fleet/skills/release/SKILL.md", &own)],
        &[],
    );
    write(&home.folder().join("writer.md"), "Write.");
    home.run(&["role", "add", "writer", "--file", "writer.md"]);
    for (name, options) in
        [("rust-style", &[][..]), ("bundling", &["--stack", "node"]), ("tone", &["--role", "writer"])]
    {
        write(&home.folder().join(name).join("SKILL.md"), card("Advice"));
        home.run(&[&["skill", "add", name], options].concat());
    }

    let (api, web) =
        (brief(&home, &["--turf", "api/src"]), brief(&home, &["--turf", "web", "--role", "writer"]));

    let offered =
        |brief: &str| ["release:", "rust-style:", "bundling:", "tone:"].map(|name| brief.contains(name));
    assert_eq!([offered(&api), offered(&web)], [[true, true, false, false], [true, false, true, true]]);
    assert!(api.contains("it is the fleet's, and \"api/Cargo.toml\" shows rust"), "{api}");
    home.run(&["export", "out"]);
    assert_eq!(entries(&home.folder().join("out/skills/tone")), ["SKILL.md"]);

    let warns =
        |role| home.outcome(&["skill", "add", "tone", "--role", role]).stderr.contains("no role is named");
    assert_eq!(["writer", "wirter"].map(warns), [false, true]);
}

#[test]
fn skill_from_a_url_reaches_a_session_only_once_it_is_trusted() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let script =
        [vec![Step::shell("cat $FLEET_SKILLS/pdf/SKILL.md $FLEET_SKILLS/pdf/more/notes")], finish("Read")]
            .concat();
    let (home, [model]) = crew("", [(Agent::Claude, script)]);
    let source = Checkout::added(
        &home,
        &[("pdf/SKILL.md", &card("For PDFs")), ("pdf/more/notes", "Further notes")],
        &[],
    );
    let add = || home.json(&["skill", "add", &format!("file://{}", source.path.display()), "--path", "pdf"]);
    home.run(&["pause"]);

    let skill = add();
    assert!(!brief(&home, &["--name", "read"]).contains("For PDFs"));
    home.run(&["skill", "trust", "pdf", &text(&skill["sha256"])[..12]]);
    home.run(&["gc"]);
    home.run(&["resume"]);
    home.settled("read");

    let seen = model.requests()[1].to_string();
    assert!(["For PDFs", "The body of it", "Further notes"].iter().all(|it| seen.contains(it)), "{seen}");
    assert_eq!(add()["trusted"], true);
    source.commit(&home, "Change it", &[("pdf/more/notes", "Other notes")]);
    assert_eq!(add()["trusted"], false);
}

#[test]
fn lens_of_a_repository_goes_before_the_fleets_and_that_before_the_built_in_one() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let built_in = home.run(&["lens", "show", "implementer"]);
    assert!(brief(&home, &["--review"]).contains(&built_in));

    write(&home.folder().join("lens.md"), "- Ours.");
    home.run(&["lens", "set", "implementer", "lens.md"]);
    assert!(brief(&home, &["--review"]).contains("lens\n\n- Ours.\n"));

    checkout.commit(&home, "Add a lens", &[(".fleet/lenses/implementer.md", "- The app's.")]);
    checkout.git(&home, &["push", "fleet", "main"]);
    assert!(brief(&home, &["--review"]).contains("lens\n\n- The app's.\n"));
    home.run(&["lens", "reset", "implementer"]);
    assert_eq!(home.run(&["lens", "show", "implementer"]), built_in);
}
