//! The web board, in real Chromium.

mod access;

use fleet_testkit::{Agent, Browser, Machine, Need, Step, Tool, require};
use serde_json::json;

use crate::support::{Checkout, Gate, Operator, QUESTIONS, asking, crew, text};

const MARKUP: &str =
    r#"<img src=x onerror="window.hit=1"><script>window.hit=1</script><b id="planted">x</b>"#;
const CHROMIUM: Need = Need::Installed("chromium");

/// With the board's origin.
fn signed_in(home: &Machine) -> (Browser, String) {
    let (mut browser, link) = (Browser::start(home), home.run(&["web"]));
    browser.open(&link);
    browser.until("document.title.includes('Board') && document.readyState == 'complete'");
    (browser, link.split("/sign-in").next().expect("no link").into())
}

fn with_repo() -> (Machine, Checkout) {
    let (home, []) = crew("", []);
    let checkout = Checkout::added(&home, &[], &[]);
    (home, checkout)
}

#[test]
fn task_is_submitted_moves_is_answered_and_is_approved_without_a_reload() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM);
    let (home, checkout) = with_repo();
    let (gate, (mut browser, origin)) = (Gate::new(&home, "gate"), signed_in(&home));
    home.run(&["pause"]);

    browser.click("#new");
    browser.click("textarea[name=goal]");
    browser.write(&format!("{}\n{}", gate.pass(), asking("Which colour?", "teal")));
    browser.eval("document.querySelector('[name=engine]').value = 'shell'");
    browser.click("[name=name]");
    browser.write("paint");
    browser.click("[name=gate]");
    browser.click(".compose button");
    browser.sees("h1", "paint");

    browser.open(&origin);
    browser.eval("window.isFirstLoad = true");
    browser.sees("#waiting", "paint");
    browser.click("#paused button");
    browser.sees("#running", "paint");
    gate.open();
    browser.sees("#attention", "Which colour?");
    browser.click("#attention textarea");
    browser.write("Teal,");
    home.work("true", &["--name", "other"]);
    browser.sees("#ended", "other");
    browser.write(" please");
    browser.click("button[value=answer]");
    browser.sees("#attention", "Review it");
    assert_eq!(browser.eval("window.isFirstLoad"), true);

    browser.click("#attention .button");
    browser.sees("#thread", "Teal, please");
    browser.click("a[href$=diff]");
    browser.sees(".file", "+teal");
    browser.click("button[value=approve]");
    browser.sees("#toast", "Approved.");

    let task = home.settled("paint");
    assert_eq!(json!([task["state"], task["thread"][1]["by"]]), json!(["done", "operator:web"]));
    checkout.pull(&home);
    assert_eq!(checkout.read("made"), "teal");
    assert_eq!(browser.complaints(), [""; 0]);
    assert!(browser.requests().iter().all(|url| url.starts_with(&origin)));
}

