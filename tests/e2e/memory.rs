//! Facts, for people and sessions.

use fleet_testkit::{Agent, Machine, Need, Step, Tool, require};
use serde_json::{Value, json};

use crate::support::{
    Checkout, Operator, add_script_role, column, crew, equip_with_claude, finish, solo, text,
};

fn retain(home: &Machine, fact: &str, options: &[&str]) -> String {
    home.run(&[&["memory", "retain", fact], options].concat())
}

fn recall(home: &Machine, query: &str, options: &[&str]) -> Vec<String> {
    column(&home.json(&[&["memory", "recall", query], options].concat()), "text")
        .into_iter()
        .map(String::from)
        .collect()
}

#[test]
fn fact_is_kept_as_given_and_found_at_once_by_a_plain_question_until_it_is_forgotten() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let fact = "  The \"staging\" databases are reset on Mondays;\n\tsee https://x.test/?a=1&b=*  ";
    retain(&home, "Staging is reset on Fridays", &["--id", "reset"]);
    retain(&home, "The shop is on port 80", &[]);
    retain(&home, "数据库每周一重置 and the café is shut", &["--id", "other"]);
    let id = retain(
        &home,
        fact,
        &["--id", "reset", "--tag", "db", "--context", "From the runbook", "--at", "2026-03-01T12:00Z"],
    );

    let found = &home.json(&["memory", "recall", "When do we reset the database?"]);
    assert_eq!(column(found, "text"), [fact]);
    assert_eq!(
        json!([found[0]["time"], found[0]["context"], found[0]["id"]]),
        json!(["2026-03-01T12:00:00Z", "From the runbook", id])
    );
    assert!(text(&found[0]["author"]).starts_with("operator:"));

    home.kill();
    home.restart();
    for query in [
        "\"staging",
        "staging OR NOT* (AND",
        "-staging ^ NEAR(",
        "words:staging'; DROP TABLE facts; --",
        "runbook",
    ] {
        assert_eq!(recall(&home, query, &[]), [fact], "{query}");
    }
    assert_eq!(
        ["数据库什么时候重置？", "CAFE", "\"*\""].map(|query| recall(&home, query, &[]).len()),
        [1, 1, 0]
    );

    home.run(&["memory", "forget", &id]);
    home.run(&["memory", "forget", "other"]);
    assert_eq!(recall(&home, "staging café", &[]), [""; 0]);
    assert_eq!(column(&home.json(&["memory", "list"]), "text"), ["The shop is on port 80"]);
}

#[test]
fn recall_ranks_filters_and_keeps_to_its_budget() {
    require!(Tool::NatsServer);
    let home = solo();
    retain(&home, "deploy new", &["--tag", "a", "--tag", "b"]);
    retain(&home, "deploy old", &["--tag", "a", "--at", "2020-01-01"]);
    retain(&home, "deploy by rsync", &["--tag", "c", "--at", "2019-01-01"]);
    let found = |options: &[&str]| recall(&home, "How do I deploy with rsync?", options);

    assert_eq!(found(&[]), ["deploy by rsync", "deploy new", "deploy old"]);
    assert_eq!(found(&["--tag", "b", "--tag", "c"]), ["deploy by rsync", "deploy new"]);
    assert_eq!(found(&["--tag", "a", "--tag", "b", "--all-tags"]), ["deploy new"]);
    assert_eq!(found(&["--budget", "30"]), ["deploy by rsync", "deploy new"]);
}

