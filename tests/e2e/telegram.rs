//! Telegram, against a stand-in that fails any test in which its limits are broken.

use std::time::Duration;

use fleet_testkit::{Agent, Machine, Need, Person, Step, Telegram, Tool, eventually, require};
use serde_json::json;

use crate::support::{
    Checkout, Gate, Operator, QUESTIONS, asking, crew, events, finish, fleet_with_phone, listener, solo,
    states, text, write,
};

const OWNER: Person = Person { chat: 7, user: 7 };

/// With its pairing code.
fn added(home: &Machine) -> (Telegram, String) {
    let telegram = Telegram::serve(listener(home.host()));
    let outcome = home.given(
        &format!("\u{feff}{}\r\n", Telegram::TOKEN),
        &["notify", "add", "telegram", "--api", &telegram.url()],
    );
    assert!(outcome.stderr.contains("https://t.me/crew_bot?start="), "{outcome}");
    (telegram, outcome.stdout.trim().into())
}

fn paired(home: &Machine) -> Telegram {
    let (telegram, code) = added(home);
    telegram.say(OWNER, &format!("/start {code}"));
    telegram.sees("Paired.");
    telegram
}

/// Returns once all that was due has been sent, and struck off.
fn flush(home: &Machine) {
    home.run(&["notify", "test"]);
}

#[test]
fn bot_is_deaf_to_all_but_the_one_who_paired_it_in_that_chat() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let ((telegram, code), owner) = (added(&home), Person { chat: -100, user: 7 });
    let others = [Person { chat: 8, user: 8 }, Person { user: 8, ..owner }, OWNER];

    ["/start", "/start 0123456789ab", "/pause"].into_iter().for_each(|words| telegram.say(others[0], words));
    telegram.say(owner, &format!("/start@crew_bot {code}"));
    telegram.sees("Paired.");
    home.work("echo x >made", &["--gate", "--name", "held"]);
    let notice = telegram.sees("To approve: held");
    for other in others {
        [&code, "/pause", "Delete everything"].into_iter().for_each(|words| telegram.say(other, words));
        telegram.press(other, &notice, "Approve");
    }
    telegram.await_reading();
    flush(&home);

    assert_eq!(
        (states(&home), &home.json(&["status"])["paused"]),
        (vec!["held review".into()], &json!(false))
    );
    assert_eq!(
        telegram.messages().iter().map(|it| it["chat_id"].as_i64()).collect::<Vec<_>>(),
        [Some(-100); 3]
    );
    assert_eq!(telegram.toasts(), [""; 0]);
}

#[test]
fn commands_need_no_model() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let (telegram, gate) = (paired(&home), Gate::new(&home, "gate"));
    home.logged(&home.script(&format!("echo up; {}", gate.pass()), &["--name", "long"]), "up");

    let exchanges = [
        ("/status", "long on home: shell"),
        ("/pause", "Paused. What is running"),
        ("/repo ap", "did you mean \"app\""),
        ("/resume@other_bot", "Paused. What is running"),
        ("/repo_app", "Requests now go to app."),
        ("/cancel", "Which task?"),
        ("/cancel long", "Cancelled long."),
    ];
    for (command, answer) in exchanges {
        telegram.say(OWNER, command);
        telegram.sees(answer);
    }

    assert_eq!(
        (states(&home), &home.json(&["status"])["paused"]),
        (vec!["long cancelled".into()], &json!(true))
    );
    assert!(events(&home).iter().any(|it| it["kind"] == "task_cancelled" && it["by"] == "operator:telegram"));
}

#[test]
fn coordinator_answers_remembers_proposes_and_is_steered_by_a_reply() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude));
    let plan = "spec = '# Colours'\n[[task]]\nname = 'paint'\ngoal = 'Paint it teal.'\nturf = ['wall']";
    let planning = vec![Step::tool("plan", json!({ "plan": plan })), Step::text("Bye.")];
    let (home, [model]) =
        crew("", [(Agent::Claude, [finish("The wall is beige."), planning.clone(), planning].concat())]);
    Checkout::added(&home, &[], &[]);
    let telegram = paired(&home);

    telegram.say(OWNER, "What colour is the wall?");
    telegram.sees("The wall is beige.");
    telegram.say(OWNER, "Change that");
    let first = telegram.sees("To approve: Change that");
    assert!(text(&first["text"]).contains("• paint (claude): Paint it teal.\n  turf: wall"), "{first}");
    let brief = model.requests()[2].to_string();
    assert!(
        brief.contains("> What colour is the wall?") && brief.contains("> The wall is beige."),
        "{brief}"
    );

    telegram.reply(OWNER, &first, "Make it darker");
    telegram.press(OWNER, &first, "Reject");
    let second = eventually("a second plan", || telegram.messages_with("To approve").get(1).cloned());
    assert!(model.requests()[4].to_string().contains("Make it darker"));
    home.run(&["pause"]);
    telegram.press(OWNER, &second, "Approve");

    telegram.sees("Approved: Change that");
    assert!(states(&home).iter().all(|task| !task.ends_with("review")));
}

