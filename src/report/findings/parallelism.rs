//! Findings on work that is not spread over the cores, threads or ranks that there are.

use std::cmp::Reverse;

use super::study::{Finding, LONG_PHASE, Study, computes};
use crate::base::sorting::Sorting;
use crate::profile::Row;
use crate::report::notes::is_too_short;
use crate::report::ranks::lag_ns;
use crate::report::text::{count, duration, share};

impl Study<'_> {
    /// One finding for all the phases that keep just one core busy, unless another explains them.
    /// It comes with the row of the longest.
    pub(super) fn serial_phases(
        &self,
        is_explained: impl Fn(usize) -> bool,
    ) -> Option<(usize, Finding)> {
        let mut phases = self.find_serial_phases();
        phases.retain(|&(index, ..)| !is_explained(index));
        phases.order_by_key(|&(index, ..)| Reverse(self.row(index).wall_ns));
        let (&(index, cores, available), others) = phases.split_first()?;
        let row = self.row(index);
        let saving = (row.wall_ns as f64 * (1.0 - cores / f64::from(available))) as u64;
        let worker =
            self.lone_worker(index).map(|child| format!(", mostly in `{}`", self.tree.name(child)));
        let others: Vec<_> = others.iter().map(|phase| self.tree.in_words(phase.0)).collect();
        let others = (!others.is_empty())
            .then(|| format!(" The same goes for {}.", others.join(", and for ")));
        let sentence = format!(
            "{} uses {cores:.2} of {available} cores for {} ({} of the run){}; using all of them could save at most {}.{}",
            self.name(index),
            duration(row.wall_ns),
            self.percent_of_run(row.wall_ns),
            worker.unwrap_or_default(),
            duration(saving),
            others.unwrap_or_default(),
        );
        Some((index, (saving, sentence)))
    }

    /// The outermost long phases that keep just one core busy, each as the innermost row that
    /// holds nearly all of it, with the cores that it uses and could use.
    fn find_serial_phases(&self) -> Vec<(usize, f64, u32)> {
        let mut phases = Vec::new();
        let mut pending = self.tree.children(None).to_vec();
        while let Some(index) = pending.pop() {
            let row = self.row(index);
            let children = self.tree.children(Some(index));
            let holds_it = |&child: &usize| {
                is_most_of(self.row(child), row) && self.serial_cores(child).is_some()
            };
            match self.serial_cores(index).filter(|_| !children.iter().any(holds_it)) {
                Some((cores, available)) => phases.push((index, cores, available)),
                None => pending.extend(children),
            }
        }
        phases
    }

    /// The cores that a long row uses and could use, if one thread computes for most of it.
    fn serial_cores(&self, index: usize) -> Option<(f64, u32)> {
        let row = self.row(index);
        // Other processes keep the other cores busy.
        let is_alone = !self.profile.has_neighbours();
        let available = self.profile.available_cores.filter(|&cores| cores > 1 && is_alone)?;
        let cores = row.cores.filter(|&cores| cores <= 1.15)?;
        let is_long = row.wall_ns >= LONG_PHASE && self.share_of_run(row.wall_ns) >= 20.0;
        let is_on_one_thread =
            row.threads.is_empty() && share(row.user_ns as f64, row.wall_ns as f64) <= 115.0;
        let is_serial = (is_on_one_thread && computes(row)) || self.lone_worker(index).is_some();
        (is_long && is_serial && !self.is_starved(index) && !is_too_short(self.profile, row))
            .then_some((cores, available))
    }

    /// In a row with workers, the child that one thread at a time computes for most of it.
    fn lone_worker(&self, index: usize) -> Option<usize> {
        let row = Some(self.row(index)).filter(|row| !row.threads.is_empty())?;
        self.tree.children(Some(index)).iter().copied().find(|&child| {
            let child = self.row(child);
            is_most_of(child, row)
                && child.user_ns <= child.wall_ns
                && computes(child)
                && !child.detached
        })
    }

    pub(super) fn slow_rank(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let ranks = self.profile.ranks()?;
        let lag = lag_ns(ranks, row)?;
        let spread = row.spread.as_ref()?;
        let is_a_childs = self.children(index).any(|child| lag_ns(ranks, child) >= Some(lag / 2));
        (self.matters(lag) && !is_a_childs).then(|| {
            (
                lag,
                format!(
                    "takes {} on {}, against a mean of {} over {} ranks.",
                    duration(spread.max_ns),
                    spread.slowest,
                    duration(ranks.mean_ns(spread)),
                    count(ranks.ranks.len() as u64),
                ),
            )
        })
    }

    /// Workers' times are summed over ranks, and wall time is not, so this needs one process.
    pub(super) fn straggler(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|_| !self.profile.has_neighbours())?;
        let (longest, even) =
            row.balance.as_ref().map(|balance| (balance.longest_ns, balance.even_ns))?;
        // However the work is shared, it cannot be done faster than all the cores can do it.
        let least_wall = row
            .cpu_ns
            .zip(self.profile.available_cores)
            .map(|(cpu, cores)| cpu / u64::from(cores.max(1)));
        let idle = row.wall_ns.saturating_sub(least_wall.unwrap_or(0));
        if let Some(finding) = self.slow_call(index, idle) {
            return Some(finding);
        }
        // The busiest worker may only have waited longest for a core.
        let saving = longest.saturating_sub(even).saturating_sub(self.queued[index] / 2).min(idle);
        let waits_for_them =
            longest >= row.wall_ns / 2 && !self.children(index).any(|child| child.detached);
        let is_uneven = share(longest as f64, even as f64) >= 140.0 && self.matters(saving);
        // Where no other thread does the same work, there are no shares to even out.
        (waits_for_them && is_uneven && self.serial_cores(index).is_none()).then(|| {
            (saving, format!(
                "is held up by its busiest worker, which takes {} against a mean of {}; even shares could save at most {}.",
                duration(longest), duration(even), duration(saving),
            ))
        })
    }

    /// One call among the workers' that takes far longer than the others, while cores are `idle`.
    /// It is named by the innermost row that has most of it.
    fn slow_call(&self, index: usize, idle: u64) -> Option<Finding> {
        let wall = self.row(index).wall_ns;
        let slowest_child = |&parent: &usize| {
            // A row with workers of its own gets a finding of its own.
            let is_searched = parent == index || self.row(parent).threads.is_empty();
            let children = self.tree.children(Some(parent)).iter().copied().filter(|_| is_searched);
            children
                .filter(|&child| self.excess(child) >= wall / 4)
                .max_by_key(|&child| self.excess(child))
        };
        let slow = std::iter::successors(Some(index), slowest_child).skip(1).last()?;
        let calls = &self.row(slow).durations;
        let saving = self.excess(slow).min(idle);
        let longest = calls.max_ns()?;
        let median = calls.quantile_ns(0.5)?;
        self.matters(saving).then(|| {
            (saving, format!(
                "is held up by one call of {}, which takes {} against a median of {}; splitting it could save at most {}.",
                self.name(slow), duration(longest), duration(median), duration(saving),
            ))
        })
    }

    /// How far a row's longest call stands out from the others. Splitting a call does not shorten
    /// a wait for a lock or a core, and all of the row's waits may have been in that call.
    fn excess(&self, index: usize) -> u64 {
        let row = self.row(index);
        let calls = Some(&row.durations)
            .filter(|calls| calls.count() >= 4 && !row.detached && !row.is_async());
        let times = calls.and_then(|calls| calls.max_ns().zip(calls.quantile_ns(0.5)));
        let times = times.filter(|&(longest, median)| longest / 10 >= median);
        let waits = row.user_ns.saturating_sub(row.cpu_ns.unwrap_or(row.user_ns));
        times.map_or(0, |(longest, median)| (longest - median).saturating_sub(waits))
    }
}

fn is_most_of(child: &Row, parent: &Row) -> bool {
    share(child.wall_ns as f64, parent.wall_ns as f64) >= 80.0
}
