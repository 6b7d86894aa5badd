//! Child processes that must not outlive their parent, even after `kill -9`.

use std::process::{Command, Stdio};

pub use rustix::process::Signal;

/// Has the kernel send `signal` when the spawning thread ends, so spawn from the main thread.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the setting is not inherited, so the child must make it itself")]
pub fn end_with_parent(command: &mut Command, signal: Signal) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let tie = move || {
        set_parent_process_death_signal(Some(signal))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(std::io::ErrorKind::Interrupted.into()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(tie) };
}

/// Other systems have no such signal, so there a child outlives a parent that is killed outright.
#[cfg(not(target_os = "linux"))]
pub fn end_with_parent(_: &mut Command, _: Signal) {}

/// Where there is no such signal, a shell can do it: this one kills `child` when this process ends, unless it is dropped first.
pub fn guard(child: &tokio::process::Child) -> std::io::Result<tokio::process::Child> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", r#"read -r _; kill -KILL "$0""#]).args(child.id().map(|id| id.to_string()));
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.process_group(0).kill_on_drop(true).spawn()
}

/// Signals a child that has not been waited for, whose id therefore can't have been reused.
pub fn signal(child: &tokio::process::Child, signal: Signal) {
    if let Some(pid) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
        // It may have just ended, which is as good.
        let _ = rustix::process::kill_process(pid, signal);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[tokio::test]
    async fn guard_kills_its_child_when_its_pipe_closes() {
        let mut child = tokio::process::Command::new("sleep").arg("60").spawn().unwrap();
        let mut guard = guard(&child).unwrap();

        drop(guard.stdin.take());

        assert_eq!(child.wait().await.unwrap().signal(), Some(Signal::KILL.as_raw()));
    }
}
