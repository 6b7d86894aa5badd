//! A person's repository.

use std::path::PathBuf;
use std::process::Command;

use fleet_testkit::Machine;

use super::{Outcome, write};

/// The folder `app` on a machine, with one commit on `main`.
pub struct Checkout {
    pub path: PathBuf,
}

impl Checkout {
    pub fn new(machine: &Machine, files: &[(&str, &str)]) -> Self {
        let checkout = Self { path: machine.folder().join("app") };
        write(&machine.user_home().join(".gitconfig"), "[user]\nname = Test\nemail = test@fleet.invalid\n");
        write(&checkout.path.join("README"), "An app.\n");
        checkout.git(machine, &["init", "--initial-branch=main"]);
        checkout.commit(machine, "Start", files);
        checkout
    }

    /// The same, added to the fleet with `options`.
    pub fn added(machine: &Machine, files: &[(&str, &str)], options: &[&str]) -> Self {
        let checkout = Self::new(machine, files);
        machine.run(&[&["repo", "add", "app"], options].concat());
        checkout
    }

    pub fn commit(&self, machine: &Machine, message: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(name, text)| write(&self.path.join(name), text));
        self.git(machine, &["add", "--all"]);
        self.git(machine, &["commit", "--message", message]);
    }

    /// Runs the command in the checkout.
    pub fn outcome(&self, machine: &Machine, mut command: Command) -> Outcome {
        Outcome::of(command.current_dir(&self.path), machine)
    }

    pub fn try_git(&self, machine: &Machine, arguments: &[&str]) -> Outcome {
        let mut git = machine.command("git");
        git.args(arguments);
        self.outcome(machine, git)
    }

    #[track_caller]
    pub fn git(&self, machine: &Machine, arguments: &[&str]) -> String {
        let outcome = self.try_git(machine, arguments);
        assert_eq!(outcome.code, 0, "git {arguments:?}: {outcome}");
        outcome.stdout.trim_end().into()
    }

    /// Pulls from the hub, and returns the subjects of the history, oldest first.
    #[track_caller]
    pub fn pull(&self, machine: &Machine) -> Vec<String> {
        self.git(machine, &["pull", "--ff-only", "fleet", "main"]);
        self.git(machine, &["log", "--reverse", "--format=%s"]).lines().map(String::from).collect()
    }

    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.path.join(name)).expect("cannot read the file")
    }
}
