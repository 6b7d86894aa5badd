//! Steering, hand-offs, quotas and budgets, with the real Claude Code and Codex.

use std::io::Write;
use std::process::Stdio;

use fleet_testkit::{Agent, Machine, Model, Need, Step, Tool, eventually, require};
use serde_json::{Value, json};

use crate::support::{Checkout, Operator, attempts, crew, events, finish, solo, text, write};

const CLAUDE: Tool = Tool::Agent(Agent::Claude);
const CODEX: Tool = Tool::Agent(Agent::Codex);
/// Holds the agent in a command until the test makes `~/gate`.
const HOLD: &str = "until [ -e ~/gate ]; do sleep 0.05; done";

fn submit(home: &Machine, agent: Agent, options: &[&str]) -> String {
    let repo: &[_] = if options.contains(&"--repo") { &[] } else { &["--no-repo"] };
    home.run(
        &[&["run", "Write the report.", "--engine", &agent.to_string(), "--retries", "0"], repo, options]
            .concat(),
    )
}

fn await_hold(home: &Machine) -> Value {
    let session = || home.json(&["status"])["workers"][0]["sessions"][0].clone();
    eventually("the agent to be held", || Some(session()).filter(|it| text(&it["action"]).contains("~/gate")))
}

fn open_gate(home: &Machine) {
    write(&home.user_home().join("gate"), "");
}

fn asked(model: &Model, request: usize) -> String {
    model.requests()[request].to_string()
}

fn costing(tokens: u64, step: Step) -> Step {
    Step::Costing(tokens, Box::new(step))
}

fn handoff(note: &str) -> [Step; 2] {
    [Step::tool("handoff", json!({ "note": note })), Step::text("Over to you.")]
}

#[test]
fn what_a_person_says_reaches_the_model_in_the_same_turn_even_after_the_worker_has_restarted() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    for agent in [Agent::Claude, Agent::Codex] {
        let (mut home, [model]) =
            crew("", [(agent, [vec![Step::shell("true"), Step::shell(HOLD)], finish("Done")].concat())]);
        let id = submit(&home, agent, &[]);
        await_hold(&home);
        home.kill();
        home.restart();
        let session = await_hold(&home);
        assert_eq!(session["state"], "working");
        assert!(session["context_tokens"].as_u64() >= Some(1000), "{session}");

        assert_eq!(home.run(&["say", &id, "Use metric units"]), "Delivered.");
        open_gate(&home);

        assert_eq!(attempts(&home.settled(&id)), ["work home succeeded"]);
        assert_eq!(asked(&model, 2).matches("Use metric units").count(), 1, "{agent}");
    }
}

#[test]
fn an_agent_that_cannot_be_told_in_its_turn_is_told_after_it() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Goose));
    let script = [vec![Step::shell(HOLD)], finish("In miles"), finish("In kilometres")].concat();
    let (home, [model]) = crew("", [(Agent::Goose, script)]);
    let id = submit(&home, Agent::Goose, &[]);
    await_hold(&home);

    assert!(
        home.run(&["say", &id, "Use metric units"])
            .starts_with("Queued: the agent gets it when its turn ends")
    );
    open_gate(&home);

    assert_eq!(home.settled(&id)["summary"], "In kilometres");
    assert!(asked(&model, 3).contains("Use metric units"));
}

#[test]
fn attach_shows_the_transcript_and_sends_what_is_typed() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let (home, [model]) = crew("", [(Agent::Claude, [vec![Step::shell(HOLD)], finish("Done")].concat())]);
    let id = submit(&home, Agent::Claude, &[]);
    await_hold(&home);
    let mut attach =
        home.fleet(&["attach", &id]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keyboard = attach.stdin.take().unwrap();

    writeln!(keyboard, "Use metric units").unwrap();
    home.logged(&id, "metric");
    open_gate(&home);

    let transcript = String::from_utf8(attach.wait_with_output().unwrap().stdout).unwrap();
    assert!(transcript.starts_with(&format!("> Bash {HOLD}\n< Use metric units\n")), "{transcript}");
    assert!(transcript.ends_with("Bye.\n") && asked(&model, 1).contains("Use metric units"));
}

