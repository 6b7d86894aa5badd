//! `fleet restore`

use std::path::{Path, PathBuf};

use fleet_controller::{Restored, restore};
use fleet_core::member::{Member, MemberRole};
use fleet_link::home::Home;
use serde_json::json;

use crate::failure::Failure;
use crate::output::{BOLD, Cell, DIM, age, count, note, print, print_json, section, table, warn};

const NEXT: &str = "
The fleet is paused, and earlier invitations are void. Next:
  fleet up                    here; if this machine's address is another, add `--listen HOST:0`, and any `--advertise`
  fleet repoint HOST          on each other machine, if that address is another
  fleet worker remove NAME    for any that you have removed since the backup; also `operator` and `observer`
  fleet resume                once you have cancelled the tasks that must not run again";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What `fleet backup` wrote, or one of the regular backups; `-` is standard input
    file: PathBuf,
}

pub(crate) async fn run(Args { file }: Args, json: bool) -> Result<(), Failure> {
    let home = Home::from_env()?;
    let _lock = home.lock()?;
    let Restored { taken, mut members, unfinished_tasks, kept_config } = if file == Path::new("-") {
        restore(&home, std::io::stdin()).await?
    } else {
        let restored = restore(&home, fs_err::File::open(&file)?).await?;
        if file.is_file() {
            home.keep_private(&file)?;
        }
        restored
    };
    members.sort_by_key(|member| (kind(member), member.name.clone()));

    let unfinished = count(unfinished_tasks, "unfinished task");
    note(format_args!(
        "Restored the fleet as it was at {taken:.0}, {} ago, with {unfinished}.\n",
        age(Some(taken))
    ));
    if json {
        let describe = |it: &Member| json!({ "name": it.name, "kind": kind(it), "founder": it.founder });
        let trusted: Vec<_> = members.iter().map(describe).collect();
        print_json(&json!({ "taken": taken, "unfinished_tasks": unfinished_tasks, "trusted": trusted }))?;
    } else {
        print(section("It trusts", &table("  ", members.iter().map(row))).unwrap_or_default())?;
    }
    if kept_config {
        warn("this folder's own config.toml stands, and the backup's is beside it as config.restored.toml");
    }
    note(NEXT);
    Ok(())
}

fn kind(member: &Member) -> &'static str {
    match member.role {
        MemberRole::Node => "worker",
        MemberRole::Operator => "operator",
        MemberRole::Observer => "observer",
    }
}

fn row(member: &Member) -> [Cell; 3] {
    let remark = if member.founder { "this machine takes its place" } else { "" };
    [Cell::plain(kind(member)), Cell::new(BOLD, &member.name), Cell::new(DIM, remark)]
}
