//! What an export leaves out.

use fleet_core::role::{RoleFile, RoleId};
use fleet_core::scrub::Scrubber;
use toml::Table;

use crate::sim::{parse, role};

#[track_caller]
fn check(before: &str, after: &str) {
    let scrubber = Scrubber::new(["hunter2\n".into(), "hunter2-and-more".into(), "on".into()]);
    assert_eq!(scrubber.settings(parse(before)), parse::<Table>(after));
}

#[test]
fn secrets_of_the_fleet_go_wherever_they_stand() {
    check("check = 'deploy hunter2-and-more on hunter2'", "check = 'deploy REDACTED on REDACTED'");
}

#[test]
fn variables_and_headers_keep_only_their_names_and_references() {
    check(
        "x.env = { A = 'abc', B = 1, C = '${C}', D = 'abc${D}' }\nheaders = { Authorization = 'Bearer ${T}' }",
        "x.env = { A = 'REDACTED', B = 'REDACTED', C = '${C}', D = 'REDACTED' }\nheaders.Authorization = 'Bearer ${T}'",
    );
}

#[test]
fn value_after_a_suspect_name_goes() {
    check(
        "args = ['--api-key', 'abc', '--model', 'big', '--TOKEN=abc', '-c', 'api_key=abc', '--key', '${K}']",
        "args = ['--api-key', 'REDACTED', '--model', 'big', '--TOKEN=REDACTED', '-c', 'api_key=REDACTED', '--key', '${K}']",
    );
}

#[test]
fn command_loses_its_secrets_however_they_are_written_and_nothing_else() {
    let cases = [
        ("curl -H 'Authorization: token abc' x", "curl -H 'Authorization: REDACTED' x"),
        ("X-Api-Key:abc", "X-Api-Key:REDACTED"),
        ("Authorization:Bearer abc", "Authorization:REDACTED"),
        ("Authorization: Bearer ${T}", "Authorization: Bearer ${T}"),
        (r#"{"apiKey":"abc", "b": 1}"#, r#"{"apiKey":REDACTED, "b": 1}"#),
        ("x --password\tabc; ssh-keygen y", "x --password\tREDACTED; ssh-keygen y"),
        ("export API_TOKEN=\"a b\"\necho basic test", "export API_TOKEN=REDACTED\necho basic test"),
        ("send bearer abc https://auth.example:80/x", "send bearer REDACTED https://auth.example:80/x"),
    ];
    for (before, after) in cases {
        assert_eq!(Scrubber::new([]).code(before), after);
    }
}

#[test]
fn url_loses_its_login_and_its_query() {
    check(
        "a = ['https://me:abc@host/p@q?k=abc', '--db=postgres://me:a@b@host', 'ssh://git@host/p']",
        "a = ['https://REDACTED@host/p@q?REDACTED', '--db=postgres://REDACTED@host', 'ssh://git@host/p']",
    );
}

#[test]
fn message_from_git_loses_the_login_that_it_repeats() {
    let message = fleet_core::scrub::urls("could not read Password for 'http://abc@host:80': no prompts");
    assert_eq!(message, "could not read Password for 'http://REDACTED@host:80': no prompts");
}

#[test]
fn settings_of_a_role_read_back_as_that_role() {
    let full = "description: Tests\nengine: claude\nmodel: opus\ntools: [read]\nturf: [e2e/]\nneeds: [gpu]\nparallel: 2
fallback: [codex]\nsecrets: [npm]\ndevices: [pixel]\nhandoff_at: 60%\nhandoff_after: 90m
mcp_servers: {a: {command: x, args: [y]}, b: {url: 'http://b', headers: {K: v}}}";

    for role in [role("qa", full), role("qa", "tools: []"), role("qa", "")] {
        let file = RoleFile::parse(&format!("+++\n{}+++\n", role.settings().unwrap())).unwrap();
        assert_eq!(file.to_role(RoleId { name: parse("qa"), repo: None }, role.persona.clone()), *role);
    }
}
