//! What a test may need from the machine, and whether the machine has it.

use std::env;

use anyhow::{Context, Result};

use crate::tools::Tool;
use crate::{Agent, network};

/// A program or privilege that not every machine has. See [`require!`](crate::require).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// [`Tool::NatsServer`].
    NatsServer,
    /// [`Tool::NewerNatsServer`].
    NewerNatsServer,
    /// [`Tool::Prometheus`].
    Prometheus,
    /// [`Tool::Adbd`], for a [`Phone`](crate::Phone).
    Adbd,
    /// [`Tool::ApkTools`] and Java, for everything in [`apk`](crate::apk).
    ApkTools,
    /// [`Tool::Agent`].
    Agent(Agent),
    /// [`Tool::Grpcurl`].
    Grpcurl,
    /// [`Tool::GitLfs`].
    GitLfs,
    /// [`Tool::Gitea`].
    Gitea,
    /// [`Tool::GitHubApi`].
    GitHubApi,
    /// A program in `/usr/bin`.
    Installed(&'static str),
    /// Linux, root and iproute2, for a [`Network`](crate::Network).
    Namespaces,
}

impl Need {
    /// Succeeds if the need is met, and otherwise says what is missing.
    pub fn check(self) -> Result<()> {
        let tool = match self {
            Self::NatsServer => Tool::NatsServer,
            Self::NewerNatsServer => Tool::NewerNatsServer,
            Self::Prometheus => Tool::Prometheus,
            Self::Adbd => Tool::Adbd,
            Self::ApkTools => Tool::ApkTools,
            Self::Agent(agent) => Tool::Agent(agent),
            Self::Grpcurl => Tool::Grpcurl,
            Self::GitLfs => Tool::GitLfs,
            Self::Gitea => Tool::Gitea,
            Self::GitHubApi => Tool::GitHubApi,
            Self::Installed(program) => {
                return which::which_in(program, Some("/usr/bin"), "/")
                    .map(drop)
                    .with_context(|| format!("{program} is not installed"));
            }
            Self::Namespaces => return network::probe().context("network namespaces are unavailable"),
        };
        tool.locate().map(drop)
    }
}

/// Whether `CI=true`, which turns anything missing into a failure.
pub fn in_ci() -> bool {
    env::var_os("CI").is_some_and(|value| value == "true")
}
