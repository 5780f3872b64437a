//! Findings on time off the processor.

use super::study::{Finding, LEAST_STAKE, Study, as_wall, computes};
use crate::profile::{Figure, Profile, Row, lineage};
use crate::report::self_time::{SelfTime, cores_elsewhere};
use crate::report::text::{count, duration, percent, share};
use crate::report::tokio_tasks::is_meant_to_block;

impl Study<'_> {
    /// A thread that is blocked while work runs beside it on other threads may be waiting for that.
    pub(super) fn undecided_parent(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row) && !row.open)?;
        let (stake, (start, end)) =
            (as_wall(row, self.self_times[index]?.held_up()), row.extent_ns?);
        // Rows that ran in turns would not fit into the time that they spanned.
        let ran_meanwhile = |other: &Row| {
            let is_within =
                other.extent_ns.is_some_and(|extent| start < extent.0 && extent.1 <= end);
            let overlap =
                row.wall_ns.saturating_add(other.wall_ns).saturating_sub(end.saturating_sub(start));
            is_within && overlap.min(stake) > other.wall_ns / 2 && other.wall_ns >= stake / 4
        };
        if !self.matters(stake) || row.is_async() {
            return None;
        }
        let above = lineage(&self.profile.rows, index).map(|above| self.row(above).parent);
        let mut beside = above.flat_map(|parent| self.tree.children(parent));
        let work = beside.find(|&&other| {
            let other = self.row(other);
            (other.inferred || other.parent.is_none()) && computes(other) && ran_meanwhile(other)
        })?;
        Some((
            stake,
            format!(
                "{} is blocked for {} while `{}` runs on another thread. If that is its own work, set TIMETREE_PARALLEL={} to show it so.",
                self.name(index),
                duration(stake),
                self.names.of(*work),
                row.span.as_ref().unwrap_or(&row.name),
            ),
        ))
    }

    pub(super) fn blocked(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row))?;
        let time @ SelfTime { computing, blocked, off_cpu, queued } = self.self_times[index]?;
        let (held_up, stake) = (time.held_up(), as_wall(row, time.held_up()));
        let of_row = share(held_up as f64, row.user_ns.saturating_sub(queued) as f64);
        let of_wall = |time: u64| share(time as f64, row.wall_ns as f64);
        // Threads at a lock are blocked for less: two of them for half of their time at most.
        let has_several_threads = of_wall(row.self_ns) >= 130.0;
        let is_large = if has_several_threads { of_row >= 15.0 } else { of_row >= 60.0 };
        // One thread that waits while the process keeps cores busy waits for work with no spans.
        if !is_large
            || !self.matters(stake)
            || !(has_several_threads || self.is_process_idle(index))
        {
            return None;
        }
        let state = if off_cpu > blocked { "off CPU" } else { "blocked" };
        let times = row.self_blocks.filter(|&blocks| blocks > 1);
        let times = times.map(|blocks| format!(", in {} waits", count(blocks))).unwrap_or_default();
        let cause = match has_several_threads {
            _ if off_cpu > blocked => "it is blocked, asleep or queued for a core",
            true if of_wall(computing) <= 115.0 && of_wall(computing + queued) >= 85.0 => {
                "its threads together compute no more than one could, as at a contended lock"
            }
            true => "its threads wait for a lock, I/O or a timer",
            false if cores_elsewhere(row).is_some_and(|cores| cores < 0.1) => {
                "little else runs meanwhile, so it waits for I/O or a timer"
            }
            false => "it waits for I/O, a timer or another thread",
        };
        Some((
            stake,
            format!(
                "{} is {state} for {} of its {}{times}: {cause}.",
                self.name(index),
                duration(held_up),
                duration(row.user_ns),
            ),
        ))
    }

    /// Whether the process is mostly idle during a row, as far as it or a row above it can tell.
    fn is_process_idle(&self, index: usize) -> bool {
        let nearest = lineage(&self.profile.rows, index)
            .find_map(|above| Some((above, self.row(above).cores?)));
        nearest.is_none_or(|(above, cores)| cores < if above == index { 0.5 } else { 1.0 })
    }
}

/// Says so if the run waited for cores for long enough to distort its times.
pub(crate) fn overload(profile: &Profile) -> Option<String> {
    let (queued, all) =
        (Figure::Queued.total(&profile.rows)?, Figure::SelfTime.total(&profile.rows)?);
    (queued >= LEAST_STAKE && share(queued as f64, all as f64) >= 10.0).then(|| {
        format!(
            "Threads were queued for a core for {} ({} of all self time), which inflates these times: \
             the machine had more runnable threads than cores, or the container was throttled.",
            duration(queued), percent(queued, all),
        )
    })
}
