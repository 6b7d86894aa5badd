//! What people have set up, as plain files with no secret in them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use fleet_core::Fleet;
use fleet_core::role::Role;
use fleet_core::scrub::Scrubber;
use fleet_link::config::Config;
use fleet_link::disk;
use fleet_proto as pb;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use toml::Table;

use super::lists::PAGE;
use super::{Api, memory, schedules};
use crate::Error;
use crate::error::blocking;

const BRANCH: &str = "fleet-export";
const PUSH_TIMEOUT: Duration = Duration::from_secs(120);

/// All that goes into an export, with any secrets still in it.
struct Contents {
    config: Table,
    inventory: Table,
    /// Each with its persona.
    roles: Vec<(Arc<Role>, String)>,
    guides: Vec<(String, String)>,
    facts: Vec<pb::Fact>,
}

impl Contents {
    fn into_files(self, scrubber: &Scrubber) -> Result<BTreeMap<String, String>, Error> {
        let mut files = BTreeMap::from([
            ("README.md".to_owned(), pb::EXPORT_NOTE.to_owned()),
            ("config.toml".to_owned(), scrubber.settings(self.config).to_string()),
            ("fleet.toml".to_owned(), scrubber.settings(self.inventory).to_string()),
        ]);
        for (role, persona) in self.roles {
            let persona =
                if role.script().is_some() { scrubber.code(&persona) } else { scrubber.text(&persona) };
            let settings = scrubber.settings(role.settings().map_err(io::Error::other)?);
            files.insert(format!("roles/{}.md", role.id.name), format!("+++\n{settings}+++\n\n{persona}\n"));
        }
        files.extend(self.guides.into_iter().map(|(path, text)| (path, scrubber.text(&text))));
        for mut fact in self.facts {
            let texts = [&mut fact.text]
                .into_iter()
                .chain(&mut fact.context)
                .chain(&mut fact.doc)
                .chain(&mut fact.tags);
            texts.for_each(|text| *text = scrubber.text(text));
            files.entry("memory.jsonl".into()).or_default().extend([&json!(fact).to_string(), "\n"]);
        }
        Ok(files)
    }
}

impl Api {
    pub(super) async fn export(&self) -> Result<pb::ExportReply, Error> {
        let (names, secrets): (Vec<_>, Vec<_>) = self.vault.texts().await?.into_iter().unzip();
        let look = |fleet: &Fleet| (inventory(fleet), fleet.roles().cloned().collect::<Vec<_>>());
        let (mut inventory, roles) = self.state.read(look).await?;
        inventory["secrets"] = json!(names);

        let with_persona =
            async |role: Arc<Role>| self.blobs.get_text(&role.persona).await.map(|text| (role, text));
        let contents = Contents {
            config: self.written_config()?,
            inventory: table(inventory)?,
            roles: stream::iter(roles).then(with_persona).try_collect().await?,
            guides: self.guides().await?,
            facts: self.all_facts().await?,
        };
        Ok(pb::ExportReply { files: blocking(move || contents.into_files(&Scrubber::new(secrets))).await? })
    }

    async fn all_facts(&self) -> Result<Vec<pb::Fact>, Error> {
        let (mut facts, mut after) = (Vec::new(), 0);
        loop {
            let page = self.archive.read(move |history| history.facts_after(after, PAGE)).await?;
            let Some(&(last, _)) = page.last() else { return Ok(facts) };
            facts.extend(page.into_iter().map(|(_, fact)| memory::describe(fact)));
            after = last;
        }
    }

    /// The lenses that have been replaced, and the text files of the skills that are trusted.
    async fn guides(&self) -> Result<Vec<(String, String)>, Error> {
        let lenses = self.list_lenses().await?.lenses.into_iter().filter(|lens| lens.replaced);
        let mut files: Vec<_> =
            lenses.map(|it| (format!("lenses/{}.md", it.name), it.text.unwrap_or_default())).collect();
        for pb::Skill { name, .. } in self.list_skills().await?.skills.iter().filter(|skill| skill.trusted) {
            let as_text = |file: pb::SkillFile| {
                Some((format!("skills/{name}/{}", file.path), String::from_utf8(file.data.into()).ok()?))
            };
            files.extend(self.get_skill(name).await?.files.into_iter().filter_map(as_text));
        }
        Ok(files)
    }

    pub(super) async fn push_export(&self) -> Result<pb::PushExportReply, Error> {
        let settings = self.config.export.as_ref().ok_or(Error::NoExportRemote)?;
        let branch = settings.branch.clone().map_or_else(|| BRANCH.parse(), Ok)?;
        let (files, _turn) = (self.export().await?.files, self.exporting.lock().await);

        let scratch = tempfile::tempdir_in(self.blobs.scratch())?;
        let publication = fleet_git::Publication { url: &settings.remote, branch: &branch, files: &files };
        let remote = fleet_git::without_login(&settings.remote);
        let pushed = publication.push(scratch.path(), "Export the fleet's settings", PUSH_TIMEOUT).await;
        // Git repeats the URL's login, which is often a token.
        let commit = pushed.map_err(|it| Error::BadRequest(fleet_core::scrub::urls(&it.to_string())))?;
        Ok(pb::PushExportReply {
            remote,
            branch: branch.to_string(),
            commit: commit.map(|it| it.to_string()),
        })
    }

    /// Without its comments, since people keep old keys in those.
    fn written_config(&self) -> Result<Table, Error> {
        let path = Config::path(&self.home);
        let text = disk::decode(&path, &disk::if_exists(fs_err::read(&path))?.unwrap_or_default())?;
        let invalid =
            |it: toml::de::Error| Error::BadRequest(format!("config.toml is not valid: {}", it.message()));
        text.parse().map_err(invalid)
    }
}

fn inventory(fleet: &Fleet) -> serde_json::Value {
    let repos = fleet.repos().map(|it| {
        (
            &it.name,
            json!({ "trunk": it.trunk, "check": it.check, "origin": it.origin, "autonomy": it.autonomy }),
        )
    });
    let devices = fleet
        .devices()
        .map(|it| &it.device)
        .map(|it| (&it.name, json!({ "address": it.address, "via": it.via })));
    let workers = fleet.nodes().filter_map(|node| Some((&node.name, node.profile()?)));
    let workers = workers.map(|(name, it)| (name, json!({ "slots": it.slots, "labels": it.labels })));
    let skills = fleet.skills().map(|it| {
        (&it.card.name, json!({ "sha256": it.archive, "role": it.role, "repo": it.repo, "stacks": it.card.stacks, "origin": it.origin }))
    });
    let schedules = schedules::describe_all(fleet).map(|it| {
        let on_land = Some(it.on_land).filter(|paths| !paths.is_empty());
        (
            it.name,
            json!({ "does": it.title, "cron": it.cron, "tz": it.zone, "repo": it.repo, "on_land": on_land }),
        )
    });
    json!({
        "schedules": BTreeMap::from_iter(schedules),
        "skills": BTreeMap::from_iter(skills),
        "repos": BTreeMap::from_iter(repos),
        "devices": BTreeMap::from_iter(devices),
        "workers": BTreeMap::from_iter(workers),
    })
}

/// TOML has no null, so what is unset is left out.
fn table(mut inventory: serde_json::Value) -> Result<Table, Error> {
    let lists = inventory
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
        .filter_map(|list| list.as_object_mut());
    let entries = lists.flat_map(|list| list.values_mut()).filter_map(|entry| entry.as_object_mut());
    entries.for_each(|entry| entry.retain(|_, value| !value.is_null()));
    Ok(Table::try_from(inventory).map_err(io::Error::other)?)
}
