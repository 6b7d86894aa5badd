//! A session from the inside: how its agent says how it ends, and how it reaches the controller.
//!
//! Saying so only writes a file in the session's folder, so it works through any outage. The supervisor reads it.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use fleet_core::attempt::{Ending, Purpose};
use fleet_core::hash::CommitId;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::text::clip;
use fleet_git::{Repository, Withheld};
use fleet_link::disk;
use fleet_link::ticket::Ticket;
use serde::{Deserialize, Serialize};

use crate::secrets::{self, Secrets};
use crate::session::SessionDir;

/// Names the file whose first line says that the agent is done.
pub(crate) const DONE_VARIABLE: &str = "FLEET_DONE";
pub(crate) const WORKSPACE_VARIABLE: &str = "FLEET_WORKSPACE";
pub(crate) const PURPOSE_VARIABLE: &str = "FLEET_PURPOSE";
/// Names the phones that the session may use.
pub(crate) const DEVICES_VARIABLE: &str = "FLEET_DEVICES";
/// Name the node's mirror of the wiki, and the commit that the wiki was at when the session began.
pub(crate) const WIKI_VARIABLE: &str = "FLEET_WIKI_MIRROR";
pub(crate) const WIKI_TIP_VARIABLE: &str = "FLEET_WIKI_COMMIT";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this works only inside a Fleet session, and {DONE_VARIABLE} is not set")]
    NotInSession,
    #[error("a check can't do this")]
    InCheck,
    #[error("a review ends with `verdict`")]
    InReview,
    #[error("this session has nothing to review")]
    NotInReview,
    #[error("this session has already asked to wait; end your turn, and it resumes when there is news")]
    AlreadyWaiting,
    #[error("{} is from before this session, so it may be another task's; delete it and build again", .0.display())]
    Stale(PathBuf),
    #[error("{} holds a secret", .0.display())]
    Secret(PathBuf),
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Link(#[from] fleet_link::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What an agent has said beyond its summary.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Parting {
    Metadata(Option<String>),
    Question(String),
    Handoff(String),
    Verdict { passes: bool, text: String },
    Yield,
}

/// The session that this process is in.
pub struct Session(SessionDir);

impl Session {
    pub fn current() -> Result<Self, Error> {
        let done = PathBuf::from(std::env::var_os(DONE_VARIABLE).ok_or(Error::NotInSession)?);
        Ok(Self(SessionDir::new(done.parent().ok_or(Error::NotInSession)?.into())))
    }

    pub fn ticket(&self) -> Result<Ticket, Error> {
        disk::read_json(&self.0.ticket())?.ok_or(Error::InCheck)
    }

    /// The wiki as it was when the session began, unless it had no page.
    pub fn wiki_copy(&self) -> Option<(Repository, CommitId)> {
        let commit = std::env::var(WIKI_TIP_VARIABLE).ok()?.parse().ok()?;
        Some((Repository::own(std::env::var_os(WIKI_VARIABLE)?), commit))
    }

    pub fn has_phone(&self) -> bool {
        std::env::var_os(DEVICES_VARIABLE).is_some()
    }

    pub fn purpose(&self) -> Purpose {
        std::env::var(PURPOSE_VARIABLE).ok().and_then(|word| word.parse().ok()).unwrap_or_default()
    }

