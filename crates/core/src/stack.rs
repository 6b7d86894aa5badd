//! Which languages and frameworks a task works with, going by the manifests in its turf.

use std::collections::{BTreeMap, BTreeSet};

use crate::path::RepoPath;

/// Each stack, and the first manifest that shows it.
pub type Stacks = BTreeMap<&'static str, String>;

/// A stack, how the names of its manifests end, and what one must say.
const SIGNS: &[(&str, &str, &str)] = &[
    ("android", "AndroidManifest.xml", ""),
    ("android", "build.gradle build.gradle.kts", "android"),
    ("cpp", "CMakeLists.txt meson.build", ""),
    ("dart", "pubspec.yaml", ""),
    ("django", PYTHON, "django"),
    ("docker", "Dockerfile compose.yaml compose.yml", ""),
    ("dotnet", ".csproj .fsproj", ""),
    ("elixir", "mix.exs", ""),
    ("fastapi", PYTHON, "fastapi"),
    ("flask", PYTHON, "flask"),
    ("flutter", "pubspec.yaml", "flutter"),
    ("go", "go.mod", ""),
    ("hugo", "hugo.toml hugo.yaml", ""),
    ("java", "pom.xml build.gradle build.gradle.kts", ""),
    ("kotlin", "pom.xml build.gradle build.gradle.kts", "kotlin"),
    ("nextjs", "package.json", "\"next\""),
    ("node", "package.json", ""),
    ("php", "composer.json", ""),
    ("python", PYTHON, ""),
    ("rails", "Gemfile", "rails"),
    ("react", "package.json", "\"react\""),
    ("ruby", "Gemfile", ""),
    ("rust", "Cargo.toml", ""),
    ("svelte", "package.json", "\"svelte\""),
    ("swift", "Package.swift", ""),
    ("terraform", ".tf", ""),
    ("typescript", "tsconfig.json", ""),
    ("vue", "package.json", "\"vue\""),
];
const PYTHON: &str = "pyproject.toml requirements.txt setup.py Pipfile";

pub(crate) fn is_known(word: &str) -> bool {
    SIGNS.iter().any(|(stack, ..)| *stack == word)
}

pub(crate) fn names() -> Vec<&'static str> {
    BTreeSet::from_iter(SIGNS.iter().map(|(stack, ..)| *stack)).into_iter().collect()
}

fn signs_of(file: &str) -> impl Iterator<Item = &(&'static str, &'static str, &'static str)> {
    SIGNS.iter().filter(move |(_, endings, _)| endings.split(' ').any(|ending| file.ends_with(ending)))
}

/// Those of a repository's files that lie in the turf, or in a folder above it.
pub fn manifests<'a>(files: impl Iterator<Item = &'a str>, turf: &[RepoPath]) -> BTreeSet<&'a str> {
    let all: Vec<_> = files.filter(|file| signs_of(file).next().is_some()).collect();

    let of_part = |part: &RepoPath| {
        let is_near =
            |file: &&str| part.holds(file) || part.ancestors().any(|folder| folder == folder_of(file));
        all.iter().copied().filter(is_near).collect::<Vec<_>>()
    };
    if turf.is_empty() { all.iter().copied().collect() } else { turf.iter().flat_map(of_part).collect() }
}

fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// Whether what it says may show more than its name does.
pub fn is_worth_reading(manifest: &str) -> bool {
    signs_of(manifest).any(|(.., words)| !words.is_empty())
}

pub fn note(found: &mut Stacks, manifest: &str, text: &str) {
    let text = text.to_lowercase();
    for (stack, ..) in signs_of(manifest).filter(|(.., words)| text.contains(words)) {
        found.entry(stack).or_insert_with(|| manifest.into());
    }
}
