//! Builds a profile from the totals: gives each row that `place` lays out all of its figures.

use rustc_hash::FxHashMap;

use super::cores::CoreTime;
use super::device_time::sum_device_time;
use super::functions::add_functions;
use super::futures::{Signs, mark_futures};
use super::heap::{add_heap, large_holders};
use super::open_calls::OpenCalls;
use super::outside::{add_critical, outside};
use super::request_paths::add_request_paths;
use super::run_path::add_run_path;
use super::shown_walls::shown_walls;
use super::slowest::RunStart;
use super::symbols::Symbols;
use super::thread_times::ThreadTimes;
use super::totals::{OpenRows, RowTotals, Totals, spanning};
use crate::base::clock::Nanos;
use crate::base::identity::Identity;
use crate::place::{RowWaits, ShownRow, TreeLayout};
use crate::profile::{Balance, GpuTime, OTHER, Profile, Row, sum};
use crate::record::{Ending, RowSums, Shared};
use crate::tree::{RowFlag, RowId, Rows, Sites};

/// What the figures of a profile's rows are made from. Those rows have the same indexes as the
/// layout's.
struct Assembly<'a> {
    rows: &'a Rows,
    totals: &'a Totals,
    open: &'a OpenRows,
    layout: &'a TreeLayout,
}

/// Rows with their names, times and calls, which is all that it takes to describe single calls.
pub(super) struct TimedRows {
    pub layout: TreeLayout,
    /// These have the same indexes as the layout's.
    pub rows: Vec<Row>,
    /// For each row, the endings that mean that a call was cancelled.
    pub cancellations: Vec<&'static [Ending]>,
}

impl TimedRows {
    /// Makes the `wanted` rows, and all the rows that they are shown under.
    pub(super) fn new(
        shared: &Shared,
        totals: &Totals,
        open: &OpenRows,
        open_calls: &OpenCalls,
        wanted: &[RowId],
    ) -> Self {
        let recorded = shared.rows();
        let mut layout = TreeLayout::new(recorded, &totals.moves(recorded), wanted);
        let walls = shown_walls(recorded, totals, open, &mut layout.shown);
        let assembly = Assembly { rows: recorded, totals, open, layout: &layout };
        let index_of = |row| layout.index_of(row);

        let mut rows: Vec<Row> =
            layout.shown.iter().zip(walls).map(|(shown, wall)| assembly.row(shown, wall)).collect();
        assembly.name(&shared.sites, &mut rows);
        assembly.derive_times(&mut rows);

        // Whether a row is a future depends on its open calls. Whether the other rows have open
        // calls depends on there being futures.
        open_calls.give_to_reentered(&mut rows, index_of);
        let signs = layout.shown.iter().map(|shown| assembly.signs_of_futures(shown));
        let cancellations = mark_futures(&mut rows, signs);
        open_calls.give_to_others(&mut rows, index_of);
        Self { layout, rows, cancellations }
    }
}

pub(super) fn assemble(
    shared: &Shared,
    totals: &Totals,
    open: &OpenRows,
    open_calls: &OpenCalls,
    symbols: &Symbols,
    run_start: RunStart,
    identity: &Identity,
) -> Profile {
    let TimedRows { layout, rows: mut profile, cancellations } =
        TimedRows::new(shared, totals, open, open_calls, &rows_to_show(totals, open));
    let assembly = Assembly { rows: shared.rows(), totals, open, layout: &layout };
    let index_of = |row| layout.index_of(row);

    sum_device_time(&mut profile);
    let threads = assembly.add_threads(&mut profile);
    let waits = |index: usize| assembly.waits(&layout.shown[index]);
    let sampled = add_functions(&mut profile, &totals.samples, symbols, index_of, waits);
    assembly.add_child_cpu(&mut profile);
    totals.slowest.give_to(&mut profile, run_start, &cancellations, index_of);

    let covered = profile.iter().map(|row| row.wall_ns).fold(totals.in_any_span(), Nanos::max);
    let mut profile = Profile {
        available_cores: identity.cores,
        elapsed_ns: totals.elapsed,
        rest_ns: totals.elapsed.saturating_sub(covered),
        process: totals.process,
        outside: outside(totals, &profile, sampled),
        rows: profile,
        gpu_gaps: totals.gpu_gaps.clone(),
        slowest_limit: totals.slowest.most,
        threads: threads.to_profile(),
        ..Profile::default()
    };
    if let Some(reading) = &totals.heap {
        add_heap(&mut profile, reading, identity.program.as_deref(), &index_of);
    }
    if !add_request_paths(&mut profile, &totals.call_paths, index_of) {
        let innermost: Vec<_> = layout.shown.iter().map(|it| assembly.sums(it).innermost).collect();
        let threads = add_run_path(&mut profile, totals, &innermost, index_of);
        add_critical(&mut profile.outside, threads);
    }
    profile
}

