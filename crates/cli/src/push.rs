//! Sending a checkout's commits to the hub.

use fleet_core::hash::CommitId;
use fleet_git::Repository;
use fleet_link::client::Client;
use fleet_link::transfer;
use fleet_proto::{PushPart, Repo, push_part};

use crate::failure::Failure;

pub(crate) struct Push<'a> {
    pub(crate) local: &'a Repository,
    pub(crate) repo: &'a Repo,
    pub(crate) branch: &'a str,
    pub(crate) tip: CommitId,
    /// Has the hub merge it if the branch has moved on.
    pub(crate) merge: bool,
}

impl Push<'_> {
    /// Returns how many of the commits were new to the branch.
    pub(crate) async fn send(&self, client: &Client) -> Result<u32, Failure> {
        let bases = self.local.known_to_hub(self.repo.tip.parse()?).await?;
        let mut bundle = tempfile::tempfile()?;
        self.local.bundle(&[self.tip], &bases, &mut bundle).await?;

        let (repo, branch) = (self.repo.name.clone(), self.branch.into());
        let header = push_part::Header { repo, branch, tip: self.tip.to_string(), merge: self.merge };
        let first = PushPart { header: Some(header), ..Default::default() };
        let parts = transfer::upload(first, tokio::fs::File::from_std(bundle), |data| PushPart {
            header: None,
            data,
        });
        Ok(client.fleet().push(parts).await?.into_inner().commits)
    }
}
