//! Adds up the buffers of one collection.

use super::balance::{Share, balance};
use super::totals::{HomeTime, Totals};
use super::wall::{ThreadBurst, add_wall_times};
use crate::base::clock::Nanos;
use crate::base::thread::HOME;
use crate::profile::GpuTime;
use crate::record::{LateNumbers, ThreadBuffer, Track};
use crate::tree::{RowFlag, RowId, Rows};

/// The time from one collection to the next.
pub(super) struct Window<'a> {
    rows: &'a Rows,
    start: Nanos,
    totals: Totals,
    bursts: Vec<ThreadBurst>,
    shares: Vec<Share>,
}

impl<'a> Window<'a> {
    pub(super) fn new(rows: &'a Rows, (start, end): (Nanos, Nanos)) -> Self {
        let totals = Totals { end, ..Totals::default() };
        Self { rows, start, totals, bursts: Vec::new(), shares: Vec::new() }
    }

    pub(super) fn add(&mut self, buffer: &ThreadBuffer) {
        let (rows, thread) = (self.rows, &buffer.thread);
        let (has_thread_clock, has_process_clock) = buffer.has_cpu_clocks();
        // A busy thread may have had one more event before it saw the collector's request.
        self.totals.end = self.totals.end.max(buffer.now());
        self.totals.has_cpu |= has_thread_clock;
        self.totals.readings += buffer.readings;
        for recorded in buffer.rows() {
            self.totals.home_calls += if thread.number == HOME { recorded.sums.calls } else { 0 };
            let totals = self.totals.row(recorded.row);
            totals.sums.add(recorded.sums);
            totals.counted.add(recorded.counted);
            totals.evidence.add(rows, recorded.evidence);
            totals.durations.merge(&recorded.durations);
            totals.latencies.merge(&recorded.latencies);
            totals.joiners.record(thread, recorded.joined);
            if is_shared_out(rows, recorded.row) {
                totals.workers.record(thread, recorded.inside);
            }
            if has_process_clock {
                let (starts, extra_cpu) = (recorded.starts, recorded.extra_process_cpu);
                totals.home.add(HomeTime { starts, busy: recorded.inside.0, extra_cpu });
            }
        }
        for logged in buffer.bursts() {
            let (row, burst) = (logged.row, logged.burst);
            self.bursts.push(ThreadBurst::new(rows, thread.number, logged));
            if matches!(logged.track, Track::Inside | Track::Grouped) {
                self.totals.row(row).extend(Some((burst.start, burst.end)));
            }
            if logged.track == Track::Inside && is_shared_out(rows, row) {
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

/// Whether the row is work that is shared out among threads, so that each one's part is of
/// interest. That is so if a worker has run it, or several threads have at the top level.
fn is_shared_out(rows: &Rows, row: RowId) -> bool {
    rows.has(row, RowFlag::RunByWorker)
        || (rows.get(row).depth == 1 && rows.has_several_threads(row))
}
