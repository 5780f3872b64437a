//! Findings on time that goes to long polls, launching or measuring, or that no span explains.

use super::study::{Finding, LONG_PHASE, MS, Study, as_wall};
use crate::profile::{Profile, Row, RowKind};
use crate::report::notes::{is_too_short, time_per_entry};
use crate::report::text::{count, counted, duration, share};
use crate::report::tokio_tasks::is_meant_to_block;

const LONG_POLL: u64 = 10 * MS;

impl Study<'_> {
    pub(super) fn unexplained(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row))?;
        let stake = as_wall(row, row.self_ns.saturating_sub(row.self_queued_ns.unwrap_or(0)));
        let is_large = share(row.self_ns as f64, row.user_ns as f64) >= 50.0
            && self.share_of_run(stake) >= 25.0;
        let has_host_children = self.children(index).any(|child| child.wall_ns > 0);
        (is_large && stake >= LONG_PHASE && has_host_children && row.threads.is_empty()).then(|| {
            (stake, format!(
                "spends {} of its {} in no span under it; more spans there would show where.",
                duration(row.self_ns), duration(row.user_ns),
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
        // `block_in_place` hands the other tasks to another thread, and leaves no trace in the spans.
        (is_typical && !is_a_childs && self.queued[index] < time / 2).then(|| {
            (time, format!(
                "had {} of {} or more, the longest {}; outside `block_in_place`, that holds up any task that shares its thread.",
                counted(polls, "poll", "polls"), duration(LONG_POLL), duration(longest),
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
                "is launch-bound: its median entry takes the host {} and the device {}, over {} in all.",
                duration(medians.0), duration(medians.1), duration(row.wall_ns),
            ))
        })
    }

    pub(super) fn short_spans(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let each = self.profile.span_cost_ns?;
        let mean = time_per_entry(row)?;
        let cost = each.saturating_mul(row.enters);
        let is_large = cost >= MS && share(cost as f64, self.profile.total_user_ns() as f64) >= 2.0;
        (is_too_short(self.profile, row) && is_large).then(|| {
            (cost, format!(
                "has {} entries of about {}, and timing them took about {}; add [{}]=off to TIMETREE to hide them.",
                count(row.enters), duration(mean), duration(cost), row.span.as_ref().unwrap_or(&row.name),
            ))
        })
    }
}

/// Whether other tasks may have to wait while one of the row's is polled.
fn shares_an_executor(row: &Row) -> bool {
    row.kind() == RowKind::Future && !is_meant_to_block(row)
}
