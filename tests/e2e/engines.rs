//! Every real engine, in the sandbox, against the scripted model.

use fleet_testkit::{Agent, Machine, Need, Step, Tool, eventually, require};
use serde_json::Value;

use crate::support::{Checkout, Operator, attempts, crew, finish, processes_in, text, write};

fn submit(home: &Machine, agent: Agent, goal: &str, options: &[&str]) -> String {
    home.run(&[&["run", goal, "--engine", &agent.to_string(), "--retries", "0"], options].concat())
}

/// Runs one task until its first attempt has ended.
fn first_attempt(agent: Agent, step: Step) -> (Machine, Value) {
    let (home, _models) = crew("", [(agent, vec![step])]);
    let id = submit(&home, agent, "Anything.", &["--no-repo"]);
    let ended = || Some(home.show(&id)).filter(|task| task["attempts"][0]["ended"].is_string());
    let task = eventually("the attempt to end", ended);
    (home, task)
}

fn completes(agent: Agent) {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(agent));
    let work = Step::shell("head -c 4 ~/.ssh/key > stolen; touch ~/planted; echo made | tee made");
    // The other tests have the newest ABI.
    let (home, [model]) =
        crew("sandbox.abi = 2", [(agent, [vec![work], finish("Make it"), finish("Go on")].concat())]);
    write(&home.user_home().join(".ssh/key"), "private");
    let checkout = Checkout::added(&home, &[], &[]);
    let goal = "Überprüfe 日本語 и русский \"$(x)\"\r\nline two\n".repeat(16_000) + "end";
    write(&home.folder().join("goal"), &goal);
    let roomy = ["role", "add", "roomy", "--engine", &agent.to_string(), "--file", "role.md"];
    write(&home.folder().join("role.md"), "---\nhandoff_at: 5M\n---\nBe brief.");
    home.run(&roomy);

    let first = home.settled(&home.run(&[
        "run",
        "--goal-file",
        "goal",
        "--repo",
        "app",
        "--role",
        "roomy",
        "--name",
        "first",
    ]));

    assert_eq!(attempts(&first), ["work home succeeded"], "{}", home.run(&["logs", "first"]));
    let goal = Value::from(goal).to_string();
    let has_goal = |request: usize| model.requests()[request].to_string().contains(goal.trim_matches('"'));
    assert!(has_goal(0));
    assert_eq!(checkout.pull(&home), ["Start", "Make it"]);
    assert_eq!([checkout.read("made"), checkout.read("stolen")], ["made\n", ""]);
    assert!(!home.user_home().join("planted").exists());
    assert!(home.run(&["logs", "first"]).contains("tee made"));
    assert!(first["usage"]["tokens"].as_u64() >= Some(3000), "{}", first["usage"]);

    let next = home.settled(&home.run(&["run", "Now polish it.", "--repo", "app", "--continue", "first"]));
    assert_eq!(attempts(&next), ["work home succeeded"], "{}", home.run(&["logs", text(&next["id"])]));
    // No brief has room for all of an earlier goal. A command is no proof, as Goose now and then resumes without one.
    assert!(has_goal(3), "it began a new conversation");
}

fn waits_out_a_quota(agent: Agent) {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(agent));
    let (_home, task) = first_attempt(agent, Step::Error(429));

    assert_eq!(attempts(&task), ["work home refused"], "{task:#}");
    assert!(text(&task["reason"]).starts_with(&format!("{agent} is over its quota, and is tried again in")));
}

fn asks_for_a_login(agent: Agent) {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(agent));
    let (home, task) = first_attempt(agent, Step::Error(401));

    assert_eq!(attempts(&task), ["work home refused"], "{task:#}");
    assert!(
        text(&home.json(&["status"])["attention"][0]["reason"])
            .starts_with(&format!("{agent} needs a login on home"))
    );
}

fn hands_off_when_it_overflows(agent: Agent) {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(agent));
    let (home, task) = first_attempt(agent, Step::Overflow);
    home.outcome(&["cancel", text(&task["id"])]);

    let first = &task["attempts"][0];
    assert_eq!((text(&first["outcome"]), text(&first["detail"])), ("handed_off", "its context overflowed"));
}

fn leaves_nothing_when_cancelled(agent: Agent) {
    require!(Need::Namespaces, Tool::NatsServer, Tool::Agent(agent));
    let (home, _models) = crew("", [(agent, vec![Step::shell("sh ~/linger")])]);
    write(
        &home.user_home().join("linger"),
        "setsid sh -c 'trap \"\" TERM; touch ready; sleep 600' & sleep 600",
    );
    let id = submit(&home, agent, "Anything.", &["--no-repo"]);
    let session = home.home().join("node/sessions").join(text(&home.show(&id)["attempts"][0]["id"]));
    eventually("the command to start", || session.join("work/ready").exists().then_some(()));

    home.run(&["cancel", &id]);

    eventually("the session to end", || home.show(&id)["attempts"][0]["ended"].is_string().then_some(()));
    assert_eq!(processes_in(&session), [0; 0]);
}

macro_rules! for_each_engine {
    ($($module:ident: $agent:ident ;)*) => {$(
        mod $module {
            use super::Agent::$agent;

            #[test]
            fn completes_a_task_with_a_long_goal_and_a_follow_up() { super::completes($agent) }

            #[test]

            fn waits_out_a_quota() { super::waits_out_a_quota($agent) }

            #[test]
            fn asks_for_a_login() { super::asks_for_a_login($agent) }

            #[test]
            fn hands_off_when_it_overflows() { super::hands_off_when_it_overflows($agent) }

            #[test]
            fn leaves_nothing_when_cancelled() { super::leaves_nothing_when_cancelled($agent) }
        }
    )*};
}

for_each_engine! {
    claude: Claude;
    codex: Codex;
    gemini: Gemini;
    goose: Goose;
    hermes: Hermes;
    opencode: OpenCode;
}
