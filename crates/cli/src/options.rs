//! A task's options. `fleet run` and `fleet edit` take them as flags, and a plan takes them as keys.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use fleet_core::attempt::Artifact;
use fleet_core::limits;
use fleet_core::rejection::Rejection;
use fleet_core::written::{one_or_many, word};
use fleet_link::client::Client;
use fleet_link::{crypto, transfer};
use fleet_proto::SubmitRequest;
use serde::{Deserialize, Deserializer};

use crate::failure::Failure;
use crate::{parse, read};

// Those that only a new task takes. A doc comment would become the description of each command that has them.
#[derive(clap::Args, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    /// The repository to work on [default: the one that this command runs in]
    #[arg(long, value_name = "R")]
    pub(crate) repo: Option<String>,
    /// Work in an empty folder instead
    #[arg(long, conflicts_with = "repo")]
    pub(crate) no_repo: bool,
    /// Start from and land on this branch, which is made from trunk if it is new
    #[arg(long, value_name = "B", conflicts_with = "no_repo")]
    pub(crate) branch: Option<String>,
    /// Submit it only once: with a key that has been used, this gives the first task
    #[arg(long, value_name = "K")]
    pub(crate) key: Option<String>,
}

#[derive(clap::Args, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Options {
    /// Read the goal from a file
    #[arg(long, value_name = "F")]
    pub(crate) goal_file: Option<PathBuf>,
    /// A name to refer to the task by
    #[arg(long)]
    name: Option<String>,
    /// Start only once this task is done
    #[arg(long, value_name = "TASK")]
    #[serde(deserialize_with = "one_or_many")]
    after: Vec<String>,
    /// The role that its agent takes, from the repository or the fleet
    #[arg(long, value_name = "R")]
    role: Option<String>,
    /// claude, codex, gemini, opencode, goose, hermes, one that a worker has, or shell to run the goal as a script [default: the role's, or claude]
    #[arg(long, value_name = "E")]
    engine: Option<String>,
    /// The model for the engine to use
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Let it change only this file or folder, and run no other task there meanwhile
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "one_or_many")]
    turf: Vec<String>,
    /// A file of the repository that it is told to read first
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "one_or_many")]
    read: Vec<String>,
    /// A file from this machine to give it
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "one_or_many")]
    attach: Vec<String>,
    /// A command that the work must pass, besides the repository's check
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// Where its new tests go; its check must fail with only those changed, and pass with all
    #[arg(long, value_name = "PATH")]
    #[serde(deserialize_with = "one_or_many")]
    tests: Vec<String>,
    /// Have other agents review its result: whether it does what was asked, and then its quality
    #[arg(long)]
    review: bool,
    /// The same, by this role [default: `reviewer`, if there is one]
    #[arg(long, value_name = "ROLE")]
    review_by: Option<String>,
    /// Hold its result until you approve it
    #[arg(long)]
    gate: bool,
    /// Never run it again by itself, not even if its machine is lost
    #[arg(long)]
    at_most_once: bool,
    /// The highest starts first [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Run it only on this worker
    #[arg(long, value_name = "WORKER")]
    on: Option<String>,
    /// Run it only on a worker with this label, given as KEY or KEY=VALUE
    #[arg(long, value_name = "LABEL")]
    #[serde(deserialize_with = "one_or_many")]
    needs: Vec<String>,
    /// Keep the files that match
    #[arg(long, value_name = "GLOB")]
    #[serde(deserialize_with = "one_or_many")]
    artifact: Vec<String>,
    /// Install the APKs among the artifacts on this phone
    #[arg(long, value_name = "DEVICE")]
    #[serde(deserialize_with = "one_or_many")]
    install_on: Vec<String>,
    /// Then start the app there, and report a crash
    #[arg(long)]
    launch: bool,
    /// The same, and treat a crash as a failed check
    #[arg(long)]
    check_launch: bool,
    /// Give it this secret
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "one_or_many")]
    secret: Vec<String>,
    /// Stop it at this much, as in 5usd, 2M (tokens), 20runs or 5usd,2M
    #[arg(long, value_name = "B")]
    #[serde(deserialize_with = "word")]
    budget: Option<String>,
    /// How many tools one session may call
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// How long each attempt may take [default: 2h, after which an agent hands off]
    #[arg(long, value_name = "D", value_parser = parse::seconds)]
    #[serde(deserialize_with = "seconds")]
    timeout: Option<u32>,
    /// How often to try again after the engine fails [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// How often to send work back for a failed check or review, or a conflict, before asking you [default: 2]
    #[arg(long, value_name = "N")]
    fix_rounds: Option<u32>,
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    parse::seconds(&String::deserialize(from)?).map(Some).map_err(serde::de::Error::custom)
}

