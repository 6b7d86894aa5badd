//! A program in a real terminal, which is tmux.

use std::path::PathBuf;
use std::process::Command;

use crate::{Machine, command, eventually};

/// Needs `Need::Installed("tmux")`. A machine has one at a time.
pub struct Terminal {
    socket: PathBuf,
}

impl Terminal {
    /// Runs a line of shell as that machine's user. Its screen stays after it has ended.
    pub fn start(machine: &Machine, (columns, rows): (u16, u16), line: &str) -> Self {
        let (socket, mut tmux) = (machine.folder().join("tmux"), machine.command("tmux"));
        tmux.env("LANG", "C.UTF-8").env("SHELL", "/bin/sh").args(["-f", "/dev/null", "-S"]).arg(&socket);
        tmux.args(["new-session", "-d", "-x", &columns.to_string(), "-y", &rows.to_string()]);
        command::run(tmux.arg(format!("{line}; echo \"exit $?\"; read _"))).expect("cannot start tmux");
        Self { socket }
    }

    /// Keys as tmux names them, such as `j`, `Enter` or `C-c`.
    pub fn press(&self, keys: &[&str]) {
        self.ask(&[&["send-keys"], keys].concat());
    }

    /// Types the text, and presses Enter.
    pub fn enter(&self, text: &str) {
        self.press(&["-l", text]);
        self.press(&["Enter"]);
    }

    pub fn resize(&self, (columns, rows): (u16, u16)) {
        self.ask(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    pub fn screen(&self) -> String {
        self.ask(&["capture-pane", "-p"])
    }

    /// One of tmux's facts about the pane, such as `pane_pid` or `pane_title`.
    pub fn fact(&self, name: &str) -> String {
        self.ask(&["display-message", "-p", &format!("#{{{name}}}")]).trim().into()
    }

    /// Waits until the screen has these words, and returns it.
    #[track_caller]
    pub fn sees(&self, words: &str) -> String {
        eventually(&format!("the screen to show {words:?}"), || {
            Some(self.screen()).filter(|screen| screen.contains(words))
        })
    }

    fn ask(&self, arguments: &[&str]) -> String {
        command::run(self.tmux().args(arguments)).expect("tmux has failed")
    }

    fn tmux(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-S"]).arg(&self.socket);
        tmux
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal showed:\n{}", self.screen());
        }
        self.tmux().arg("kill-server").output().ok();
    }
}