#[test]
fn a_full_context_is_handed_to_a_fresh_conversation_with_the_note_and_the_files() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    // Codex knows its window to be smaller than that at which Claude Code hands off.
    for (agent, full) in [(Agent::Claude, 300_000), (Agent::Codex, 200_000)] {
        let begin = [costing(full, Step::shell("echo half > report")), Step::shell(HOLD)];
        let script = [
            &begin[..],
            &handoff("The tables are left"),
            &[Step::shell("echo whole >> report")],
            &finish("Report"),
        ];
        let (home, [model]) = crew("", [(agent, script.concat())]);
        let checkout = Checkout::added(&home, &[], &[]);

        let id = submit(&home, agent, &["--repo", "app"]);
        home.logged(&id, "so it is to hand off");
        open_gate(&home);

        assert_eq!(attempts(&home.settled(&id)), ["work home handed_off", "work home succeeded"], "{agent}");
        assert!(asked(&model, 2).contains("Call the `handoff` tool"), "{agent}");
        assert!(
            asked(&model, 4).contains("> The tables are left") && !asked(&model, 4).contains("echo half")
        );
        checkout.pull(&home);
        assert_eq!(checkout.read("report"), "half\nwhole\n");
    }
}

#[test]
fn an_agent_that_is_asked_to_hand_off_and_writes_no_note_gets_one_made_for_it() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let ignore = [Step::shell(format!("touch report; {HOLD}")), Step::text("No."), Step::text("Still no.")];
    let (home, [model]) = crew("", [(Agent::Claude, [ignore.to_vec(), finish("Report")].concat())]);
    Checkout::added(&home, &[], &[]);
    let id = submit(&home, Agent::Claude, &["--repo", "app"]);
    await_hold(&home);

    home.run(&["handoff", &id]);
    home.logged(&id, "a person asked for a hand-off");
    open_gate(&home);

    assert_eq!(attempts(&home.settled(&id)), ["work home handed_off", "work home succeeded"]);
    for words in ["Write the report.", "> Still no.", "The files that it changed:\\n> report"] {
        assert!(asked(&model, 3).contains(words), "{words}");
    }
}

#[test]
fn an_acp_agent_is_interrupted_to_hand_off_when_its_roles_time_is_up() {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(Agent::Goose));
    let script = [&[Step::shell(HOLD)][..], &handoff("Still waiting"), &finish("Report")].concat();
    let (home, [model]) = crew("", [(Agent::Goose, script)]);
    write(&home.folder().join("role.md"), "---\nhandoff_after: 15s\n---\nBe quick.");
    home.run(&["role", "add", "quick", "--file", "role.md"]);

    let task = home.settled(&submit(&home, Agent::Goose, &["--role", "quick"]));

    assert_eq!((text(&task["attempts"][0]["detail"]), text(&task["state"])), ("it has run for 15s", "done"));
    assert!(asked(&model, 3).contains("> Still waiting"));
}

#[test]
fn an_exhausted_quota_moves_a_task_with_its_work_only_if_its_role_allows() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    for (first, second) in [(Agent::Claude, Agent::Codex), (Agent::Codex, Agent::Claude)] {
        let (home, [exhausted, _spare]) = crew(
            "",
            [
                (first, vec![Step::shell("echo half > report"), Step::Error(429)]),
                (second, [vec![Step::shell("echo whole >> report")], finish("Report")].concat()),
            ],
        );
        let checkout = Checkout::added(&home, &[], &[]);
        home.run(&["role", "add", "either", "--fallback", &second.to_string()]);

        let task = home.settled(&submit(&home, first, &["--repo", "app", "--role", "either"]));
        let asked = exhausted.requests().len();
        let loyal = submit(&home, first, &[]);

        assert_eq!(attempts(&task), ["work home refused", "work home succeeded"]);
        checkout.pull(&home);
        assert_eq!(checkout.read("report"), "half\nwhole\n");
        assert!(checkout.git(&home, &["log", "-1"]).contains(&format!("Fleet-Engine: {second}")));
        assert!(text(&home.show(&loyal)["reason"]).starts_with(&format!("{first} is over its quota")));
        assert_eq!(exhausted.requests().len(), asked);
    }
}

