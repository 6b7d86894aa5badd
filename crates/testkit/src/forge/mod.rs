//! Forges with the one repository `acme/app`, and what people do on them.

mod ambush;
mod gitea;
mod github;

pub use ambush::Ambush;
pub use gitea::Gitea;
pub use github::GitHub;

/// The label that both forges have.
pub const LABEL: &str = "fleet";

/// Fleet's token is that of a third account, `robot`, which administers the repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Who {
    Writer,
    Outsider,
}

impl Who {
    fn login(self) -> &'static str {
        if self == Self::Writer { "acme" } else { "outsider" }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub branch: String,
    pub head: String,
    pub is_draft: bool,
    pub is_open: bool,
}

pub trait Forge {
    /// As `fleet forge login` takes it.
    fn kind(&self) -> &'static str;
    /// On its host's loopback.
    fn port(&self) -> u16;
    fn token(&self) -> &str;
    /// Where git reaches the repository as [`Who::Writer`].
    fn writers_url(&self) -> String;

    fn open_issue(&self, by: Who, title: &str, body: &str) -> u64;
    fn label(&self, issue: u64);
    fn comment(&self, by: Who, issue: u64, text: &str);
    /// Asks for a change, in a comment on the first line of a file.
    fn review(&self, by: Who, pull: u64, file: &str, text: &str);
    /// Has the check `ci` pass, or else fail with that output.
    fn report(&self, commit: &str, failure: Option<&str>);
    /// As one new commit.
    fn merge(&self, pull: u64);
    fn close(&self, pull: u64);

    /// Oldest first.
    fn pulls(&self) -> Vec<Pull>;
    /// Those that `robot` has written.
    fn comments(&self, issue: u64) -> Vec<String>;
}
