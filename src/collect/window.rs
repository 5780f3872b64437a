//! Adds up the buffers of one collection.

use super::balance::{Share, balance};
use super::cores::CoreTime;
use super::totals::Totals;
use super::wall::{ThreadBurst, add_wall_times};
use crate::base::clock::Nanos;
use crate::base::thread::HOME;
use crate::place::Runners;
use crate::profile::GpuTime;
use crate::record::{LateNumbers, LoggedBurst, Shared, ThreadBuffer, Track};
use crate::tree::Rows;

/// The time from one collection to the next.
pub(super) struct Window<'a> {
    rows: &'a Rows,
    start: Nanos,
    totals: Totals,
    bursts: Vec<ThreadBurst>,
    shares: Vec<Share>,
}

impl<'a> Window<'a> {
    pub(super) fn new(shared: &'a Shared, (start, end): (Nanos, Nanos)) -> Self {
        let (rows, counts_allocations) = (shared.rows(), shared.counts_allocations);
        let totals = Totals { end, counts_allocations, ..Totals::default() };
        Self { rows, start, totals, bursts: Vec::new(), shares: Vec::new() }
    }

    pub(super) fn add(&mut self, buffer: &ThreadBuffer) {
        let (rows, thread, table) = (self.rows, &buffer.owner.thread, buffer.table());
        // A busy thread may have had one more event before it saw the collector's request.
        self.totals.end = self.totals.end.max(table.now);
        self.totals.has_cpu |= buffer.off_cpu.has_thread_clock();
        self.totals.counts_blocks |= buffer.off_cpu.waits.counts_blocks();
        self.totals.splits_waits |= buffer.off_cpu.waits.can_split();
        self.totals.readings += buffer.readings;
        for recorded in table.rows() {
            let (row, numbers) = (recorded.inside.row, &recorded.numbers);
            self.totals.home_calls += if thread.number == HOME { numbers.sums.calls } else { 0 };
            let (totals, inside) =
                (self.totals.row(row), table.time_by_thread(recorded, Track::Inside));
            totals.sums.add(&numbers.sums);
            totals.evidence.add(rows, &numbers.evidence);
            totals.durations.merge(&table.histograms.distribution(&numbers.durations));
            totals.latencies.merge(&table.histograms.distribution(&numbers.latencies));
            let joined = table.time_by_thread(recorded, Track::Joined);
            totals.joiners.record(thread, joined);
            if rows.is_parallel_work(row) {
                // Time that a thread worked for the row itself is listed under it, and not above.
                let own = (inside.0.saturating_sub(joined.0), inside.1.without(joined.1));
                totals.workers.record(thread, own);
            }
            if inside.0 > 0 || numbers.sums.enters > 0 {
                totals.runners.add(Runners::of(thread.number, inside.1.count));
            }
            // Workers that briefly join a long span must not hide its core count.
            let cores = CoreTime { starts: recorded.inside.starts, used: numbers.process };
            if thread.number == HOME || cores.may_be_long() {
                totals.cores.add(cores);
            }
        }
        for (&(row, name), &amount) in &buffer.counts {
            self.totals.row(row).add_count(name, amount);
        }
        for logged @ LoggedBurst { row, track, kind, burst } in table.bursts() {
            // A count is needed only where a log can overflow, which takes several threads.
            if kind.is_work() || track != Track::Inside || rows.has_several_threads(row) {
                self.bursts.push(ThreadBurst::new(rows, thread.number, logged));
            }
            if kind.is_work() && matches!(track, Track::Inside | Track::Grouped) {
                self.totals.row(row).extend(Some((burst.start, burst.end)));
            }
            if kind.is_work() && track == Track::Inside && rows.is_parallel_work(row) {
                let parent = rows.get(rows.parent(row)).first_twin;
                self.shares.push(Share { parent, thread: thread.number, burst });
            }
        }
    }

    pub(super) fn finish(mut self, late: LateNumbers) -> Totals {
        add_wall_times(self.rows, &mut self.bursts, &mut self.totals);
        self.shares.sort_by_key(|share| (share.parent, share.burst.start));
        for shares in self.shares.chunk_by(|a, b| a.parent == b.parent) {
            self.totals.row(shares[0].parent).balance = Some(balance(shares));
        }
        for (row, late) in late.rows {
            let totals = self.totals.row(row);
            totals.is_listed = true;
            totals.sums.calls += late.calls;
            totals.sums.enters += late.calls;
            totals.durations.merge(&late.durations);
            GpuTime::merge_into(&mut totals.gpu, &late.gpu);
        }
        Totals { elapsed: self.totals.end - self.start, gpu_gaps: late.gpu_gaps, ..self.totals }
    }
}