#[test]
fn twenty_tasks_wait_out_a_quota_with_few_probes_and_no_retries_and_a_mention_of_it_is_harmless() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let mention = [
        Step::shell("echo 'HTTP 429: rate limit reached'"),
        Step::text("HTTP 429 Too Many Requests is handled."),
    ];
    let work = [mention.to_vec(), finish("Handle status 429")].concat();
    let script = [Step::Error(429)].into_iter().chain(work.into_iter().cycle().take(80)).collect();
    let (home, [model]) = crew("", [(Agent::Codex, script)]);
    home.run(&["role", "add", "solo", "--parallel", "1"]);

    (0..20).for_each(|_| _ = submit(&home, Agent::Codex, &["--role", "solo"]));
    home.run(&["wait", "--all", "--timeout", "4m"]);

    let kinds = events(&home).into_iter().map(|event| event["kind"].clone());
    let told: Vec<_> = kinds
        .filter(|kind| ["quota_reached", "account_resumed", "task_retried"].contains(&text(kind)))
        .collect();
    assert_eq!((told, model.requests().len()), (vec![json!("quota_reached"), json!("account_resumed")], 81));
}

#[test]
fn a_token_budget_stops_an_engine_that_gives_no_cost_and_that_is_not_shown_as_free() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let (home, [model]) =
        crew("", [(Agent::Codex, vec![costing(150_000, Step::shell("echo more >> report"))])]);
    let refused = home.outcome(&["run", "Anything.", "--no-repo", "--engine", "codex", "--budget", "5usd"]);
    assert!(refused.code == 1 && refused.stderr.contains("--budget 5usd,2M"), "{refused}");

    let task = home.settled(&submit(&home, Agent::Codex, &["--budget", "5usd,2M"]));

    assert!(text(&task["reason"]).starts_with("its budget of 5usd,2M is spent: 1 run, 2."), "{task:#}");
    assert!((14..=16).contains(&model.requests().len()));
    assert_eq!((&task["usage"]["usd"], text(&task["usage"]["cost"])), (&Value::Null, "cost unknown"));
    assert!(home.run(&["usage"]).ends_with("cost unknown"));
}

#[test]
fn a_budget_in_money_stops_a_run_and_a_daily_one_stops_them_all() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let (home, [model]) =
        crew("daily_budget = '3usd'", [(Agent::Claude, vec![costing(50_000, Step::shell("sleep 0.2"))])]);

    let task = home.settled(&submit(&home, Agent::Claude, &["--budget", "1usd"]));
    assert!((1.0..1.6).contains(&task["usage"]["usd"].as_f64().unwrap()), "{task:#}");

    let others = [(); 3].map(|()| submit(&home, Agent::Claude, &[]));
    let waits = |id: &String| text(&home.show(id)["reason"]).starts_with("the daily budget of 3usd is spent");
    eventually("all to wait", || others.iter().all(waits).then_some(()));
    let asked = model.requests().len();
    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
    assert!(home.json(&["usage"])["total"]["usd"].as_f64() < Some(5.0) && model.requests().len() == asked);
    assert_eq!(events(&home).iter().filter(|event| event["kind"] == "budget_spent").count(), 1);
}

#[test]
fn usage_counts_a_resumed_conversation_once() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    for agent in [Agent::Claude, Agent::Codex] {
        let ask = vec![Step::tool("block", json!({ "question": "Which?" })), Step::text("Waiting.")];
        let (home, _model) = crew("", [(agent, [ask, finish("Done")].concat())]);
        home.run(&["role", "add", "writer"]);
        let id = submit(&home, agent, &["--role", "writer"]);
        home.settled(&id);
        home.run(&["unblock", &id, "That one"]);

        let (task, report) = (home.settled(&id), home.json(&["usage"]));

        let [first, second] = [0, 1].map(|attempt| &task["attempts"][attempt]["usage"]);
        assert_eq!((first, &first["tokens"]), (second, &json!(2100)), "{agent}");
        for (group, key) in [("engines", agent.to_string()), ("roles", "writer".into()), ("tasks", id)] {
            let row = &report[group][0];
            assert_eq!(
                (text(&row["key"]), &row["runs"], &row["tokens"]),
                (key.as_str(), &json!(2), &json!(4200))
            );
        }
    }
}

#[test]
fn an_agent_is_held_to_its_turns() {
    require!(Need::Namespaces, Tool::NatsServer, CLAUDE, CODEX);
    let (home, _model) = crew("", [(Agent::Codex, vec![Step::shell("true")])]);

    assert_eq!(
        home.settled(&submit(&home, Agent::Codex, &["--max-turns", "3"]))["reason"],
        "the agent has used its 3 turns"
    );
}

#[test]
fn a_script_is_not_said_to_get_a_message() {
    require!(Tool::NatsServer);
    let home = solo();
    home.run(&["pause"]);
    assert!(home.run(&["say", &home.script("true", &[]), "Hurry"]).contains("gets no messages"));
}