impl Options {
    /// The text of `--goal-file`, which is relative to `folder`.
    pub(crate) fn goal_from_file(&self, folder: &Path) -> Result<Option<String>, Failure> {
        let Some(file) = &self.goal_file else { return Ok(None) };
        let file = if file == Path::new(read::STDIN) { file.clone() } else { folder.join(file) };
        let goal = read::file(&file, "the goal", limits::TEXT_BYTES)?;
        Rejection::check_text("the goal", &goal)?;
        Ok(Some(goal))
    }

    /// Files to attach are relative to `folder`, and are noted in `uploads`.
    pub(crate) fn into_request(
        self,
        goal: String,
        folder: &Path,
        uploads: &mut Uploads,
    ) -> Result<SubmitRequest, Failure> {
        Ok(SubmitRequest {
            goal,
            repo: None,
            branch: None,
            key: None,
            continues: None,
            secrets: self.secret,
            budget: self.budget,
            max_turns: self.max_turns,
            at_most_once: self.at_most_once,
            attachments: uploads.add_all(&self.attach, folder)?,
            review: self.review,
            review_by: self.review_by,
            tests: self.tests,
            name: self.name,
            after: self.after,
            role: self.role,
            engine: self.engine,
            model: self.model,
            turf: self.turf,
            read: self.read,
            check: self.check,
            gate: self.gate,
            priority: self.priority,
            on: self.on,
            needs: self.needs,
            artifacts: self.artifact,
            install_on: self.install_on,
            launch: self.launch,
            check_launch: self.check_launch,
            timeout_seconds: self.timeout,
            retries: self.retries,
            fix_rounds: self.fix_rounds,
        })
    }
}

/// The files that requests name. Each is read and sent once, however many name it.
#[derive(Default)]
pub(crate) struct Uploads(HashMap<PathBuf, Artifact>);

impl Uploads {
    pub(crate) fn add_all(
        &mut self,
        files: &[String],
        folder: &Path,
    ) -> Result<Vec<fleet_proto::Artifact>, Failure> {
        files.iter().map(|file| self.add(folder.join(file))).collect()
    }

    fn add(&mut self, path: PathBuf) -> Result<fleet_proto::Artifact, Failure> {
        if !self.0.contains_key(&path) {
            self.0.insert(path.clone(), measure(&path)?);
        }
        Ok(transfer::describe(&self.0[&path]))
    }

    pub(crate) async fn send(&self, client: &Client) -> Result<(), Failure> {
        for (path, artifact) in &self.0 {
            transfer::put_blob(client, artifact, path).await?;
        }
        Ok(())
    }
}

/// A file as the controller knows it.
pub(crate) fn measure(path: &Path) -> Result<Artifact, Failure> {
    let file = fs_err::File::open(path)?;
    let facts = file.metadata()?;
    if !facts.is_file() {
        return Err(
            Failure::new(format!("{} is not a plain file", path.display())).hint("name files one by one")
        );
    }
    if facts.len() > limits::ARTIFACT_BYTES {
        return Err(Rejection::TooLarge { what: "the file", limit: limits::ARTIFACT_BYTES }.into());
    }
    let (digest, size) = crypto::copy_hashing(file, io::sink())?;
    Ok(Artifact { name: path.file_name().unwrap_or_default().to_string_lossy().into(), digest, size })
}
