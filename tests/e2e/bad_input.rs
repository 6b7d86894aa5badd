//! Each mistake gets one clear error with a hint, and changes nothing.

use std::net::TcpListener;

use fleet_testkit::{Machine, Tool, eventually, require};
use insta::assert_snapshot;

use crate::support::{Checkout, Operator, Outcome, entries, machine, pair, solo, write};

#[track_caller]
fn assert_untouched(machine: &Machine) {
    assert_eq!(entries(&machine.home()), ["config.toml"]);
}

fn without_git(machine: &Machine, arguments: &[&str]) -> Outcome {
    Outcome::of(machine.fleet(arguments).env("PATH", machine.folder()), machine)
}

#[test]
fn a_damaged_invitation() {
    let spare = machine();

    assert_snapshot!(spare.outcome(&["join", "fleet1CiB3aG9vcHM"]), @r#"
    error: that is not a whole invitation
    hint: paste all of what `fleet invite` printed; it starts with "fleet1"
    exit 1
    "#);
    assert_untouched(&spare);
}

#[test]
fn a_spent_expired_or_misused_invitation() {
    require!(Tool::NatsServer);
    let (home, laptop, spare) = (solo(), machine(), machine());
    let (token, brief) = (home.run(&["invite", "--operator"]), home.run(&["invite", "--ttl", "1s"]));

    assert_snapshot!(spare.outcome(&["join", &token]), @r"
    error: that invitation is for the operator role
    hint: use it with `fleet login`
    exit 1
    ");
    laptop.run(&["login", &token]);
    assert_snapshot!(spare.outcome(&["login", &token]), @r"
    error: that invitation has already been used
    hint: get a new one with `fleet invite` on the controller
    exit 1
    ");
    eventually("it to expire", || spare.outcome(&["login", &brief]).stderr.contains("expired").then_some(()));
    assert_snapshot!(spare.outcome(&["join", &brief]), @r"
    error: that invitation has expired
    hint: get a new one with `fleet invite` on the controller
    exit 1
    ");
    assert_untouched(&spare);
}

#[test]
fn another_fleets_invitation_is_not_shown_to_this_one() {
    require!(Tool::NatsServer);
    let (mut old, mut new, spare) = (solo(), machine(), machine());
    let token = old.run(&["invite"]);
    let settings: serde_json::Value =
        serde_json::from_slice(&fs_err::read(old.home().join("settings.json")).unwrap()).unwrap();
    old.terminate();
    let port = settings["listen"].as_str().unwrap();
    write(&new.home().join("settings.json"), settings.to_string());
    new.start(new.fleet(&["up", "--listen", port]));

    let refused = spare.outcome(&["join", &token]);

    assert!(refused.code == 4 && refused.stderr.contains("is not this fleet's controller"), "{refused}");
    assert_untouched(&spare);
}

#[test]
fn a_taken_name_or_a_missing_git_does_not_spend_the_invitation() {
    require!(Tool::NatsServer);
    let (home, mut spare) = (solo(), machine());
    let token = home.run(&["invite"]);

    assert_snapshot!(spare.outcome(&["join", &token, "--name", "home"]), @r#"
    error: another worker is already named "home"
    hint: choose another name. List workers with `fleet worker list`.
    exit 1
    "#);
    assert!(without_git(&spare, &["join", &token]).stderr.starts_with("error: git is not installed"));
    assert_untouched(&spare);

    spare.start(spare.fleet(&["join", &token]));
}

#[test]
fn a_missing_git() {
    let home = machine();

    assert_snapshot!(without_git(&home, &["up", "--listen", "127.0.0.1:0"]), @r"
    error: git is not installed, or not on PATH
    hint: install it with the system's package manager, as in `apt install git`
    exit 1
    ");
    assert_untouched(&home);
}

#[test]
fn a_port_in_use() {
    let (home, taken) = (machine(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap().to_string();

    assert_snapshot!(home.outcome(&["up", "--listen", &address]).to_string().replace(&address, "ADDRESS"), @r"
    error: can't listen on ADDRESS: address in use
    hint: choose another with `--listen HOST:PORT`. The bus takes the next port up, and port 0 picks free ones
    exit 1
    ");
    assert_untouched(&home);
}

#[test]
fn a_second_up_on_one_folder() {
    require!(Tool::NatsServer);
    let (home, mini) = pair();

    for running in [&home, &mini] {
        insta::allow_duplicates!(assert_snapshot!(running.outcome(&["up"]), @r"
        error: Fleet is already running in …/fleet
        hint: `fleet status` talks to it. To run a second one, give that its own FLEET_HOME
        exit 1
        "));
    }
    assert_eq!(home.settled(&home.script("true", &[]))["state"], "done");
}

#[test]
fn an_unreachable_controller() {
    require!(Tool::NatsServer);
    let (mut home, spare) = (solo(), machine());
    let token = home.run(&["invite"]);
    home.terminate();

    let commands: [&[&str]; 4] =
        [&["status"], &["wait", "--all"], &["watch"], &["run", "--no-repo", "Anything"]];
    for refused in
        commands.map(|command| home.outcome(command)).into_iter().chain([spare.outcome(&["join", &token])])
    {
        assert!(refused.stderr.starts_with("error: can't reach the controller at 127.0.0.1:"), "{refused}");
        assert!(
            refused.code == 4 && refused.stderr.contains("\nhint: check that `fleet up` is running"),
            "{refused}"
        );
    }
    assert_untouched(&spare);
}

#[test]
fn a_folder_that_is_not_a_repository_or_was_never_added() {
    require!(Tool::NatsServer);
    let home = solo();

    assert_snapshot!(home.outcome(&["repo", "add", "user"]), @r"
    error: …/user is not in a git repository
    hint: name a folder that `git clone` or `git init` made
    exit 1
    ");
    assert_snapshot!(Checkout::new(&home, &[]).outcome(&home, home.fleet(&["run", "Anything"])), @r"
    error: …/app has not been added to the fleet
    hint: add it with `fleet repo add .`, or pass --repo or --no-repo
    exit 2
    ");
    assert_eq!([home.run(&["repo", "list"]), home.run(&["list"])], ["", ""]);
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    require!(Tool::NatsServer);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    home.script("true", &["--name", "fix-login"]);
    let hint = |arguments: &[&str]| home.outcome(arguments).to_string();

    assert_snapshot!(hint(&["run", "x", "--no-repo", "--on", "hom"]), @r#"
    error: no worker is named "hom"
    hint: did you mean "home"? List workers with `fleet worker list`.
    exit 1
    "#);
    assert!(hint(&["run", "x", "--no-repo", "--engine", "cluade"]).contains(r#"did you mean "claude"?"#));
    assert!(hint(&["run", "x", "--repo", "ap"]).contains(r#"did you mean "app"?"#));
    assert!(hint(&["show", "fix-logn"]).contains(r#"did you mean "fix-login"?"#));
    assert_eq!(home.json(&["list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_goal_that_is_empty_too_long_or_not_text() {
    require!(Tool::NatsServer);
    let home = solo();
    write(&home.folder().join("latin1"), b"caf\xe9");
    let error = |goal: &[&str]| home.outcome(&[&["run", "--no-repo"], goal].concat()).stderr;

    assert!(error(&[" "]).starts_with("error: the goal is empty"));
    assert!(error(&["--goal-file", "/dev/zero"]).starts_with("error: the goal is over the limit of 1 MiB"));
    assert!(error(&["--goal-file", "latin1"]).contains("isn't UTF-8"));
}

#[test]
fn an_unknown_setting() {
    let home = machine();
    home.configure("[sandbox]\nenable = false");

    let refused = home.outcome(&["up", "--listen", "127.0.0.1:0"]);

    assert!(
        refused.stderr.contains("line 2") && refused.stderr.contains("unknown field `enable`"),
        "{refused}"
    );
    assert_untouched(&home);
}

#[test]
fn a_sandbox_setting_that_would_expose_fleets_keys() {
    let home = machine();
    home.configure(&format!("sandbox.read = [{:?}]", home.folder()));

    assert_snapshot!(home.outcome(&["up", "--listen", "127.0.0.1:0"]), @r"
    error: …/fleet/config.toml is not valid: … would open Fleet's own folder, and its keys, to sessions
    exit 1
    ");
}
