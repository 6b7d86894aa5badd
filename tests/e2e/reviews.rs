//! What stands between a result and trunk: reviewers, tests that must fail first, and the scan for secrets.

use fleet_testkit::{Tool, require};

use crate::support::{Checkout, Operator, add_script_role, attempts, solo, text, write};

#[test]
fn nothing_that_a_reviewer_changes_lands_or_reaches_the_next_session() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let meddle = "test ! -e stray || exit; touch stray; echo reviewer >file; git add -A; git -c user.name=R -c user.email=r@fleet.invalid commit -qm Meddle";
    add_script_role(&home, "judge", &format!("{meddle}; fleet agent done Fine || fleet agent verdict pass"));

    let task = home.work("echo author >file", &["--review-by", "judge", "--name", "write"]);
    home.work("touch later", &["--name", "later"]);

    assert_eq!(attempts(&task), ["work home succeeded", "review home succeeded", "review home succeeded"]);
    assert_eq!(checkout.pull(&home), ["Start", "write", "later"]);
    assert_eq!(
        (checkout.git(&home, &["ls-files"]).as_str(), checkout.read("file").as_str()),
        ("README\nfile\nlater", "author\n")
    );
}

#[test]
fn reviewer_that_only_exits_passes_nothing() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    add_script_role(&home, "reviewer", "echo Looks good | tee \"$FLEET_DONE\"");

    let task = home.work("touch file", &["--review"]);

    assert!(task["state"] == "blocked" && text(&task["reason"]).contains("no verdict"), "{task:#}");
}

#[test]
fn test_that_passes_without_the_change_is_caught() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(
        &home,
        &[("tests/old.sh", "true")],
        &["--check", "for t in tests/*; do sh $t || exit; done"],
    );
    let attempt = |test: &str| {
        home.work(
            &format!("touch feature; {test}"),
            &["--tests", "tests/", "--turf", "feature", "--fix-rounds", "0", "--name", "add"],
        )
    };

    let cases = [
        ("echo 'test -e README' >tests/new.sh", "pass without the rest"),
        ("echo no-such-program >tests/new.sh", "could not be run"),
        ("true", "adds no test"),
        ("rm tests/old.sh", "adds no test"),
        ("echo false >tests/new.sh", "the check exited"),
    ];
    for (test, complaint) in cases {
        let task = attempt(test);
        assert!(task["state"] == "blocked" && text(&task["reason"]).contains(complaint), "{task:#}");
    }

    let task = attempt("echo 'test -e feature' >tests/new.sh");
    assert_eq!(attempts(&task), ["work home succeeded", "check home failed", "check home succeeded"]);
    assert_eq!(checkout.pull(&home), ["Start", "add"]);
}

#[test]
fn secret_goes_back_to_its_agent_and_is_nowhere_in_the_history_of_trunk() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    write(&home.folder().join("value"), "open-sesame-4711");
    home.run(&["secret", "set", "WORD", "--file", "value"]);
    let commit = "git add -A; git -c user.name=A -c user.email=a@fleet.invalid commit -qm Step";
    let script = format!(
        "case $FLEET_ATTEMPT in
            1) echo \"key = $WORD\" >config;;
            2) echo clean >config; printf '\\0\\1%s' \"$WORD\" >image.bin; echo '*.bin -diff' >.gitattributes;;
            3) rm image.bin; touch \"$WORD\";;
            4) rm \"$WORD\";;
        esac; {commit}"
    );

    let task = home.work(&script, &["--secret", "WORD", "--fix-rounds", "3", "--name", "configure"]);

    assert_eq!((attempts(&task).len(), checkout.pull(&home).len()), (4, 2), "{task:#}");
    assert!(!checkout.git(&home, &["log", "--patch", "--text", "HEAD"]).contains("sesame"));
    let events = crate::support::events(&home);
    assert!(
        events.iter().any(|it| text(&it["detail"]).contains("the fleet's secret WORD in config, line 1"))
    );
    assert!(!format!("{events:?}").contains("sesame"));
}

#[test]
fn key_that_is_written_over_another_is_found() {
    require!(Tool::NatsServer);
    let (home, start) = (solo(), ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" "));
    Checkout::added(&home, &[("key.pem", &format!("{start}\n{}\n", "aB3d".repeat(16)))], &[]);

    let task = home.work("sed -i s/aB3d/eF6h/g key.pem", &["--fix-rounds", "0"]);

    assert!(text(&task["reason"]).contains("a private key in key.pem, line 2"), "{task:#}");
}

#[test]
fn finding_stands_until_a_person_allows_it() {
    require!(Tool::NatsServer);
    let home = solo();
    let checkout = Checkout::added(&home, &[], &[]);
    let script = "echo ghp_$(seq -s '' 30) >fixture";
    let [first, second] =
        ["first", "second"].map(|name| home.work(script, &["--fix-rounds", "0", "--name", name]));
    assert!(text(&first["reason"]).contains("a GitHub token in fixture, line 1"), "{first:#}");

    home.run(&["unblock", "second"]);
    assert_eq!((&second["state"], &home.settled("second")["state"]), (&first["state"], &first["state"]));
    home.run(&["allow", "first", "It is made up"]);

    assert_eq!((text(&home.settled("first")["state"]), checkout.pull(&home).len()), ("done", 2));
}
