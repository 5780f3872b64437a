//! Findings on time off the processor.

use super::study::{Finding, LEAST_STAKE, Study, as_wall};
use crate::profile::{Figure, Profile, WaitCause, lineage};
use crate::report::self_time::SelfTime;
use crate::report::text::{count, duration, percent, share};
use crate::report::tokio_tasks::is_meant_to_block;
use crate::report::waits::{has_several_threads, is_at_a_lock, is_for_its_pool, what};
use crate::report::why::cores_of_pool;

impl Study<'_> {
    pub(super) fn blocked(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|row| !is_meant_to_block(row))?;
        let time @ SelfTime { blocked, off_cpu, queued, .. } = self.analysis.self_time(index)?;
        let held_up = time.held_up();
        let stake = as_wall(row, held_up);
        // Threads at a lock are blocked for less: two of them for half of their time at most.
        let least = if has_several_threads(row) { 15.0 } else { 60.0 };
        let of_row = share(held_up as f64, row.user_ns.saturating_sub(queued) as f64);
        if of_row < least || !self.matters(stake) {
            return None;
        }
        if row.waits.first().is_some_and(|wait| is_for_its_pool(row, wait)) {
            return Some((
                stake,
                "leaves its work to a pool of threads that make no spans.".to_owned(),
            ));
        }
        let cause = self.cause(index, time);
        // A row that waits for another thread's work is not the place to make a change. One thread
        // that waits while the process keeps cores busy is taken to be such a row.
        let waits_for_work = match row.waits.first() {
            Some(wait) => wait.cause == WaitCause::Thread && !is_at_a_lock(row, wait),
            None => cause.is_none() && !has_several_threads(row) && !self.is_process_idle(index),
        };
        if waits_for_work && (cause.is_none() || self.has_gain(index) != Some(true)) {
            return None;
        }
        let state = if off_cpu > blocked { "off CPU" } else { "blocked" };
        let times = row.self_blocks.filter(|&blocks| blocks > 1);
        let times = times.map(|blocks| format!(", in {} waits", count(blocks))).unwrap_or_default();
        let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        let [held_up, all] = [held_up, row.user_ns].map(duration);
        Some((stake, format!("is {state} for {held_up} of its {all}{times}{cause}.")))
    }

    /// Whether the process is mostly idle during a row, as far as it or a row above it can tell.
    fn is_process_idle(&self, index: usize) -> bool {
        let nearest = lineage(&self.profile.rows, index)
            .find_map(|above| Some((above, self.row(above).cores?)));
        nearest.is_none_or(|(above, cores)| cores < if above == index { 0.5 } else { 1.0 })
    }

    /// What the row waits for, as far as the evidence shows one thing.
    fn cause(&self, index: usize, time: SelfTime) -> Option<String> {
        let row = self.row(index);
        let child_cpu = row.self_child_cpu_ns.filter(|&cpu| cpu > 0);
        let seen = row.waits.first().filter(|wait| wait.time_ns >= time.held_up() / 2);
        if let Some(cpu) =
            child_cpu.filter(|_| seen.is_none_or(|it| it.cause == WaitCause::ChildProcess))
        {
            let doubt =
                if seen.is_none() && cpu < time.held_up() / 2 { " at least in part" } else { "" };
            return Some(format!(
                "it waits{doubt} for a child process, which uses {} of CPU time",
                duration(cpu)
            ));
        }
        if let Some(wait) = seen {
            return Some(match is_at_a_lock(row, wait) {
                true => "its threads wait for each other, as at a contended lock".to_owned(),
                false => format!("it waits for {}", what(row, wait)),
            });
        }
        let of_wall = |time: u64| share(time as f64, row.wall_ns as f64);
        let is_like_one_thread =
            of_wall(time.computing) <= 115.0 && of_wall(time.computing + time.queued) >= 85.0;
        if has_several_threads(row) && is_like_one_thread && time.blocked >= time.off_cpu {
            return Some(
                "its threads together compute no more than one could, as at a contended lock"
                    .to_owned(),
            );
        }
        let others = cores_of_pool(row, time.held_up()).filter(|_| self.analysis.path.is_some())?;
        Some(format!("other threads keep {others:.2} cores busy meanwhile"))
    }
}

/// Says so if the run waited for cores for long enough to distort its times.
pub(crate) fn overload(profile: &Profile) -> Option<String> {
    let queued = Figure::Queued.total(&profile.rows)?;
    let all = Figure::SelfTime.total(&profile.rows)?;
    (queued >= LEAST_STAKE && share(queued as f64, all as f64) >= 10.0).then(|| {
        format!(
            "Threads were queued for a core for {} ({} of all self time), which inflates these times: \
             the machine had more runnable threads than cores, or the container was throttled.",
            duration(queued), percent(queued, all),
        )
    })
}
