//! What the scan for secrets finds. Tokens are put together here, so that no scanner takes this file for a leak.

use fleet_core::leak::Scanner;

use crate::sim::parse;

fn scanner() -> Scanner {
    let own = [
        ("DEPLOY", "open sesame\n"),
        ("env", "NODE_ENV=production\nDB=db://me:hunter2222@host\n"),
        ("PIN", "1234"),
    ];
    Scanner::new(own.map(|(name, value)| (parse(name), value.into()))).unwrap()
}

fn found(text: &str) -> Vec<String> {
    let mut scanner = scanner();
    (1..).zip(text.lines()).for_each(|(number, line)| scanner.added("file", number, line.as_bytes()));
    scanner.finish().into_iter().map(|leak| leak.kind).collect()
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
        ("a Stripe key", format!("sk_live_{}", noise(24))),
    ];
    for (kind, token) in tokens {
        let in_utf16: String = token.chars().flat_map(|c| [c, '\0']).collect();
        for text in [format!("key = \"{token}\"\r"), format!("https://x:{token}@host"), in_utf16] {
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
    assert_eq!(found("NODE_ENV=production on port 1234"), [""; 0]);
}

#[test]
fn private_key_counts_only_with_a_body() {
    let start = ["-----BEGIN OPENSSH", "PRIVATE KEY-----"].join(" ");

    assert_eq!(found(&format!("{start}\n{}\n{}", noise(70), noise(70))), ["a private key"]);
    assert_eq!(found(&format!("\"{start}\\n{}\"", noise(64))), ["a private key"]);
    assert_eq!(found(&format!("if text.starts_with(\"{start}\") {{\n    read(text)")), [""; 0]);
}

#[test]
fn placeholder_and_a_token_that_has_only_moved_are_no_finding() {
    assert_eq!(found(&format!("ghp_{} AKIAIOSFODNN7EXAMPLE", "x".repeat(36))), [""; 0]);

    let (mut scanner, token) = (scanner(), format!("ghp_{}", noise(36)));
    scanner.added("file", 1, format!("    {token}").as_bytes());
    scanner.removed(token.as_bytes());
    assert!(scanner.finish().is_empty());
}