#[test]
fn session_sees_only_its_own_scopes_and_leaves_no_secret() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    home.given("hunter2-hunter2", &["secret", "set", "TOKEN"]);
    let script = "fleet agent memory retain \"note with $TOKEN\" --scope role >/dev/null
        fleet agent memory recall note --json
        fleet agent context theirs | grep role:dev && exit 1
        fleet agent memory list --scope role:dev 2>/dev/null && exit 1; :";
    add_script_role(&home, "qa", script);
    add_script_role(&home, "dev", ":");
    for scope in ["fleet", "repo:app", "role:qa", "role:dev"] {
        retain(&home, &format!("note of {scope}"), &["--scope", scope]);
    }

    home.run(&["run", "note", "--role", "dev", "--no-repo", "--name", "theirs"]);
    assert!(home.run(&["context", "theirs"]).contains("note of role:dev"));

    let task = home.run(&["run", "go", "--role", "qa", "--no-repo", "--secret", "TOKEN"]);

    assert_eq!(home.settled(&task)["state"], "done");
    let log = home.run(&["logs", &task]);
    let seen: Value = serde_json::from_str(log.lines().find(|line| line.starts_with('[')).unwrap()).unwrap();
    let mut texts = column(&seen, "text");
    texts.sort();
    assert_eq!(texts, ["note of fleet", "note of role:qa", "note with [secret]"]);
    let newest = &home.json(&["memory", "list"])[0];
    assert_eq!(
        json!([newest["author"], newest["text"]]),
        json!([format!("agent:{task}"), "note with [secret]"])
    );
    assert!(
        home.outcome(&["memory", "retain", "x", "--scope", "role:qq"])
            .stderr
            .contains("did you mean \"qa\"?")
    );
}

#[test]
fn brief_has_the_rules_the_roles_corrections_and_what_bears_on_the_goal() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    add_script_role(&home, "qa", "date +%N >made");
    home.given("---\nshared-rules: true\n---\n- Be brief.\n", &["wiki", "write", "Rules", "-"]);
    retain(&home, "The login page needs a display", &[]);
    retain(&home, "Invoices are in cents", &[]);
    let first = home.run(&["run", "Tidy up", "--role", "qa", "--repo", "app", "--gate"]);
    home.settled(&first);
    home.given("hunter2-hunter2", &["secret", "set", "TOKEN"]);
    home.run(&["reject", &first, "Never use tabs, or hunter2-hunter2"]);
    home.run(&["pause"]);

    let brief = home.run(&["context", &home.run(&["run", "Test the login", "--role", "qa", "--no-repo"])]);

    let has = ["\n- Be brief.\n", "> Never use tabs, or REDACTED", "> The login page", "Invoices"]
        .map(|words| brief.contains(words));
    assert_eq!(has, [true, true, true, false], "{brief}");
}

#[test]
fn export_has_the_facts_without_secrets() {
    require!(Tool::NatsServer);
    let home = solo();
    home.given("hunter2-hunter2", &["secret", "set", "TOKEN"]);
    retain(&home, "Log in with hunter2-hunter2", &["--tag", "shop"]);

    home.run(&["export", "out"]);

    let fact: Value =
        serde_json::from_slice(&fs_err::read(home.folder().join("out/memory.jsonl")).unwrap()).unwrap();
    assert_eq!(
        json!([fact["text"], fact["scope"], fact["tags"]]),
        json!(["Log in with REDACTED", "fleet", ["shop"]])
    );
}

#[test]
fn agent_retains_with_its_tools_and_reflects_on_what_is_recalled() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let (mut home, []) = crew("", []);
    let id = retain(&home, "Releases are cut on Tuesdays", &[]);
    assert!(home.outcome(&["memory", "reflect", "zebras?"]).stderr.contains("no agent was asked"));
    let steps = vec![
        Step::tool("memory_retain", json!({ "text": "Someone asked about it", "tags": ["asked"] })),
        Step::tool("wiki_write", json!({ "page": "Releases", "text": "On Tuesdays.\n" })),
    ];
    let script = [steps, finish(&format!("On Tuesdays [{id}]"))].concat();
    let model = equip_with_claude(&home, &home.host().unwrap(), script);
    home.terminate();
    home.restart();

    let answer = home.json(&["memory", "reflect", "When are releases cut?"]);

    assert_eq!(
        (text(&answer["text"]), column(&answer["facts"], "id")),
        (&*format!("On Tuesdays [{id}]"), vec![&*id])
    );
    assert!(model.requests().iter().any(|it| it.to_string().contains("> Releases are cut on Tuesdays")));
    let author = format!("agent:{}", text(&answer["task"]));
    assert_eq!(column(&home.json(&["memory", "list", "--tag", "asked"]), "author"), [&author]);
    assert_eq!(home.json(&["wiki", "read", "Releases"])["author"], author);
    let prying =
        home.script(&format!("fleet agent list; fleet agent context {}", text(&answer["task"])), &[]);
    assert!(!home.logged(&prying, "no task is named").contains("releases"));
}
