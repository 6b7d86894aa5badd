//! One session, from the engine's start until none of its processes is left.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use fleet_core::attempt::Ending;
use fleet_core::brief::NO_NOTE;
use fleet_core::limits;
use fleet_core::text::clip;
use fleet_engines::Protocol;
use fleet_link::disk;
use jiff::SignedDuration;
use tokio::time::{sleep, timeout};

use super::Orders;
use super::dialogue::Talk;
use super::engine::Engine;
use super::log::Log;
use super::output::{Dismissal, Output};
use crate::inside;
use crate::launch::{Launch, Mode, Step};
use crate::logins::Borrowed;
use crate::sandbox::Groundwork;
use crate::secrets::Secrets;

/// How long to go on reading if something that couldn't be killed still holds the output open.
const DRAIN: Duration = Duration::from_secs(2);
const EPILOGUE: Duration = Duration::from_secs(120);

/// What a shell exits with for a command that it can't run, can't find, or has seen killed.
const UNRUN: [i32; 3] = [126, 127, 137];

const DENIALS: &[&str] =
    &["Permission denied", "permission denied", "AccessDeniedException", "Operation not permitted"];
const DENIAL_ADVICE: &str = "\n\nIf the sandbox denied that, add the folder to `write` or `read` under `[sandbox]` in the worker's \
    config.toml, and restart the worker.";

/// What brought a session to its end.
enum Cause {
    Exited(ExitStatus),
    TimedOut,
    Dismissed(Dismissal),
}

pub(super) async fn run(
    launch: &mut Launch,
    laid: Option<Groundwork>,
    orders: &mut Orders,
) -> io::Result<Ending> {
    let file = fs_err::File::create(launch.session.log())?;
    let secrets = Secrets::of(&launch.session, &launch.variables);
    let log = Log::new(file, limits::LOG_BYTES, secrets.clone());
    let mut output = Output { log, plain: None, talk: None };

    let unready = run_prologue(launch, &mut output, orders).await?;
    let (cause, step) = match unready {
        Some((cause, step)) => (cause, Some(step)),
        None => (run_engine(launch, laid, &mut output, orders, &secrets).await?, None),
    };

    let Output { mut log, talk, .. } = output;
    let dialogue = talk.map(Talk::finish).transpose()?;
    let is_unresumed = matches!(&launch.mode, Mode::Agent(agent) if agent.opening.resumes.is_some())
        && dialogue.as_ref().is_some_and(|it| it.conversation.is_none());
    let verdict = dialogue.and_then(|dialogue| dialogue.verdict).map(|verdict| verdict.ending);
    let tail = log.finish()?;
    let tidy = |text: String| clip(secrets.mask(&text).trim(), limits::NOTE_BYTES).into_owned();
    let ending = match step {
        // The target may be at fault, as it may when the first command fails.
        Some(step) => match failure(launch, cause, &step.what, &tail) {
            Ending::Failed { reason } if matches!(launch.mode, Mode::Check) => {
                Ending::Unmet { command: 0, reason, is_unrun: true }
            }
            ending => ending,
        },
        None => conclude(launch, cause, verdict, &tail),
    };
    Ok(match ending {
        Ending::Done { summary, metadata } => Ending::Done {
            summary: summary.map(tidy).filter(|it| !it.is_empty()),
            metadata: metadata
                .and_then(|json| Some(secrets.mask_json(serde_json::from_str(&json).ok()?).to_string()))
                .filter(|json| json.len() <= 2 * limits::NOTE_BYTES),
        },
        Ending::Verdict { passes, text } => Ending::Verdict { passes, text: tidy(text) },
        Ending::Blocked { question } => Ending::Blocked { question: tidy(question) },
        // The next attempt starts a new conversation, and so costs no retry.
        Ending::Failed { reason } if is_unresumed => {
            Ending::Lost { reason: tidy(format!("its conversation could not be resumed: {reason}")) }
        }
        Ending::Failed { reason } => Ending::Failed { reason: tidy(reason) },
        Ending::Unmet { command, reason, is_unrun } => {
            Ending::Unmet { command, reason: tidy(reason), is_unrun }
        }
        Ending::Refused { refusal, reason } => Ending::Refused { refusal, reason: tidy(reason) },
        Ending::HandedOff { why, note } if note.is_empty() => {
            Ending::HandedOff { why, note: tidy(format!("{NO_NOTE}\n\n{tail}")) }
        }
        Ending::HandedOff { why, note } => Ending::HandedOff { why, note: tidy(note) },
        other => other,
    })
}