    /// The path that a file has in the workspace, or else its name, if the file may leave the session.
    pub fn name_for_export(&self, file: &Path) -> Result<String, Error> {
        let file = fs_err::canonicalize(file)?;
        let withheld = Withheld { paths: Vec::new(), contents: secrets::files(&self.0.secrets()) };
        if withheld.covers(Path::new("/"), &file) {
            return Err(Error::Secret(file));
        }

        let workspace = std::env::var_os(WORKSPACE_VARIABLE).map(fs_err::canonicalize).transpose()?;
        let Some(path) = workspace.and_then(|workspace| file.strip_prefix(workspace).ok()) else {
            return Ok(file.file_name().unwrap_or_default().to_string_lossy().into());
        };
        // A copy may keep its modification time, but not this one. The ticket is written just before a session starts.
        let changed = |path: &Path| fs_err::metadata(path).map(|facts| (facts.ctime(), facts.ctime_nsec()));
        let is_apk = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("apk"));
        if is_apk && !file.starts_with(self.0.scratch()) && changed(&file)? < changed(&self.0.ticket())? {
            return Err(Error::Stale(path.into()));
        }
        Ok(self.mask(&path.to_string_lossy()))
    }

    /// For text that goes to the controller without passing the supervisor.
    pub fn mask(&self, text: &str) -> String {
        static SECRETS: OnceLock<Secrets> = OnceLock::new();
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        SECRETS.get_or_init(|| Secrets::of(&self.0, &variables.collect())).mask(text)
    }

    /// A later call replaces the summary and the metadata, which is JSON.
    pub fn done(&self, summary: &str, metadata: Option<String>) -> Result<(), Error> {
        if self.purpose() == Purpose::Review { Err(Error::InReview) } else { self.finish(summary, metadata) }
    }

    /// The controller has taken its plan.
    pub fn planned(&self, summary: &str) -> Result<(), Error> {
        self.finish(&clip(summary, limits::NOTE_BYTES), None)
    }

    pub fn verdict(&self, passes: bool, text: &str) -> Result<(), Error> {
        if self.purpose() != Purpose::Review {
            return Err(Error::NotInReview);
        }
        Rejection::check_note("the verdict", text)?;
        if !passes {
            Rejection::check_text("the finding", text)?;
        }
        self.check_not_waiting()?;
        self.part(&Parting::Verdict { passes, text: text.into() })
    }

    fn finish(&self, summary: &str, metadata: Option<String>) -> Result<(), Error> {
        Rejection::check_note("the summary", summary)?;
        Rejection::check_note("the metadata", metadata.as_deref().unwrap_or_default())?;
        self.check_not_waiting()?;
        self.part(&Parting::Metadata(metadata))?;
        Ok(fs_err::write(self.0.done(), format!("{summary}\n"))?)
    }

    pub fn block(&self, question: &str) -> Result<(), Error> {
        Rejection::check_note("the question", question)?;
        Rejection::check_text("the question", question)?;
        self.part(&Parting::Question(question.into()))
    }

    pub fn hand_off(&self, note: &str) -> Result<(), Error> {
        Rejection::check_note("the note", note)?;
        Rejection::check_text("the note", note)?;
        self.check_not_waiting()?;
        self.part(&Parting::Handoff(note.into()))
    }

    fn check_not_waiting(&self) -> Result<(), Error> {
        let is_waiting = matches!(parting(&self.0), Some(Parting::Question(_) | Parting::Yield));
        if is_waiting { Err(Error::AlreadyWaiting) } else { Ok(()) }
    }

    /// A question goes first, and the task waits for its subtasks once that is answered.
    pub fn give_up_slot(&self) -> Result<(), Error> {
        if matches!(parting(&self.0), Some(Parting::Question(_))) {
            Ok(())
        } else {
            self.part(&Parting::Yield)
        }
    }

    fn part(&self, parting: &Parting) -> Result<(), Error> {
        let json = serde_json::to_vec(parting).map_err(io::Error::from)?;
        if self.0.parting().exists() {
            Ok(fs_err::write(self.0.parting(), json)?)
        } else {
            Err(Error::InCheck)
        }
    }
}

/// How the agent has said that it ends, if it has. The words have yet to be masked and cut to length.
pub(crate) fn last_word(session: &SessionDir) -> Option<Ending> {
    let metadata = match parting(session) {
        Some(Parting::Question(question)) => return Some(Ending::Blocked { question }),
        Some(Parting::Handoff(note)) => {
            return Some(Ending::HandedOff { why: "its agent chose to".into(), note });
        }
        Some(Parting::Verdict { passes, text }) => return Some(Ending::Verdict { passes, text }),
        Some(Parting::Yield) => return Some(Ending::Yielded),
        Some(Parting::Metadata(metadata)) => metadata,
        None => None,
    };
    let summary = read(&session.done(), 2 * limits::NOTE_BYTES)?;
    Some(Ending::Done { summary: Some(String::from_utf8_lossy(&summary).into_owned()), metadata })
}

fn parting(session: &SessionDir) -> Option<Parting> {
    // JSON takes up to six bytes for one.
    serde_json::from_slice(&read(&session.parting(), 7 * limits::NOTE_BYTES)?).ok()
}

/// The start of a file that isn't empty.
fn read(file: &Path, most: usize) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fs_err::File::open(file).ok()?.take(most as u64).read_to_end(&mut bytes).ok()?;
    Some(bytes).filter(|bytes| !bytes.is_empty())
}
