//! Adds up the profiles of several processes.

use super::amount::sum;
use super::call::Call;
use super::critical::PathOf;
use super::gpu::GpuTime;
use super::heap::HeldByRow;
use super::process::{OutsideTime, ProcessUsage};
use super::row::{Row, round_cores};
use super::run::Profile;
use super::runs::repeats;
use super::side_by_side::Schedule;
use super::spread::{Merged, Spread};
use super::sums::Sums;
use super::tail::TailCause;
use super::threads::{Balance, ThreadTime};
use super::union::Union;
use super::wait::Wait;
use crate::base::error::Error;

/// Adds up profiles, one at a time, in memory that grows with the number of rows, not of profiles.
///
/// Rows match by their path of names. Calls, user time and histograms add up. If every process
/// has a [rank](Profile::rank) of its own, they ran side by side, and wall time is the longest of
/// theirs. Otherwise they are repeated runs, and it is the sum. A result can be merged again,
/// which gives the same as merging everything at once.
///
/// ```
/// use tracing_subscriber::prelude::*;
/// use tracing_timetree::Merger;
///
/// let (timing, guard) = tracing_timetree::layer();
/// let _scope = tracing_subscriber::registry().with(timing).set_default();
///
/// let mut merger = Merger::default();
/// for run in ["first", "second"] {
///     tracing::info_span!("step").in_scope(|| ());
///     merger.add(run, &guard.handle().take())?;
/// }
/// assert_eq!(merger.finish().rows[0].calls, 2);
/// # Ok::<(), tracing_timetree::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a merger gives nothing until it is finished"]
pub struct Merger {
    /// The sum of everything but the rows. It is absent until a profile has been added.
    whole: Option<Profile>,
    processes: Merged,
    union: Union,
    /// Whether any profile had the critical path of its run, and whether any had not.
    run_paths: [bool; 2],
    sums: Sums,
    /// How many repeated runs the profiles stand for.
    runs: u64,
    /// Whether any of the profiles came from [`Self::of_one_run`].
    has_merged_runs: bool,
    /// Absent unless the profiles are the processes of one run.
    schedule: Option<Schedule>,
    /// The rows that held memory in the process whose heap was highest, by their places in `union`.
    /// Peaks of different processes do not add up, so the result has only that one's.
    holders: Vec<(usize, HeldByRow)>,
}

impl Merger {
    /// A merger for the processes of one run of a command, such as a build or a test suite. Time in
    /// which several of them ran counts once towards wall time, whether or not they have ranks.
    ///
    /// It keeps three numbers for each row of each profile. If its results are merged again, each
    /// counts as one run.
    pub fn of_one_run() -> Self {
        Self { schedule: Some(Schedule::default()), ..Self::default() }
    }

    /// Adds a profile. `name` stands for its process in the ranks view and in the slowest calls,
    /// unless it has a rank.
    ///
    /// # Errors
    ///
    /// If a sum would overflow. Nothing has then been added.
    pub fn add(&mut self, name: &str, profile: &Profile) -> Result<(), Error> {
        self.sums = self.sums.with(profile)?;
        let name = profile.rank.map_or_else(|| name.to_owned(), |rank| format!("rank {rank}"));
        let alone = Merged {
            elapsed: Spread::of(&name, profile.elapsed_ns, None),
            rest: Spread::of(&name, profile.rest_ns, None),
            ranks: profile.rank.into_iter().collect(),
            ..Merged::default()
        };
        self.runs = self.runs.saturating_add(repeats(profile));
        self.has_merged_runs |= profile.merged.as_ref().is_some_and(|merged| merged.runs > 0);
        self.processes.add(profile.merged.as_ref().unwrap_or(&alone));
        self.run_paths[usize::from(profile.path_of() != Some(PathOf::Run))] = true;
        let most_slowest = self.add_whole(profile).slowest_limit.unwrap_or(usize::MAX);
        let places = self.union.lay(&profile.rows);
        if let Some(schedule) = &mut self.schedule {
            schedule.add(profile, &places);
        }
        if let Some(whole) = &mut self.whole {
            let peak = |profile: &Profile| profile.heap.as_ref().map(|heap| heap.peak_bytes);
            if peak(profile) > peak(whole) {
                whole.heap.clone_from(&profile.heap);
                let rows = places.iter().zip(&profile.rows);
                self.holders = rows.map(|(&place, row)| (place, row.heap())).collect();
            }
        }
        for (place, row) in places.into_iter().zip(&profile.rows) {
            add_row(&mut self.union.rows[place], row, &name);
            Call::keep_slowest(&mut self.union.rows[place].slowest, most_slowest);
        }
        Ok(())
    }

    /// The sum of what was added, which is empty if nothing was.
    pub fn finish(self) -> Profile {
        let Self { whole, mut processes, union, run_paths, runs, schedule, holders, .. } = self;
        let Some(whole) = whole else {
            return Profile::default();
        };
        // So far, every wall time is added up.
        let mut sum = Profile { rows: union.rows, ..whole };
        sum.rows.iter_mut().for_each(|row| row.set_heap(HeldByRow::default()));
        holders.into_iter().for_each(|(place, held)| sum.rows[place].set_heap(held));
        if let Some(schedule) = schedule {
            processes.runs = 1;
            processes.overlapped |= schedule.apply(&mut sum);
        } else if self.has_merged_runs {
            processes.runs = runs;
        } else {
            time_by_ranks(&mut sum, &processes);
        }
        for row in &mut sum.rows {
            let known = row.spread.as_ref().and_then(|spread| spread.cores_ns);
            let known = known.filter(|&(_, wall)| wall > 0);
            row.cores = known.map(|(cpu, wall)| round_cores(cpu as f64 / wall as f64));
        }
        // No process knows when it waited for another that ran beside it.
        let has_false_path = processes.overlapped && sum.path_of() == Some(PathOf::Run);
        sum.merged = Some(processes);
        // The paths of only some of the runs would pass for that of them all.
        let lacks_calls = |row: &Row| {
            let all = row.call_durations().total_ns();
            row.request_ns.is_some_and(|known| known < all - all / 10)
        };
        if has_false_path || run_paths == [true; 2] || sum.rows.iter().any(lacks_calls) {
            sum.forget_path();
        }
        sum
    }

