//! Webhooks, against a receiver of the tests' own.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fleet_testkit::{Inbox, Post, Tool, eventually, require};
use ring::hmac;
use serde_json::{Value, json};

use crate::support::{Operator, asking, listener, machine, solo, text};

fn parsed(post: &Post) -> Value {
    serde_json::from_str(&post.body).expect("the post is not JSON")
}

#[test]
fn generic_post_is_signed_and_tried_again_under_one_id_until_it_is_taken() {
    require!(Tool::NatsServer);
    let (home, inbox) = (solo(), Inbox::serve(listener(None)));
    let secret = home.run(&["notify", "add", "webhook", &inbox.url("/hook")]);
    inbox.answer([307, 429]);

    let id = home.script("fleet agent done 'All set'", &["--name", "job"]);

    let post = inbox.sees("/hook", "All set");
    let notice = &parsed(&post)["notices"][0];
    assert_eq!(json!([notice["kind"], notice["title"], notice["task"]["id"]]), json!(["done", "job", id]));
    let key = hmac::Key::new(
        hmac::HMAC_SHA256,
        &BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap(),
    );
    let signed =
        format!("{}.{}.{}", post.headers["webhook-id"], post.headers["webhook-timestamp"], post.body);
    let signature =
        BASE64_STANDARD.decode(post.headers["webhook-signature"].strip_prefix("v1,").unwrap()).unwrap();
    hmac::verify(&key, signed.as_bytes(), &signature).unwrap();

    let tries = inbox.posts();
    assert_eq!(
        tries.iter().map(|it| (it.path.as_str(), it.status)).collect::<Vec<_>>(),
        [("/hook", 307), ("/hook", 429), ("/hook", 200)]
    );
    assert!(tries.iter().all(|it| it.headers["webhook-id"] == post.headers["webhook-id"]));
    assert!(tries[2].time - tries[1].time >= Duration::from_secs(Inbox::RETRY_AFTER_SECONDS));
}

#[test]
fn no_preset_lets_an_agent_ping_anyone_or_pass_a_limit() {
    require!(Tool::NatsServer);
    let (home, inbox) = (solo(), Inbox::serve(listener(None)));
    for preset in ["discord", "slack", "ntfy"] {
        assert_eq!(
            home.given(&inbox.url(&format!("/{preset}")), &["notify", "add", "webhook", "--preset", preset])
                .code,
            0
        );
    }
    let question = format!("@everyone <!channel> <@U123> [here](http://x.example) {}", "é_&".repeat(3000));

    home.script(&asking(&question, ""), &["--name", "loud"]);

    let [discord, slack, ntfy] =
        ["/discord", "/slack", "/ntfy"].map(|path| inbox.sees(path, "Blocked: loud"));
    assert!(
        [&discord, &slack, &ntfy]
            .iter()
            .all(|post| !post.body.contains("@everyone") && post.body.contains('…'))
    );
    let (discord, slack) = (parsed(&discord), parsed(&slack));
    assert_eq!(discord["allowed_mentions"], json!({ "parse": [] }));
    assert!(
        text(&discord["content"]).contains(r"\[here\]") && text(&discord["content"]).chars().count() <= 2000
    );
    assert!(
        text(&slack["text"]).contains("&lt;!channel&gt;")
            && !text(&slack["text"]).contains('<')
            && slack["mrkdwn"] == false
    );
    assert!(ntfy.body.len() < 4096 && ntfy.headers["priority"] == "high");
}

#[test]
fn channel_that_fails_says_so_without_its_address_and_its_replacement_gets_what_it_missed() {
    require!(Tool::NatsServer);
    let (home, [dead, alive]) = (solo(), [(); 2].map(|()| Inbox::serve(listener(None))));
    dead.answer([404; 100]);
    home.run(&["notify", "add", "webhook", &dead.url("/hush-hush")]);
    home.settled(&home.script("true", &["--name", "missed"]));

    let status = eventually("the trouble", || {
        Some(home.run(&["status"])).filter(|it| it.contains("notices can't reach webhook"))
    });
    assert!(
        status.contains("404")
            && !format!("{status}{}{}", home.log(), home.run(&["notify", "list", "--json"])).contains("hush")
    );
    home.run(&["notify", "add", "webhook", &alive.url("/new")]);

    alive.sees("/new", "missed");
    alive.answer([400]);
    let refused = home.outcome(&["notify", "test", "webhook"]);
    assert!(refused.code == 1 && refused.stderr.contains("400 Bad Request"), "{refused}");
    home.run(&["notify", "test", "webhook"]);
    home.run(&["notify", "remove", "webhook"]);
    assert_eq!(home.json(&["notify", "list"]), json!([]));
}

#[test]
fn restored_fleet_keeps_its_channels_and_tells_no_old_news() {
    require!(Tool::NatsServer);
    let (mut home, mut spare, inbox) = (solo(), machine(), Inbox::serve(listener(None)));
    home.run(&["notify", "add", "webhook", &inbox.url("/hook")]);
    home.settled(&home.script("true", &["--name", "before"]));
    home.run(&["notify", "test"]);
    let backup = home.folder().join("backup.tar.gz").display().to_string();
    home.run(&["backup", &backup]);
    home.kill();

    spare.run(&["restore", &backup]);
    spare.restart();
    spare.run(&["resume"]);
    spare.script("true", &["--name", "afterwards"]);

    inbox.sees("/hook", "afterwards");
    assert_eq!(inbox.posts().iter().filter(|post| post.body.contains("before")).count(), 1);
}
