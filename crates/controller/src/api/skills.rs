//! Keeping skills and lenses, and choosing those that a session is given.

mod archive;

use std::path::Path;

use fleet_core::Fleet;
use fleet_core::actor::Actor;
use fleet_core::input::Input;
use fleet_core::lens::{self, Lens};
use fleet_core::rejection::{Kind, Rejection};
use fleet_core::skill::{self, Card, Offer, Skill};
use fleet_core::stack::{self, Stacks};
use fleet_core::task::Task;
use fleet_core::text::Text;
use fleet_link::crypto::sha256;
use fleet_link::disk;
use fleet_proto as pb;
use strum::{VariantArray, VariantNames};

use super::Api;
use super::briefs::Place;
use super::intake::parse_one;
use crate::Error;
use crate::error::blocking;

const MANIFESTS_READ: usize = 20;

impl Api {
    pub(super) async fn add_skill(
        &self,
        by: Actor,
        request: pb::AddSkillRequest,
    ) -> Result<pb::Skill, Error> {
        let missing =
            || Error::BadRequest(format!("a skill is a folder with a {}, and that has none", skill::FILE));
        let file = request.files.iter().find(|file| file.path == skill::FILE).ok_or_else(missing)?;
        let card = Card::parse(&disk::decode(Path::new(skill::FILE), &file.data)?, &request.folder);
        let card = card.map_err(|problem| Error::BadFile { source_name: skill::FILE.into(), problem })?;
        let card = card.for_stacks(&request.stacks).map_err(Error::BadRequest)?;

        let bytes = archive::pack(request.files)?;
        let (name, archive) = (card.name.clone(), sha256(&bytes));
        self.blobs.put(archive, bytes.len() as u64, bytes.as_slice()).await?;
        let (role, repo) = (parse_one(&request.role)?, parse_one(&request.repo)?);
        let skill = Skill { card, archive, role, repo, origin: request.origin, is_trusted: false };
        Ok(self
            .state
            .decide_then(by, Input::AddSkill(skill), move |fleet, _| fleet.skill_named(&name).map(describe))
            .await??)
    }

    pub(super) async fn get_skill(&self, name: &str) -> Result<pb::Skill, Error> {
        let name = name.parse()?;
        let skill = self.state.read(move |fleet| fleet.skill_named(&name).cloned()).await??;
        let files = archive::unpack(&fs_err::tokio::read(self.blobs.path(skill.archive)).await?)?;
        Ok(pb::Skill { files, ..describe(&skill) })
    }

    pub(super) async fn list_skills(&self) -> Result<pb::Skills, Error> {
        Ok(pb::Skills { skills: self.state.read(|fleet| fleet.skills().map(describe).collect()).await? })
    }

    pub(super) async fn trust_skill(
        &self,
        by: Actor,
        request: pb::TrustSkillRequest,
    ) -> Result<pb::Skill, Error> {
        self.state
            .decide(by, Input::TrustSkill { name: request.name.parse()?, seen: request.sha256 })
            .await?;
        self.get_skill(&request.name).await
    }

    pub(super) async fn remove_skill(&self, by: Actor, request: pb::NameRequest) -> Result<(), Error> {
        self.state.decide(by, Input::RemoveSkill { name: request.name.parse()? }).await
    }

    /// Also returns the archives that its node must fetch. A repository's own skill goes before any other of its name.
    pub(super) async fn offer_skills(
        &self,
        task: &Task,
        tip: Place,
        trunk: Place,
    ) -> Result<(Vec<Offer>, Vec<pb::Artifact>), Error> {
        let (role, repo) = (task.cast().role.map(|role| role.id.name.clone()), self.repo_name(task).await?);
        let reaching = move |fleet: &Fleet| {
            let whose = |skill: &Skill| Some((skill.clone(), skill.reaches(role.as_ref(), repo.as_ref())?));
            fleet.skills().filter_map(whose).collect::<Vec<_>>()
        };
        let (mut kept, own) = (self.state.read(reaching).await?, self.skills_in(trunk).await?);
        kept.retain(|(skill, _)| own.iter().all(|(card, _)| card.name != skill.card.name));

        let mut cards = own.iter().map(|(card, _)| card).chain(kept.iter().map(|(skill, _)| &skill.card));
        let stacks = self.stacks(task, tip.filter(|_| cards.any(|card| !card.stacks.is_empty()))).await?;
        let offer = |card: Card, whose, file| Some(Offer { why: card.offer(whose, &stacks)?, card, file });
        let own = own.into_iter().filter_map(|(card, file)| offer(card, "it is this repository's", file));
        let (offers, archives): (Vec<_>, _) = kept
            .into_iter()
            .filter_map(|(Skill { card, archive, .. }, whose)| {
                let (name, sha256) = (card.name.to_string(), archive.to_string());
                let offer = offer(card, whose, format!("$FLEET_SKILLS/{name}/{}", skill::FILE))?;
                Some((offer, pb::Artifact { name, sha256, ..Default::default() }))
            })
            .unzip();
        Ok((own.chain(offers).collect(), archives))
    }

