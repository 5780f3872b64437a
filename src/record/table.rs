//! The numbers of all the rows that a thread has run since they were last collected.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::burst::{BurstLog, LoggedBurst, Track};
use super::histograms::Histograms;
use super::numbers::{Counted, CrossThreadNumbers, EndedThreads, RowNumbers, RowSums};
use super::shared::Shared;
use super::timer::Timer;
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::base::thread::ThreadNumber;
use crate::place::Evidence;
use crate::profile::Distribution;
use crate::tree::RowId;

/// Where a row is in one [`RowTable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowIndex(u32);

impl RowIndex {
    pub(super) const ROOT: Self = Self(0);
}

#[derive(Debug, Default)]
pub(crate) struct RowTable {
    pub(super) thread: ThreadNumber,
    rows: PairedVec<RowNumbers>,
    cross_thread: PairedVec<CrossThreadNumbers>,
    pub(super) histograms: Histograms,
    pub(super) log: BurstLog,
    indexes: FxHashMap<RowId, RowIndex>,
    /// A quicker way to the same indexes: by the low bits of a row's id, the index that was last
    /// looked up. Its length is a power of two, with room for every row.
    recent: Vec<RowIndex>,
}

/// One row of a [`RowTable`], as the collector reads it.
pub(crate) struct RecordedRow<'a> {
    pub row: RowId,
    pub sums: &'a RowSums,
    pub evidence: &'a Evidence,
    pub durations: Distribution,
    pub latencies: Distribution,
    pub counted: Counted,
    pub starts: u64,
    pub extra_process_cpu: i64,
    /// The time inside the row: that of the buffer's thread, and of the threads before it.
    pub inside: (Nanos, EndedThreads),
    /// The same for the time in which they had joined another thread in the row.
    pub joined: (Nanos, EndedThreads),
}

impl RowTable {
    /// An empty table that is used in turns with this one.
    pub(super) fn partner(&self) -> Self {
        Self {
            rows: self.rows.partner(),
            cross_thread: self.cross_thread.partner(),
            histograms: self.histograms.partner(),
            log: BurstLog(self.log.0.partner()),
            ..Self::default()
        }
    }

    /// Empties the table, and gives it as much room as its partner has.
    pub(super) fn recycle(&mut self) {
        self.rows.recycle();
        self.cross_thread.recycle();
        self.histograms.recycle();
        self.log.0.recycle();
        self.indexes.clear();
        self.indexes.reserve(self.rows.capacity());
        self.grow_recent();
    }

    /// Has `thread` record here from `now` on.
    pub(super) fn assign(&mut self, shared: &Shared, thread: ThreadNumber, now: Nanos) {
        if std::mem::replace(&mut self.thread, thread) != thread {
            // This sends the thread's first use of each row through `look_up`.
            self.recent.fill(RowIndex::ROOT);
        }
        self.look_up(shared, RowId::ROOT, now);
    }

    #[inline(always)]
    pub(super) fn index_of(&mut self, shared: &Shared, row: RowId, now: Nanos) -> RowIndex {
        match self.recent.get(self.place_in_recent(row)) {
            Some(&index)
                if self.rows.get(index.0 as usize).is_some_and(|found| found.row == row) =>
            {
                index
            }
            _ => self.look_up(shared, row, now),
        }
    }

    #[inline(always)]
    fn place_in_recent(&self, row: RowId) -> usize {
        row.0 as usize & self.recent.len().wrapping_sub(1)
    }

    fn grow_recent(&mut self) {
        let length = (2 * self.rows.capacity()).max(256).next_power_of_two();
        self.recent.resize(length.max(self.recent.len()), RowIndex::ROOT);
    }

    pub(super) fn get(&self, row: RowId) -> Option<&RowNumbers> {
        Some(&self[*self.indexes.get(&row)?])
    }

    #[inline(never)]
    fn look_up(&mut self, shared: &Shared, row: RowId, now: Nanos) -> RowIndex {
        let index = *self.indexes.entry(row).or_insert_with(|| {
            shared.rows().note_thread(row, self.thread);
            let inside = Timer::new(shared, (row, Track::Inside), now);
            let workers_seen = shared.wall_counter(row, Track::Workers).at(now);
            self.rows.push(RowNumbers {
                workers_seen,
                row,
                thread: self.thread,
                inside,
                ..RowNumbers::default()
            });
            RowIndex(self.rows.len() as u32 - 1)
        });
        if self[index].thread != self.thread {
            self.set_earlier_thread_aside(shared, index, now);
        }
        self.grow_recent();
        let place = self.place_in_recent(row);
        self.recent[place] = index;
        index
    }

    /// Keeps the time of the thread that last ran a row from being put down to the present one.
    #[cold]
    fn set_earlier_thread_aside(&mut self, shared: &Shared, index: RowIndex, now: Nanos) {
        shared.rows().note_thread(self[index].row, self.thread);
        let (inside, joined) = self.thread_times(&self[index], now);
        let (cross_thread, _) = self.cross_thread(index);
        (cross_thread.earlier_inside, cross_thread.earlier_joined) = (inside.1, joined.1);
        self[index].thread = self.thread;
    }