/// Returns the needed step that didn't succeed, if one didn't.
async fn run_prologue(
    launch: &mut Launch,
    output: &mut Output,
    orders: &mut Orders,
) -> io::Result<Option<(Cause, Step)>> {
    for step in launch.prologue.clone() {
        let (script, plain) = Engine::spawn_step(launch, &step.arguments)?;
        output.plain = Some(plain);
        match follow(script, launch, output, orders).await? {
            Cause::Exited(status) if status.success() => {
                step.stamp.iter().try_for_each(|(file, text)| fs_err::write(file, text))?;
            }
            Cause::Exited(_) if !step.is_needed => {
                launch.warn_agent(&format!("{} failed", step.what), &output.log.evidence());
                output.log.write(
                    format!("! {} failed, and the session starts without it\n", step.what).as_bytes(),
                )?;
            }
            cause => return Ok(Some((cause, step))),
        }
    }
    if !launch.prologue.is_empty() {
        fs_err::remove_file(launch.session.unready())?;
        disk::sync_name(&launch.session.unready())?;
    }
    Ok(None)
}

async fn run_engine(
    launch: &Launch,
    laid: Option<Groundwork>,
    output: &mut Output,
    orders: &mut Orders,
    secrets: &Secrets,
) -> io::Result<Cause> {
    let logins = if let Mode::Agent(agent) = &launch.mode { agent.logins.as_slice() } else { &[] };
    let logins = tokio::select! {
        biased;
        logins = Borrowed::new(logins) => logins?,
        () = orders.stop() => return Ok(Cause::Dismissed(Dismissal::Stopped)),
    };

    let (engine, pipes) = Engine::spawn(launch, laid)?;
    output.plain = Some(pipes.plain);
    if let (Mode::Agent(agent), Some(pipes)) = (&launch.mode, pipes.protocol) {
        output.talk = Some(Talk::new(pipes, agent, &launch.session, secrets, logins));
    }

    let cause = follow(engine, launch, output, orders).await?;
    run_epilogue(launch).await;
    Ok(cause)
}

/// Records a process's output until it and all that it started are gone.
async fn follow(
    mut engine: Engine,
    launch: &Launch,
    output: &mut Output,
    orders: &mut Orders,
) -> io::Result<Cause> {
    let cause = tokio::select! {
        status = engine.exited() => Ok(Cause::Exited(status)),

        () = sleep(launch.timeout) => Ok(Cause::TimedOut),
        dismissal = output.record_until_dismissed(orders) => dismissal.map(Cause::Dismissed),
    };
    engine.end_all().await;
    let cause = cause?;
    timeout(DRAIN, output.record_rest()).await.unwrap_or(Ok(()))?;
    Ok(cause)
}

/// The workspace's files are collected whatever comes of it.
async fn run_epilogue(launch: &Launch) {
    if let Some(Ok(mut script)) =
        launch.epilogue.as_ref().map(|script| Engine::spawn_epilogue(launch, script))
    {
        let _ = timeout(EPILOGUE, script.exited()).await;
        script.end_all().await;
    }
}

fn conclude(launch: &Launch, cause: Cause, verdict: Option<Ending>, tail: &str) -> Ending {
    let word = inside::last_word(&launch.session);
    let (subject, is_agent) = match &launch.mode {
        Mode::Script => ("the script", false),
        Mode::Check => ("the check", false),
        Mode::Agent(agent) => ("the engine", agent.opening.protocol != Protocol::Stdin),
    };
    let is_unrun =
        !matches!(&cause, Cause::Exited(status) if status.code().is_some_and(|it| !UNRUN.contains(&it)));
    match (cause, verdict, word) {
        (Cause::Dismissed(Dismissal::Stopped), ..) => Ending::Stopped,
        (_, Some(verdict), _) => verdict,
        (_, None, Some(word @ (Ending::Blocked { .. } | Ending::Yielded | Ending::HandedOff { .. }))) => word,
        (Cause::Exited(status), None, word) if status.success() && (!is_agent || word.is_some()) => {
            word.unwrap_or(Ending::Done { summary: None, metadata: None })
        }
        (cause, None, word) => match (failure(launch, cause, subject, tail), failed_command(launch, word)) {
            (Ending::Failed { reason }, Some(command)) => Ending::Unmet { command, reason, is_unrun },
            (ending, _) => ending,
        },
    }
}

/// A check's script notes the place of each command as it comes to it.
fn failed_command(launch: &Launch, word: Option<Ending>) -> Option<usize> {
    let (Mode::Check, Some(Ending::Done { summary, .. })) = (&launch.mode, word) else { return None };
    summary?.trim().parse().ok()
}

fn failure(launch: &Launch, cause: Cause, subject: &str, tail: &str) -> Ending {
    let how = match cause {
        Cause::Dismissed(_) => return Ending::Stopped,
        Cause::Exited(status) => match status.code() {
            Some(code) => format!("exited with status {code}"),
            None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
        },
        Cause::TimedOut => format!(
            "ran out of time after {:#}",
            SignedDuration::try_from(launch.timeout).unwrap_or_default()
        ),
    };
    let was_denied = launch.sandbox.is_some() && DENIALS.iter().any(|words| tail.contains(words));
    Ending::Failed {
        reason: format!("{subject} {how}\n{tail}{}", if was_denied { DENIAL_ADVICE } else { "" }),
    }
}
