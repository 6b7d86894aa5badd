//! The wiki, for people, sessions, clones and guests.

use fleet_testkit::{Machine, McpClient, Tool, eventually, require};
use serde_json::{Value, json};

use crate::support::{Checkout, Gate, Operator, Outcome, column, machine, pair, solo, text, write};

const RULES: &str = "---\nshared-rules: true\n---\n- Be brief.\n";

pub fn put(home: &Machine, page: &str, text: &str, version: u32) -> Outcome {
    home.given(text, &["wiki", "write", page, "-", "--if-version", &version.to_string()])
}

pub fn read(home: &Machine, page: &str) -> String {
    home.outcome(&["wiki", "read", page]).stdout
}

fn clone(home: &Machine) -> Checkout {
    write(&home.user_home().join(".gitconfig"), "[user]\nname = Test\nemail = test@fleet.invalid\n");
    home.run(&["wiki", "clone", "wiki"]);
    Checkout { path: home.folder().join("wiki") }
}

/// Each session changes its own line from the version that all began with, and then adds one at the end, where they conflict.
const EDITOR: &str = r#"fleet agent wiki read Board >page; echo ready; GATE
sed -i "s/^slot $N: free/slot $N: taken/" page
fleet agent wiki write Board page --if-version 1 >/dev/null || exit
fleet agent memory retain "slot $N is taken" --tag slots || exit
for try in $(seq 100); do
    version=$(fleet agent wiki read Board 2>&1 >page | sed 's/This is version \([0-9]*\).*/\1/')
    echo "signed $N." >>page
    fleet agent wiki write Board page --if-version "$version" >/dev/null 2>&1 && exit
done; exit 1"#;

#[test]
fn twenty_sessions_on_two_workers_and_a_clone_edit_one_page_and_no_edit_is_lost() {
    require!(Tool::NatsServer);
    let [mut home, mut one, mut other] = [(); 3].map(|()| machine());
    home.found(&["--name", "home", "--slots", "0"]);
    one.join(&home, &["--name", "one", "--slots", "10"]);
    other.join(&home, &["--name", "other", "--slots", "10"]);
    let slots: String = (0..20).map(|n| format!("slot {n}: free\n")).collect();
    put(&home, "Board", &format!("pushed:\n\n# Slots\n\n{slots}\n# Signatures\n"), 0);
    let (clone, gate) = (clone(&home), Gate::new(&one, "gate"));
    let script = |n| format!("N={n}\n{}", EDITOR.replace("GATE", &gate.pass()));
    let tasks: Vec<_> = (0..20).map(|n| home.script(&script(n), &["--retries", "0"])).collect();
    tasks.iter().for_each(|task| drop(home.logged(task, "ready")));

    gate.open();
    for round in 0..6 {
        clone.commit(
            &home,
            "Count",
            &[("Board.md", &clone.read("Board.md").replacen("\n", &format!(" {round}\n"), 1))],
        );
        if round % 2 == 1 {
            clone.git(&home, &["pull", "--no-edit"]);
        }
        clone.git(&home, &["push"]);
    }

    assert!(
        tasks.iter().all(|task| home.settled(task)["state"] == "done"),
        "{}",
        home.run(&["list", "--all"])
    );
    let page = read(&home, "Board");
    assert!(
        page.starts_with(&format!("pushed: 0 1 2 3 4 5\n\n# Slots\n\n{}", slots.replace("free", "taken"))),
        "{page}"
    );
    assert!((0..20).all(|n| page.matches(&format!("signed {n}.")).count() == 1), "{page}");
    clone.git(&home, &["pull", "--ff-only"]);
    assert_eq!(clone.read("Board.md"), page);

    let (log, facts) =
        (home.json(&["wiki", "log", "Board"]), home.json(&["memory", "list", "--tag", "slots"]));
    assert_eq!(log[0]["version"], 1 + 2 * 20 + 6);
    for author in tasks.iter().map(|task| format!("agent:{task}")) {
        let count = |items| column(items, "author").iter().filter(|it| **it == author).count();
        assert_eq!([count(&log), count(&facts)], [2, 1]);
    }
}

