//! A paused fleet that has `size` of everything, and a client of each kind.

use std::iter::repeat_with;
use std::path::Path;

use anyhow::{Context, Result};
use fleet_proto::{RetainRequest, TellRequest};
use fleet_testkit::{Machine, McpClient};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, COOKIE, ORIGIN, SET_COOKIE};

use super::{USES, time_line};
use crate::cluster::{Cluster, Layout, output_of, time};
use crate::plan::{Plan, Shape};
use crate::sample_repo::SampleRepo;
use crate::samples::median;

/// As [`SampleRepo`] names it.
pub const REPO: &str = "sample-20";

pub struct World {
    pub mcp: McpClient,
    pub cluster: Cluster,
    http: reqwest::Client,
    board: Url,
    cookie: String,
    key: String,
}

impl World {
    pub async fn make(program: &Path, size: u32) -> Result<Self> {
        let cluster = Cluster::start(program, Layout::Split, &[], None).await?;
        add_tasks(&cluster, size).await?;
        add_knowledge(&cluster, size).await?;
        add_equipment(&cluster, size)?;

        let http = reqwest::Client::builder().no_proxy().build()?;
        let board: Url = output_of(&mut cluster.cli(&["web"]))?.parse()?;
        let signed_in = http.get(board.clone()).send().await?;
        let cookie = signed_in.headers().get(SET_COOKIE).context("no cookie")?.to_str()?.into();
        let page = signed_in.text().await?;
        let key =
            page.split("data-key=\"").nth(1).and_then(|rest| rest.split('"').next()).context("no key")?;
        Ok(Self { mcp: cluster.mcp(), cluster, http, board, cookie, key: key.into() })
    }

    /// Gets the page's HTML or posts the form, with no browser.
    pub async fn visit(&self, page: &str, form: Option<&'static str>) -> Result<()> {
        let (url, origin) = (self.board.join(page)?, self.board.origin().ascii_serialization());
        let request = match form {
            None => self.http.get(url),
            Some(form) => {
                self.http.post(url).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)
            }
        };
        let request =
            request.header(COOKIE, &self.cookie).header(ORIGIN, origin).header("fleet-key", &self.key);
        Ok(request.send().await?.error_for_status()?.bytes().await.map(drop)?)
    }

    pub async fn time_restore(&self, program: &Path) -> Result<f64> {
        self.cluster.time_cli(&["backup", "fleet.tar.gz"])?;
        let backup = self.cluster.folder().join("fleet.tar.gz");
        median(async || time(Machine::new(program, None).fleet(&["restore"]).arg(&backup))).await
    }
}

/// That many finished tasks and open ones, and a hundredth as many landings.
///
/// `last` waits for all the open ones. `subject` has landed that many files, and has that many kilobytes both of log
/// and of artifact. Each `good-#` and `bad-#` waits for approval, and each `asking-#` for an answer.
async fn add_tasks(cluster: &Cluster, size: u32) -> Result<()> {
    let run = |script: &str, options: &str| {
        time_line(cluster, &format!("run {} --engine shell {options}", shlex::try_quote(script)?))
    };
    SampleRepo::add(cluster, 20, &[])?;
    let script = format!(
        "mkdir new; for n in $(seq {size}); do echo file $n >new/$n; done; seq -f %099g {size}0 | tee built"
    );
    run(&script, &format!("--repo {REPO} --name subject --artifact built --wait"))?;
    for _ in 0..10 {
        cluster.run_plan(Plan::no_ops(Shape::Flat, size / 10)).await?;
    }
    for number in 0..size / 100 {
        run(&format!("touch {number}"), &format!("--repo {REPO} --wait"))?;
    }
    for number in 1..=USES {
        run(":", &format!("--no-repo --gate --name good-{number}"))?;
        run(":", &format!("--no-repo --gate --name bad-{number}"))?;
        run("fleet agent block Why", &format!("--no-repo --name asking-{number}"))?;
    }
    cluster.wait_for_all().await?;

    cluster.pause().await?;
    time_line(cluster, "run Words --no-repo --name agent")?;
    let end = cluster.apply(Plan::no_ops(Shape::Chain, size)).await?.pop().context("no task")?;
    run(":", &format!("--no-repo --name last --after {end}")).map(drop)
}

/// That many facts, half as many comments on `subject`, and a tenth as many pages.
async fn add_knowledge(cluster: &Cluster, size: u32) -> Result<()> {
    let add = async |number: u32| -> Result<()> {
        let (client, text) = (cluster.client(), format!("This is note {number}, which is one of many."));
        client.memory().retain(RetainRequest { text: text.clone(), ..Default::default() }).await?;
        if number.is_multiple_of(2) {
            client.fleet().comment(TellRequest { task: "subject".into(), text, seen: None }).await?;
        }
        Ok(())
    };
    stream::iter(0..size).map(add).buffer_unordered(32).try_collect::<()>().await?;

    let vault = cluster.folder().join("vault/Notes");
    fs_err::create_dir_all(&vault)?;
    (7..=7 + size / 10)
        .try_for_each(|page| fs_err::write(vault.join(format!("Page-{page}.md")), "Some words.\n"))?;
    cluster.time_cli(&["wiki", "sync", "vault"]).map(drop)
}

/// A fiftieth as many roles, skills, secrets and schedules. A persona, a skill and a secret each have six times as many bytes.
fn add_equipment(cluster: &Cluster, size: u32) -> Result<()> {
    let (folder, text) = (cluster.folder(), "Words\n".repeat(size as usize));
    fs_err::write(folder.join("role.md"), &text)?;
    let write_skill = |name: String| {
        let skill = folder.join("skills").join(&name);
        fs_err::create_dir_all(&skill)?;
        fs_err::write(skill.join("SKILL.md"), format!("---\nname: {name}\ndescription: Words\n---\n{text}"))
    };
    (1..=USES).try_for_each(|number| write_skill(format!("new-{number}")))?;
    for number in 0..=size / 50 {
        let secret = repeat_with(fastrand::alphanumeric).take(text.len());
        fs_err::write(folder.join("secret"), secret.collect::<String>())?;
        write_skill(format!("skill-{number}"))?;
        for line in [
            format!("skill add skills/skill-{number}"),
            format!("role add role-{number} --file role.md"),
            format!("secret set secret-{number} --file secret --as secret-{number}"),
            format!("schedule add schedule-{number} --briefing --cron '0 0 29 2 *'"),
        ] {
            time_line(cluster, &line)?;
        }
    }
    Ok(())
}
