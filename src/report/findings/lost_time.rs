//! Findings on time that goes to waiting, launching or measuring, or that no span explains.

use super::study::{Finding, LONG_PHASE, MS, Study, computes};
use crate::profile::{Profile, Row, lineage};
use crate::report::notes::{is_too_short, time_per_entry};
use crate::report::text::{count, counted, duration, share};
use crate::report::tokio_tasks::is_meant_to_block;

const LONG_POLL: u64 = 10 * MS;

impl Study<'_> {
    /// A thread that is blocked while work runs beside it on other threads may be waiting for that.
    pub(super) fn undecided_parent(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row) && !row.open)?;
        let (stake, (start, end)) = (as_wall(row, self.self_off_cpu(index)?), row.extent_ns?);
        // Rows that ran in turns would not fit into the time that they spanned.
        let ran_meanwhile = |other: &Row| {
            let is_within =
                other.extent_ns.is_some_and(|extent| start < extent.0 && extent.1 <= end);
            let overlap = row.wall_ns.saturating_add(other.wall_ns).saturating_sub(end - start);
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

    /// A thread that waits while the process keeps cores busy is waiting for work with no spans.
    pub(super) fn waiting(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row))?;
        let off_cpu = self.self_off_cpu(index)?;
        let stake = as_wall(row, off_cpu);
        if share(off_cpu as f64, row.user_ns as f64) < 60.0 || !self.matters(stake) {
            return None;
        }
        let nearest = lineage(&self.profile.rows, index)
            .find_map(|above| Some((above, self.row(above).cores?)));
        let is_quiet =
            nearest.is_none_or(|(above, cores)| cores < if above == index { 0.5 } else { 1.0 });
        is_quiet.then(|| {
            (stake, format!(
                "{} is off the processor for {} of its {}: it is blocked, asleep or waiting for a core.",
                self.name(index), duration(off_cpu), duration(row.user_ns),
            ))
        })
    }

    pub(super) fn unexplained(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row))?;
        let stake = as_wall(row, row.self_ns);
        let is_large = share(row.self_ns as f64, row.user_ns as f64) >= 50.0
            && self.share_of_run(stake) >= 25.0;
        let has_host_children = self.children(index).any(|child| child.wall_ns > 0);
        (is_large && stake >= LONG_PHASE && has_host_children && row.threads.is_empty()).then(|| {
            (stake, format!(
                "{} spends {} of its {} in no span under it; more spans there would show where.",
                self.name(index), duration(row.self_ns), duration(row.user_ns),
            ))
        })
    }

    /// A service's Rest is the time that it had nothing to do.
    pub(super) fn rest(&self) -> Option<Finding> {
        let Profile { rest_ns, rows, .. } = self.profile;
        let is_service = rows.iter().any(Row::is_async);
        (*rest_ns >= LONG_PHASE && self.share_of_run(*rest_ns) >= 25.0 && !is_service).then(|| {
            (
                *rest_ns,
                format!(
                    "The Rest is {} ({} of the run): no span covers that time.",
                    duration(*rest_ns),
                    self.percent_of_run(*rest_ns),
                ),
            )
        })
    }

    pub(super) fn long_poll(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let longest = row
            .durations
            .max_ns()
            .filter(|&longest| longest >= LONG_POLL && shares_an_executor(row))?;
        let (polls, time) = row.durations.at_least(LONG_POLL);
        let is_a_childs = self.children(index).any(|child| {
            shares_an_executor(child)
                && !child.detached
                && child.durations.at_least(LONG_POLL).1 >= time / 2
        });
        // One slow poll among thousands is more likely the machine's doing than the code's.
        let is_typical = share(time as f64, row.durations.total_ns() as f64) >= 20.0;
        (is_typical && !is_a_childs).then(|| {
            (time, format!(
                "{} had {} of {} or more, the longest {}; no other task can run on that thread meanwhile.",
                self.name(index), counted(polls, "poll", "polls"), duration(LONG_POLL), duration(longest),
            ))
        })
    }

    pub(super) fn launch_bound(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let medians =
            row.durations.quantile_ns(0.5).zip(row.gpu.as_ref()?.durations.quantile_ns(0.5))?;
        let is_a_childs = self
            .children(index)
            .any(|child| child.is_launch_bound() && child.wall_ns >= row.wall_ns / 2);
        (row.is_launch_bound() && !is_a_childs && self.matters(row.wall_ns)).then(|| {
            (row.wall_ns, format!(
                "{} is launch-bound: its median entry takes the host {} and the device {}, over {} in all.",
                self.name(index), duration(medians.0), duration(medians.1), duration(row.wall_ns),
            ))
        })
    }

    pub(super) fn short_spans(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let (each, mean) = (self.profile.span_cost_ns?, time_per_entry(row)?);
        let cost = each.saturating_mul(row.enters);
        let is_large = cost >= MS && share(cost as f64, self.profile.total_user_ns() as f64) >= 2.0;
        (is_too_short(self.profile, row) && is_large).then(|| {
            (cost, format!(
                "{} has {} entries of about {}, and timing them took about {}; add [{}]=off to TIMETREE to hide them.",
                self.name(index), count(row.enters), duration(mean), duration(cost), row.span.as_ref().unwrap_or(&row.name),
            ))
        })
    }

    fn self_off_cpu(&self, index: usize) -> Option<u64> {
        let row = self.row(index);
        let own_cpu = self
            .children(index)
            .filter_map(|child| child.cpu_ns)
            .fold(row.cpu_ns?, u64::saturating_sub);
        Some(row.self_ns.saturating_sub(own_cpu))
    }
}

/// Whether other tasks have to wait while one of the row's is polled.
fn shares_an_executor(row: &Row) -> bool {
    row.is_future() && !is_meant_to_block(row)
}

/// About how much of a row's wall time a part of its user time stands for.
fn as_wall(row: &Row, part: u64) -> u64 {
    (row.wall_ns as f64 * share(part as f64, row.user_ns as f64) / 100.0) as u64
}
