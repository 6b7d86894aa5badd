//! An engine's process and all that it starts.
//!
//! The supervisor is a subreaper, so whatever detaches itself becomes its child. It has no other children, so
//! having none left proves that the session has none left.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use fleet_link::child;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};
use tokio::net::unix::pipe;
use tokio::signal::unix::{self, SignalKind};
use tokio::time::timeout;

use crate::launch::{Launch, Mode};
use crate::processes;
use crate::sandbox::{self, Groundwork};

const TERM_GRACE: Duration = Duration::from_secs(2);
const KILL_ROUND: Duration = Duration::from_millis(50);
/// A process that is stuck in the kernel can outlast any signal.
const KILL_ROUNDS: usize = 200;

pub(super) struct Engine {
    pid: Pid,
    status: Option<ExitStatus>,
    deaths: unix::Signal,
}

pub(super) struct Pipes {
    /// Standard error, and for a script standard output too.
    pub(super) plain: pipe::Receiver,
    /// An agent's standard input and output.
    pub(super) protocol: Option<(pipe::Sender, pipe::Receiver)>,
}

impl Engine {
    pub(super) fn spawn(launch: &Launch, laid: Option<Groundwork>) -> io::Result<(Self, Pipes)> {
        let mut command = confined(launch, &launch.program, &launch.arguments, laid)?;
        let (plain_in, plain) = pipe::pipe()?;
        let plain_in = plain_in.into_blocking_fd()?;
        command.stderr(plain_in.try_clone()?);
        let protocol = match launch.mode {
            Mode::Script | Mode::Check => {
                command.stdin(Stdio::null()).stdout(plain_in);
                None
            }
            Mode::Agent(_) => {
                let ((input, its_input), (its_output, output)) = (pipe::pipe()?, pipe::pipe()?);
                command.stdin(its_input.into_blocking_fd()?).stdout(its_output.into_blocking_fd()?);
                Some((input, output))
            }
        };

        Ok((Self::start(command)?, Pipes { plain, protocol }))
    }

    /// Returns its output too.
    pub(super) fn spawn_step(launch: &Launch, arguments: &[String]) -> io::Result<(Self, pipe::Receiver)> {
        let mut command = confined(launch, Path::new("/bin/sh"), arguments, None)?;
        let (its_output, output) = pipe::pipe()?;
        let its_output = its_output.into_blocking_fd()?;
        command.stdin(Stdio::null()).stderr(its_output.try_clone()?).stdout(its_output);
        Ok((Self::start(command)?, output))
    }

    pub(super) fn spawn_epilogue(launch: &Launch, arguments: &[String]) -> io::Result<Self> {
        let mut command = confined(launch, Path::new("/bin/sh"), arguments, None)?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Self::start(command)
    }

    fn start(mut command: Command) -> io::Result<Self> {
        let deaths = unix::signal(SignalKind::child())?;
        Ok(Self { pid: Pid::from_child(&command.spawn()?), status: None, deaths })
    }

    /// Collects the dead, and returns whether any child still lives.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.pid => {
                    self.status = Some(ExitStatus::from_raw(status.as_raw()))
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Waits for the engine itself. Safe to cancel.
    pub(super) async fn exited(&mut self) -> ExitStatus {
        loop {
            self.reap();
            if let Some(status) = self.status {
                return status;
            }
            self.deaths.recv().await;
        }
    }

    /// Asks every process to end, and then insists.
    pub(super) async fn end_all(&mut self) {
        let rounds = std::iter::repeat_n((Signal::KILL, KILL_ROUND), KILL_ROUNDS);
        for (signal, patience) in [(Signal::TERM, TERM_GRACE)].into_iter().chain(rounds) {
            if !self.reap() {
                return;
            }
            // Where there is no /proc, the group is all that can be reached.
            if self.status.is_none() {
                let _ = kill_process_group(self.pid, signal);
            }
            processes::signal_descendants(getpid(), signal);
            let _ = timeout(patience, self.all_gone()).await;
        }
    }

    async fn all_gone(&mut self) {
        while self.reap() {
            self.deaths.recv().await;
        }
    }
}

fn confined(
    launch: &Launch,
    program: &Path,
    arguments: &[String],
    laid: Option<Groundwork>,
) -> io::Result<Command> {
    let mut command = sandbox::command(program, launch.sandbox.as_ref(), laid)?;
    command
        .args(arguments)
        .env_clear()
        .envs(&launch.variables)
        .current_dir(&launch.workspace)
        .process_group(0);
    child::end_with_parent(&mut command, Signal::KILL);

    Ok(command)
}
