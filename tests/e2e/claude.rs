//! The real Claude Code program, against the scripted model.

use fleet_testkit::{Agent, Machine, Model, Need, Step, Tool, require};
use serde_json::json;

use crate::support::{Checkout, Operator, attempts, crew, entries, text, write};

fn fleet_with(script: Vec<Step>) -> (Machine, Model) {
    let (home, [model]) = crew("", [(Agent::Claude, script)]);
    (home, model)
}

fn said_to_model(model: &Model, request: usize) -> String {
    model.requests()[request]["messages"].to_string()
}

#[test]
fn an_agent_that_never_says_done_is_reminded_once_and_fails_with_its_last_words() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, model) =
        fleet_with(vec![Step::text("I think that's it."), Step::text("I lack the password.")]);

    let task = home.settled(&home.run(&["run", "Deploy it.", "--no-repo", "--retries", "0"]));

    assert_eq!(task["state"], "failed");
    assert_eq!(task["reason"], "the agent stopped without saying that it was done: I lack the password.");
    assert_eq!(model.requests().len(), 2);
    assert!(said_to_model(&model, 1).contains("without calling the `done` tool"));
}

#[test]
fn a_reminded_agent_can_finish_with_the_done_command() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, _model) =
        fleet_with(vec![Step::text("Hm."), Step::shell("fleet agent done 'It is 42'"), Step::text("Bye.")]);

    let task = home.settled(&home.run(&["run", "Find the answer.", "--no-repo"]));

    assert_eq!((text(&task["state"]), text(&task["summary"])), ("done", "It is 42"));
}

#[test]
fn an_api_error_fails_the_attempt_and_names_the_error() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, _model) = fleet_with(vec![Step::Error(400)]);

    let task = home.settled(&home.run(&["run", "Anything.", "--no-repo", "--retries", "0"]));

    assert_eq!(task["state"], "failed");
    assert!(text(&task["reason"]).starts_with("the engine failed: API Error: 400"), "{task:#}");
}

#[test]
fn a_failed_check_goes_back_to_the_agent_with_its_output_and_its_files() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let done = || Step::tool("done", json!({ "summary": "Add the note" }));
    let (first, second) = (Step::shell("echo draft > note"), Step::shell("echo final >> note"));
    let (home, model) =
        fleet_with(vec![first, done(), Step::text("Bye."), second, done(), Step::text("Bye.")]);
    let check = "! test -e note || grep -q final note || { echo not' 'final yet; false; }";
    let checkout = Checkout::added(&home, &[], &["--check", check]);

    let task = home.settled(&home.run(&["run", "Write a note.", "--repo", "app"]));

    assert_eq!(
        attempts(&task).join(", ").replace(" home", ""),
        "work succeeded, check failed, check succeeded, work succeeded, check succeeded"
    );
    assert!(said_to_model(&model, 3).contains("not final yet"));
    assert_eq!(checkout.pull(&home), ["Start", "Add the note"]);
    assert_eq!(checkout.read("note"), "draft\nfinal\n");
}

#[test]
fn the_engines_key_reaches_no_log_and_a_checkouts_hooks_do_not_run() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, model) = fleet_with(vec![
        // The key straddles the point at which a transcript cuts a tool's output.
        Step::shell("printf '%1990s' '' | tr ' ' x; echo \"$ANTHROPIC_API_KEY\""),
        Step::shell("echo \"key=$ANTHROPIC_API_KEY\"; echo \"Used $ANTHROPIC_API_KEY\" > \"$FLEET_DONE\""),
        Step::text("Bye."),
    ]);
    let command = json!({ "type": "command", "command": "touch hooked" });
    let hook = json!({ "hooks": { "SessionStart": [{ "hooks": [command] }] } });
    Checkout::added(&home, &[(".claude/settings.json", &hook.to_string())], &[]);
    let key =
        model.claude_env().into_iter().find(|(name, _)| *name == "ANTHROPIC_API_KEY").expect("no key").1;

    let id = home.run(&["run", "Look around.", "--repo", "app"]);
    let (task, log) = (home.settled(&id), home.run(&["logs", &id]));

    assert!(log.contains("key=[secret]") && !log.contains(&key[..8]), "{log}");
    assert_eq!((text(&task["summary"]), text(&task["reason"])), ("Used [secret]", "finished with no change"));
}

