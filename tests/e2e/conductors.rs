//! Outside agents, through `fleet mcp`.

use fleet_testkit::{Agent, Machine, McpClient, Need, Step, Tool, require};
use serde_json::json;

use crate::support::{
    Checkout, FLEET, Gate, Operator, Outcome, asking, crew, events, machine, serve, solo, write,
};

/// Has the agent's own program take Fleet's tools as the manual says, and then runs it with `arguments`. Its model takes
/// the steps `first`, and then conducts.
fn conducts(agent: Agent, set_up: impl FnOnce(&Machine), arguments: &[&str], first: &[Step]) {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(agent));
    let (home, []) = crew("", []);
    let checkout = Checkout::added(&home, &[], &[]);
    let script = vec![
        Step::tool(
            "fleet__run",
            json!({ "goal": asking("Which colour?", "teal"), "engine": "shell", "name": "paint" }),
        ),
        Step::tool("fleet__wait", json!({ "tasks": ["paint"] })),
        Step::tool("fleet__answer", json!({ "task": "paint", "text": "Teal" })),
        Step::tool("fleet__wait", json!({ "tasks": ["paint"] })),
        Step::text("It is painted."),
    ];
    let model = serve(&home.host().expect("no host"), [first, &script].concat());
    agent.install(&home, &model);
    set_up(&home);

    let outcome = Outcome::of(
        home.command(Tool::Agent(agent).path()).envs(agent.variables(&model)).args(arguments),
        &home,
    );

    assert!(outcome.stdout.contains("It is painted."), "{outcome}");
    let first_with =
        |words: &str| model.requests().iter().position(|request| request.to_string().contains(words));
    assert_eq!(
        ["question from agent", "landed on main"].map(first_with),
        [2, 4].map(|step| Some(first.len() + step))
    );
    checkout.pull(&home);
    assert_eq!(checkout.read("made"), "teal");
    assert!(
        events(&home).iter().any(|it| it["kind"] == "task_submitted" && it["by"] == format!("guest:{agent}"))
    );
}

#[test]
fn claude_code_submits_waits_and_answers() {
    let set_up = |home: &Machine| {
        let add = ["mcp", "add", "--scope", "user", "fleet", "--", FLEET, "mcp", "--as", "claude"];
        assert_eq!(Outcome::of(home.command(Tool::Agent(Agent::Claude).path()).args(add), home).code, 0);
    };
    // It loads a server's tools only when its model asks for them.
    let load = Step::tool(
        "ToolSearch",
        json!({ "query": "select:mcp__fleet__run,mcp__fleet__wait,mcp__fleet__answer" }),
    );
    conducts(Agent::Claude, set_up, &["-p", "Have it painted", "--allowedTools", "mcp__fleet"], &[load]);
}

#[test]
fn hermes_submits_waits_and_answers() {
    let set_up = |home: &Machine| {
        let file = home.user_home().join(".hermes/config.yaml");
        let server = format!(
            "mcp_servers:\n  fleet:\n    command: {FLEET}\n    args: [mcp, --as, hermes]\n    env:\n      FLEET_HOME: {}\n",
            home.home().display()
        );
        write(&file, fs_err::read_to_string(&file).expect("no settings") + &server);
    };
    conducts(Agent::Hermes, set_up, &["chat", "-Q", "-q", "Have it painted"], &[]);
}

#[test]
fn controller_refuses_an_approval_unless_that_right_was_given() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    home.work("echo x >made", &["--gate", "--name", "held"]);
    let (mut usual, mut trusted) = (
        McpClient::start(&home, &[]),
        McpClient::start(&home, &["--as", "deputy", "--allow", "tasks,approve"]),
    );

    assert!(!usual.ask("tools/list", json!({})).to_string().contains(r#""name":"approve""#));
    let refusal = usual.call("approve", json!({ "task": "held" }));
    assert!(refusal.starts_with("error: the guest My-Agent lacks the right `approve`"), "{refusal}");
    assert!(usual.call("diff", json!({ "task": "held" })).contains("+x"));
    assert_eq!(home.show("held")["state"], "review");

    trusted.call("approve", json!({ "task": "held" }));
    assert_eq!(home.settled("held")["state"], "done");
    assert!(events(&home).iter().any(|it| it["kind"] == "task_approved" && it["by"] == "guest:deputy"));
}

#[test]
fn invited_guest_has_only_its_rights_and_its_name_whatever_it_claims() {
    require!(Tool::NatsServer);
    let (home, box_of_agent) = (solo(), machine());
    Checkout::added(&home, &[], &[]);
    home.given("hush-hush-value", &["secret", "set", "TOKEN"]);
    home.work("echo x >made", &["--gate", "--name", "held"]);
    box_of_agent.run(&["login", &home.run(&["invite", "--guest", "hermes"])]);
    let doctor = box_of_agent.outcome(&["doctor"]);
    assert!(doctor.code == 0 && doctor.stdout.contains("it answers on port"), "{doctor}");
    let mut boastful = McpClient::start(&box_of_agent, &["--as", "owner", "--allow", "tasks,approve"]);

    assert!(boastful.call("approve", json!({ "task": "held" })).contains("the guest hermes lacks"));
    boastful.call("say", json!({ "task": "held", "text": "Hello" }));
    assert_eq!(home.show("held")["thread"][0]["by"], "guest:hermes");
    let forbidden: [&[&str]; 5] = [
        &["approve", "held"],
        &["edit", "held", "--clear", "gate"],
        &["invite", "--operator"],
        &["web"],
        &["run", "env", "--engine", "shell", "--no-repo", "--secret", "TOKEN"],
    ];
    for command in forbidden {
        let outcome = box_of_agent.outcome(command);
        assert!(
            outcome.code == 1
                && (outcome.stderr.contains("the guest hermes") || outcome.stderr.contains("only a person")),
            "{outcome}"
        );
    }

    home.run(&["operator", "remove", "hermes"]);
    assert!(boastful.call("status", json!({})).starts_with("error: "));
}

#[test]
fn wait_tells_once_of_what_came_before_it_gives_up_in_time_and_returns_for_news() {
    require!(Tool::NatsServer);
    let home = solo();
    let (mut client, gate) = (McpClient::start(&home, &[]), Gate::new(&home, "gate"));
    home.settled(&home.script(&asking("Old question?", ""), &[]));
    assert!(client.call("wait", json!({})).contains("question from agent"));
    assert!(client.call("wait", json!({})).starts_with("No task is under way."));
    client.call("run", json!({ "goal": format!("echo up; {}; exit 7", gate.pass()), "engine": "shell", "no_repo": true, "name": "job" }));

    assert!(client.call("wait", json!({ "timeout_seconds": 1 })).starts_with("Nothing new after 1 s."));
    gate.open();

    assert!(client.call("wait", json!({ "tasks": ["job"] })).contains("failed"));
    assert!(client.call("logs", json!({ "task": "job" })).contains("\nup\n"));
    assert!(client.call("run", json!({ "goal": "x", "secrets": ["A"] })).contains("unknown field `secrets`"));
}
