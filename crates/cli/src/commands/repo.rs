//! `fleet repo`

use std::path::{Path, PathBuf};

use clap::ArgGroup;
use fleet_core::autonomy::Autonomy;
use fleet_core::hash::CommitId;
use fleet_core::name::Name;
use fleet_core::text::some_of;
use fleet_git::{Checkout, REMOTE};
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_link::transfer;
use fleet_proto::{
    AddRepoPart, CloneRepoRequest, NameRequest, Repo, SetAutonomyRequest, SetCheckRequest, add_repo_part,
};

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, WAITING, note, print_as, print_json, safe, table, warn};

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

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Copy a checkout's current branch to the hub as trunk and add the git remote `fleet`, or follow a URL
    Add {
        #[arg(value_name = "PATH|URL")]
        path: PathBuf,
        /// What to call it [default: its folder's name]
        #[arg(long)]
        name: Option<Name>,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the repositories on the hub
    List,
    /// Change a repository's check, autonomy, upstream or backlog
    #[command(group = ArgGroup::new("change").required(true).multiple(true).args(["check", "autonomy", "upstream", "backlog"]))]
    Set {
        name: String,
        #[command(flatten)]
        settings: Settings,
        /// Where the controller fetches it from and pushes it to
        #[arg(long, value_name = "URL")]
        upstream: Option<String>,
        /// With pr, make a request of each issue that a writer gives this label; an empty one ends that
        #[arg(long, value_name = "LABEL")]
        backlog: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// The command that every change must pass before it lands; an empty one removes it
    #[arg(long, value_name = "CMD")]
    pub(super) check: Option<String>,
    /// gated: you approve each landing; land: work stays on the hub; pr: each piece of work becomes a pull request; push: trunk is pushed upstream (a new repository has land)
    #[arg(long, value_name = "LEVEL")]
    pub(super) autonomy: Option<Autonomy>,
}

impl Settings {
    fn level(&self) -> Option<String> {
        self.autonomy.map(|level| level.to_string())
    }
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let home = Home::from_env()?;
    let client = operator::connect_from(&home).await?;
    match command {
        Command::Add { path, name, settings } if is_url(&path) => {
            let repo = follow(&client, &path.to_string_lossy(), name, settings).await?;
            json.then(|| print_json(&repo)).transpose()?;
        }
        Command::Add { path, name, settings } => {
            let checkout = Checkout::containing(&path).await?;
            let repo = add(&client, &home, &checkout, name, settings).await?;
            advise(&repo, &checkout).await?;
            json.then(|| print_json(&repo)).transpose()?;
        }
        Command::List => {
            print_as(json, &client.fleet().status(()).await?.into_inner().repos, |repos| list("", repos))?
        }
        Command::Set { name, settings, upstream, backlog } => {
            let upstream = upstream
                .map(|url| std::fs::canonicalize(&url).map_or(url, |path| path.display().to_string()));
            let repo = client.fleet().get_repo(NameRequest { name }).await?.into_inner();
            print_as(json, &set(&client, repo, settings, upstream, backlog).await?, |repo| {
                list("", std::slice::from_ref(repo))
            })?;
        }
    }
    Ok(())
}

async fn set(
    client: &Client,
    mut repo: Repo,
    settings: Settings,
    upstream: Option<String>,
    backlog: Option<String>,
) -> Result<Repo, Failure> {
    if settings.autonomy.is_some() || upstream.is_some() || backlog.is_some() {
        let request = SetAutonomyRequest { repo: repo.name, level: settings.level(), upstream, backlog };
        repo = client.fleet().set_autonomy(request).await?.into_inner();
    }
    if let check @ Some(_) = settings.check {
        repo = client.fleet().set_check(SetCheckRequest { repo: repo.name, check }).await?.into_inner();
    }
    Ok(repo)
}

fn is_url(path: &Path) -> bool {
    !path.exists() && path.to_string_lossy().contains(':')
}

async fn follow(client: &Client, url: &str, name: Option<Name>, settings: Settings) -> Result<Repo, Failure> {
    let last = url.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    let name = name.unwrap_or_else(|| Name::like(last.trim_end_matches(".git"))).to_string();
    let repo = client
        .fleet()
        .clone_repo(CloneRepoRequest {
            name,
            url: url.into(),
            autonomy: settings.level(),
            check: settings.check,
        })
        .await?
        .into_inner();

    let Repo { name, trunk, tip, .. } = &repo;
    note(safe(&format!(
        "The hub has {name}, with {trunk} at {tip:.8}, and merges what is new upstream before new work starts.\n\
         {} To bring work home, run `fleet repo add . --name {name}` in a clone.",
        what_leaves(&repo)
    )));
    warn_of_no_check(&repo, "CMD");
    Ok(repo)
}

/// If the hub already has this very repository, only the remote is added.
pub(super) async fn add(
    client: &Client,
    home: &Home,
    checkout: &Checkout,
    name: Option<Name>,
    settings: Settings,
) -> Result<Repo, Failure> {
    let linked = checkout.hub_name().await?.and_then(|name| name.parse().ok());
    let folder = checkout.repository().path().file_name().unwrap_or_default().to_string_lossy();
    let name = name.or(linked).unwrap_or_else(|| Name::like(&folder));
    let (trunk, head) = starting_point(checkout).await?;

    let repo = match client.fleet().get_repo(NameRequest { name: name.to_string() }).await {
        Ok(repo) => relink(client, checkout, repo.into_inner(), settings).await?,
        Err(status) if status.code() == tonic::Code::NotFound => {
            let (name, tip) = (name.to_string(), head.map(|head| head.to_string()).unwrap_or_default());
            let (origin, own) =
                (checkout.origin().await?, checkout.repository().path().display().to_string());
            let (has_upstream, origin, autonomy) =
                (checkout.upstream().await?.is_some(), origin.or(Some(own)), settings.level());
            let header = add_repo_part::Header {
                name,
                trunk,
                tip,
                check: settings.check,
                origin,
                has_upstream,
                autonomy,
            };
            let repo = upload(client, checkout, head, header).await?;
            if let Some(head) = head {
                checkout.repository().set_ref(&format!("refs/remotes/{REMOTE}/{}", repo.trunk), head).await?;
            }
            repo
        }
        Err(status) => return Err(status.into()),
    };

    link(checkout, name.as_str(), home).await?;
    Ok(repo)
}

/// Adds the remote `fleet`.
pub(super) async fn link(checkout: &Checkout, name: &str, home: &Home) -> Result<(), Failure> {
    let program = std::env::current_exe()?;
    let helper = [&program.to_string_lossy(), "internal", "remote-helper", &home.path().to_string_lossy()];
    Ok(checkout.add_remote(name, &helper).await?)
}

async fn starting_point(checkout: &Checkout) -> Result<(String, Option<CommitId>), Failure> {
    let refuse = |problem: &str, hint| {
        Failure::new(format!("{} {problem}", checkout.repository().path().display())).hint(hint)
    };
    if checkout.is_sha256().await? {
        return Err(refuse(
            "names its objects by SHA-256",
            "Fleet takes only repositories in git's default format",
        ));
    }
    if checkout.is_shallow().await? {
        return Err(refuse("is a shallow clone", "complete it with `git fetch --unshallow`"));
    }
    let branch = checkout.branch().await?;
    let branch =
        branch.ok_or_else(|| refuse("is not on a branch", "switch to the one that work should land on"))?;
    Ok((branch, checkout.repository().resolve("HEAD").await?))
}

async fn upload(
    client: &Client,
    checkout: &Checkout,
    head: Option<CommitId>,
    header: add_repo_part::Header,
) -> Result<Repo, Failure> {
    let mut bundle = tempfile::tempfile()?;
    if let Some(head) = head {
        checkout.repository().bundle(&[head], &[], &mut bundle).await?;
    }
    let first = AddRepoPart { header: Some(header), ..Default::default() };
    let parts =
        transfer::upload(first, tokio::fs::File::from_std(bundle), |data| AddRepoPart { header: None, data });
    Ok(client.fleet().add_repo(parts).await?.into_inner())
}

async fn relink(
    client: &Client,
    checkout: &Checkout,
    repo: Repo,
    settings: Settings,
) -> Result<Repo, Failure> {
    let is_linked = checkout.hub_name().await?.as_ref() == Some(&repo.name);
    let is_clone = repo.upstream.is_some() && repo.upstream == checkout.origin().await?;
    if !is_linked && !is_clone && checkout.repository().resolve(&repo.tip).await?.is_none() {
        let message =
            format!("a repository is already named {:?}, and this one lacks its latest commit", repo.name);
        return Err(Failure::new(message).hint(format!(
            "choose another name with --name. If it is the same repository, say so first with \
             `git remote add {REMOTE} {REMOTE}::{}`",
            repo.name
        )));
    }
    let lacks_upstream = repo.upstream.is_none() && settings.autonomy.is_some_and(Autonomy::sends);
    set(client, repo, settings, checkout.upstream().await?.filter(|_| lacks_upstream), None).await
}

fn what_leaves(repo: &Repo) -> String {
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

async fn advise(repo: &Repo, checkout: &Checkout) -> Result<(), Failure> {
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

fn warn_of_no_check(repo: &Repo, usual: &str) {
    if repo.check.is_none() {
        warn(format_args!(
            "it has no check, so any change will land. Set one:\n  fleet repo set {} --check '{usual}'",
            repo.name
        ));
    }
}

pub(crate) async fn warn_of_unshared_changes(checkout: &Checkout, repo: &Repo) -> Result<(), Failure> {
    let Some(head) = checkout.repository().resolve("HEAD").await? else { return Ok(()) };
    let (remote, ahead, lacker) = match repo.autonomy.parse() {
        Ok(Autonomy::Pr) => {
            let theirs =
                checkout.repository().resolve(&format!("refs/remotes/origin/{}", repo.trunk)).await?;
            ("origin", checkout.repository().count(theirs.or(Some(head)), head).await?.into(), "upstream")
        }
        _ => (REMOTE, checkout.commits_ahead_of(head, &repo.trunk, repo.tip.parse()?).await?, "the hub"),
    };
    if ahead > 0 {
        let commits = if ahead == 1 { "a commit".into() } else { format!("{ahead} commits") };
        warn(format_args!(
            "this checkout has {commits} that {lacker} lacks, which agents won't see until `git push {remote} HEAD:{}`",
            repo.trunk
        ));
    }
    if checkout.has_uncommitted_changes().await? {
        warn("this checkout has uncommitted changes, which agents won't see");
    }
    Ok(())
}

pub(super) fn list(indent: &str, repos: &[Repo]) -> String {
    let rows = repos.iter().map(|repo| {
        let check = repo.check.as_ref().map(|check| Cell::plain(format_args!("check: {check}")));
        [
            Cell::new(BOLD, &repo.name),
            Cell::plain(&repo.trunk),
            Cell::new(DIM, format_args!("{:.8}", repo.tip)),
            Cell::plain(match repo.autonomy.parse() {
                Ok(Autonomy::Gated) => "gated".into(),
                Ok(Autonomy::Pr) => {
                    let backlog: String =
                        repo.backlog.iter().map(|label| format!(", and issues labelled {label}")).collect();
                    format!("pull requests to {}{backlog}", repo.upstream())
                }
                Ok(Autonomy::Push) => format!("pushed to {}", repo.upstream()),
                _ => String::new(),
            }),
            check.unwrap_or_else(|| Cell::new(WAITING, "no check: any change lands")),
        ]
    });
    table(indent, rows)
}
