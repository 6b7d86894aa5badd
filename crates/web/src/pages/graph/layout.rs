//! Puts each connected group of tasks in columns, so that every edge runs from left to right.

use std::collections::{BTreeMap, BTreeSet};

/// In half rows. A tall graph is not centred, or its first task would be out of sight.
const LOWEST_START: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Spot {
    pub(super) column: usize,
    /// From the top. Columns are centred, so one may start half a row down.
    pub(super) half_rows: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stop {
    Task(usize),
    /// A row that is kept clear for a task's longer edges, which would seem to end at any task that they passed behind.
    Lane {
        task: usize,
        column: usize,
    },
}

#[derive(Debug, Default)]
pub(super) struct Drawing {
    pub(super) spots: BTreeMap<Stop, Spot>,
    /// Each from one column to the next. Those that others imply are left out.
    pub(super) edges: BTreeSet<(Stop, Stop)>,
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
    grouped.into_values().map(|edges| stack(&columns(&edges, &ancestors), &edges)).collect()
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

/// A task stands just after its last parent, or else just before its first child.
fn columns(edges: &[(usize, usize)], ancestors: &[BTreeSet<usize>]) -> BTreeMap<usize, usize> {
    let (mut edges, mut columns) = (edges.to_vec(), BTreeMap::new());
    // A task has more ancestors than any of its parents.
    edges.sort_by_key(|(parent, _)| ancestors[*parent].len());
    for (parent, task) in &edges {
        let next = *columns.entry(*parent).or_insert(0) + 1;
        columns.entry(*task).and_modify(|column| *column = next.max(*column)).or_insert(next);
    }
    for (root, _) in edges.iter().filter(|(parent, _)| ancestors[*parent].is_empty()) {
        let first_child =
            edges.iter().filter(|(parent, _)| parent == root).map(|(_, child)| columns[child]).min();
        columns.insert(*root, first_child.unwrap_or(1) - 1);
    }
    columns
}

/// Orders each column by where its edges come from.
fn stack(columns: &BTreeMap<usize, usize>, edges: &[(usize, usize)]) -> Drawing {
    let (mut drawing, mut sources) =
        (Drawing::default(), BTreeMap::<usize, BTreeMap<Stop, Vec<Stop>>>::new());
    for &(parent, child) in edges {
        let mut from = Stop::Task(parent);
        sources.entry(columns[&parent]).or_default().entry(from).or_default();
        for column in columns[&parent] + 1..=columns[&child] {
            let to = if column == columns[&child] {
                Stop::Task(child)
            } else {
                Stop::Lane { task: parent, column }
            };
            sources.entry(column).or_default().entry(to).or_default().push(from);
            drawing.edges.insert((std::mem::replace(&mut from, to), to));
        }
    }

    let tallest = sources.values().map(BTreeMap::len).max().unwrap_or(0);
    for (column, stops) in sources {
        let mut stops = Vec::from_iter(stops);
        let level = |from: &[Stop]| {
            from.iter().map(|it| drawing.spots[it].half_rows).sum::<usize>().checked_div(from.len())
        };
        stops.sort_by_cached_key(|(_, from)| level(from).unwrap_or(usize::MAX));
        let top = (tallest - stops.len()).min(LOWEST_START);
        let spots = stops
            .into_iter()
            .enumerate()
            .map(|(row, (stop, _))| (stop, Spot { column, half_rows: top + 2 * row }));
        drawing.spots.extend(spots);
    }
    drawing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_is_centred_and_loses_the_edge_that_it_implies() {
        let drawings = arrange(&[vec![], vec![0], vec![0], vec![1, 2, 0], vec![]]);

        let spots: Vec<_> = drawings[0].spots.values().map(|spot| (spot.column, spot.half_rows)).collect();
        assert_eq!((drawings.len(), spots), (1, vec![(0, 1), (1, 0), (1, 2), (2, 1)]));
        assert_eq!(drawings[0].edges.len(), 4);
    }

    #[test]
    fn a_long_edge_gets_a_row_of_its_own() {
        let drawing = arrange(&[vec![], vec![0], vec![1], vec![0], vec![2, 3]]).remove(0);

        let [task, lane] =
            [Stop::Task(2), Stop::Lane { task: 3, column: 2 }].map(|stop| drawing.spots[&stop]);
        assert_eq!((task.column, task.half_rows.abs_diff(lane.half_rows)), (2, 2));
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
