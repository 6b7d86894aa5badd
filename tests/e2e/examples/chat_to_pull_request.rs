//! The example in `examples/chat-to-pull-request`, with the real Gitea and a stand-in for Telegram.

use fleet_testkit::forge::{Forge, Gitea, Who};
use fleet_testkit::{Machine, Need, Network, Person, Telegram, Tool, eventually, require};
use serde_json::Value;

use super::Guide;
use crate::support::{Checkout, FLEET, Operator, listener, text};

const OWNER: Person = Person { chat: 7, user: 7 };

#[test]
fn message_in_the_chat_ends_in_a_pull_request_whose_link_comes_back() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Gitea);
    let host = Network::new(1).host(0);
    let (mut home, forge) = (Machine::new(FLEET, Some(host.clone())), Gitea::start(&host));
    let (telegram, site) =
        (Telegram::serve(listener(Some(host))), format!("http://127.0.0.1:{}", forge.port()));
    home.configure("poll_forges_every = '1s'");
    home.found(&["--name", "home"]);
    let checkout = Checkout::new(&home, &[]);
    checkout.git(&home, &["push", &forge.writers_url(), "main"]);

    let mut guide = Guide::open("chat-to-pull-request");
    guide.set("REPO_URL", format!("{site}/acme/app.git"));
    guide.set("FORGE", &site);
    guide.set("BOT_API", telegram.url());
    guide.set_token_file(&home, "FORGE_TOKEN_FILE", forge.token());
    guide.set_token_file(&home, "BOT_TOKEN_FILE", Telegram::TOKEN);
    guide.run(&home, "fleet forge login");
    guide.run(&home, "fleet role add");
    telegram.say(OWNER, guide.run(&home, "fleet notify add").stdout.trim());
    telegram.sees("Paired.");

    telegram.say(OWNER, "Add a guide to reporting bugs");
    let plan = telegram.sees("To approve");
    assert!(text(&plan["text"]).contains("Write BUGS.md"), "{plan}");
    assert_eq!(forge.pulls(), []);
    telegram.press(OWNER, &plan, "Approve");
    telegram.sees("Done: Add a guide");

    let pull_after = |task: &str| {
        eventually(&format!("the pull request to end with {task}"), || {
            let shown = home.outcome(&["show", task, "--json"]).stdout;
            let commit = serde_json::from_str::<Value>(&shown).ok()?["commit"].take();
            forge.pulls().pop().filter(|pull| commit == pull.head)
        })
    };
    let (draft, link) = (pull_after("guide"), format!("{site}/acme/app/pulls/1"));
    assert!(draft.is_draft && draft.branch.starts_with("fleet/"), "{draft:?}");
    eventually("Fleet to know of it", || home.run(&["status"]).contains(&link).then_some(()));
    let status = guide.run(&home, "fleet status");
    assert!(status.stdout.contains(&link), "{status}");

    forge.review(Who::Writer, draft.number, "BUGS.md", "Ask for the version too");
    let fixed = pull_after("fix-1");
    assert_eq!(telegram.messages_with(&link).len(), 0);
    forge.report(&fixed.head, None);
    eventually("the pull request to be ready", || forge.pulls().pop().filter(|pull| !pull.is_draft));

    checkout.git(&home, &["pull", "--ff-only", &forge.writers_url(), &fixed.branch]);
    assert_eq!(checkout.git(&home, &["ls-files"]), "BUGS.md\nREADME\ndocs/prd/0001-reporting-bugs.md");
    assert!(checkout.read("BUGS.md").ends_with("what happened.\n- Say which version you run.\n"));
    telegram.sees(&link);
}
