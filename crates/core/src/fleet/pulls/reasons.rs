//! Why each pull request is where it is.

use crate::fleet::Fleet;
use crate::pull::{Footing, Phase};
use crate::repo::{Branch, Target};
use crate::text::some_of;

impl Fleet {
    /// What it waits for, or how it ended.
    pub fn pull_reason(&self, branch: &Branch) -> String {
        let (Some(pull), Some(repo)) = (&branch.pull, self.repo(branch.target.repo)) else {
            return String::new();
        };
        let (id, unsent) = (pull.owner, branch.unsent.as_ref().and_then(|unsent| unsent.trouble.as_ref()));
        match &pull.phase {
            Phase::Merged { .. } => "merged".into(),
            Phase::Closed => format!("closed; `fleet pr {id}` opens it anew"),
            _ if pull.footing != Footing::Own => "nothing has landed on its branch".into(),
            _ if !repo.lets_out(pull) => {
                format!("not followed at this level of autonomy, unless you run `fleet pr {id}`")
            }
            Phase::Stuck { reason } if branch.is_known_rewritten() => {
                format!("{reason}; `fleet pr {id}` does that even so")
            }
            Phase::Stuck { reason } => format!("{reason}; `fleet pr {id}` has Fleet look again"),
            _ if let Some(trouble) = unsent.or(repo.forge_trouble.as_ref()) => trouble.clone(),
            Phase::Ready => "ready for review".into(),
            Phase::Checking { .. } | Phase::Passed => "waiting for the forge's checks".into(),
            Phase::Working if !pull.halted.is_empty() => {
                let halted = some_of(pull.halted.iter().map(ToString::to_string), pull.halted.len());
                format!("waiting for {halted} to be retried; `fleet pr {id}` goes on without that")
            }
            Phase::Working if self.lanes.get(&branch.target).is_some_and(|lane| !lane.open.is_empty()) => {
                "waiting for its tasks".into()
            }
            Phase::Working => "on its way to the forge".into(),
        }
    }

    /// Whether one of its tasks does.
    pub fn pull_waits_for_person(&self, target: &Target) -> bool {
        let is_halted = self.pull(target).is_some_and(|pull| !pull.halted.is_empty());
        is_halted || self.lanes.get(target).is_some_and(|lane| lane.open.iter().any(|id| !self.can_move(*id)))
    }

    pub(super) fn pull_trouble(&self, target: &Target) -> Option<String> {
        let (branch, pull) = (&self.lanes.get(target)?.branch, self.pull(target)?);
        let is_halted = pull.phase == Phase::Working && !pull.halted.is_empty() && pull.page.is_some();
        let place = pull.page.as_ref().map_or(target.branch.to_string(), |page| page.url.clone());
        (is_halted || matches!(pull.phase, Phase::Stuck { .. }))
            .then(|| format!("{place}: {}", self.pull_reason(branch)))
    }

    pub(in crate::fleet) fn forge_troubles(&self) -> impl Iterator<Item = String> {
        let pulls = self.followed_pulls().filter_map(|(_, branch, _)| self.pull_trouble(&branch.target));
        let forges = self.repos().filter_map(|repo| {
            Some(format!("the forge of {} is not followed: {}", repo.name, repo.forge_trouble.as_ref()?))
        });
        forges.chain(self.failed_fetches()).chain(pulls)
    }
}
