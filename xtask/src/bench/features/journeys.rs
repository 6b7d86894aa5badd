//! Commands that see work through to its end, with scripts in place of agents.

use std::path::Path;

use anyhow::{Result, ensure};
use fleet_testkit::forge::{Forge, Gitea};
use fleet_testkit::{Machine, Network};

use crate::cluster::{Cluster, Layout, output_of, time};
use crate::sample_repo::SampleRepo;
use crate::samples::median;

/// From a request until its spec and its tasks have been reviewed and landed, and the whole has been reviewed.
pub async fn ask(program: &Path, tasks: u32) -> Result<f64> {
    let cluster = Cluster::start(program, Layout::Split, &[], None).await?;
    let repo = SampleRepo::add(&cluster, 20, &[])?.name;
    let task = r#"[[task]]\nname = "part-%s"\nengine = "shell"\ngoal = "touch $FLEET_TASK"\n"#;
    let planner = format!("printf '{task}' $(seq -f $FLEET_TASK-%g {tasks}) | fleet agent plan -");
    for (role, script) in [("planner", &*planner), ("reviewer", "fleet agent verdict pass")] {
        fs_err::write(cluster.folder().join("role.md"), script)?;
        cluster.time_cli(&["role", "add", role, "--engine", "shell", "--file", "role.md"])?;
    }
    median(async || cluster.time_cli(&["ask", "Make the parts", "--repo", &repo, "--yes", "--wait"])).await
}

/// `fleet pr` of a task that has landed that many files, until the real Gitea has its pull request.
pub async fn pr(program: &Path, files: u32) -> Result<f64> {
    let host = Network::new(1).host(0);
    let (gitea, mut home) = (Gitea::start(&host), Machine::new(program, Some(host)));
    home.found(&[]);
    let site = format!("http://127.0.0.1:{}", gitea.port());
    let set_up = format!(
        "git init -qb main app && cd app && git remote add origin {site}/acme/app.git &&
        git -c user.name=Bench -c user.email=bench@example.com commit -q --allow-empty -m Start &&
        git push -q {} main && echo {} | $0 forge login {site} --kind gitea && $0 repo add .",
        gitea.writers_url(),
        gitea.token()
    );
    output_of(home.command("sh").args(["-c", &set_up]).arg(program))?;
    ensure!(gitea.pulls().is_empty(), "a new forge has a pull request");

    let script =
        format!("mkdir $FLEET_TASK; for n in $(seq {files}); do echo $FLEET_TASK $n >$FLEET_TASK/$n; done");
    median(async || {
        let task =
            output_of(&mut home.fleet(&["run", &script, "--engine", "shell", "--repo", "app", "--wait"]))?;
        time(&mut home.fleet(&["pr", &task]))
    })
    .await
}