    /// The row's numbers for work across threads, and the log that their bursts go to.
    #[inline(always)]
    pub(super) fn cross_thread(
        &mut self,
        index: RowIndex,
    ) -> (&mut CrossThreadNumbers, &mut BurstLog) {
        let position = *self.rows[index.0 as usize].cross_thread.get_or_insert_with(|| {
            self.cross_thread.push(CrossThreadNumbers::default());
            self.cross_thread.len() as u32 - 1
        });
        (&mut self.cross_thread[position as usize], &mut self.log)
    }

    /// Starts the row's timer. `paused` is the end of the thread's latest pause above the row.
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        shared: &Shared,
        index: RowIndex,
        now: Nanos,
        paused: Nanos,
    ) -> &mut RowNumbers {
        let numbers = &mut self.rows[index.0 as usize];
        numbers.inside.prepare(shared, (numbers.row, Track::Inside), &mut self.log, now, paused);
        numbers.inside.start(now);
        numbers
    }

    #[inline(always)]
    pub(super) fn stop(&mut self, shared: &Shared, index: RowIndex, now: Nanos) {
        let numbers = &mut self[index];
        numbers.inside.stop(shared, (numbers.row, Track::Inside), now);
    }

    #[inline(always)]
    pub(super) fn record_duration(&mut self, index: RowIndex, duration: Nanos) {
        self.histograms.record(&mut self.rows[index.0 as usize].durations, duration);
    }

    pub(super) fn record_latency(&mut self, index: RowIndex, latency: Nanos) {
        self.histograms.record(&mut self.rows[index.0 as usize].latencies, latency);
    }

    /// The rows, with running timers counted up to `now`.
    pub(super) fn rows(&self, now: Nanos) -> impl Iterator<Item = RecordedRow<'_>> {
        self.rows.iter().map(move |numbers| {
            let (inside, joined) = self.thread_times(numbers, now);
            let cross_thread = self.cross_thread_of(numbers);
            RecordedRow {
                counted: Counted {
                    inside: numbers.inside.counted,
                    inside_site: numbers.inside.counted_for_site,
                    grouped: cross_thread.map_or(0, |numbers| numbers.grouped.counted),
                    workers: cross_thread.map_or(0, |numbers| numbers.workers.counted),
                    workers_during_waits: cross_thread
                        .map_or(0, |numbers| numbers.counted_in_waits),
                },
                row: numbers.row,
                sums: &numbers.sums,
                evidence: &numbers.evidence,
                durations: self.histograms.distribution(&numbers.durations),
                latencies: self.histograms.distribution(&numbers.latencies),
                starts: numbers.inside.starts,
                extra_process_cpu: numbers.extra_process_cpu,
                inside,
                joined,
            }
        })
    }

    /// Every burst, with running timers counted up to `now`.
    pub(super) fn bursts(&self, now: Nanos) -> impl Iterator<Item = LoggedBurst> {
        let inside = self
            .rows
            .iter()
            .flat_map(move |numbers| numbers.inside.unlogged((numbers.row, Track::Inside), now));
        let others = self
            .rows
            .iter()
            .filter_map(|numbers| Some((numbers.row, self.cross_thread_of(numbers)?)));
        let others = others.flat_map(move |(row, numbers)| {
            let waits = LoggedBurst {
                row,
                track: Track::Waiting,
                is_overflow: true,
                burst: numbers.overflow_waits,
            };
            let grouped = numbers.grouped.unlogged((row, Track::Grouped), now);
            grouped
                .into_iter()
                .chain(numbers.workers.unlogged((row, Track::Workers), now))
                .chain([waits])
        });
        self.log
            .0
            .iter()
            .copied()
            .chain(inside)
            .chain(others)
            .filter(|logged| logged.burst.busy > 0)
    }

    fn cross_thread_of(&self, numbers: &RowNumbers) -> Option<&CrossThreadNumbers> {
        Some(&self.cross_thread[numbers.cross_thread? as usize])
    }

    /// Splits the time inside a row, and the time joined there, between this thread and earlier ones.
    fn thread_times(
        &self,
        numbers: &RowNumbers,
        now: Nanos,
    ) -> ((Nanos, EndedThreads), (Nanos, EndedThreads)) {
        let split = |total: Nanos, mut earlier: EndedThreads| {
            let latest = total - earlier.busy;
            if numbers.thread == self.thread {
                return (latest, earlier);
            }
            earlier.add_one(latest);
            (0, earlier)
        };
        let (joined, earlier_inside, earlier_joined) = self
            .cross_thread_of(numbers)
            .map(|cross| (cross.joined, cross.earlier_inside, cross.earlier_joined))
            .unwrap_or_default();
        (split(numbers.inside.total(now), earlier_inside), split(joined, earlier_joined))
    }
}

impl Index<RowIndex> for RowTable {
    type Output = RowNumbers;

    #[inline(always)]
    fn index(&self, index: RowIndex) -> &RowNumbers {
        &self.rows[index.0 as usize]
    }
}

impl IndexMut<RowIndex> for RowTable {
    #[inline(always)]
    fn index_mut(&mut self, index: RowIndex) -> &mut RowNumbers {
        &mut self.rows[index.0 as usize]
    }
}
