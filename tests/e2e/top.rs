//! `fleet top`, in tmux.

use fleet_testkit::{Agent, Machine, Need, Step, Terminal, Tool, eventually, require};

use crate::support::{Checkout, FLEET, Gate, Operator, QUESTIONS, asking, crew, finish, machine, solo};

const TMUX: Need = Need::Installed("tmux");

fn top(home: &Machine) -> Terminal {
    let terminal = Terminal::start(home, (80, 24), &format!("{FLEET} top"));
    terminal.sees("home");
    terminal
}

#[test]
fn keys_answer_read_the_diff_approve_and_cancel_at_80_by_24() {
    require!(Tool::NatsServer, TMUX);
    let home = solo();
    Checkout::added(&home, &[], &[]);
    let (top, gate) = (top(&home), Gate::new(&home, "gate"));
    home.script(&asking("Which colour?", "teal"), &["--repo", "app", "--name", "paint", "--gate"]);

    top.sees("a answer");
    top.press(&["a"]);
    top.enter("yes, cyan; q");
    top.sees("waiting for a person to approve");
    top.press(&["d"]);
    top.sees("+teal");
    top.press(&["y"]);
    top.sees("Approve paint?");
    assert_eq!(home.show("paint")["state"], "review");
    top.press(&["Enter"]);
    top.sees("landed on");
    assert_eq!(home.show("paint")["thread"][1]["text"], "yes, cyan; q");

    home.script(&format!("echo busy-now; {}", gate.pass()), &["--name", "long"]);
    top.sees("busy-now");
    top.press(&["Tab", "c", "Enter"]);
    top.sees("Cancelled long.");
    top.press(&["q"]);
    top.sees("exit 0");
}

#[test]
fn agents_pane_shows_it_working_and_say_reaches_it() {
    require!(Tool::NatsServer, Need::Namespaces, Tool::Agent(Agent::Claude), TMUX);
    let keeper = machine();
    let gate = Gate::new(&keeper, "gate");
    let (home, [model]) = crew(
        "",
        [(
            Agent::Claude,
            [vec![Step::shell(format!("echo looking; {}", gate.pass()))], finish("Done")].concat(),
        )],
    );
    let top = top(&home);
    home.run(&["run", "Look around", "--no-repo", "--name", "look"]);

    assert!(top.sees("echo looking").contains("claude on home"));
    top.sees("● working");
    top.press(&["s"]);
    top.enter("Mind the gap");
    top.sees("Delivered.");
    gate.open();

    assert_eq!(home.settled("look")["state"], "done");
    assert!(model.requests()[1].to_string().contains("Mind the gap"));
}

#[test]
fn it_follows_a_resize_and_a_restart_and_no_log_commands_the_terminal() {
    require!(Tool::NatsServer, TMUX);
    let mut home = solo();
    let (top, [first, second]) = (top(&home), ["first", "second"].map(|name| Gate::new(&home, name)));
    home.script(
        &format!(
            r"printf '\033]2;planted\007\033[2Jbefore\n'; {}; echo 'the''n'; {}",
            first.pass(),
            second.pass()
        ),
        &["--name", "long"],
    );
    top.sees("│before");
    assert_ne!(top.fact("pane_title"), "planted");

    for size in [(1, 1), (12, 4), (160, 50)] {
        top.resize(size);
    }
    eventually("the whole width to be used", || {
        top.screen().lines().any(|line| line.chars().count() == 160).then_some(())
    });
    home.kill();
    top.sees("Reconnecting");
    home.restart();
    first.open();

    let screen = top.sees("│then");
    assert!(!screen.contains("Reconnecting") && screen.matches("│before").count() == 1, "{screen}");
    second.open();
    top.sees("1 done");
}

#[test]
fn question_is_answered_from_the_log_and_a_late_answer_is_kept_for_the_new_one() {
    require!(Tool::NatsServer, TMUX);
    let home = solo();
    let (top, gate) = (top(&home), Gate::new(&home, "gate"));
    home.script(&format!("echo up; {}; {QUESTIONS}", gate.pass()), &["--name", "job"]);
    top.sees("│up");
    top.press(&["l"]);
    top.sees("job: log");
    gate.open();
    top.sees("a answer");
    top.press(&["a", "M", "i", "n", "e"]);
    top.sees("job: details");

    home.run(&["unblock", "job", "Another's"]);
    home.settled("job");
    top.press(&["Enter"]);
    eventually("the refusal, over the new question", || {
        Some(top.screen()).filter(|it| it.contains("has moved on") && it.contains("Question 1?"))
    });
    top.press(&["Enter"]);

    top.sees("Answered job.");
    assert_eq!(home.show("job")["thread"][3]["text"], "Mine");
}

#[test]
fn it_says_so_when_it_has_no_terminal() {
    let outcome = machine().outcome(&["top"]);

    assert!(outcome.code == 2 && outcome.stderr.contains("this needs a terminal"), "{outcome}");
}
