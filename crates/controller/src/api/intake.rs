//! Turns the options of a request into the core's types: names parsed, roles looked up and long text set aside.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;
use std::sync::Arc;

use fleet_core::Malformed;
use fleet_core::attempt::Artifact;
use fleet_core::delivery::Launch;
use fleet_core::hash::Digest;
use fleet_core::name::Name;
use fleet_core::plan::Draft;
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::role::Role;

use fleet_core::spec::{Goal, Options, TaskSpec};
use fleet_core::stage::Reviewer;
use fleet_core::text::{Text, headline};
use fleet_core::trace::Trace;
use fleet_link::crypto::sha256;
use fleet_link::transfer;
use fleet_proto as pb;
use jiff::SignedDuration;

use super::Api;
use crate::Error;

/// Nothing that it has taken in is on disk until [`Self::store`].
pub(super) struct Intake<'a> {
    api: &'a Api,
    roles: HashMap<(Option<Name>, String), Arc<Role>>,
    absent_roles: HashSet<(Option<Name>, &'static str)>,
    known_secrets: HashSet<Name>,
    long_texts: HashMap<Digest, String>,
    attachments: Vec<Digest>,
}

impl<'a> Intake<'a> {
    pub(super) fn new(api: &'a Api) -> Self {
        Self {
            api,
            roles: HashMap::new(),
            absent_roles: HashSet::new(),
            known_secrets: HashSet::new(),
            long_texts: HashMap::new(),
            attachments: Vec::new(),
        }
    }

    pub(super) async fn draft(
        &mut self,
        mut request: pb::SubmitRequest,
        trace: Option<Trace>,
    ) -> Result<Draft, Error> {
        let repo = under("repo", parse_one(&request.repo))?;
        let goal = self.goal(std::mem::take(&mut request.goal))?;
        let options = self.options(&request, repo.as_ref()).await?;
        let branch = under("branch", parse_one(&request.branch))?;
        let (mut spec, mut after) = (TaskSpec::new(goal), request.after);
        if let Some(typed) = request.continues {
            let earlier = under("continue", self.api.find(typed).await)?;
            spec = spec.continuing(&earlier);
            after.extend(earlier.may_yet_be_done().then(|| earlier.id.to_string()));
        }
        Ok(Draft { repo, branch, key: request.key, after, spec: spec.with(options), trace })
    }

    pub(super) fn goal(&mut self, text: String) -> Result<Goal, Error> {
        under("goal", Rejection::check_text("the goal", &text))?;
        Ok(Goal { title: headline(&text), text: self.text(text) })
    }

    pub(super) fn text(&mut self, text: String) -> Text {
        if text.len() <= Text::LONGEST_INLINE {
            return Text::Inline(text);
        }
        let digest = sha256(text.as_bytes());
        self.long_texts.insert(digest, text);
        Text::Blob(digest)
    }

    pub(super) async fn options(
        &mut self,
        request: &pb::SubmitRequest,
        repo: Option<&Name>,
    ) -> Result<Options, Error> {
        let role = match &request.role {
            Some(name) => Some(under("role", self.role(repo, name).await)?),
            None => None,
        };
        let review = match &request.review_by {
            Some(name) => Some(Reviewer::by(under("review_by", self.role(repo, name).await)?)),
            None if request.review => {
                Some(self.usual_role(repo, "reviewer").await?.map_or_default(Reviewer::by))
            }
            None => None,
        };
        let attachments: Vec<Artifact> =
            under("attach", request.attachments.iter().map(transfer::parse).collect())?;
        self.attachments.extend(attachments.iter().map(|file| file.digest));

        let secrets = under("secret", parse_all(&request.secrets))?;
        let roles = role.iter().chain(review.iter().flat_map(|it| &it.role));
        for name in secrets.iter().chain(roles.flat_map(|role| &role.secrets)) {
            if !self.known_secrets.contains(name) {
                under("secret", self.api.vault.get(name))?;
                self.known_secrets.insert(name.clone());
            }
        }

        Ok(Options {
            name: under("name", parse_one(&request.name))?,
            role,
            engine: under("engine", parse_one(&request.engine))?,
            model: request.model.clone(),
            on: under("on", parse_one(&request.on))?,
            needs: request.needs.clone(),
            check: parse_check(request.check.clone()),
            artifacts: under("artifact", parse_all(&request.artifacts))?,
            install_on: under("install_on", parse_all(&request.install_on))?,
            launch: launch(request),
            timeout: request.timeout_seconds.map(|seconds| SignedDuration::from_secs(seconds.into())),
            retries: request.retries,
            fix_rounds: request.fix_rounds,
            priority: request.priority,
            gate: request.gate,
            at_most_once: request.at_most_once,
            turf: under("turf", parse_all(&request.turf))?,
            read: under("read", parse_all(&request.read))?,
            attachments,
            budget: under("budget", parse_one(&request.budget))?,
            max_turns: request.max_turns,
            secrets,
            review,
            tests: under("tests", parse_all(&request.tests))?,
        })
    }

    /// One that is used where it exists.
    pub(super) async fn usual_role(
        &mut self,
        repo: Option<&Name>,
        name: &'static str,
    ) -> Result<Option<Arc<Role>>, Error> {
        let key = (repo.cloned(), name);
        if self.absent_roles.contains(&key) {
            return Ok(None);
        }
        match self.role(repo, name).await {
            Err(Error::Rejected(Rejection::Unknown { kind: Kind::Role, .. })) => {
                self.absent_roles.insert(key);
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    async fn role(&mut self, repo: Option<&Name>, name: &str) -> Result<Arc<Role>, Error> {
        let key = (repo.cloned(), name.to_owned());
        if let Some(role) = self.roles.get(&key) {
            return Ok(role.clone());
        }
        let role = self.api.find_role(name, repo, self).await?;
        self.roles.insert(key, role.clone());
        Ok(role)
    }

    /// Returns once all that the tasks will name is on disk.
    pub(super) async fn store(self) -> Result<(), Error> {
        self.attachments.iter().try_for_each(|digest| self.api.blobs.require(*digest))?;
        self.api.blobs.put_texts(self.long_texts).await
    }
}

/// Says which option a failure is about.
fn under<T>(key: &'static str, result: Result<T, impl Into<Error>>) -> Result<T, Error> {
    result.map_err(|error| Error::InPlan { task: 0, key, cause: Box::new(error.into()) })
}

/// A blank command is no check.
pub(super) fn parse_check(command: Option<String>) -> Option<String> {
    command.filter(|command| !command.trim().is_empty())
}

pub(super) fn parse_one<T: FromStr<Err = Malformed>>(text: &Option<String>) -> Result<Option<T>, Malformed> {
    text.as_deref().map(str::parse).transpose()
}

/// In order, and each once.
pub(super) fn parse_all<T: FromStr<Err = Malformed>>(texts: &[String]) -> Result<Vec<T>, Malformed> {
    let mut seen = HashSet::new();
    texts.iter().filter(|text| seen.insert(*text)).map(|text| text.parse()).collect()
}

fn launch(request: &pb::SubmitRequest) -> Launch {
    match (request.check_launch, request.launch) {
        (true, _) => Launch::Check,
        (false, true) => Launch::Watch,
        (false, false) => Launch::Never,
    }
}
