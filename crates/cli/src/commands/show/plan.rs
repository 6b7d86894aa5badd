//! A plan that waits for a person, with all that its tasks would be given.

use fleet_core::text::{clip, roughly};
use fleet_proto::{ProposedTask, TaskSummary};
use jiff::SignedDuration;

use super::{TEXT_SHOWN, those_set};
use crate::commands::graph;
use crate::output::{BOLD, Cell, DIM, indent, paint, safe, section, table, title};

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
    let limit = proposed.timeout_seconds.map(|seconds| roughly(SignedDuration::from_secs(seconds.into())));
    let settings = [
        ("turf", if proposed.turf.is_empty() { "everything".into() } else { proposed.turf.join(", ") }),
        ("check", proposed.check().into()),
        ("tests first", proposed.tests.join(", ")),
        ("time limit", limit.unwrap_or_default()),
        ("is given", proposed.grants.join(", ")),
    ];

    format!(
        "  {}\n{}{}",
        paint(BOLD, safe(proposed.task.as_ref().map_or("", title))),
        indent(&indent(&clip(&proposed.goal, TEXT_SHOWN))),
        table("    ", those_set(settings)),
    )
}