    /// One that can't be read is passed over. No such one lands, but a repository may come with it.
    async fn skills_in(&self, trunk: Place) -> Result<Vec<(Card, String)>, Error> {
        let Some((repo, commit)) = trunk else { return Ok(Vec::new()) };
        let mut cards = Vec::new();
        for file in self.hub.skills(repo, commit).await? {
            cards.extend(self.hub.read_skill(repo, &file).await.ok().map(|card| (card, file.path)));
        }
        Ok(cards)
    }

    async fn stacks(&self, task: &Task, tip: Place) -> Result<Stacks, Error> {
        let Some((repo, commit)) = tip else { return Ok(Stacks::new()) };
        let (files, turf) = (self.hub.repository(repo).tree(commit, &[]).await?, task.spec.turf.clone());
        let pick = move || {
            let manifests = stack::manifests(files.iter().map(|file| file.path.as_str()), &turf);
            Ok(files.iter().filter(|file| manifests.contains(file.path.as_str())).cloned().collect())
        };
        let mut manifests: Vec<_> = blocking(pick).await?;
        manifests.sort_by_key(|file| file.path.matches('/').count());

        let (mut found, mut reads) = (Stacks::new(), 0..MANIFESTS_READ);
        for file in &manifests {
            let is_read = stack::is_worth_reading(&file.path) && reads.next().is_some();
            let text =
                if is_read { self.hub.text(repo, file).await?.unwrap_or_default() } else { String::new() };
            stack::note(&mut found, &file.path, &text);
        }
        Ok(found)
    }

    /// The repository's, or else the fleet's, or else the built-in one.
    pub(super) async fn lens_for(&self, lens: Lens, trunk: Place) -> Result<String, Error> {
        if let Some((repo, commit)) = trunk
            && let Some(file) =
                self.hub.repository(repo).tree(commit, &[&format!("{}/{lens}.md", lens::FOLDER)]).await?.pop()
            && let Ok(text) = self.hub.text(repo, &file).await?
        {
            return Ok(text);
        }
        match self.state.read(move |fleet| fleet.lenses().get(&lens).copied()).await? {
            Some(text) => self.blobs.get_text(&Text::Blob(text)).await,
            None => Ok(lens.built_in().into()),
        }
    }

    pub(super) async fn list_lenses(&self) -> Result<pb::Lenses, Error> {
        let (replaced, mut lenses) = (self.state.read(|fleet| fleet.lenses().clone()).await?, Vec::new());
        for &lens in <Lens as VariantArray>::VARIANTS {
            let text = Some(self.lens_for(lens, None).await?);
            lenses.push(pb::Lens { name: lens.to_string(), text, replaced: replaced.contains_key(&lens) });
        }
        Ok(pb::Lenses { lenses })
    }

    pub(super) async fn set_lens(&self, by: Actor, request: pb::Lens) -> Result<(), Error> {
        let known = <Lens as VariantNames>::VARIANTS.iter().copied();
        let lens = request.name.parse().map_err(|_| Rejection::unknown(Kind::Lens, &request.name, known))?;
        request.text.iter().try_for_each(|text| Rejection::check_note("the lens", text))?;

        let blob = request.text.map(|text| (sha256(text.as_bytes()), text));
        let text = blob.as_ref().map(|(digest, _)| *digest);
        self.blobs.put_texts(blob.into_iter().collect()).await?;
        self.state.decide(by, Input::SetLens { lens, text }).await
    }
}

fn describe(skill: &Skill) -> pb::Skill {
    pb::Skill {
        name: skill.card.name.to_string(),
        description: skill.card.description.clone(),
        sha256: skill.archive.to_string(),
        role: skill.role.as_ref().map(ToString::to_string),
        repo: skill.repo.as_ref().map(ToString::to_string),
        stacks: skill.card.stacks.clone(),
        origin: skill.origin.clone(),
        trusted: skill.is_trusted,
        files: Vec::new(),
    }
}
