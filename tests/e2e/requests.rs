//! `fleet ask`, from a request to its report.

use fleet_testkit::{Agent, Machine, Model, Need, Network, Step, Tool, eventually, require};
use serde_json::{Value, json};

use crate::support::{
    Checkout, FLEET, Gate, Operator, add_script_role, attempts, equip_with_claude, finish, serve, solo,
    states, text, write,
};

const PLAN: &str = r#"
spec = """
# Sign-in

People sign in with a password. It follows docs/adr/0001-sqlite.md.
"""

[[task]]
name = "users"
goal = "Keep users in a table."
turf = ["users.txt"]

[[task]]
name = "sessions"
goal = "Give out sessions."
turf = ["sessions.txt"]
role = "web"

[[task]]
name = "login"
goal = "Join users and sessions."
turf = ["login.txt"]
after = ["users", "sessions"]
check = "test -e users.txt"
"#;

fn ending(tool: &str, input: Value) -> Vec<Step> {
    vec![Step::tool(tool, input), Step::text("Bye.")]
}

fn verdict(verdict: &str, text: &str) -> Vec<Step> {
    ending("verdict", json!({ "verdict": verdict, "text": text }))
}

fn work(command: &str, summary: &str) -> Vec<Step> {
    [vec![Step::shell(command)], finish(summary)].concat()
}

/// Expects that request to the model to have all of `shown`, and none of `hidden`.
#[track_caller]
fn assert_shown(model: &Model, request: usize, shown: &[&str], hidden: &[&str]) {
    let request = model.requests()[request].to_string();
    shown.iter().for_each(|words| assert!(request.contains(words), "{words:?} is not in {request}"));
    hidden.iter().for_each(|words| assert!(!request.contains(words), "{words:?} is in {request}"));
}

#[test]
fn request_goes_through_a_question_an_approval_three_tasks_a_fix_and_a_review_of_the_whole() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude), Tool::Agent(Agent::Codex));
    let network = Network::new(2);
    let [mut home, mut mini] = [0, 1].map(|index| Machine::new(FLEET, Some(network.host(index))));
    let at_home = [
        ending("block", json!({ "question": "Passwords or passkeys?" })),
        vec![
            Step::shell("echo planner >stray"),
            Step::tool("plan", json!({ "plan": PLAN.replace("[\"users\",", "[\"user\",") })),
        ],
        ending("plan", json!({ "plan": PLAN })),
        work("echo table >users.txt", "Keep users"),
        work("echo 'plain password' >login.txt # my own thinking", "Add login"),
        work("echo 'hashed password' >login.txt", "Add login, with hashes"),
    ];
    let lead = equip_with_claude(&home, &network.host(0), at_home.concat());
    let hand =
        equip_with_claude(&mini, &network.host(1), work("echo cookie >sessions.txt", "Give out sessions"));
    // Its one script serves in any order while the two first tasks run side by side.
    let reviews = [
        [0; 4].map(|_| verdict("pass", "")).concat(),
        verdict("pass", "It does what was asked"),
        [
            vec![Step::shell("echo reviewer >stray; echo mended >login.txt")],
            verdict("fail", "login.txt keeps passwords unhashed"),
        ]
        .concat(),
        [0; 2].map(|_| verdict("pass", "")).concat(),
        verdict("pass", "The parts fit"),
    ];
    let (mut attic, judge) =
        (Machine::new(FLEET, Some(network.host(1))), serve(&network.host(1), reviews.concat()));
    attic.configure(&Agent::Codex.install(&attic, &judge));

    home.found(&["--name", "home", "--slots", "1", "--label", "lead"]);
    mini.join(&home, &["--name", "mini", "--slots", "1", "--label", "web"]);
    attic.join(&home, &["--name", "attic", "--slots", "1"]);
    let files = [
        ("docs/adr/0001-sqlite.md", "Use SQLite."),
        ("docs/prd/0006-search.md", "# Search"),
        (".fleet/roles/planner.md", "---\nneeds: [lead]\n---\nPlan with care."),
        (".fleet/roles/implementer.md", "---\nneeds: [lead]\n---\n"),
        (".fleet/roles/web.md", "---\nneeds: [web]\ndescription: Knows browsers\n---\n"),
        (".fleet/roles/reviewer.md", "---\nengine: codex\n---\nBe hard to please."),
    ];
    let checkout = Checkout::added(&home, &files, &["--check", "test -e README"]);

    let request = home.run(&["ask", "Add sign-in to the API", "--repo", "app"]);
    assert_eq!(home.settled(&request)["reason"], "Passwords or passkeys?");
    home.run(&["unblock", &request, "Passwords, please"]);
    assert_eq!(home.settled(&request)["state"], "review");
    let shown = home.run(&["show", &request]);
    assert!(
        ["docs/prd/0007-sign-in.md", "People sign in", "└─ login"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );
    home.run(&["approve", &request]);
    let done = home.settled(&request);

    assert_eq!(done["state"], "done", "{done:#}\n{:?}", states(&home));
    let history = checkout.pull(&home);
    assert_eq!([&history[1], &history[4]], ["Add the spec: Sign-in", "Add login, with hashes"]);
    assert_eq!((history.len(), checkout.read("login.txt").as_str()), (5, "hashed password\n"));
    assert_eq!(checkout.git(&home, &["log", "--format=%s", "--", "stray"]), "");
    assert_eq!(attempts(&done), ["plan home blocked", "plan home succeeded", "review attic succeeded"]);
    assert_eq!(attempts(&home.show("sessions"))[0], "work mini succeeded");
    let report = text(&done["report"]);
    assert!(
        ["login: Add login, with hashes", "unhashed", "15 runs"].iter().all(|it| report.contains(it)),
        "{report}"
    );

    let spec = "docs/prd/0007-sign-in.md";
    assert_shown(
        &lead,
        0,
        &["Add sign-in", "Plan with care", "docs/adr/0001-sqlite.md", "Knows browsers", "architect lens"],
        &["__subtask"],
    );
    assert_shown(&lead, 2, &["Passwords or passkeys?", "Passwords, please"], &[]);
    assert_shown(&lead, 4, &["the plan:23", "did you mean"], &[]);
    assert_shown(
        &hand,
        0,
        &["Give out sessions.", spec, "implementer lens"],
        &["Passwords, please", "__plan"],
    );
    assert_shown(&lead, 9, &["Join users and sessions.", "Keep users", spec], &["Plan with care"]);
    assert_shown(&lead, 12, &["my own thinking", "keeps passwords unhashed"], &[]);
    let private = ["my own thinking", "Passwords, please"];
    assert_shown(
        &judge,
        8,
        &["Join users", "+plain password", "no more and no less", "hard to please", spec],
        &private,
    );
    assert_shown(
        &judge,
        10,
        &["+plain password", "quality lens", "security lens"],
        &["devops lens", private[0]],
    );
    assert_shown(&judge, 13, &["+hashed password", "keeps passwords unhashed"], &["echo reviewer"]);
    assert_shown(&judge, 17, &["Add sign-in", "+table", "+cookie", "+hashed password"], &private[..1]);
}