    fn add_whole(&mut self, profile: &Profile) -> &Profile {
        let whole = self.whole.get_or_insert_with(|| Profile {
            program: profile.program.clone(),
            host: profile.host.clone(),
            available_cores: profile.available_cores,
            process: Some(ProcessUsage::default()),
            ..Profile::default()
        });
        keep_if_shared(&mut whole.program, &profile.program);
        keep_if_shared(&mut whole.host, &profile.host);
        keep_if_shared(&mut whole.available_cores, &profile.available_cores);
        whole.elapsed_ns = whole.elapsed_ns.saturating_add(profile.elapsed_ns);
        whole.rest_ns = whole.rest_ns.saturating_add(profile.rest_ns);
        whole.started_at = whole.started_at.iter().chain(&profile.started_at).min().cloned();
        whole.span_cost_ns = whole.span_cost_ns.max(profile.span_cost_ns);
        whole.overhead_ns = sum(whole.overhead_ns, profile.overhead_ns);
        for (limit, &value) in &profile.limits_met {
            let kept = whole.limits_met.entry(limit.clone()).or_default();
            *kept = value.max(*kept);
        }
        whole.unread_threads = whole.unread_threads.saturating_add(profile.unread_threads);
        whole.gpu_gaps.add(&profile.gpu_gaps);
        whole.timeline_dropped = whole.timeline_dropped.saturating_add(profile.timeline_dropped);
        whole.timeline_shortest_ns = whole.timeline_shortest_ns.max(profile.timeline_shortest_ns);
        // The lower limit holds: beyond it, one process may have dropped a call that belongs in the list.
        whole.slowest_limit = whole.slowest_limit.into_iter().chain(profile.slowest_limit).min();
        pool(&mut whole.threads, &profile.threads);
        // If any process lacks these figures, there is no sum. A partial one would pass for the whole.
        whole.process = whole.process.zip(profile.process).map(|(sum, more)| sum.plus(more));
        if whole.process.is_some() {
            whole.outside.extend_from_slice(&profile.outside);
            OutsideTime::tidy(&mut whole.outside);
        } else {
            whole.outside.clear();
        }
        whole
    }
}

/// Sets the wall times to the longest of the processes' if each has a rank, and else to their sum.
fn time_by_ranks(sum: &mut Profile, processes: &Merged) {
    let are_ranks = processes.are_side_by_side();
    let wall = |spread: &Spread| if are_ranks { spread.max_ns } else { spread.total_ns };
    for row in &mut sum.rows {
        row.wall_ns = row.spread.as_deref().map_or(row.wall_ns, wall);
    }
    sum.elapsed_ns = wall(&processes.elapsed);
    sum.rest_ns = if are_ranks { processes.rest.min_ns } else { processes.rest.total_ns };
}

fn keep_if_shared<T: PartialEq>(kept: &mut Option<T>, other: &Option<T>) {
    if kept != other {
        *kept = None;
    }
}

fn add_row(sum: &mut Row, row: &Row, process: &str) {
    sum.add_own(row);
    sum.add_inclusive(row);
    sum.request_ns = super::amount::sum(sum.request_ns, row.request_ns);
    sum.waits.extend_from_slice(&row.waits);
    Wait::tidy(&mut sum.waits);
    TailCause::add_to(&mut sum.tail_cause, row.tail_cause.as_deref());
    sum.inferred |= row.inferred;
    sum.detached |= row.detached;
    sum.durations.merge(&row.durations);
    sum.latencies.merge(&row.latencies);
    sum.add_open_calls(row.open_calls, row.oldest_open_ns);
    GpuTime::merge_into(&mut sum.gpu, &row.gpu);
    Balance::add_to(&mut sum.balance, row.balance.as_ref());
    pool(&mut sum.threads, &row.threads);
    sum.slowest.extend(row.slowest.iter().cloned().map(|mut call| {
        call.process.get_or_insert_with(|| process.to_owned());
        call
    }));
    let spread = sum.spread.get_or_insert_default();
    match &row.spread {
        Some(theirs) => spread.add(theirs),
        None => spread.add(&Spread::of(process, row.wall_ns, row.cores)),
    }
}

/// Threads of different processes have nothing to match by, so they all share one entry.
fn pool(pooled: &mut Vec<ThreadTime>, threads: &[ThreadTime]) {
    for thread in threads {
        pooled.resize_with(1, || ThreadTime { name: "threads".to_owned(), ..Default::default() });
        let pool = &mut pooled[0];
        pool.count = pool.count.saturating_add(thread.count);
        pool.busy_ns = pool.busy_ns.saturating_add(thread.busy_ns);
        pool.longest_ns = pool.longest_ns.max(thread.longest_ns);
    }
}
