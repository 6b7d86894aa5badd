//! `fleet usage`

use fleet_core::text::amount;
use fleet_proto::{Usage, UsageReport, UsageRequest, UsageRow};

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, print_as, table};

/// `--json` has more.
const TASKS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many days to cover, counting today; 0 is all of them
    #[arg(long, value_name = "N", default_value_t = 7)]
    days: u32,
}

pub(crate) async fn run(Args { days }: Args, json: bool) -> Result<(), Failure> {
    let report = operator::connect().await?.fleet().get_usage(UsageRequest { days }).await?;
    Ok(print_as(json, report.get_ref(), describe)?)
}

fn describe(report: &UsageReport) -> String {
    let tasks = &report.tasks[..report.tasks.len().min(TASKS_SHOWN)];
    let groups =
        [("DAY", &report.days[..]), ("ENGINE", &report.engines), ("ROLE", &report.roles), ("TASK", tasks)];
    let groups = groups.into_iter().filter(|(_, rows)| !rows.is_empty()).flat_map(|(what, rows)| {
        let heading = [what, "RUNS", "TOKENS", "COST"].map(|word| Cell::new(DIM, word));
        [heading].into_iter().chain(rows.iter().map(row)).chain([[""; 4].map(Cell::plain)])
    });
    let total = figures(Cell::new(BOLD, "In all"), report.total.as_ref());
    let budget = report.daily_budget.iter().map(|budget| format!("The daily budget is {budget}.\n"));
    let used =
        if report.days.is_empty() { "No agent has run.\n".into() } else { table("", groups.chain([total])) };
    used + &budget.collect::<String>()
}

fn row(UsageRow { key, title, usage }: &UsageRow) -> [Cell; 4] {
    figures(
        Cell::plain(title.as_ref().map_or(key.clone(), |title| format!("{key}  {title}"))),
        usage.as_ref(),
    )
}

fn figures(name: Cell, usage: Option<&Usage>) -> [Cell; 4] {
    let Usage { runs, tokens, cost, .. } = usage.cloned().unwrap_or_default();
    [name, Cell::plain(runs), Cell::plain(amount(tokens)), Cell::plain(cost)]
}