#[test]
fn markup_in_a_goal_a_log_a_question_a_diff_or_a_file_stays_text_on_every_page_at_both_widths() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM);
    let (home, _checkout) = with_repo();
    let (mut browser, origin) = signed_in(&home);
    let wide = format!("{MARKUP}{}", "w".repeat(300));
    let files = format!("echo '{wide}' | tee page.html drawing.svg fake.png '<u>.txt'");
    let id = home.script(
        &format!("# {wide}\n{files}\n{}", asking(&wide, &wide)),
        &["--repo", "app", "--gate", "--artifact", "*.*"],
    );
    home.script("true", &["--after", &id]);
    home.settled(&id);
    browser.sees("#attention", MARKUP);
    home.run(&["unblock", &id, &wide]);
    home.settled(&id);

    let of_task = [
        ("", "#goal"),
        ("", "#thread"),
        ("/transcript", "#transcript"),
        ("/diff", "main .stack"),
        ("/graph", "h1"),
    ];
    let of_task = of_task.map(|(tab, place)| (format!("/tasks/{id}{tab}"), place, &MARKUP[..40]));
    let others = [
        ("/", "<img"),
        ("/graph", "<img"),
        ("/tasks?state=review", "<img"),
        ("/machines", "home"),
        ("/usage", "Tokens"),
        ("/new", "Submit"),
    ];
    for width in [1280, 360] {
        browser.resize(width, 800);
        for (path, place, words) in
            of_task.clone().into_iter().chain(others.map(|(path, words)| (path.into(), "main", words)))
        {
            browser.open(&format!("{origin}{path}"));
            browser.sees(place, words);
            assert_eq!(
                browser.eval("[window.hit, document.querySelector('#planted, img[src=x], u')]"),
                json!([null, null]),
                "{path}"
            );
            assert_eq!(browser.eval("document.documentElement.scrollWidth"), width, "{path} spills over");
        }
    }

    browser.open(&format!("{origin}/tasks/{id}"));
    let fetch = "Promise.all([...document.querySelectorAll('#files a')].map(async it => {
        const { headers } = await fetch(it.href);
        return ['content-type', 'x-content-type-options', 'content-security-policy'].map(name => headers.get(name)).join(' ');
    }))";
    let kinds =
        ["image/png", "application/octet-stream", "application/octet-stream", "application/octet-stream"];
    assert_eq!(
        browser.eval(fetch),
        json!(kinds.map(|kind| format!("{kind} nosniff default-src 'none'; sandbox")))
    );
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn keyboard_alone_finds_a_task_reads_its_plan_and_approves_it() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM, Tool::Agent(Agent::Claude));
    let plan = "spec = '# Colours'\n[[task]]\nname = 'paint'\ngoal = 'Paint it teal.'\nturf = ['wall']";
    let (home, _models) =
        crew("", [(Agent::Claude, vec![Step::tool("plan", json!({ "plan": plan })), Step::text("Bye.")])]);
    Checkout::added(&home, &[], &[]);
    let request = home.settled(&home.run(&["ask", "Brighten it up", "--repo", "app"]));
    home.run(&["pause"]);
    let (mut browser, _) = signed_in(&home);

    ["j", "Enter"].into_iter().for_each(|key| browser.press(key));
    assert!(browser.sees("#plan", "Paint it teal.").contains("wall"));
    browser.until("document.readyState == 'complete'");
    let reached = (0..30).any(|_| {
        browser.press("Tab");
        browser.eval("document.activeElement.value") == "approve"
    });
    assert!(reached);
    browser.press("Enter");
    browser.sees("#standing", "waiting for");
    assert_eq!(home.show(text(&request["id"]))["state"], "todo");

    browser.press("/");
    browser.write("paint");
    browser.press("Enter");
    browser.sees("h1", "paint");
}

#[test]
fn approval_on_a_diff_that_has_been_replaced_changes_nothing() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM);
    let (home, _checkout) = with_repo();
    let (mut browser, origin) = signed_in(&home);
    home.work("echo $FLEET_ATTEMPT >made", &["--gate", "--name", "twice"]);
    browser.open(&format!("{origin}/tasks/twice/diff"));
    home.run(&["reject", "twice", "Again"]);
    home.settled("twice");

    browser.click("button[value=approve]");

    browser.sees("#toast", "The task has moved on");
    assert_eq!(home.show("twice")["state"], "review");
}

#[test]
fn draft_outlives_its_question_and_reaches_the_next_only_after_a_warning() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM);
    let (home, _checkout) = with_repo();
    let (mut browser, _) = signed_in(&home);
    home.work(QUESTIONS, &["--name", "job"]);
    browser.click("#attention textarea");
    browser.write("Mine");

    home.run(&["pause"]);
    home.run(&["unblock", "job", "Another's"]);
    browser.sees("#unsent", "has moved on");
    browser.press("n");
    home.run(&["resume"]);
    browser.sees("#attention", "Question 1?");
    browser.click("button[value=answer]");
    browser.sees("#attention .refusal", "has moved on");
    assert_eq!(home.show("job")["state"], "blocked");
    browser.click("button[value=answer]");

    browser.sees("#toast", "Answered.");
    assert_eq!(home.show("job")["thread"][3]["text"], "Minen");
}

#[test]
fn transcript_goes_on_after_a_restart_with_no_line_twice_and_a_sign_out_ends_it() {
    require!(Tool::NatsServer, Need::Namespaces, CHROMIUM);
    let (mut home, _checkout) = with_repo();
    let (gate, (mut browser, origin)) = (Gate::new(&home, "gate"), signed_in(&home));
    let id = home.script(&format!("echo before; {}; echo after", gate.pass()), &[]);
    browser.open(&format!("{origin}/tasks/{id}/transcript"));
    browser.sees("#transcript", "before");

    home.kill();
    browser.until("!document.getElementById('away').hidden");
    home.restart();
    gate.open();

    assert_eq!(browser.sees("#transcript", "after"), "── #1 work on home\nbefore\nafter\n");
    browser.sees("#heading", "done");
    home.run(&["web", "--sign-out"]);
    browser.sees("h1", "Sign in");
}