#[test]
fn question_is_answered_and_its_planner_is_told_what_earlier_tasks_took() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let script = [work("touch a", "Add a"), work("touch b", "It is in the README")].concat();
    let (home, [model]) = crate::support::crew("", [(Agent::Claude, script)]);
    let checkout = Checkout::added(&home, &[], &[]);
    home.settled(&home.run(&["run", "Make a", "--repo", "app"]));

    let outcome = home.outcome(&["ask", "Where is the manual?", "--repo", "app", "--wait"]);

    assert!(outcome.code == 0 && outcome.stderr.contains("It is in the README"), "{outcome}");
    assert_eq!(checkout.pull(&home), ["Start", "Add a"]);
    assert_shown(&model, 3, &["2 turns, 0 hand-offs, 0 fix rounds, done"], &[]);
}

#[test]
fn planned_task_that_runs_out_of_turns_is_split() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let (home, _models) = crate::support::crew("", [(Agent::Claude, vec![Step::shell("true")])]);
    let checkout = Checkout::added(&home, &[], &[]);
    let planner = r#"if fleet agent context | grep -q 'too large for one'; then task="engine = 'shell'"; else task='max_turns = 2'; fi
        printf '[[task]]\ngoal = "touch piece"\n%s\n' "$task" | fleet agent plan -"#;
    add_script_role(&home, "planner", planner);
    add_script_role(&home, "reviewer", "fleet agent verdict pass");

    let request = home.settled(&home.run(&["ask", "Make a piece", "--repo", "app", "--yes"]));

    assert_eq!(request["state"], "done", "{request:#}");
    assert_eq!(attempts(&home.show(text(&request["after"][1]))), ["work home failed", "plan home succeeded"]);
    assert_eq!(checkout.pull(&home)[2], "touch piece");
}

#[test]
fn controller_that_is_killed_in_every_session_repeats_none() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let gates = ["plan", "work", "scope", "quality", "whole"].map(|name| Gate::new(&home, name));
    let [plan, work, scope, quality, whole] =
        gates.each_ref().map(|gate| format!("echo waiting; {}", gate.pass()));
    write(
        &home.folder().join("plan.toml"),
        format!("[[task]]\nname = 'one'\nengine = 'shell'\ngoal = '{work}; touch one'"),
    );
    add_script_role(
        &home,
        "planner",
        &format!("fleet agent plan {}/plan.toml; {plan}", home.folder().display()),
    );
    let wait =
        format!("case $FLEET_ATTEMPT$(git log -1 --format=%s) in 2one) {scope};; 3one) {quality};; esac");
    let wait = format!("if fleet agent context | grep -q 'of the whole of'; then {whole}; else {wait}; fi");
    add_script_role(&home, "reviewer", &format!("{wait}; fleet agent verdict pass"));
    home.run(&["ask", "Make one", "--repo", "app", "--name", "ask"]);

    for (gate, (task, sessions)) in
        gates.iter().zip([("ask", 1), ("one", 1), ("one", 2), ("one", 3), ("ask", 2)])
    {
        // One that is killed while it is still being prepared is rightly lost, so each must have spoken.
        eventually("the next session", || {
            (home.outcome(&["logs", task]).stdout.matches("waiting").count() == sessions).then_some(())
        });
        home.kill();
        gate.open();
        home.restart();
        if (task, sessions) == ("ask", 1) {
            home.settled(task);
            home.kill();
            home.restart();
            home.run(&["approve", task]);
        }
    }

    assert_eq!(attempts(&home.settled("ask")), ["plan home succeeded", "review home succeeded"]);
    assert_eq!(
        attempts(&home.show("one")),
        ["work home succeeded", "review home succeeded", "review home succeeded"]
    );
    assert_eq!(checkout.pull(&home), ["Start", "Add the spec: Make one", "one"]);
}
