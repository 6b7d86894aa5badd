//! The example in `examples/shared-knowledge`, with the real agents and with their stand-in.

use fleet_testkit::{Agent, Machine, Need, Step, Tool, require};
use serde_json::json;

use super::{Guide, install};
use crate::support::{column, crew, serve, solo, text};

const FACT: &str = "Staging is reset every Monday";
const RULE: &str = "- Never release on a Monday.";
const LINES: [&str; 2] = ["- Try each release on staging.", "- Seed staging again on Mondays."];

fn assert_the_fleet_has_what_both_wrote(mut guide: Guide, home: &Machine) {
    let (seen, proposals) = (guide.run(home, "fleet wiki proposals"), home.json(&["wiki", "proposals"]));
    for part in [FACT, RULE, "guest:hermes", "guest:claude", text(&proposals[0]["id"])] {
        assert!(seen.stdout.contains(part), "{part:?} is missing from:\n{seen}");
    }
    assert_eq!(home.run(&["wiki", "read", "Releases"]), LINES.join("\n"));
    assert!(!home.run(&["wiki", "read", "Rules"]).contains(RULE));

    guide.set("PROPOSAL", column(&proposals, "id").concat());
    let brief = guide.run(home, "fleet wiki resolve");
    assert!(brief.stdout.contains(RULE) && brief.stdout.contains(FACT), "{brief}");
}

#[test]
fn claude_code_recalls_what_hermes_was_told() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude), Tool::Agent(Agent::Hermes));
    let ((home, []), mut guide) = (crew("", []), Guide::open("shared-knowledge"));
    let append = |line| Step::tool("wiki_write", json!({ "page": "Releases", "append": line }));
    let told =
        vec![Step::tool("memory_retain", json!({ "text": FACT })), append(LINES[0]), Step::text("Noted.")];
    let tools = "select:mcp__fleet__memory_recall,mcp__fleet__wiki_write,mcp__fleet__wiki_propose";
    let asked = vec![
        Step::tool("ToolSearch", json!({ "query": tools })),
        Step::tool("memory_recall", json!({ "query": "When is staging reset?" })),
        append(LINES[1]),
        Step::tool(
            "wiki_propose",
            json!({ "page": "Rules", "append": RULE, "why": "Staging is empty then" }),
        ),
        Step::text("On Mondays."),
    ];
    let [hermes, claude] = [(Agent::Hermes, told), (Agent::Claude, asked)].map(|(agent, script)| {
        let model = serve(&home.host().expect("no host"), script);
        agent.install(&home, &model);
        install(&home, &agent.to_string(), Tool::Agent(agent).path());
        agent.variables(&model).into_iter().for_each(|(name, value)| guide.set(name, value));
        model
    });

    guide.run(&home, "fleet wiki write");
    guide.run(&home, "claude mcp add");
    guide.run(&home, "hermes chat");
    guide.skip("call.sh");

    let (hermes, claude) = (hermes.requests()[1].to_string(), claude.requests()[2].to_string());
    assert!(claude.contains(FACT) && claude.contains("guest:hermes"), "{claude}");
    for request in [hermes, claude] {
        assert!(request.contains("recall what is known") && !request.contains("fleet__run"), "{request}");
    }
    assert_the_fleet_has_what_both_wrote(guide, &home);
}

#[test]
fn stand_in_makes_the_same_calls() {
    require!(Tool::NatsServer);
    let (home, mut guide) = (solo(), Guide::open("shared-knowledge"));

    guide.run(&home, "fleet wiki write");
    guide.skip("claude mcp add");
    guide.skip("hermes chat");
    let answers = guide.run(&home, "call.sh");

    assert!(answers.stdout.lines().nth(2).is_some_and(|recalled| recalled.contains(FACT)), "{answers}");
    assert_the_fleet_has_what_both_wrote(guide, &home);
}
