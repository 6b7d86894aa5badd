//! A paused fleet that has `size` of everything, and a client of each kind.

use std::path::Path;

use anyhow::{Context, Result};
use fleet_proto::{RetainRequest, TellRequest};
use fleet_testkit::McpClient;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Url;
use reqwest::header::{COOKIE, SET_COOKIE};

use crate::cluster::{Cluster, Layout, output_of};
use crate::plan::{Plan, Shape};
use crate::sample_repo::SampleRepo;

/// As [`SampleRepo`] names it.
pub const REPO: &str = "sample-20";

pub struct World {
    pub mcp: McpClient,
    pub cluster: Cluster,
    http: reqwest::Client,
    board: Url,
    cookie: String,
}

impl World {
    /// It has that many finished tasks, open ones and facts, a tenth as many pages and a hundredth as many
    /// landings. The task `last` waits for all the open ones. The task `subject` has landed
    /// that many files, and has half as many comments, and that many kilobytes both of log and of artifact.
    pub async fn make(program: &Path, size: u32) -> Result<Self> {
        let cluster = Cluster::start(program, Layout::Split, &[], None).await?;
        let (repo, cli) =
            (SampleRepo::add(&cluster, 20, &[])?.name, |words: &[&str]| output_of(&mut cluster.cli(words)));
        let script = format!(
            "mkdir new; for n in $(seq {size}); do echo \"file $n\" >new/$n; done; seq -f '%099g' {size}0 | tee built"
        );
        cli(&[
            "run",
            &script,
            "--engine",
            "shell",
            "--repo",
            &repo,
            "--name",
            "subject",
            "--artifact",
            "built",
            "--wait",
        ])?;
        for _ in 0..10 {
            cluster.run_plan(Plan::no_ops(Shape::Flat, size / 10)).await?;
        }
        for number in 0..size / 100 {
            cli(&["run", &format!("touch {number}"), "--engine", "shell", "--repo", &repo, "--wait"])?;
        }
        cluster.pause().await?;
        let end = cluster.apply(Plan::no_ops(Shape::Chain, size)).await?.pop().context("no task")?;
        cli(&["run", ":", "--engine", "shell", "--no-repo", "--name", "last", "--after", &end])?;

        let add = async |number: u32| -> Result<()> {
            let text = format!("This is note {number}, which is one of many.");
            cluster
                .client()
                .memory()
                .retain(RetainRequest { text: text.clone(), ..Default::default() })
                .await?;
            if number.is_multiple_of(2) {
                cluster
                    .client()
                    .fleet()
                    .comment(TellRequest { task: "subject".into(), text, ..Default::default() })
                    .await?;
            }
            Ok(())
        };
        stream::iter(0..size).map(add).buffer_unordered(32).try_collect::<()>().await?;
        let vault = cluster.folder().join("vault/Notes");
        fs_err::create_dir_all(&vault)?;
        (7..=7 + size / 10)
            .try_for_each(|page| fs_err::write(vault.join(format!("Page {page}.md")), "Some words.\n"))?;
        cli(&["wiki", "sync", "vault"])?;

        let (http, board): (_, Url) =
            (reqwest::Client::builder().no_proxy().build()?, cli(&["web"])?.parse()?);
        let signed_in = http.get(board.clone()).send().await?;
        let cookie = signed_in.headers().get(SET_COOKIE).context("no cookie")?.to_str()?.into();
        Ok(Self { mcp: cluster.mcp(), cluster, http, board, cookie })
    }

    /// The page's HTML, with no browser.
    pub async fn load(&self, page: &str) -> Result<()> {
        let request = self.http.get(self.board.join(page)?).header(COOKIE, &self.cookie);
        Ok(request.send().await?.error_for_status()?.bytes().await.map(drop)?)
    }
}