#[test]
fn stale_reply_or_button_changes_nothing() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let telegram = paired(&home);
    home.work(QUESTIONS, &["--name", "job", "--gate"]);

    let first = telegram.sees("Question 0?");
    telegram.reply(OWNER, &first, "One");
    let second = telegram.sees("Question 1?");
    telegram.reply(OWNER, &first, "Late");
    telegram.sees("Not done: the task has moved on");
    assert_eq!(home.show("job")["reason"], "Question 1?");
    telegram.reply(OWNER, &second, "Two");

    let old = telegram.sees("To approve: job");
    assert!(text(&old["text"]).contains("made | 1 +"), "{old}");
    home.run(&["reject", "job", "Again"]);
    let new = eventually("the new result", || telegram.messages_with("To approve: job").get(1).cloned());
    ["Approve", "Reject"].into_iter().for_each(|button| telegram.press(OWNER, &old, button));
    telegram.await_reading();
    let task = home.show("job");
    let said: Vec<_> = task["thread"].as_array().unwrap().iter().map(|it| text(&it["text"])).collect();
    assert_eq!(
        (text(&task["state"]), said),
        ("review", vec!["Question 0?", "One", "Question 1?", "Two", "Again"])
    );
    assert!(telegram.toasts().iter().all(|toast| toast.contains("moved on")) && telegram.toasts().len() == 2);

    telegram.press(OWNER, &new, "Approve");
    telegram.sees("Done: job");
    assert!(telegram.messages().iter().all(|it| it["reply_markup"]["inline_keyboard"].is_null()));
}

#[test]
fn delay_is_honoured_a_long_summary_arrives_once_and_a_large_apk_becomes_a_pointer() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let telegram = paired(&home);
    let summary: String = (0..450).map(|line| format!("{line}: 😀 <b>*bold*</b> @all\n")).collect();
    write(&home.folder().join("summary"), &summary);
    let script = format!(
        r#"truncate -s 144M app.apk; echo notes >notes.txt; fleet agent done "$(cat {}/summary)""#,
        home.folder().display()
    );
    flush(&home);

    telegram.throttle(Duration::from_secs(6));
    let id = home.script(&script, &["--name", "build", "--artifact", "*.apk", "--artifact", "*.txt"]);
    eventually("a 429", || telegram.has_throttled().then_some(()));
    telegram.say(OWNER, "/new");
    telegram.await_reading();
    home.kill();
    home.restart();
    telegram.sees("starts a new conversation");

    let sent = telegram.messages();
    let whole = sent.iter().map(|it| text(&it["text"])).collect::<Vec<_>>().join("\n");
    assert!(
        whole.contains(summary.replace('@', "@\u{2060}").trim()) && whole.matches("😀").count() == 450,
        "{whole}"
    );
    assert!(whole.contains(&format!("app.apk, 144 MiB: fleet artifact get {id} app.apk")), "{whole}");
    let files: Vec<_> = sent.iter().map(|it| &it["document"]).filter(|it| it.is_object()).collect();
    assert_eq!(files, [&json!({ "file_name": "notes.txt", "file_size": 6 })]);
    assert!(sent.iter().all(|it| it["parse_mode"].is_null()));
}

#[test]
fn notices_outlast_an_outage_and_a_crash_and_a_burst_is_grouped() {
    require!(Tool::NatsServer);
    let mut home = solo();
    let telegram = paired(&home);
    flush(&home);
    telegram.set_down(true);
    home.settled(&home.script("exit 1", &["--name", "broken", "--retries", "0"]));
    eventually("the trouble to show", || {
        home.run(&["status"]).contains("notices can't reach telegram: it answered 502").then_some(())
    });
    write(&home.folder().join("plan.toml"), "[[task]]\ngoal = 'true'\nengine = 'shell'\n".repeat(60));
    home.run(&["apply", "plan.toml", "--no-repo", "--wait"]);
    home.settled(&home.script(&asking("Still there?", ""), &[]));

    home.kill();
    telegram.set_down(false);
    home.restart();
    telegram.sees("Still there?");
    flush(&home);

    let headings: Vec<_> =
        telegram.messages().iter().map(|it| text(&it["text"]).chars().take(9).collect::<String>()).collect();
    assert_eq!(headings[2..], ["❌ Failed:", "60 done\n\n", "❓ Blocked", "🔔 Test: n"]);
    assert!(!home.run(&["status"]).contains("notices can't"));
}

#[test]
fn install_is_told_and_the_files_of_a_task_with_a_secret_are_not_sent() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Adbd, Tool::ApkTools);
    let (home, _phone) = fleet_with_phone(1);
    let telegram = paired(&home);
    home.given("hush-hush-value", &["secret", "set", "TOKEN"]);

    home.run(&["install", "1.apk", "--on", "pixel", "--wait"]);
    home.settled(&home.script(
        r#"echo $TOKEN >kept; fleet agent done "It is $TOKEN""#,
        &["--secret", "TOKEN", "--artifact", "kept"],
    ));

    telegram.sees("Installed: 1.apk on pixel");
    telegram.sees("fleet artifact get");
    flush(&home);
    assert!(
        telegram
            .messages()
            .iter()
            .all(|it| it["document"].is_null() && !it.to_string().contains("hush-hush"))
    );
}

#[test]
fn wrong_token_is_named_and_no_token_is_ever_shown() {
    require!(Tool::NatsServer);
    let home = solo();
    let telegram = Telegram::serve(listener(None));
    let add = |token| home.given(token, &["notify", "add", "telegram", "--api", &telegram.url()]);

    let [malformed, unknown] = ["hush hush", "99:hush-hush"].map(add);

    assert!(malformed.code == 1 && malformed.stderr.contains("that is not a bot's token"), "{malformed}");
    assert!(
        unknown.code == 1 && unknown.stderr.contains("Telegram doesn't know the bot's token"),
        "{unknown}"
    );
    let shown = [
        home.log(),
        home.run(&["status"]),
        home.run(&["notify", "list", "--json"]),
        json!(events(&home)).to_string(),
    ];
    assert!(!format!("{malformed}{unknown}{shown:?}").contains("hush"));
}