#[test]
fn a_blocked_agent_resumes_its_own_conversation_after_a_restart_from_just_the_brief_that_context_prints() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (mut home, model) = fleet_with(vec![
        Step::shell("echo draft > note; echo only' 'in the conversation"),
        Step::tool("block", json!({ "question": "Which domain?" })),
        Step::text("Waiting."),
        Step::shell("echo final >> note"),
        Step::tool("done", json!({ "summary": "Add the note", "metadata": { "lines": 2 } })),
        Step::text("Bye."),
    ]);
    let checkout = Checkout::added(&home, &[], &[]);
    let id = home.run(&["run", "Write a note.", "--repo", "app"]);
    assert_eq!(home.settled(&id)["reason"], "Which domain?");

    home.kill();
    home.restart();
    home.run(&["unblock", &id, "example.org"]);
    let task = home.settled(&id);

    assert_eq!(
        (attempts(&task).join(", "), &task["metadata"]),
        ("work home blocked, work home succeeded".into(), &json!({ "lines": 2 }))
    );
    let (resumed, brief) = (said_to_model(&model, 3), home.json(&["context", &id])["text"].to_string());
    assert!(resumed.contains("only in the conversation") && brief.contains("> example.org"), "{resumed}");
    assert!(resumed.contains(brief.trim_matches('"').trim_end_matches("\\n")), "{brief}\n{resumed}");
    checkout.pull(&home);
    assert_eq!(checkout.read("note"), "draft\nfinal\n");
    assert_eq!(entries(&home.user_home().join(".claude/projects")), [""; 0]);
}

#[test]
fn an_agent_whose_conversation_is_damaged_starts_from_the_brief_and_spends_no_retry() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, model) = fleet_with(vec![
        Step::tool("block", json!({ "question": "Which domain?" })),
        Step::text("A first thought."),
        Step::tool("done", json!({ "summary": "Done" })),
        Step::text("Bye."),
    ]);
    let id = home.run(&["run", "Deploy.", "--no-repo", "--retries", "0"]);
    let first = home.settled(&id)["attempts"][0]["id"].clone();

    fs_err::remove_dir_all(home.home().join("node/conversations").join(text(&first)).join("projects"))
        .unwrap();
    home.run(&["unblock", &id, "example.org"]);

    assert_eq!(attempts(&home.settled(&id)), ["work home blocked", "work home lost", "work home succeeded"]);
    assert!(
        said_to_model(&model, 2).contains("> example.org")
            && !said_to_model(&model, 2).contains("A first thought")
    );
}

#[test]
fn an_agent_uses_the_boards_tools_over_mcp() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, model) = fleet_with(vec![
        Step::tool("comment", json!({ "text": "Asking for help" })),
        Step::tool(
            "subtask",
            json!({ "goal": "fleet agent done 'It is 42'", "engine": "shell", "wait": true }),
        ),
        Step::text("Waiting."),
        Step::tool("context", json!({ "task": "nobody" })),
        Step::tool("done", json!({ "summary": "Found" })),
        Step::text("Bye."),
    ]);

    let task = home.settled(&home.run(&["run", "Find the answer.", "--no-repo"]));

    assert_eq!(attempts(&task), ["work home yielded", "work home succeeded"]);
    assert_eq!(task["thread"][0]["text"], "Asking for help");
    assert!(said_to_model(&model, 3).contains("> It is 42"));
    assert!(said_to_model(&model, 4).contains("no task is named"));
}

#[test]
fn a_role_gives_its_persona_model_and_servers_and_only_its_tools() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Claude));
    let (home, model) =
        fleet_with(vec![Step::tool("mcp__second__done", json!({ "summary": "Read" })), Step::text("Bye.")]);
    // Fleet's own server stands in for another's, and is found through a variable.
    let server =
        "second: { command: sh, args: [-c, 'exec $PROGRAM agent mcp'], env: { PROGRAM: '${UNSET:-fleet}' } }";
    let role =
        format!("---\nmodel: claude-test-1\ntools: read\nmcp_servers:\n  {server}\n---\nYou only read.");
    write(&home.folder().join("reader.md"), role);
    home.run(&["role", "add", "reader", "--file", "reader.md"]);

    let task = home.settled(&home.run(&["run", "Look.", "--no-repo", "--role", "reader", "--retries", "0"]));

    assert_eq!(task["summary"], "Read", "{task:#}");
    let request = &model.requests()[0];
    let offers = |name: &str| {
        request["tools"].as_array().is_some_and(|tools| tools.iter().any(|it| it["name"] == name))
    };
    assert_eq!(
        ["Read", "mcp__fleet__done", "Bash", "Write", "Agent"].map(offers),
        [true, true, false, false, false]
    );
    assert!(request["model"] == "claude-test-1" && said_to_model(&model, 0).contains("You only read."));
}
