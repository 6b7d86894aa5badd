//! The skills and lenses that people have given the fleet.

use super::Fleet;
use crate::decision::Change;
use crate::event::EventKind;
use crate::hash::Digest;
use crate::lens::Lens;
use crate::name::Name;
use crate::rejection::{Kind, Rejection};
use crate::skill::Skill;

impl Fleet {
    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.skills.values()
    }

    pub fn skill_named(&self, name: &Name) -> Result<&Skill, Rejection> {
        let unknown = || Rejection::unknown(Kind::Skill, name.as_str(), self.skills.keys().map(Name::as_str));
        self.skills.get(name).ok_or_else(unknown)
    }

    /// Trust is in the very files, so one from outside keeps it only if they are the same.
    pub(super) fn add_skill(&mut self, skill: Skill) -> Result<(), Rejection> {
        skill.repo.iter().try_for_each(|repo| self.repo_named(repo.as_str()).map(drop))?;
        let is_known =
            self.skills.get(&skill.card.name).is_some_and(|it| it.is_trusted && it.archive == skill.archive);
        self.keep_skill(
            EventKind::SkillAdded,
            Skill { is_trusted: skill.origin.is_none() || is_known, ..skill },
        );
        Ok(())
    }

    /// `seen` is the start of the hash that the person looked at.
    pub(super) fn trust_skill(&mut self, name: &Name, seen: &str) -> Result<(), Rejection> {
        let skill = self.skill_named(name)?.clone();
        if !skill.archive.to_string().starts_with(seen) {
            return Err(Rejection::OtherSkill(name.clone()));
        }
        self.keep_skill(EventKind::SkillTrusted, Skill { is_trusted: true, ..skill });
        Ok(())
    }

    fn keep_skill(&mut self, kind: EventKind, skill: Skill) {
        self.record(kind, &skill.card.name, format!("{:.12}", skill.archive));
        self.save(Change::Skill(skill.clone()));
        self.skills.insert(skill.card.name.clone(), skill);
    }

    pub(super) fn remove_skill(&mut self, name: &Name) -> Result<(), Rejection> {
        self.skill_named(name)?;
        self.skills.remove(name);
        self.record(EventKind::SkillRemoved, name, "");
        self.save(Change::SkillRemoved(name.clone()));
        Ok(())
    }

    /// The blob of each that has been replaced.
    pub fn lenses(&self) -> &std::collections::BTreeMap<Lens, Digest> {
        &self.controls.lenses
    }

    pub(super) fn set_lens(&mut self, lens: Lens, text: Option<Digest>) {
        self.controls.lenses.remove(&lens);
        self.controls.lenses.extend(text.map(|text| (lens, text)));
        self.record_event(EventKind::LensChanged, None, None, lens.to_string());
        self.save(Change::Controls(self.controls.clone()));
    }
}
