//! `fleet demo`

mod machines;

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use fleet_core::engine::Engine;
use fleet_core::member::Sandbox;
use fleet_git::{Checkout, Sample};
use fleet_link::client::Client;
use fleet_link::home::Home;
use fleet_proto::{ApplyRequest, SubmitRequest, WaitRequest};

use self::machines::Machines;
use super::{repo, wait, watch};
use crate::failure::{Exit, Failure};
use crate::machine::stop_signal;
use crate::output::{BOLD, note, paint, print, safe, warn};
use crate::plan::{PlanFile, Planned};

const SCRIPTED: &str = include_str!("../../../../examples/demo/scripted.toml");
const FOR_AGENTS: &str = include_str!("../../../../examples/demo/agents.toml");
const SITE: &[(&str, &str)] = &[
    ("index.html", include_str!("../../../../examples/demo/site/index.html")),
    ("check.sh", include_str!("../../../../examples/demo/site/check.sh")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Have real agents do the work, with your login and at your cost
    #[arg(long, value_name = "E")]
    engine: Option<Engine>,
}

pub(crate) async fn run(args: Args) -> Result<Exit, Failure> {
    let engine = &args.engine.unwrap_or(Engine::Shell);
    note(match engine {
        Engine::Shell => {
            "Shell scripts stand in for agents here (the `shell` engine), so this needs no account.".into()
        }
        agent => format!("This runs {agent} with your login, and spends tokens."),
    });

    let (stop, folder) = (stop_signal()?, tempfile::Builder::new().prefix("fleet-demo-").tempdir()?);
    let mut machines = Machines::new(folder.path());
    let result = stop.run_until_cancelled(perform(&mut machines, folder.path(), engine)).await;
    machines.stop().await;
    fleet_git::wipe(folder.path()).await?;

    let exit = result.unwrap_or_else(|| Err(Failure::new("interrupted")))?;
    note("\nThat fleet is gone again. To found a real one, run `fleet up`.");
    Ok(exit)
}

async fn perform(machines: &mut Machines, folder: &Path, engine: &Engine) -> Result<Exit, Failure> {
    heading("Starting a controller and its bus on loopback");
    let (home, client) = machines.found().await?;

    heading("Enrolling two workers");
    let config = worker_config(engine)?;
    machines.join(&client, &["mini", "attic"], &config, engine).await?;

    heading("Adding a repository, whose check is that no link is broken");
    let site = add_site(&client, &home, &folder.join("bakery")).await?;

    heading("Running the plan");
    let started = Instant::now();
    let tasks = submit(&client, engine).await?;
    show_progress(&client, &tasks).await?;
    let outcome = wait::wait(&client, WaitRequest { tasks, ..Default::default() }).await?;

    heading(&format!("After {:.1?}, `git pull fleet {}` brings home", started.elapsed(), Sample::BRANCH));
    print(
        safe(&site.pull().await?).lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>(),
    )?;
    let exit = wait::exit(&outcome, false);
    if exit != Exit::Success {
        note(format_args!("\n{}", wait::describe(&outcome)));
    }
    Ok(exit)
}

fn heading(text: &str) {
    note(format_args!("\n{}", paint(BOLD, text)));
}

/// Real agents run as this machine's owner has set them up. Scripts get no agent, and need no sandbox.
fn worker_config(engine: &Engine) -> Result<Vec<u8>, Failure> {
    if engine.is_agent() {
        return machines::own_config();
    }
    let has_sandbox = fleet_worker_node::sandbox_support(None) != Sandbox::Unavailable;
    if !has_sandbox {
        warn("this system has no sandbox, so the demo's scripts run without one");
    }
    let agents = Engine::BUILT_IN.into_iter().filter(Engine::is_agent);
    let absent: String = agents.map(|agent| format!("engines.{agent}.command = \"/dev/null\"\n")).collect();
    Ok(format!("sandbox.enabled = {has_sandbox}\n{absent}").into())
}

async fn add_site(client: &Client, home: &Home, folder: &Path) -> Result<Sample, Failure> {
    let site = Sample::create(folder.into(), SITE, "Open the bakery").await?;
    let added = repo::add(
        client,
        home,
        &Checkout::containing(folder).await?,
        None,
        repo::Settings { check: Some("sh check.sh".into()), autonomy: None },
    )
    .await?;
    note(repo::list("", &[added]).trim_end());
    Ok(site)
}

async fn submit(client: &Client, engine: &Engine) -> Result<Vec<String>, Failure> {
    let plan = PlanFile::built_in(if engine.is_agent() { FOR_AGENTS } else { SCRIPTED }).parse()?;
    let complete = |Planned { request, .. }| SubmitRequest {
        repo: Some("bakery".into()),
        engine: Some(engine.to_string()),
        ..request
    };
    let request =
        ApplyRequest { tasks: plan.tasks.into_iter().map(complete).collect(), ..Default::default() };
    let applied = client.fleet().apply(request).await?.into_inner().tasks;
    Ok(applied.into_iter().filter_map(|applied| Some(applied.task?.id)).collect())
}

async fn show_progress(client: &Client, tasks: &[String]) -> Result<(), Failure> {
    let mut open: HashSet<_> = tasks.iter().map(String::as_str).collect();
    watch::follow(client, Some("0".into()), |event| {
        if event.task.is_some()
            && !matches!(
                event.kind.as_str(),
                "task_submitted" | "task_checking" | "task_landing" | "attempt_ended"
            )
        {
            note(watch::describe(event).trim_end());
        }
        if matches!(event.kind.as_str(), "task_done" | "task_failed" | "task_blocked" | "task_in_review") {
            open.remove(event.task());
        }
        Ok(!open.is_empty())
    })
    .await
}
