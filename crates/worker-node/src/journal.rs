//! A session's journal: JSON lines that let any later start of the node carry on where this one stopped.
//!
//! The first line is the [`Header`], whose form never changes. A node that doesn't know the header's version
//! leaves the session and its slot alone. Each record starts with a line break, so one that a crash tore
//! can't damage the next.

use std::io::{self, Write};
use std::path::PathBuf;

use fleet_core::attempt::{AttemptResult, Ending};
use fleet_core::protocol::Assignment;
use fleet_link::disk;
use serde::{Deserialize, Serialize};

use crate::slots::SlotName;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    slot: SlotName,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Assigned(Box<Assignment>),
    /// The workspace is ready, so from here on whatever is in it is this session's work.
    Prepared,
    /// Written by the supervisor, once none of the session's processes is left.
    Ended(Ending),
    /// All that the result names is in the session's folder, so the slot is free.
    Collected(AttemptResult),
}

/// How far a session has come.
#[derive(Debug, PartialEq)]
pub(crate) enum Stage {
    Assigned,
    Prepared,
    Ended(Ending),
    Collected(AttemptResult),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Contents {
    /// The node stopped before it had written the assignment, so nothing ran.
    Nothing,
    OtherVersion {
        slot: SlotName,
    },
    Session {
        slot: SlotName,
        assignment: Box<Assignment>,
        stage: Stage,
    },
}

pub(crate) struct Journal(PathBuf);

impl Journal {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub(crate) fn create(&self, slot: &SlotName, assignment: &Assignment) -> io::Result<()> {
        let header = serde_json::to_string(&Header { version: VERSION, slot: slot.clone() })?;
        let first = serde_json::to_string(&Record::Assigned(Box::new(assignment.clone())))?;
        fs_err::write(&self.0, format!("{header}\n{first}"))
    }

    pub(crate) fn append(&self, record: &Record) -> io::Result<()> {
        let line = format!("\n{}", serde_json::to_string(record)?);
        fs_err::OpenOptions::new().append(true).open(&self.0)?.write_all(line.as_bytes())
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        fs_err::File::open(&self.0)?.sync_data()
    }

    /// Changes whenever a record is added.
    pub(crate) fn length(&self) -> io::Result<u64> {
        Ok(fs_err::metadata(&self.0)?.len())
    }

    pub(crate) fn read(&self) -> io::Result<Contents> {
        let bytes = disk::if_exists(fs_err::read(&self.0))?.unwrap_or_default();
        let mut lines = bytes.split(|&byte| byte == b'\n');
        let Some(Ok(Header { version, slot })) = lines.next().map(serde_json::from_slice) else {
            return Ok(Contents::Nothing);
        };
        if version != VERSION {
            return Ok(Contents::OtherVersion { slot });
        }

        let (mut assigned, mut stage) = (None, Stage::Assigned);
        for record in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
            match record {
                Record::Assigned(assignment) => assigned = Some(assignment),
                Record::Prepared => stage = Stage::Prepared,
                Record::Ended(ending) => stage = Stage::Ended(ending),
                Record::Collected(result) => stage = Stage::Collected(result),
            }
        }
        Ok(assigned.map_or(Contents::Nothing, |assignment| Contents::Session { slot, assignment, stage }))
    }

    pub(crate) fn ending(&self) -> io::Result<Option<Ending>> {
        Ok(match self.read()? {
            Contents::Session { stage: Stage::Ended(ending), .. } => Some(ending),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 1, as it is on users' disks.
    const PREPARED: &str = r#"{"version":1,"slot":"check-0"}
{"assigned":{"attempt":"a-000000000001","number":2,"task":"t-000000000001","worker":"mini","checkout":null,"timeout":"PT2H","secrets":[],"job":{"check":{"commands":["make"]}}}}
"prepared""#;

    fn journal(text: &str) -> (tempfile::TempDir, Journal) {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(folder.path().join("journal"));
        fs_err::write(&journal.0, text).unwrap();
        (folder, journal)
    }

    #[test]
    fn a_torn_record_is_dropped_and_the_next_one_is_read() {
        let (_folder, journal) = journal(&format!("{PREPARED}\n{{\"ended\":{{\"do"));
        assert!(matches!(journal.read().unwrap(), Contents::Session { stage: Stage::Prepared, .. }));

        journal.append(&Record::Ended(Ending::Stopped)).unwrap();

        assert_eq!(journal.ending().unwrap(), Some(Ending::Stopped));
    }

    #[test]
    fn a_journal_that_is_cut_anywhere_gives_the_last_stage_that_is_whole() {
        let assigned = PREPARED.rfind('\n').unwrap();
        for length in 0..PREPARED.len() {
            match journal(&PREPARED[..length]).1.read().unwrap() {
                Contents::Session { stage: Stage::Assigned, .. } => assert!(length >= assigned),
                other => assert!(other == Contents::Nothing && length < assigned, "{other:?}"),
            }
        }
    }

    #[test]
    fn a_later_version_gives_only_its_slot() {
        let (_folder, journal) = journal(&PREPARED.replace(r#""version":1"#, r#""version":2"#));

        assert!(
            matches!(journal.read().unwrap(), Contents::OtherVersion { slot } if serde_json::json!(slot) == "check-0")
        );
    }
}
