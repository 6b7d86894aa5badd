//! What a test may need from the machine, and whether the machine has it.

use std::env;

use anyhow::{Context, Result};

use crate::network;
use crate::tools::Tool;

/// A program or privilege that not every machine has. See [`require!`](crate::require).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Tool(Tool),
    /// A program in `/usr/bin`.
    Installed(&'static str),
    /// Linux, root and iproute2, for a [`Network`](crate::Network).
    Namespaces,
}

impl Need {
    /// Succeeds if the need is met, and otherwise says what is missing.
    pub fn check(self) -> Result<()> {
        match self {
            Self::Tool(tool) => tool.locate().map(drop),
            Self::Installed(program) => which::which_in(program, Some("/usr/bin"), "/")
                .map(drop)
                .with_context(|| format!("{program} is not installed")),
            Self::Namespaces => network::probe().context("network namespaces are unavailable"),
        }
    }
}

impl From<Tool> for Need {
    fn from(tool: Tool) -> Self {
        Self::Tool(tool)
    }
}

/// Whether `CI=true`, which turns anything missing into a failure.
pub fn in_ci() -> bool {
    env::var_os("CI").is_some_and(|value| value == "true")
}
