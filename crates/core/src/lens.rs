//! Lenses: short checklists that go into a brief at their stage, some of them only if the change touches their subject.

use serde::{Deserialize, Serialize};

use crate::stage::{Aspect, Stage};
use crate::task::Task;

/// Where a repository keeps its own, each as `NAME.md`.
pub const FOLDER: &str = ".fleet/lenses";

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Lens {
    Architect,
    Implementer,
    Reviewer,
    Quality,
    Security,
    Docs,
    Devops,
}

const MANIFESTS: &str =
    "cargo.toml package.json go.mod pyproject requirements gemfile pom.xml gradle pubspec composer.json";

/// A lens, what calls for it in a path, and what does in an added line. They err towards applying it, which costs a few lines.
const SUBJECTS: &[(Lens, &[&str], &str)] = &[
    (
        Lens::Security,
        &[
            MANIFESTS,
            "auth login session token secret crypt permission admin upload api route handler controller sql androidmanifest",
        ],
        "password secret token cookie authoriz authentic crypt exec( eval( subprocess command::new innerhtml unsafe pickle deserializ sql cors chmod sudo",
    ),
    (
        Lens::Docs,
        &[".md .rst .adoc doc/ docs/ readme changelog .proto openapi swagger cli/ config settings"],
        "#[arg( add_argument( getenv environ process.env env::var deprecated",
    ),
    (
        Lens::Devops,
        &[
            MANIFESTS,
            "docker compose .github/ .gitlab-ci .ci/ ci/ jenkinsfile makefile .sh .tf .service .yml .yaml deploy migrat .lock",
        ],
        "",
    ),
];

impl Lens {
    pub fn built_in(self) -> &'static str {
        match self {
            Self::Architect => include_str!("lens/architect.md"),
            Self::Implementer => include_str!("lens/implementer.md"),
            Self::Reviewer => include_str!("lens/reviewer.md"),
            Self::Quality => include_str!("lens/quality.md"),
            Self::Security => include_str!("lens/security.md"),
            Self::Docs => include_str!("lens/docs.md"),
            Self::Devops => include_str!("lens/devops.md"),
        }
    }

    /// Those for the task's next session, each with what called for it if that isn't the stage alone.
    pub fn choose(task: &Task, paths: &[String], patch: &str) -> Vec<(Self, Option<String>)> {
        let (always, by_subject): (&[_], _) = match task.stage {
            Stage::Work if task.spec.review.is_some() => (&[Self::Implementer], false),
            Stage::Work | Stage::Gather => (&[], false),
            Stage::Plan | Stage::Split => (&[Self::Architect], false),
            Stage::Review { aspect: Aspect::Scope, .. } => (&[Self::Reviewer], false),
            Stage::Review { aspect: Aspect::Quality, .. } => (&[Self::Quality], true),
            Stage::Integration => (&[Self::Reviewer, Self::Architect], true),
        };
        let added =
            patch.lines().filter(|line| line.starts_with('+')).collect::<Vec<_>>().join("\n").to_lowercase();
        let called_for = |(lens, in_paths, in_lines): &(Self, &[&str], &str)| {
            let hints = || in_paths.iter().flat_map(|hints| hints.split(' '));
            let path = paths.iter().find(|path| hints().any(|hint| path.to_lowercase().contains(hint)));
            let word = || in_lines.split_whitespace().find(|word| added.contains(word));
            let why = path
                .map(|path| format!("it touches {path:?}"))
                .or_else(|| Some(format!("it adds {:?}", word()?)));
            Some((*lens, Some(why?)))
        };
        let by_subject = SUBJECTS.iter().filter(|_| by_subject).filter_map(called_for);
        always.iter().map(|lens| (*lens, None)).chain(by_subject).collect()
    }
}
