//! Child processes that must not outlive their parent, even after `kill -9`.

use std::process::Command;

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

/// Signals a child that has not been waited for, whose id therefore can't have been reused.
pub fn signal(child: &tokio::process::Child, signal: Signal) {
    if let Some(pid) = child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)) {
        // It may have just ended, which is as good.
        let _ = rustix::process::kill_process(pid, signal);
    }
}
