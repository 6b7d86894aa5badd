//! Roles of the fleet and of a repository.

use fleet_testkit::{Tool, require};
use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Checkout, Gate, Operator, solo, states, write};

#[test]
fn a_repositorys_role_goes_before_the_fleets_and_is_read_from_trunk() {
    require!(Tool::NatsServer);
    let home = solo();
    let role = |word: &str| format!("---\nengine: shell\n---\necho {word}\n");
    write(&home.folder().join("role.md"), role("fleet"));
    home.run(&["role", "add", "teller", "--file", "role.md"]);
    let checkout = Checkout::added(&home, &[(".fleet/roles/teller.md", &role("first"))], &[]);
    let told = |place: &[&str]| {
        home.run(&["logs", &home.run(&[&["run", "Tell", "--role", "teller", "--wait"], place].concat())])
    };

    checkout.commit(&home, "Change the role", &[(".fleet/roles/teller.md", &role("second"))]);
    assert_eq!([told(&["--no-repo"]), told(&["--repo", "app"])], ["fleet", "first"]);

    checkout.git(&home, &["push", "fleet", "main"]);
    assert_eq!(told(&["--repo", "app"]), "second");
}

#[test]
fn a_broken_role_is_refused_with_its_line_when_it_is_added_or_pushed() {
    require!(Tool::NatsServer);
    let home = solo();
    let broken = "---\ndescription: Tests\nmodle: opus\n---\nBe thorough.\n";
    write(&home.folder().join("qa.md"), broken);
    let checkout = Checkout::added(&home, &[], &[]);
    checkout.commit(&home, "Add a role", &[(".fleet/roles/qa.md", broken)]);

    assert_snapshot!(home.outcome(&["role", "add", "qa", "--file", "qa.md"]), @r#"
    error: qa.md:3: a role has no setting "modle"; did you mean "model"?
    exit 1
    "#);
    let pushed = checkout.try_git(&home, &["push", "fleet", "main"]);
    assert!(
        pushed.code != 0 && pushed.stderr.contains(".fleet/roles/qa.md:3: a role has no setting"),
        "{pushed}"
    );
    assert_eq!(home.json(&["role", "list"]), json!([]));
}

#[test]
fn a_role_saved_on_windows_is_the_same_role() {
    require!(Tool::NatsServer);
    let home = solo();
    let clean = "---\nmodel: opus\nturf: [docs/größe]\ntools: Read, Edit\n---\nПиши ясно.\nBe brief.\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n").replace('/', "\\"));
    Checkout::added(&home, &[(".fleet/roles/writer.md", &windows)], &[]);
    let shown = |file: &[u8]| {
        write(&home.folder().join("role.md"), file);
        home.run(&["role", "add", "writer", "--file", "role.md"]);
        home.json(&["role", "show", "writer"])
    };
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    let mut expected = shown(clean.as_bytes());
    assert_eq!(
        (&expected["persona"], &expected["tools"]),
        (&json!("Пиши ясно.\nBe brief."), &json!(["read", "edit"]))
    );
    assert_eq!([&shown(windows.as_bytes()), &shown(&utf16)], [&expected; 2]);
    expected["repo"] = "app".into();
    assert_eq!(home.json(&["role", "show", "writer", "--repo", "app"]), expected);
}

#[test]
fn a_roles_limit_holds_up_only_its_own_tasks() {
    require!(Tool::NatsServer);
    let home = solo();
    let gate = Gate::new(&home, "gate");
    write(&home.folder().join("role.sh"), gate.pass());
    home.run(&["role", "add", "deploy", "--engine", "shell", "--file", "role.sh", "--parallel", "1"]);
    for name in ["first", "second"] {
        home.run(&["run", "Deploy", "--role", "deploy", "--no-repo", "--name", name]);
    }

    home.script("true", &["--name", "other", "--wait"]);

    assert_eq!(states(&home), ["first running", "second ready", "other done"]);
    assert_eq!(home.show("second")["reason"], "waiting for its role deploy, which runs 1 at a time");
    gate.open();
    home.run(&["wait", "--all"]);
}

#[test]
fn a_hermes_profile_becomes_a_role_without_its_secrets() {
    require!(Tool::NatsServer);
    let home = solo();
    let config = r#"
model:
  default: anthropic/claude-sonnet-4.5
  api_key: sk-hunter2-model
toolsets: [terminal, file, web, spotify]
agent:
  max_turns: 60
  disabled_toolsets: [web]
mcp_servers:
  tracker:
    command: npx
    args: [tracker, --port, 8080]
    env: { TRACKER_PAT: hunter2-tracker, DEBUG: 1 }
  docs:
    url: http://127.0.0.1:9/mcp
    headers: { Authorization: Bearer hunter2-docs }
  database:
    command: serve
    args: ["postgres://me:hunter2@127.0.0.1/db"]
  unused: { command: old, enabled: false }
"#;
    let files = [
        ("config.yaml", config),
        ("SOUL.md", "You are a careful tester.\n"),
        ("profile.yaml", "description: Tests things\ndescription_auto: false\n"),
        (".env", "OPENROUTER_API_KEY=hunter2-env\n"),
        ("skills/testing/SKILL.md", "Test."),
    ];
    files.iter().for_each(|(name, text)| write(&home.folder().join("profiles/tester").join(name), text));

    assert_snapshot!(home.outcome(&["role", "import", "profiles/tester"]), @r"
    tester  of the fleet  claude-sonnet-4-5  Tests things
    warning: no worker has claude; set one up and restart it, or invite another
    warning: Fleet has nothing like the toolsets spotify
    warning: the MCP server database is left out, because its address or its arguments may hold a secret
    warning: the value of Authorization is not copied; set DOCS_AUTHORIZATION on workers, and list it in `pass_env`
    warning: the value of TRACKER_PAT is not copied; set TRACKER_PAT on workers, and list it in `pass_env`
    warning: MCP servers' arguments and addresses are copied as they are; keep secrets out of those
    warning: skills/ is not imported
    exit 0
    ");
    assert_snapshot!(home.run(&["role", "show", "tester"]), @r"
    role         tester, of the fleet
    about        Tests things
    model        claude-sonnet-4-5
    tools        read, edit, shell
    MCP servers  docs, tracker

    Persona
      You are a careful tester.
    ");
    let stored = ["fleet.db", "fleet.db-wal"]
        .map(|file| fs_err::read(home.home().join("controller").join(file)).unwrap());
    let stored = String::from_utf8_lossy(&stored.concat()).into_owned();
    assert!(stored.contains("${TRACKER_PAT}") && !stored.contains("hunter2"));
}
