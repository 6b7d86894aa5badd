//! What someone who has just added a repository should know.

use fleet_core::autonomy::Autonomy;
use fleet_core::text::some_of;
use fleet_git::{Checkout, REMOTE};
use fleet_proto::Repo;

use crate::failure::Failure;
use crate::here::warn_of_unshared_changes;
use crate::output::{note, safe, warn};

/// A file that marks a kind of project, and the usual way to test that kind.
const USUAL_CHECKS: &[(&str, &str)] = &[
    ("pubspec.yaml", "flutter test"),
    ("gradlew", "./gradlew test"),
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("package.json", "npm ci && npm test"),
    ("pyproject.toml", "python3 -m pytest"),
    ("pom.xml", "mvn -q test"),
    ("Makefile", "make test"),
];

/// How the names end of files that a build needs and that people keep out of git.
const LOCAL_SETTINGS: &[&str] = &[
    ".env",
    ".jks",
    ".keystore",
    ".npmrc",
    "GoogleService-Info.plist",
    "google-services.json",
    "key.properties",
    "keystore.properties",
    "local.properties",
    "secrets.properties",
];

pub(super) fn what_leaves(repo: &Repo) -> String {
    match repo.autonomy.parse() {
        Ok(Autonomy::Push) => format!("From now on, {} is pushed to {}.", repo.trunk, repo.upstream()),
        Ok(Autonomy::Pr) => format!(
            "From now on, work starts from {} of {}, and goes there as pull requests.",
            repo.trunk,
            repo.upstream()
        ),
        _ => "Nothing is sent there.".into(),
    }
}

pub(super) async fn advise(repo: &Repo, checkout: &Checkout) -> Result<(), Failure> {
    let Repo { name, trunk, tip, .. } = repo;
    note(safe(&format!(
        "The hub has {name}, with {trunk} at {tip:.8}. `git pull {REMOTE} {trunk}` brings work home."
    )));
    if repo.autonomy.parse().is_ok_and(Autonomy::sends) {
        note(safe(&what_leaves(repo)));
    }
    warn_of_unshared_changes(checkout, repo).await?;

    warn_of_local_settings(checkout).await?;

    let folder = checkout.repository().path();
    let usual = USUAL_CHECKS.iter().find(|(file, _)| folder.join(file).exists());
    warn_of_no_check(repo, usual.map_or("CMD", |(_, check)| check));
    Ok(())
}

async fn warn_of_local_settings(checkout: &Checkout) -> Result<(), Failure> {
    let is_settings = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or_default();
        name.starts_with(".env") || LOCAL_SETTINGS.iter().any(|ending| name.ends_with(ending))
    };
    let files: Vec<_> = checkout.ignored().await?.into_iter().filter(is_settings).collect();
    if let Some(first) = files.first() {
        warn(safe(&format!(
            "git ignores {}, so workers will lack that. To give them one, run\n  fleet secret set NAME --file {first} --as {first}\n\
             and add `secrets = [\"NAME\"]` to .fleet/config.toml",
            some_of(files.iter().cloned(), files.len())
        )));
    }
    Ok(())
}

pub(super) fn warn_of_no_check(repo: &Repo, usual: &str) {
    if repo.check.is_none() {
        warn(format_args!(
            "it has no check, so any change will land. Set one:\n  fleet repo set {} --check '{usual}'",
            repo.name
        ));
    }
}