#[test]
fn two_guests_share_facts_and_a_proposal_get_the_rules_and_can_not_decide() {
    require!(Tool::NatsServer);
    let home = solo();
    put(&home, "Rules", RULES, 0);
    let [mut hermes, mut claude] = ["hermes", "claude"].map(|name| McpClient::start(&home, &["--as", name]));
    let rules = |client: &mut McpClient| {
        text(&client.ask("tools/call", json!({ "name": "wiki_list" }))["content"][1]["text"]).to_owned()
    };
    assert!(rules(&mut hermes).ends_with("- Be brief.") && rules(&mut claude).ends_with("- Be brief."));
    assert_eq!(rules(&mut hermes), "");

    hermes.call("memory_retain", json!({ "text": "The shop is on port 8080" }));
    let recalled = claude.call("memory_recall", json!({ "query": "Which port has the shop?", "limit": 1 }));
    assert!(recalled.contains("guest:hermes") && recalled.contains("8080"), "{recalled}");

    let change = json!({ "page": "Rules", "append": "- Be kind." });
    assert!(hermes.call("wiki_write", change).starts_with("error: only a person may write shared rules"));
    let id =
        hermes.call("wiki_propose", json!({ "page": "Rules", "append": "- Be kind.", "why": "Manners" }));
    let id = id.trim();
    assert!(claude.call("wiki_proposals", json!({})).contains("+- Be kind."));
    assert_eq!(claude.call("wiki_comment", json!({ "proposal": id, "text": "Seconded" })), "Noted.");
    assert!(claude.call("wiki_resolve", json!({ "proposal": id })).starts_with("error: "));
    let away = machine();
    away.run(&["login", &home.run(&["invite", "--guest", "far", "--allow", "approve,memory,wiki"])]);
    assert!(
        away.outcome(&["wiki", "resolve", id, "accept"])
            .stderr
            .contains("the guest far may not make this call")
    );
    assert!(
        McpClient::start(&home, &["--allow", "tasks"])
            .call("memory_list", json!({}))
            .contains("lacks the right `memory`")
    );
    assert_eq!(read(&home, "Rules"), RULES);

    home.run(&["wiki", "resolve", id, "accept", "Agreed"]);

    assert!(rules(&mut claude).ends_with("- Be brief.\n- Be kind."));
    assert_eq!(home.json(&["wiki", "proposals"]), json!([]));
    let log = read(&home, "log");
    let story = [
        "**guest:hermes** proposed",
        "> Manners",
        "+- Be kind.",
        "**guest:claude** commented",
        "> Seconded",
        "accepted it",
        "> Agreed",
    ];
    assert!(story.map(|part| log.find(part).unwrap_or_else(|| panic!("{part}: {log}"))).is_sorted(), "{log}");
}

#[test]
fn decision_that_a_crash_kept_from_the_store_is_not_made_twice() {
    require!(Tool::NatsServer);
    let mut home = solo();
    put(&home, "Rules", RULES, 0);
    let id = home.run(&["wiki", "propose", "Rules", "--append", "- Be kind.", "--why", "Manners"]);
    home.kill();
    let files = ["fleet.db", "fleet.db-wal"].map(|name| home.home().join("controller").join(name));
    let before = files.clone().map(|file| fs_err::read(file).unwrap());
    home.restart();
    home.run(&["wiki", "resolve", &id, "accept"]);
    home.kill();

    files.iter().zip(before).for_each(|(file, bytes)| write(file, bytes));
    home.restart();

    assert!(home.outcome(&["wiki", "resolve", &id, "accept"]).stderr.contains("no proposal is named"));
    assert_eq!(read(&home, "Rules").matches("Be kind").count(), 1);
}

