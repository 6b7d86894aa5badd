//! What the scan for secrets finds. Tokens are put together here, so that no scanner takes this file for a leak.

use fleet_core::leak::Scanner;

use crate::sim::parse;

fn scanner() -> Scanner {
    let own = [
        ("DEPLOY", "open sesame\n"),
        (
            "env",
            "NODE_ENV=production\nDB=db://me:hunter2222@host\nPASS=postgres\nTOKEN_URL=https://host/token",
        ),
        ("netrc", "machine host\npassword Hunter-Blue!"),
        ("PIN", "1234"),
    ];
    Scanner::new(own.map(|(name, value)| (parse(name), value.into()))).expect("the patterns are few")
}

fn found(text: &str) -> Vec<String> {
    let mut scanner = scanner();
    (1..).zip(text.lines()).for_each(|(number, line)| scanner.added("file", number, line.as_bytes()));
    let mut leaks: Vec<_> = scanner.finish().into_iter().map(|leak| (leak.line, leak.kind)).collect();
    leaks.dedup();
    leaks.into_iter().map(|(_, kind)| kind).collect()
}

fn noise(length: usize) -> String {
    "aB3dE6gH9".chars().cycle().take(length).collect()
}

#[test]
fn tokens_are_found_by_their_form() {
    let tokens = [
        ("an Anthropic key", format!("sk-ant-api03-{}", noise(95))),
        ("an OpenAI key", format!("sk-proj-{}", noise(100))),
        ("a Google key", format!("AIza{}", noise(35))),
        ("an AWS key", format!("AKIA{}", noise(16).to_uppercase())),
        ("a GitHub token", format!("ghp_{}", noise(36))),
        ("a Slack token", format!("xoxb-1234-5678-{}", noise(24))),
        ("a Telegram token", format!("123456789:AA{}", noise(33))),
        ("a Stripe key", format!("sk_live_{}", noise(24))),
    ];
    for (kind, token) in tokens {
        let in_utf16: String = token.chars().flat_map(|c| [c, '\0']).collect();
        for text in [
            format!("key = \"{token}\"\r"),
            format!("https://x:{token}@host"),
            format!("\"a:\\n{token}\""),
            format!("name\0{token}\0"),
            in_utf16,
        ] {
            assert_eq!(found(&text), [kind]);
        }
    }
}

#[test]
fn own_secrets_are_found_but_not_their_ordinary_parts() {
    assert_eq!(
        found("say('open sesame', hunter2222)"),
        ["the fleet's secret DEPLOY", "the fleet's secret env"]
    );
    assert_eq!(found("curl -u me:Hunter-Blue!"), ["the fleet's secret netrc"]);
    assert_eq!(found("NODE_ENV=production, postgres on port 1234, and https://host/token"), [""; 0]);
}

#[test]
fn private_key_counts_only_with_a_body() {
    let start = ["-----BEGIN OPENSSH", "PRIVATE KEY-----"].join(" ");

    assert_eq!(found(&format!("{start}\n{}\n{}", noise(70), noise(70))), ["a private key"]);
    assert_eq!(found(&format!("\"{start}\\n{}\"", noise(64))), ["a private key"]);
    assert_eq!(found(&format!("if text.starts_with(\"{start}\") {{\n    read(text)")), [""; 0]);
}

#[test]
fn key_that_takes_the_place_of_another_is_found() {
    let mut scanner = scanner();
    scanner.kept(["-----BEGIN OPENSSH", "PRIVATE KEY-----"].join(" ").as_bytes());
    scanner.kept(noise(70).as_bytes());
    scanner.removed(noise(69).as_bytes());
    scanner.added("key", 3, noise(68).as_bytes());

    assert_eq!(scanner.finish().len(), 1);
}

#[test]
fn placeholder_and_a_token_that_has_only_moved_are_no_finding() {
    assert_eq!(found(&format!("ghp_{} AKIAIOSFODNN7EXAMPLE", "x".repeat(36))), [""; 0]);

    let (mut scanner, token) = (scanner(), format!("ghp_{}", noise(36)));
    scanner.added("file", 1, format!("    {token}").as_bytes());
    scanner.removed(token.as_bytes());
    assert!(scanner.finish().is_empty());
}
