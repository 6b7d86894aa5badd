//! Work follows its task, whatever becomes of the machine.

use fleet_testkit::{Machine, Tool, eventually, require};

use crate::support::{Checkout, Gate, Operator, attempts, machine, pair, text};

/// A controller that soon gives up on a worker, and its worker `mini`.
fn impatient_pair() -> (Machine, Machine) {
    let (mut home, mut mini) = (machine(), machine());
    home.configure("reassign_after = '1s'");
    home.found(&["--name", "home", "--slots", "0"]);
    mini.configure("checkpoint_every = '100ms'");
    mini.join(&home, &["--name", "mini"]);
    (home, mini)
}

fn await_checkpoint(home: &Machine, task: &str, words: &str) {
    eventually("a checkpoint", || home.run(&["diff", task]).contains(words).then_some(()));
}

#[test]
fn a_worker_that_is_killed_for_good_leaves_its_uncommitted_edits_to_another() {
    require!(Tool::NatsServer);
    let ((home, mut mini), mut attic) = (impatient_pair(), machine());
    let checkout = Checkout::added(&home, &[("old", "")], &[]);
    let begin =
        "echo begun > committed; git add .; git commit -qm wip; rm old; mkdir new; echo last > new/file";
    let script = format!(
        "if [ $FLEET_WORKER = mini ]; then {begin}; {}; fi; touch end",
        Gate::new(&mini, "gate").pass()
    );
    let id = home.script(&script, &["--repo", "app", "--retries", "0"]);
    // One that is made in mid-script may have either without the other.
    ["+last", "deleted file"].into_iter().for_each(|words| await_checkpoint(&home, &id, words));

    mini.kill();
    drop(mini);
    attic.join(&home, &["--name", "attic"]);

    assert_eq!(attempts(&home.settled(&id)), ["work mini lost", "work attic succeeded"]);
    checkout.pull(&home);
    assert_eq!(checkout.git(&home, &["ls-files"]), "README\ncommitted\nend\nnew/file");
}

#[test]
fn a_checkpoint_leaves_the_agents_index_alone_and_what_the_agent_undoes_stays_undone() {
    require!(Tool::NatsServer);
    let (home, mini) = impatient_pair();
    let (checkout, gate) = (Checkout::added(&home, &[], &[]), Gate::new(&mini, "gate"));
    let script =
        format!("touch staged; git add staged; echo trial > loose; {}; git status -s; rm loose", gate.pass());
    let id = home.script(&script, &["--repo", "app"]);
    await_checkpoint(&home, &id, "+trial");

    gate.open();

    home.settled(&id);
    assert_eq!(home.run(&["logs", &id]), "A  staged\n?? loose");
    checkout.pull(&home);
    assert_eq!(checkout.git(&home, &["ls-files"]), "README\nstaged");
}

#[test]
fn a_lost_task_that_may_run_only_once_waits_for_a_person_with_its_work_at_hand() {
    require!(Tool::NatsServer);
    let ((home, mut mini), mut attic) = (impatient_pair(), machine());
    let checkout = Checkout::added(&home, &[], &[]);
    let script = format!("echo deploying > state; {}", Gate::new(&mini, "gate").pass());
    let id = home.script(&script, &["--repo", "app", "--at-most-once"]);
    await_checkpoint(&home, &id, "+deploying");

    mini.kill();
    attic.join(&home, &["--name", "attic"]);

    let task = home.settled(&id);
    assert_eq!(
        task["reason"],
        "it may run only once, and may or may not have done its work: mini went silent"
    );
    assert_eq!(attempts(&task), ["work mini lost"]);
    checkout.git(&home, &["fetch", "fleet", text(&task["attempts"][0]["work_ref"])]);
    assert_eq!(checkout.git(&home, &["show", "FETCH_HEAD:state"]), "deploying");
}

#[test]
fn a_task_that_is_cancelled_while_its_work_cannot_be_uploaded_loses_nothing() {
    require!(Tool::NatsServer);
    let (home, mut mini) = pair();
    let checkout = Checkout::added(&home, &[], &[]);
    let script = format!("echo half | tee half; {}", Gate::new(&mini, "gate").pass());
    let id = home.script(&script, &["--repo", "app"]);
    home.logged(&id, "half");

    mini.kill();
    home.run(&["cancel", &id]);
    assert!(
        home.run(&["show", &id]).contains("Any work of #1 is still on mini, which uploads it when it can.")
    );
    mini.restart();
    home.run(&["gc", "--older-than", "1ms"]);

    let kept =
        eventually("the upload", || home.show(&id)["attempts"][0]["work_ref"].as_str().map(String::from));
    checkout.git(&home, &["fetch", "fleet", &kept]);
    assert_eq!(checkout.git(&home, &["show", "FETCH_HEAD:half"]), "half");
}
