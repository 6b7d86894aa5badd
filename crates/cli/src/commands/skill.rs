//! `fleet skill`

use std::path::{Path, PathBuf};

use fleet_core::limits;
use fleet_core::name::Name;
use fleet_core::path::RepoPath;
use fleet_core::rejection::Rejection;
use fleet_core::skill::FILE;
use fleet_core::text::headline;
use fleet_proto::{AddSkillRequest, NameRequest, Skill, SkillFile, TrustSkillRequest};
use walkdir::WalkDir;
use walkdir::os::unix::PermissionsExt;

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, WAITING, indent, note, print_as, safe, section, table, warn};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the skills that the fleet keeps; a repository's own are in its .fleet/skills
    List,
    /// Add or replace a skill, from a folder with a SKILL.md or from a git repository
    Add(AddArgs),
    /// Print a skill's files
    Show { name: String },
    /// Let sessions use a skill from outside, as it now is
    Trust {
        name: String,
        /// Only if its hash starts with this
        hash: Option<String>,
    },
    /// Remove a skill
    Remove { name: String },
}

#[derive(clap::Args)]
pub(crate) struct AddArgs {
    /// A folder, or the URL of a repository; one from a URL is unused until you trust it
    #[arg(value_name = "FOLDER|URL")]
    source: String,
    /// The skill's folder within that
    #[arg(long)]
    path: Option<RepoPath>,
    /// Give it only to this role
    #[arg(long, value_name = "R")]
    role: Option<String>,
    /// Give it only to this repository's tasks
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Give it only to tasks whose turf has this stack, such as rust or flutter, or `any` [default: as its name or file says]
    #[arg(long = "stack", value_name = "STACK")]
    stacks: Vec<String>,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    let row = |skill: &Skill| list(std::slice::from_ref(skill));
    match command {
        Command::List => {
            print_as(json, &fleet.list_skills(()).await?.into_inner().skills, |skills| list(skills))?
        }
        Command::Add(args) => {
            let skill = fleet.add_skill(gather(args).await?).await?.into_inner();
            print_as(json, &skill, row)?;
            if let Some(role) = &skill.role
                && !fleet.list_roles(()).await?.get_ref().roles.iter().any(|it| it.name == *role)
            {
                warn(format_args!(
                    "no role is named {role:?}, so no agent is offered it yet; see `fleet role list`"
                ));
            }
            if !skill.stacks.is_empty() {
                note(format_args!(
                    "It is only for tasks with {}; `--stack any` is for all.",
                    skill.stacks.join(" or ")
                ));
            }
            if let Skill { trusted: false, name, sha256, .. } = skill {
                note(format_args!(
                    "Agents would do as it says. Read it with `fleet skill show {name}`, then `fleet skill trust {name} {sha256:.12}`."
                ));
            }
        }
        Command::Show { name } => {
            let skill = fleet.get_skill(NameRequest { name }).await?.into_inner();
            print_as(json, &skill, |skill| {
                row(skill) + &skill.files.iter().map(contents).collect::<String>()
            })?;
        }
        Command::Trust { name, hash } => {
            let request = TrustSkillRequest { name, sha256: hash.unwrap_or_default() };
            print_as(json, fleet.trust_skill(request).await?.get_ref(), row)?;
        }
        Command::Remove { name } => {
            fleet.remove_skill(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

async fn gather(AddArgs { source, path, role, repo, stacks }: AddArgs) -> Result<AddSkillRequest, Failure> {
    let (scratch, mut origin) = (tempfile::tempdir()?, None);
    let root = if Path::new(&source).exists() || !source.contains(':') {
        fs_err::canonicalize(&source)?
    } else {
        let name = source
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default()
            .trim_end_matches(".git");
        let clone = fs_err::canonicalize(scratch.path())?.join(Name::like(name).as_str());
        let commit = fleet_git::clone_tip(&source, &clone).await?;
        origin = Some(format!("{} at {commit:.12}", fleet_git::without_login(&source)));
        clone
    };

    let named = fs_err::canonicalize(root.join(path.as_ref().map_or(".", RepoPath::as_str)))?;
    let folder = if named.ends_with(FILE) { named.with_file_name("") } else { named };
    if origin.is_some() && !folder.starts_with(&root) {
        return Err(Failure::new("that path is a link that leads out of the repository"));
    }
    if !folder.join(FILE).is_file() {
        return Err(Failure::new(format!("there is no {FILE} at the top of that"))
            .hint("name the skill's own folder with --path"));
    }
    let name = folder.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(AddSkillRequest { files: read_files(&folder)?, folder: name, role, repo, stacks, origin })
}

/// A link is refused, since it could lead to any of this machine's files.
fn read_files(folder: &Path) -> Result<Vec<SkillFile>, Failure> {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let (facts, file) =
            entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))).map_err(Failure::new)?;
        let path: PathBuf = file.strip_prefix(folder).unwrap_or(&file).into();
        if facts.is_dir() {
            continue;
        }
        if !facts.is_file() {
            return Err(Failure::new(format!("{} is not a plain file", path.display())));
        }
        bytes += facts.len() + 512;
        if bytes > limits::SKILL_BYTES {
            return Err(Rejection::TooLarge { what: "the skill", limit: limits::SKILL_BYTES }.into());
        }
        let executable = facts.permissions().mode() & 0o100 != 0;
        files.push(SkillFile {
            path: path.to_string_lossy().into(),
            data: fs_err::read(file)?.into(),
            executable,
        });
    }
    Ok(files)
}

fn list(skills: &[Skill]) -> String {
    let row = |skill: &Skill| {
        let limits = [
            skill.role.as_ref().map(|it| format!("role {it}")),
            skill.repo.as_ref().map(|it| format!("repo {it}")),
        ];
        let stacks = Some(skill.stacks.join(" or ")).filter(|stacks| !stacks.is_empty());
        let scope =
            limits.into_iter().chain([stacks]).flatten().reduce(|one, other| format!("{one}, {other}"));
        [
            Cell::new(BOLD, &skill.name),
            Cell::new(DIM, format_args!("{:.12}", skill.sha256)),
            Cell::new(WAITING, if skill.trusted { "" } else { "untrusted" }),
            Cell::plain(scope.as_deref().unwrap_or("every task")),
            Cell::new(DIM, headline(&skill.description)),
        ]
    };
    table("", skills.iter().map(row))
}

/// What a terminal would hide is spelled out, since this is read in order to trust it.
fn contents(file: &SkillFile) -> String {
    let spell = |c: char| {
        if matches!(c, '\n' | '\t' | '\'' | '"' | '\\') {
            c.to_string()
        } else {
            c.escape_debug().to_string()
        }
    };
    let is_binary = file.data.contains(&0) && !file.executable;
    let text = if is_binary { "(it isn't text)".into() } else { String::from_utf8_lossy(&file.data) };
    let text: String = text.replace("\r\n", "\n").chars().map(spell).collect();
    let heading = format!("{}{}", safe(&file.path), if file.executable { " (a program)" } else { "" });
    format!("\n{}", section(&heading, &indent(&text)).unwrap_or_default())
}
