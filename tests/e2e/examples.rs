//! The guides in `examples/`, followed to the letter. A test brings only what their reader would.

mod chat_to_pull_request;
mod migration;
mod overnight;
mod shared_knowledge;
mod what_exists;

use std::collections::{BTreeMap, VecDeque};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use fleet_testkit::Machine;

use crate::support::{FLEET, Outcome, write};

/// Keeps the folder and the variables from one block to the next, as a terminal on that machine would.
const TERMINAL: &str = r#"
[ ! -e ~/.terminal ] || { . ~/.terminal; cd "$PWD"; }
trap 'export -p >~/.terminal' EXIT
set -ae
"#;

/// The `sh` blocks of an example's README. They are taken in order, and one that is left over fails the test.
struct Guide {
    folder: PathBuf,
    blocks: VecDeque<String>,
    variables: BTreeMap<&'static str, String>,
}

impl Guide {
    fn folder(example: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example)
    }

    fn open(example: &str) -> Self {
        let folder = Self::folder(example);
        let page = fs_err::read_to_string(folder.join("README.md")).expect("no guide");
        let blocks = page.split("```sh\n").skip(1).filter_map(|rest| Some(rest.split_once("```")?.0.into()));
        Self { blocks: blocks.collect(), folder, variables: BTreeMap::new() }
    }

    /// Sets a variable that the guide leaves to its reader.
    fn set(&mut self, name: &'static str, value: impl ToString) {
        self.variables.insert(name, value.to_string());
    }

    /// The same for the path of a new file with a token in it.
    fn set_token_file(&mut self, machine: &Machine, name: &'static str, token: &str) {
        let file = machine.folder().join(name);
        write(&file, format!("{token}\n"));
        self.set(name, file.display());
    }

    /// Runs the next block, which has `words` in it. Each command must succeed, or end as its `# exits N` says.
    #[track_caller]
    fn run(&mut self, machine: &Machine, words: &str) -> Outcome {
        let block = self.take(words);
        let script: String = block.lines().map(with_its_exit_code).collect();
        let outcome = Outcome::of(
            self.shell(machine.command("timeout").args(["120", "sh"]), machine, &script),
            machine,
        );
        assert_eq!(outcome.code, 0, "{block}\n{outcome}\n{}", machine.run(&["list", "--all"]));
        outcome
    }

    /// The same for a block of one command that keeps the machine running.
    #[track_caller]
    fn start(&mut self, machine: &mut Machine, words: &str) {
        let block = self.take(words);
        let mut shell = machine.command("sh");
        self.shell(&mut shell, machine, &format!("exec {block}"));
        machine.start(shell);
    }

    /// Passes over a block that the guide offers as a choice.
    #[track_caller]
    fn skip(&mut self, words: &str) {
        self.take(words);
    }

    #[track_caller]
    fn take(&mut self, words: &str) -> String {
        let block = self.blocks.pop_front().expect("the guide has ended");
        assert!(block.contains(words), "{words:?} is not in the guide's next block:\n{block}");
        block
    }

    fn shell<'a>(&self, sh: &'a mut Command, machine: &Machine, script: &str) -> &'a mut Command {
        install(machine, "fleet", FLEET);
        write(&machine.user_home().join(".gitconfig"), "[user]\nname = Test\nemail = test@fleet.invalid\n");

        sh.args(["-c", &format!("{TERMINAL}{script}")]).envs(&self.variables).current_dir(&self.folder)
    }
}

impl Drop for Guide {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.blocks.is_empty(), "never run: {:#?}", self.blocks);
    }
}

fn with_its_exit_code(line: &str) -> String {
    let Some((command, comment)) = line.split_once("# exits ") else { return format!("{line}\n") };
    let code: String = comment.chars().take_while(char::is_ascii_digit).collect();
    format!("code=0; {command} || code=$?; [ $code = {code} ]\n")
}

/// Puts a program on the machine's PATH.
fn install(machine: &Machine, name: &str, program: impl AsRef<Path>) {
    let link = machine.programs().join(name);
    if !link.exists() {
        symlink(program, link).expect("cannot link the program");
    }
}
