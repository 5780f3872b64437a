//! Sums of rows that lie in different places of one tree.

use rustc_hash::FxHashMap;

use super::gpu::GpuTime;
use super::row::Row;
use super::run::Profile;
use super::tree::{Step, Tree};
use crate::base::sorting::Sorting;

/// One row for each name and call site, in the tree's order. Its durations are those of calls,
/// and so not those of a future's polls.
///
/// A row may lie under another with the same name and call site. It then adds only its own figures,
/// such as calls and self time, since the outer row includes the others. If it is detached from
/// the outer row, it adds its wall time too.
pub(crate) fn flatten(profile: &Profile) -> Vec<Row> {
    let mut flat: Vec<Row> = Vec::new();
    let mut index_of = FxHashMap::default();
    // For each flat row, the depth of its innermost row on the present path, or 0.
    let mut on_path: Vec<usize> = Vec::new();
    let mut path: Vec<PathRow> = Vec::new();
    let mut members: Vec<Vec<&Row>> = Vec::new();

    for step in Tree::new(&profile.rows).walk() {
        let Step::Enter(row) = step else {
            if let Some(PathRow { index, outer_depth, .. }) = path.pop() {
                on_path[index] = outer_depth;
            }
            continue;
        };
        let row = &profile.rows[row];
        let index = *index_of.entry((&row.name, row.call_site())).or_insert(flat.len());
        if index == flat.len() {
            flat.push(Row {
                name: row.name.clone(),
                target: row.target.clone(),
                file: row.file.clone(),
                line: row.line,
                ..Row::default()
            });
            on_path.push(0);
            members.push(Vec::new());
        }
        let depth = path.len() + 1;
        let detached_at =
            if row.detached { depth } else { path.last().map_or(0, |above| above.detached_at) };
        let outer_depth = std::mem::replace(&mut on_path[index], depth);
        path.push(PathRow { index, outer_depth, detached_at });

        let merged = &mut flat[index];
        merged.add_own(row);
        merged.durations.merge(&row.call_durations());
        GpuTime::merge_into(&mut merged.gpu, &row.gpu);
        if outer_depth == 0 {
            merged.add_inclusive(row);
        } else if outer_depth < detached_at {
            merged.wall_ns = merged.wall_ns.saturating_add(row.wall_ns);
        }
        members[index].push(row);
    }
    for (merged, members) in flat.iter_mut().zip(members) {
        merged.wall_ns = merged.wall_ns.min(most_wall(profile, members));
    }
    flat
}

/// One nameless row in place of `siblings` and all that lies under them. Its self time and its
/// counters are those of all these rows together.
pub(crate) fn stand_in(profile: &Profile, tree: &Tree, siblings: &[usize]) -> Row {
    let rows = || siblings.iter().map(|&row| &profile.rows[row]);
    let mut sum = Row::default();
    for row in rows() {
        sum.add_own(row);
        sum.add_inclusive(row);
        sum.detached |= row.detached;
    }
    for step in siblings.iter().flat_map(|&row| tree.walk_under(Some(row))) {
        if let Step::Enter(row) = step {
            sum.add_counters(&profile.rows[row]);
        }
    }
    let parent = rows().next().and_then(|row| profile.rows.get(row.parent?));
    let room = parent.filter(|_| !sum.detached).map_or(u64::MAX, |parent| parent.wall_ns);
    Row {
        wall_ns: sum.wall_ns.min(room).min(most_wall(profile, rows())),
        self_ns: sum.user_ns,
        // Gains do not add up, since one row may be what limits another's.
        gain_ns: sum.gain_ns.filter(|_| siblings.len() == 1),
        // The spread of a sum cannot be had from those of its parts.
        spread: rows().next().filter(|_| siblings.len() == 1).and_then(|row| row.spread.clone()),
        ..sum
    }
}

/// The most wall time that `rows` can have together: rows on different threads may overlap.
fn most_wall<'a>(profile: &Profile, rows: impl IntoIterator<Item = &'a Row>) -> u64 {
    let rows: Vec<_> = rows.into_iter().filter(|row| row.wall_ns > 0).collect();
    let mut extents: Vec<_> =
        rows.iter().map(|row| row.extent_ns.unwrap_or((0, u64::MAX))).collect();
    extents.order();
    let mut union = 0;
    let mut reached = 0;
    for (start, end) in extents {
        union += end.saturating_sub(start.max(reached));
        reached = end.max(reached);
    }
    rows.iter().map(|row| row.wall_ns).fold(union, u64::max).min(profile.elapsed_ns)
}

/// One row on the path of the walk. Depths count from 1, and 0 means none.
struct PathRow {
    /// Its flat row.
    index: usize,
    /// The depth of the nearest row above it with the same flat row.
    outer_depth: usize,
    /// The depth of the nearest detached row at or above it.
    detached_at: usize,
}
