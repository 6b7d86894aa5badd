//! Which packages make up each tool.

use std::path::Path;

use anyhow::Result;

use super::debian::{self, BACKPORTS, NEXT_RELEASE, RELEASE};
use super::{conda, npm, pip};
use crate::Agent;

pub(super) const NATS_SERVER: Recipe = Recipe {
    name: "nats-server",
    program: "usr/sbin/nats-server",
    sources: &[Source::Debian { suite: RELEASE, packages: &["nats-server"], under: "" }],
};

pub(super) const NEWER_NATS_SERVER: Recipe = Recipe {
    name: "newer-nats",
    sources: &[Source::Debian { suite: NEXT_RELEASE, packages: &["nats-server"], under: "" }],
    ..NATS_SERVER
};

pub(super) const PROMETHEUS: Recipe = Recipe {
    name: "prometheus",
    program: "usr/bin/prometheus",
    sources: &[Source::Debian { suite: RELEASE, packages: &["prometheus"], under: "" }],
};

pub(super) const ADBD: Recipe = Recipe {
    name: "adbd",
    program: "usr/lib/android-sdk/platform-tools/adbd",
    sources: &[
        Source::Debian {
            suite: BACKPORTS,
            packages: &[
                "adb",
                "adbd",
                "android-libbase",
                "android-libziparchive",
                "android-libboringssl",
                "android-libcutils",
                "android-liblog",
            ],
            under: "",
        },
        Source::Debian {
            suite: RELEASE,
            packages: &["libbrotli1", "libbsd0", "libprotobuf32", "libusb-1.0-0", "mksh", "toybox"],
            under: "",
        },
        // Kept apart because it links to older versions of the same libraries.
        Source::Debian { suite: RELEASE, packages: AAPT, under: "aapt" },
    ],
};

pub(super) const APK_TOOLS: Recipe = Recipe {
    name: "apk-tools",
    program: "usr/bin/aapt",
    sources: &[
        Source::Debian { suite: RELEASE, packages: AAPT, under: "" },
        Source::Debian {
            suite: RELEASE,
            packages: &[
                "android-framework-res",
                "apksigner",
                "libantlr3-runtime-java",
                "libapksig-java",
                "libguava-java",
                "libjcommander-java",
                "libsmali-java",
                "libzopfli1",
                "zipalign",
            ],
            under: "",
        },
    ],
};

pub(super) fn agent(agent: Agent) -> Recipe {
    let (name, program, sources): (_, _, &[_]) = match agent {
        Agent::Claude => ("claude", "claude", &[Source::Npm("@anthropic-ai/claude-code-PLATFORM@2.1.358")]),
        Agent::Codex => ("codex", CODEX, &[Source::Npm("@openai/codex@0.177.4-PLATFORM")]),
        Agent::Gemini => ("gemini", "bundle/gemini.js", &[Source::Npm("@google/gemini-cli@0.72.0")]),
        Agent::OpenCode => ("opencode", "bin/opencode", &[Source::Npm("opencode-PLATFORM@1.19.5")]),
        Agent::Goose => ("goose", "bin/goose", &[Source::Npm("@aaif/goose-binary-PLATFORM@0.20.2")]),
        Agent::Hermes => ("hermes", "bin/hermes", &[Source::Pip("hermes-agent[acp,mcp]==0.19.0")]),
    };
    Recipe { name, program, sources }
}

const CODEX: &str = if cfg!(target_arch = "aarch64") {
    "vendor/aarch64-unknown-linux-musl/bin/codex"
} else {
    "vendor/x86_64-unknown-linux-musl/bin/codex"
};

pub(super) const GIT_LFS: Recipe = Recipe {
    name: "git-lfs",
    program: "usr/bin/git-lfs",
    sources: &[Source::Debian { suite: RELEASE, packages: &["git-lfs"], under: "" }],
};

pub(super) const GITEA: Recipe =
    Recipe { name: "gitea", program: "bin/gitea", sources: &[Source::Conda { package: "gitea" }] };

pub(super) const GITHUB_API: Recipe = Recipe {
    name: "github-api",
    program: "generated/api.github.com.json",
    sources: &[Source::NpmFile {
        package: "@octokit/openapi@24.0.0",
        file: "package/generated/api.github.com.json",
    }],
};

pub(super) const TEMPORAL: Recipe = Recipe {
    name: "temporal",
    program: "bin/temporal",
    sources: &[Source::Conda { package: "temporalio-cli" }],
};

pub(super) const TEMPORAL_SDK: Recipe =
    Recipe { name: "temporal-sdk", program: "bin/python", sources: &[Source::Pip("temporalio==1.39.0")] };

pub(super) const NOMAD: Recipe =
    Recipe { name: "nomad", program: "bin/nomad", sources: &[Source::Conda { package: "nomad" }] };

pub(super) const GRPCURL: Recipe =
    Recipe { name: "grpcurl", program: "bin/grpcurl", sources: &[Source::Conda { package: "grpcurl" }] };

/// `aapt` and those of its libraries that a minimal Debian lacks.
const AAPT: &[&str] = &[
    "aapt",
    "android-libaapt",
    "android-libandroidfw",
    "android-libbacktrace",
    "android-libbase",
    "android-libcutils",
    "android-liblog",
    "android-libutils",
    "android-libziparchive",
    "libbsd0",
    "libexpat1",
    "libpng16-16",
    "p7zip-full",
];

/// How to fill one tool's folder.
pub(super) struct Recipe {
    pub name: &'static str,
    /// Where the main program ends up, relative to the folder.
    pub program: &'static str,
    sources: &'static [Source],
}

#[derive(Debug)]
enum Source {
    Debian { suite: &'static str, packages: &'static [&'static str], under: &'static str },
    Npm(&'static str),
    NpmFile { package: &'static str, file: &'static str },
    Pip(&'static str),
    Conda { package: &'static str },
}

impl Recipe {
    /// Text that changes whenever the recipe would fetch something else.
    pub fn stamp(&self) -> String {
        format!("{:#?}\n", self.sources)
    }

    pub fn unpack_into(&self, folder: &Path) -> Result<()> {
        self.sources.iter().try_for_each(|source| match *source {
            Source::Debian { suite, packages, under } => debian::unpack(suite, packages, &folder.join(under)),
            Source::Npm(package) => npm::unpack(package, None, folder),
            Source::NpmFile { package, file } => npm::unpack(package, Some(file), folder),
            Source::Pip(requirement) => pip::unpack(requirement, folder),
            Source::Conda { package } => conda::unpack(package, folder),
        })
    }
}
