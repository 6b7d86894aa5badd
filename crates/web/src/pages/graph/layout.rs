//! Puts each connected group of tasks in columns, so that every edge runs from left to right.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Spot {
    pub(super) column: usize,
    /// From the top. Columns are centred, so one may start half a row down.
    pub(super) half_rows: usize,
}

#[derive(Debug, Default)]
pub(super) struct Drawing {
    pub(super) spots: BTreeMap<usize, Spot>,
    /// Each from a parent. Those that others imply are left out.
    pub(super) edges: Vec<(usize, usize)>,
}

/// Takes each task's parents. A task with no edge is in no drawing.
pub(super) fn arrange(parents: &[Vec<usize>]) -> Vec<Drawing> {
    let ancestors = ancestors(parents);
    let is_direct = |parent: usize, task: usize| {
        ancestors[task].contains(&parent)
            && !ancestors[task].iter().any(|other| ancestors[*other].contains(&parent))
    };
    let edges =
        parents.iter().enumerate().flat_map(|(task, own)| own.iter().map(move |parent| (*parent, task)));
    let edges: Vec<_> = edges.filter(|(parent, task)| is_direct(*parent, *task)).collect();

    let mut groups: Vec<usize> = (0..parents.len()).collect();
    for (parent, task) in &edges {
        let (kept, merged) = (groups[*parent].min(groups[*task]), groups[*parent].max(groups[*task]));
        groups.iter_mut().filter(|group| **group == merged).for_each(|group| *group = kept);
    }
    let mut grouped = BTreeMap::<usize, Vec<_>>::new();
    edges.into_iter().for_each(|edge| grouped.entry(groups[edge.0]).or_default().push(edge));
    grouped.into_values().map(|edges| place(edges, &ancestors)).collect()
}

/// A creator can come after its own subtask. Such a circle is broken at its oldest task.
fn ancestors(parents: &[Vec<usize>]) -> Vec<BTreeSet<usize>> {
    let (mut ancestors, mut left) =
        (vec![BTreeSet::new(); parents.len()], BTreeSet::from_iter(0..parents.len()));
    let next = |left: &BTreeSet<usize>| {
        left.iter()
            .find(|task| !parents[**task].iter().any(|parent| left.contains(parent)))
            .or(left.first())
            .copied()
    };
    while let Some(task) = next(&left) {
        let placed = parents[task].iter().filter(|parent| !left.contains(parent));
        ancestors[task] =
            placed.flat_map(|parent| ancestors[*parent].iter().chain([parent])).copied().collect();
        left.remove(&task);
    }
    ancestors
}

fn place(edges: Vec<(usize, usize)>, ancestors: &[BTreeSet<usize>]) -> Drawing {
    let parents = |task: usize| edges.iter().filter(move |(_, to)| *to == task).map(|(parent, _)| *parent);
    let mut tasks =
        Vec::from_iter(BTreeSet::from_iter(edges.iter().flat_map(|(parent, task)| [*parent, *task])));
    // A task has more ancestors than any of its parents.
    tasks.sort_by_key(|task| ancestors[*task].len());

    let (mut depths, mut columns) = (BTreeMap::new(), BTreeMap::<usize, Vec<usize>>::new());
    for task in tasks {
        let depth = parents(task).map(|parent| depths[&parent] + 1).max().unwrap_or(0);
        depths.insert(task, depth);
        columns.entry(depth).or_default().push(task);
    }

    let (tallest, mut spots) =
        (columns.values().map(Vec::len).max().unwrap_or(0), BTreeMap::<usize, Spot>::new());
    for (column, mut tasks) in columns {
        let level = |task: &usize| {
            parents(*task).map(|it| spots[&it].half_rows).sum::<usize>().checked_div(parents(*task).count())
        };
        tasks.sort_by_cached_key(level);
        // A tall graph is not centred, or its first task would be out of sight.
        let top = (tallest - tasks.len()).min(6);
        spots.extend(
            tasks
                .into_iter()
                .enumerate()
                .map(|(row, task)| (task, Spot { column, half_rows: top + 2 * row })),
        );
    }
    Drawing { spots, edges }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_is_centred_and_loses_the_edge_that_it_implies() {
        let drawings = arrange(&[vec![], vec![0], vec![0], vec![1, 2, 0], vec![]]);

        let spots: Vec<_> = drawings[0].spots.values().map(|spot| (spot.column, spot.half_rows)).collect();
        assert_eq!((drawings.len(), spots), (1, vec![(0, 1), (1, 0), (1, 2), (2, 1)]));
        assert_eq!(drawings[0].edges, [(0, 1), (0, 2), (1, 3), (2, 3)]);
    }

    #[test]
    fn every_edge_runs_rightwards_even_in_a_circle() {
        let drawings = arrange(&[vec![2], vec![0], vec![1], vec![4], vec![]]);

        assert_eq!(drawings.len(), 2);
        assert!(
            drawings
                .iter()
                .all(|it| it.edges.iter().all(|(from, to)| it.spots[from].column < it.spots[to].column))
        );
    }
}
