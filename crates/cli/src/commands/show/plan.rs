//! A plan that waits for a person, with all that its tasks would be given.

use fleet_core::text::clip;
use fleet_proto::{ProposedTask, TaskSummary};

use super::{TEXT_SHOWN, settings};
use crate::commands::graph;
use crate::output::{BOLD, Cell, DIM, indent, paint, safe, section, table};

/// `--json` has the rest.
const SPEC_SHOWN: usize = 20_000;

pub(super) fn sections(plan: &[ProposedTask]) -> [Option<String>; 3] {
    let summaries: Vec<&TaskSummary> = plan.iter().filter_map(|it| it.task.as_ref()).collect();
    let spec = plan.iter().find(|it| it.is_spec);
    let facts = |place: usize| {
        let task = summaries[place];
        [
            Cell::new(DIM, &task.id),
            Cell::plain(task.role.as_ref().unwrap_or(&plan[place].engine)),
            Cell::plain(&task.title),
        ]
    };
    let tree: String = graph::tree(&summaries, facts).lines().map(|line| format!("  {line}\n")).collect();
    [
        spec.and_then(|it| {
            section(&safe(&format!("Spec, for {}", it.turf.concat())), &indent(&clip(&it.goal, SPEC_SHOWN)))
        }),
        section("Plan", &tree),
        section("Tasks", &plan.iter().filter(|it| !it.is_spec).map(task).collect::<Vec<_>>().join("\n")),
    ]
}

fn task(proposed: &ProposedTask) -> String {
    format!(
        "  {}\n{}{}",
        paint(BOLD, safe(proposed.task.as_ref().map_or("", TaskSummary::label))),
        indent(&indent(&clip(&proposed.goal, TEXT_SHOWN))),
        table("    ", settings(proposed.settings())),
    )
}