/// Every row that has data or is open.
fn rows_to_show(totals: &Totals, open: &OpenRows) -> Vec<RowId> {
    let with_data = totals.rows.iter().filter(|(_, numbers)| numbers.has_data());
    let mut wanted: Vec<_> = with_data.map(|(row, _)| row).chain(open.keys().copied()).collect();
    // A row that ran before a `take` may still hold memory. That alone makes no profile.
    if let Some(reading) = totals.heap.as_ref().filter(|_| !wanted.is_empty()) {
        wanted.extend(large_holders(reading));
    }
    wanted
}

impl Assembly<'_> {
    /// The totals of the recorded rows that `shown` is made of.
    fn parts<'a>(&'a self, shown: &'a ShownRow) -> impl Iterator<Item = &'a RowTotals> {
        self.totals.parts_of(shown).map(|(_, part)| part)
    }

    fn sums(&self, shown: &ShownRow) -> RowSums {
        let mut sums = RowSums::default();
        for part in self.parts(shown) {
            sums.add(&part.sums);
        }
        sums
    }

    fn signs_of_futures(&self, shown: &ShownRow) -> Signs {
        let ran_on_runtime_thread = self.parts(shown).any(|part| part.ran_on_runtime_thread);
        let RowSums { endings, resumptions, .. } = self.sums(shown);
        Signs { endings, resumptions, ran_on_runtime_thread }
    }

    fn waits(&self, shown: &ShownRow) -> RowWaits {
        let sums = self.sums(shown);
        RowWaits { time: sums.innermost, blocked: sums.off_cpu.saturating_sub(sums.waits.queued) }
    }

    /// A row with the figures that need no other row. Its self time still includes its waits.
    fn row(&self, shown: &ShownRow, wall_ns: Nanos) -> Row {
        let ShownRow { parent, inferred, detached, .. } = *shown;
        let mut row = Row { parent, wall_ns, inferred, detached, ..Row::default() };
        let mut cores = CoreTime::default();
        let mut extent = None;
        for (id, part) in self.totals.parts_of(shown) {
            cores.add(part.cores);
            extent = spanning(extent, part.extent);
            row.durations.merge(&part.durations);
            row.latencies.merge(&part.latencies);
            GpuTime::merge_into(&mut row.gpu, &part.gpu);
            row.open |= self.open.contains_key(&id);
        }
        let sums = self.sums(shown);
        let allocations = self.totals.counts_allocations.then_some(sums.allocations);
        let since_start = |time: Nanos| time.saturating_sub(self.totals.end - self.totals.elapsed);
        Row {
            calls: sums.calls,
            enters: sums.enters,
            self_ns: sums.innermost,
            cpu_ns: self.totals.has_cpu.then(|| sums.cpu()),
            idle_ns: sums.idle,
            extent_ns: extent.map(|(start, end)| (since_start(start), since_start(end))),
            cores: cores.cores(),
            self_allocs: allocations.map(|allocations| allocations.count),
            self_alloc_bytes: allocations.map(|allocations| allocations.bytes),
            ..row
        }
    }

    /// Gives each row its name, source line, category and counts. A row with no category of its own
    /// takes that of the nearest row above that has one, or else its target.
    fn name(&self, sites: &Sites, profile: &mut [Row]) {
        let mut categories: Vec<Option<&str>> = Vec::with_capacity(profile.len());
        for (shown, row) in self.layout.shown.iter().zip(profile) {
            let site = sites.get(shown.site);
            let category =
                site.and_then(|site| site.category()).or_else(|| categories[shown.parent?]);
            let metadata = site.map(|site| site.callsite.metadata);
            row.name = sites.label(shown.site);
            row.span = metadata
                .map(|metadata| metadata.name())
                .filter(|&name| name != row.name)
                .map(str::to_owned);
            row.fields = site.map(|site| site.values()).unwrap_or_default();
            row.target = metadata.map_or(OTHER, |metadata| metadata.target()).to_owned();
            row.file = metadata.and_then(|metadata| metadata.file()).map(str::to_owned);
            row.line = metadata.and_then(|metadata| metadata.line());
            row.category = category.unwrap_or(&row.target).to_owned();
            categories.push(category);
            for &(name, amount) in self.parts(shown).flat_map(|part| &part.counts) {
                row.add_count(sites.count_names.name(name), amount);
            }
        }
    }

    /// Takes the waits for workers out of self time, and sums user and CPU time up the tree.
    fn derive_times(&self, profile: &mut [Row]) {
        // For each row, the sum of the walls of the children that workers ran.
        let mut workers_wall = vec![0; profile.len()];
        for (index, shown) in self.layout.shown.iter().enumerate().rev() {
            let sums = self.sums(shown);
            let off_cpu = sums.off_cpu.min(sums.innermost);
            let waited = self.waited_for_workers(shown, off_cpu, workers_wall[index]);
            let row = &mut profile[index];
            row.self_ns = row.self_ns.saturating_sub(waited);
            if self.totals.splits_waits {
                let waits = sums.waits.in_self_time(off_cpu, waited);
                row.self_blocked_ns = Some(waits.blocked);
                row.self_queued_ns = Some(waits.queued);
                row.self_blocks = Some(waits.blocks);
            }
            row.user_ns = row.user_ns.saturating_add(row.self_ns);
            let Row { wall_ns, user_ns, cpu_ns, .. } = *row;

            let Some(parent) = shown.parent else { continue };
            let mut parts = self.totals.parts_of(shown);
            if parts.any(|(id, part)| part.is_grouping() || self.rows.has(id, RowFlag::RunByWorker))
            {
                workers_wall[parent] = wall_ns.saturating_add(workers_wall[parent]);
            }
            let parent = &mut profile[parent];
            parent.user_ns = parent.user_ns.saturating_add(user_ns);
            parent.cpu_ns = sum(parent.cpu_ns, cpu_ns);
        }
    }

    /// How long the row's threads only waited for its workers. The recorded figure is corrected for
    /// the workers that have moved to the row or away from it.
    ///
    /// `workers_wall` is the wall time of the workers that are under the row now.
    fn waited_for_workers(&self, shown: &ShownRow, off_cpu: Nanos, workers_wall: Nanos) -> Nanos {
        let mut waited =
            self.parts(shown).map(RowTotals::waited_so_far).fold(0, Nanos::saturating_add);

        // No waits were matched with the workers that came by way of a second guess. They are taken
        // to have filled as much of the row's time off the processor as they could.
        let gained: Nanos =
            shown.unrecorded_workers.iter().map(|&worker| self.totals.of(worker).wall).sum();
        if gained > 0 {
            waited = waited.saturating_add(gained).min(waited.max(off_cpu));
        }

        // If workers have moved away, the row can have waited only for those that are left, and for
        // the threads that joined it in its own span.
        if self.layout.has_lost_workers(shown) {
            let joined = self.parts(shown).filter(|part| part.joiners.count() > 0);
            let left =
                joined.map(|part| part.workers_wall).fold(workers_wall, Nanos::saturating_add);
            waited = waited.min(left);
        }
        waited
    }

    /// Gives each row the CPU time of its child processes. If there were none at all, the rows go
    /// without this figure.
    fn add_child_cpu(&self, profile: &mut [Row]) {
        let child_cpu = || self.layout.shown.iter().map(|shown| self.sums(shown).waits.child_cpu);
        if child_cpu().any(|cpu| cpu > 0) {
            for (row, cpu) in profile.iter_mut().zip(child_cpu()) {
                row.self_child_cpu_ns = Some(cpu);
            }
        }
    }

    /// Lists the threads that worked under each row, and returns those at the top level.
    fn add_threads(&self, profile: &mut [Row]) -> ThreadTimes {
        let mut under = FxHashMap::<Option<usize>, ThreadTimes>::default();
        for (index, shown) in self.layout.shown.iter().enumerate() {
            // One worker is worth listing under a parent, but at the top level it takes two.
            let fewest_workers = if shown.parent.is_some() { 1 } else { 2 };
            for part in self.parts(shown) {
                if part.workers.count() >= fewest_workers {
                    under.entry(shown.parent).or_default().add_sibling(&part.workers);
                }
                if part.joiners.count() > 0 {
                    under.entry(Some(index)).or_default().add_sibling(&part.joiners);
                }
            }
        }
        let top_level = under.remove(&None).unwrap_or_default();
        for (index, times) in under {
            let Some(index) = index else { continue };
            let row = &mut profile[index];
            row.threads = times.to_profile();
            let recorded = self.recorded_balance(&self.layout.shown[index]);
            row.balance = Some(recorded.unwrap_or_else(|| balance_of_totals(row, times.count())));
        }
        top_level
    }

    /// How evenly the row's workers shared their work, as measured from their bursts. That figure
    /// covers the children that the row was recorded with, and leaves joiners out. So it is of no
    /// use if workers have moved or joined.
    fn recorded_balance(&self, shown: &ShownRow) -> Option<Balance> {
        let has_joiners = self.parts(shown).any(|part| part.joiners.count() > 0);
        if shown.has_gained_children || self.layout.has_lost_workers(shown) || has_joiners {
            return None;
        }
        let mut balance = None;
        for part in self.parts(shown) {
            Balance::add_to(&mut balance, part.balance.as_ref());
        }
        balance
    }
}

/// A rougher balance, from each thread's total time under the row.
fn balance_of_totals(row: &Row, thread_count: u64) -> Balance {
    let busy = row.threads.iter().map(|thread| thread.busy_ns).fold(0, Nanos::saturating_add);
    let longest_ns = row.threads.iter().map(|thread| thread.longest_ns).max().unwrap_or(0);
    Balance { longest_ns, even_ns: busy / thread_count.max(1) }
}