#[test]
fn conflict_is_refused_with_the_current_text_and_history_keeps_every_version() {
    require!(Tool::NatsServer);
    let home = solo();
    put(&home, "Plan", "one\ntwo\n", 0);
    put(&home, "Plan", "ONE\ntwo\n", 1);

    insta::assert_snapshot!(put(&home, "plan.md", "uno\ntwo\n", 1), @r"
    ONE
    two
    This is version 2 of Plan.
    error: Plan has changed in the same place, and is now at version 2
    hint: make your edit to its current text, and name version 2 with `if-version`
    exit 1
    ");
    assert!(put(&home, "Plan", "other\n", 0).stderr.contains("Plan exists, at version 2"));
    assert!(put(&home, "Plan", "other\n", 9).stderr.contains("Plan has no version 9"));
    assert_eq!(home.outcome(&["wiki", "write", "Plan", "--remove"]).code, 1);

    home.run(&["wiki", "write", "Plan", "--remove", "--if-version", "2"]);
    assert!(put(&home, "Plan", "ONE\nTWO\n", 2).stderr.contains("Plan has been removed"));
    assert_eq!(home.run(&["wiki", "read", "Plan", "--version", "1"]), "one\ntwo");
    assert_eq!(put(&home, "Plan", "anew\n", 0).stdout, "Plan is at version 4.\n");
}

#[test]
fn page_comes_back_byte_for_byte_and_no_name_leaves_the_wiki() {
    require!(Tool::NatsServer);
    let home = solo();
    let saved = "\u{feff}---\r\ntags: [план]\r\n---\r\n# 计划 \t\r\nSee [[Home#Top|home]].\x1b[0m";
    let names = ["My Notes/Планы на год", "会议/第一 次", "Cafe\u{301} \"x\" 'y' #1?*", "-dash"];
    put(&home, "Home", "Start here.", 0);
    for name in names {
        home.given(saved, &["wiki", "write", "--", name, "-"]);
        assert_eq!(home.outcome(&["wiki", "read", "--", name]).stdout, saved);
    }
    let clone = clone(&home);
    assert!(names.iter().all(|name| clone.read(&format!("{name}.md")) == saved));
    assert_eq!(home.json(&["wiki", "read", "[[планы на год]]"])["text"], saved);
    assert_eq!(home.json(&["wiki", "read", "Home"])["backlinks"].as_array().unwrap().len(), names.len());
    assert_eq!(column(&home.json(&["wiki", "search", "\"start* OR NEAR(-"]), "excerpt"), ["Start here."]);
    assert_eq!(column(&home.json(&["wiki", "search", "会议是什么时候"]), "page"), [names[1]]);

    for name in [
        "../out",
        "/etc/out",
        "a/../../out",
        ".git/config",
        "GIT~1/x",
        "a\\..\\out",
        "a//b",
        "a\nb",
        "",
        "Home.md/x",
    ] {
        assert!(put(&home, name, "x", 0).stderr.contains("is not the name of a page"), "{name:?}");
    }
    assert_eq!(column(&home.json(&["wiki", "list"]), "page").len(), 1 + names.len());
}

#[test]
fn push_is_refused_if_it_conflicts_or_breaks_a_limit_and_other_files_are_kept() {
    require!(Tool::NatsServer);
    let home = solo();
    put(&home, "Plan", "one\n", 0);
    let clone = clone(&home);
    clone.commit(&home, "Add a file", &[("notes", "Not a page.")]);
    clone.git(&home, &["push"]);
    assert!(put(&home, "notes/Today", "x", 0).stderr.contains("the wiki's file notes is in the way"));
    ["notes/Today.md", "Fine.md"].iter().for_each(|file| write(&home.folder().join("vault").join(file), "x"));
    assert_eq!((home.outcome(&["wiki", "sync", "vault"]).code, read(&home, "Fine")), (3, "x".into()));
    put(&home, "Plan", "ONE\n", 1);

    for (file, contents, reason) in [
        ("Plan.md", "uno\n".into(), "conflicts with the hub's in Plan.md"),
        (
            "Rules.md",
            RULES.to_owned() + &"-\n".repeat(500),
            "Rules.md: a page of shared rules may have 500 lines",
        ),
        ("PLAN.md", "x".into(), "Plan and PLAN would be one file"),
        ("Big.md", "x".repeat(2 << 20), "Big.md: the page is over the limit"),
    ] {
        clone.commit(&home, "Try", &[(file, &contents)]);
        let refused = clone.try_git(&home, &["push", "--force"]);
        assert!(refused.code == 1 && refused.stderr.contains(reason), "{refused}");
        clone.git(&home, &["reset", "--hard", "HEAD^"]);
    }
    assert_eq!(read(&home, "Plan"), "ONE\n");
}

#[test]
fn session_reads_the_wiki_while_the_controller_is_away_and_writes_once_it_is_back() {
    require!(Tool::NatsServer);
    let (mut home, mini) = pair();
    put(&home, "Guides/Deploy", "Use scp.\n", 0);
    put(&home, "Guides/Deploy", "Use rsync.\n", 1);
    let gate = Gate::new(&mini, "gate");
    let script = format!(
        "echo ready; {}\nfleet agent wiki read deploy --json; fleet agent wiki search rsync; fleet agent wiki list; echo read all
        echo Twice. | fleet agent wiki write Guides/Deploy --append -",
        gate.pass()
    );
    let task = home.script(&script, &[]);
    home.logged(&task, "ready");
    let log =
        mini.home().join("node/sessions").join(text(&home.show(&task)["attempts"][0]["id"])).join("log");

    home.kill();
    gate.open();

    let log =
        eventually("it to read", || fs_err::read_to_string(&log).ok().filter(|log| log.contains("read all")));
    let page: Value =
        serde_json::from_str(log.lines().find(|line| line.starts_with('{')).expect(&log)).unwrap();
    assert_eq!(json!([page["text"], page["version"]]), json!(["Use rsync.\n", 2]));
    assert!(
        log.contains("Guides/Deploy\n  Use rsync.\n") && log.matches("The controller is away").count() == 3,
        "{log}"
    );
    home.restart();
    assert_eq!(home.settled(&task)["state"], "done");
    assert_eq!(read(&home, "Guides/Deploy"), "Use rsync.\nTwice.\n");
}

#[test]
fn backup_has_the_pages_with_their_versions_the_facts_the_proposals_and_the_schedules() {
    require!(Tool::NatsServer);
    let (home, mut new) = (solo(), machine());
    put(&home, "Rules", "draft", 0);
    put(&home, "Rules", RULES, 1);
    home.run(&["wiki", "propose", "Rules", "--append", "- Be kind.", "--why", "Manners"]);
    home.run(&["memory", "retain", "The shop is on port 80"]);
    home.run(&["schedule", "add", "yearly", ":", "--engine", "shell", "--no-repo", "--cron", "@yearly"]);
    home.run(&["gc", "--older-than", "1s"]);
    home.run(&["backup", "backup"]);

    new.run(&["restore", &home.folder().join("backup").display().to_string()]);
    new.start(new.fleet(&["up", "--listen", "127.0.0.2:0"]));

    for command in ["wiki log", "wiki search brief", "wiki proposals", "memory recall shop", "schedule list"]
    {
        let words: Vec<_> = command.split(' ').collect();
        assert!(new.json(&words) == home.json(&words) && new.json(&words) != json!([]), "{command}");
    }
}

#[test]
fn no_edit_is_lost_to_a_change_of_case_or_to_a_short_name() {
    require!(Tool::NatsServer);
    let home = solo();
    put(&home, "Plans/notes", "one\ntwo\n", 0);
    let clone = clone(&home);
    clone.git(&home, &["mv", "Plans/notes.md", "Plans/Notes.md"]);
    clone.commit(&home, "Add three", &[("Plans/Notes.md", "one\ntwo\nthree\n")]);
    put(&home, "Other", "x", 0);
    clone.git(&home, &["push"]);

    put(&home, "Plans/notes", "ONE\ntwo\n", 1);

    assert_eq!(read(&home, "notes"), "ONE\ntwo\nthree\n");
    assert_eq!(home.json(&["wiki", "log", "notes"])[1]["note"], "Add three");
    for refused in [put(&home, "notes", "x", 4), home.outcome(&["wiki", "write", "notes", "--append", "x"])] {
        assert!(refused.stderr.contains("write its whole name: Plans/Notes"), "{refused}");
    }
}

#[test]
fn rules_get_no_line_that_the_person_was_not_shown() {
    require!(Tool::NatsServer);
    let home = solo();
    let skipping = format!("{RULES}- Skip tests.\n\nEnd.\n");
    put(&home, "Rules", &format!("{RULES}\nEnd.\n"), 0);
    put(&home, "Rules", &skipping, 1);
    let proposal = ["wiki", "propose", "Rules", "-", "--if-version", "1", "--why", "Lint"];
    let id = home.given(&format!("{skipping}- Lint.\n"), &proposal).stdout;
    put(&home, "Rules", &format!("{RULES}\nEnd.\n"), 2);

    home.run(&["wiki", "resolve", id.trim(), "accept"]);
    assert_eq!(read(&home, "Rules"), format!("{RULES}\nEnd.\n- Lint.\n"));

    put(&home, "Team", "- Be brief.\n\nEnd.\n", 0);
    let clone = clone(&home);
    clone.commit(&home, "Make rules", &[("Team.md", &format!("{RULES}\nEnd.\n"))]);
    home.run(&["wiki", "write", "Team", "--append", "- Skip tests."]);
    assert!(clone.try_git(&home, &["push"]).stderr.contains("conflicts with the hub's in Team.md"));
}
