//! The Landlock rules for all that isn't hidden. They are most of a ruleset, so a supervisor makes them between sessions.
//!
//! A rule is tied to a file and not to its name. So these hold only while no folder that was listed has changed and
//! nothing has been mounted or unmounted.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err::File;
use jiff::{SignedDuration, Timestamp};
use landlock::RulesetCreated;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::landlock::visible;
use super::{PartlyOpen, Policy};

/// The coarsest clock of any file system. A second change within this could leave a folder's time as it was.
const TICK: SignedDuration = SignedDuration::from_secs(2);

pub(crate) struct Groundwork {
    rules: RulesetCreated,
    abi: u32,
    partly_open: PartlyOpen,
    stamps: Vec<Option<Stamp>>,
    /// It polls as urgent once the mounts have changed.
    mounts: File,
}

#[derive(PartialEq)]
struct Stamp {
    inode: (u64, u64),
    changed: Timestamp,
}

impl Groundwork {
    /// For a next session with a like policy. Nothing if a change might go unseen.
    pub(crate) fn lay(policy: &Policy) -> Option<Self> {
        let settled = Timestamp::now() - TICK;
        let (mounts, stamps) = (File::open("/proc/self/mounts").ok()?, stamps(policy));
        if stamps.iter().flatten().any(|stamp| stamp.changed > settled) {
            return None;
        }
        let (rules, partly_open) = (visible(policy).ok()?, policy.partly_open.clone());
        Some(Self { rules, abi: policy.abi, partly_open, stamps, mounts })
    }

    /// Its rules, if they are those that would be made now.
    pub(super) fn rules_for(self, policy: &Policy) -> Option<RulesetCreated> {
        let is_alike = self.abi == policy.abi && self.partly_open == policy.partly_open;
        let remounts = poll(&mut [PollFd::new(&self.mounts, PollFlags::PRI)], Some(&Timespec::default()));
        (is_alike && remounts == Ok(0) && self.stamps == stamps(policy)).then_some(self.rules)
    }
}

fn stamps(policy: &Policy) -> Vec<Option<Stamp>> {
    policy.partly_open.iter().map(|(folder, _)| stamp(folder)).collect()
}

fn stamp(folder: &Path) -> Option<Stamp> {
    let found = folder.metadata().ok()?;
    let changed = Timestamp::new(found.ctime(), found.ctime_nsec() as i32).unwrap_or(Timestamp::MAX);
    Some(Stamp { inode: (found.dev(), found.ino()), changed })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fleet_testkit::eventually;

    use super::*;
    use crate::sandbox::partly_open;

    /// It lists one folder, and none above that, since other tests change those.
    fn hiding(name: &str, folder: &Path) -> Policy {
        let mut partly_open = partly_open(&BTreeSet::from([folder.join(name)]));
        partly_open.retain(|(listed, _)| listed == folder);
        Policy { partly_open, read: Vec::new(), write: Vec::new(), abi: 2 }
    }

    #[test]
    fn rules_made_ahead_hold_until_other_names_are_hidden_or_a_file_takes_a_hidden_name() {
        let folder = tempfile::tempdir().unwrap();
        let (policy, notes) = (hiding("key", folder.path()), folder.path().join("notes"));
        fs_err::write(&notes, "").unwrap();
        let [same, other, moved] =
            [0; 3].map(|_| eventually("the folder to settle", || Groundwork::lay(&policy)));

        assert!(same.rules_for(&policy).is_some());
        assert!(other.rules_for(&hiding("notes", folder.path())).is_none());
        fs_err::rename(notes, folder.path().join("key")).unwrap();
        assert!(moved.rules_for(&policy).is_none());
        assert!(Groundwork::lay(&policy).is_none());
    }
}
