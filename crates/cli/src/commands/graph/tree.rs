//! A graph of tasks as a tree for the terminal.
//!
//! A task stands under the last of its parents, so it never comes before one. Under the others it is only named.

use fleet_core::text::clip;
use fleet_proto::{TaskSummary, parents_among};

use crate::output::{BOLD, Cell, DIM, table};

/// Past this, a row says whom it follows instead of standing further in. A chain can be thousands long.
const DEEPEST: usize = 8;

/// A task's row under one of its parents.
struct Visit {
    task: usize,
    parent: Option<usize>,
    /// For each level above it, whether more rows follow on that level.
    levels: Vec<bool>,
}

/// `facts` gives the rest of the row of the task at a place in `tasks`.
pub(crate) fn tree(tasks: &[&TaskSummary], facts: impl Fn(usize) -> [Cell; 3]) -> String {
    let (children, mut parents_left) = edges(tasks);
    let (mut rows, mut is_shown) = (Vec::new(), vec![false; tasks.len()]);

    // A creator can come after its own subtask, and then neither is a root.
    let roots: Vec<_> =
        (0..tasks.len()).filter(|task| parents_left[*task] == 0).chain(0..tasks.len()).collect();
    for root in roots {
        let mut visits =
            Vec::from_iter((!is_shown[root]).then(|| Visit { task: root, parent: None, levels: Vec::new() }));
        while let Some(visit) = visits.pop() {
            let task = visit.task;
            parents_left[task] =
                if visit.parent.is_some() { parents_left[task].saturating_sub(1) } else { 0 };
            if parents_left[task] > 0 || is_shown[task] {
                rows.push([
                    Cell::new(DIM, label(&visit, tasks) + " …"),
                    Cell::plain(""),
                    Cell::plain(""),
                    Cell::plain(""),
                ]);
                continue;
            }

            is_shown[task] = true;
            let [state, id, reason] = facts(task);
            rows.push([Cell::new(BOLD, label(&visit, tasks)), state, id, reason]);
            visits.extend(children[task].iter().rev().enumerate().map(|(from_last, child)| {
                let levels = visit.levels.iter().copied().chain([from_last > 0]).take(DEEPEST + 1).collect();
                Visit { task: *child, parent: Some(task), levels }
            }));
        }
    }
    table("", rows)
}

/// Each task's children, and how many of its parents are among `tasks`.
fn edges(tasks: &[&TaskSummary]) -> (Vec<Vec<usize>>, Vec<usize>) {
    let (parents, mut children) = (parents_among(tasks), vec![Vec::new(); tasks.len()]);
    for (place, own) in parents.iter().enumerate() {
        own.iter().for_each(|parent| children[*parent].push(place));
    }
    (children, parents.iter().map(Vec::len).collect())
}

fn label(visit: &Visit, tasks: &[&TaskSummary]) -> String {
    let name = |task: usize| clip(tasks[task].label(), 40);
    let (Some(parent), Some((has_more, above))) = (visit.parent, visit.levels.split_last()) else {
        return name(visit.task).into();
    };
    let stems: String = above.iter().map(|has_more| if *has_more { "│  " } else { "   " }).collect();
    let kind = if tasks[visit.task].creator.as_ref() == Some(&tasks[parent].id) { " (subtask)" } else { "" };

    match (visit.levels.len() > DEEPEST, has_more) {
        (true, _) => format!("{stems}{} → {}{kind}", name(parent), name(visit.task)),
        (false, true) => format!("{stems}├─ {}{kind}", name(visit.task)),
        (false, false) => format!("{stems}└─ {}{kind}", name(visit.task)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(graph: impl IntoIterator<Item = (String, Vec<String>)>) -> String {
        let task =
            |(id, after): (String, _)| TaskSummary { title: id.clone(), id, after, ..Default::default() };
        let tasks: Vec<_> = graph.into_iter().map(task).collect();
        let drawn = tree(&tasks.iter().collect::<Vec<_>>(), |_| [""; 3].map(Cell::plain));
        anstream::adapter::strip_str(&drawn).to_string()
    }

    #[test]
    fn a_task_stands_under_the_last_of_its_parents() {
        let diamond = [("a", ""), ("b", "a"), ("c", "a"), ("d", "b c"), ("e", "")];
        let diamond =
            diamond.map(|(id, after)| (id.into(), after.split_whitespace().map(String::from).collect()));

        assert_eq!(drawn(diamond), "a\n├─ b\n│  └─ d …\n└─ c\n   └─ d\ne\n");
    }

    #[test]
    fn a_long_chain_stays_narrow() {
        let chain = drawn((1..=10_000).map(|n| (n.to_string(), vec![(n - 1).to_string()])));

        assert_eq!(chain.lines().last().map(str::trim), Some("9999 → 10000"));
        assert!(chain.lines().all(|line| line.chars().count() < 40));
    }
}
