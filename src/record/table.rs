//! The numbers and timers of all the rows that a thread has run since they were last collected.

use std::num::NonZero;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::burst::{LoggedBurst, Track};
use super::detail::ended::PastEntry;
use super::histograms::Histograms;
use super::numbers::{EndedThreads, RareNumbers, RowNumbers, RowSums};
use super::shared::Shared;
use super::timer::{BurstLog, Timer};
use crate::base::clock::Nanos;
use crate::base::paired_vec::PairedVec;
use crate::base::thread::ThreadNumber;
use crate::place::Link;
use crate::tree::RowId;

/// Where a row is in one [`RowTable`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RowIndex(u32);

impl RowIndex {
    pub(super) const ROOT: Self = Self(0);
}

/// Where a timer is in one [`RowTable`], counting from 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimerIndex(NonZero<u32>);

impl TimerIndex {
    #[inline(always)]
    fn get(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// The rows of one buffer.
///
/// Timers start and stop at `self.now`, so the caller first brings that up to date.
pub(crate) struct RowTable {
    pub(super) shared: Arc<Shared>,
    pub(super) thread: ThreadNumber,
    /// The time of the thread's latest event. All time before it has been charged to a row.
    pub now: Nanos,
    /// When the table began. If an open entry worked for another thread before this, that time
    /// belongs to an earlier buffer, and is logged as carried over.
    pub(super) began: Nanos,
    pub histograms: Histograms,
    rows: PairedVec<TableRow>,
    /// The timers of the other tracks than [`Track::Inside`], which few rows need.
    timers: PairedVec<Timer>,
    /// The first of these stays empty, and stands for each row that has none of its own.
    rare: PairedVec<RareNumbers>,
    pub(super) log: BurstLog,
    indexes: FxHashMap<RowId, RowIndex>,
    /// A cache in front of `indexes`. The low bits of a row's id select a slot, which has the index
    /// that was last looked up there. Its length is a power of two, with room for every row.
    recent: Vec<RowIndex>,
}

pub(crate) struct TableRow {
    pub inside: Timer,
    pub numbers: RowNumbers,
    /// By track, where the row's other timers are.
    timers: [Option<TimerIndex>; Track::Inside as usize],
    /// The thread that last ran the row. It differs from the table's thread if that has taken over
    /// the buffer, and has not run the row yet.
    thread: ThreadNumber,
    /// Where its [`RareNumbers`] are.
    rare: u32,
}

/// A row that is about to be entered, with what its timer needs.
pub(super) struct Entering<'a> {
    pub row: &'a mut TableRow,
    shared: &'a Shared,
    log: &'a mut BurstLog,
}

impl Entering<'_> {
    /// As [`RowTable::start`].
    #[inline(always)]
    pub(super) fn start(self, now: Nanos, last_pause: Nanos) {
        self.row.inside.prepare(self.shared, self.log, now, last_pause);
        self.row.inside.start(now);
    }
}

impl RowTable {
    /// An empty table. `partner` is that of the thread's other buffer, if it has one. The two then
    /// grow to the same size.
    pub(super) fn new(shared: &Arc<Shared>, partner: Option<&Self>) -> Self {
        Self {
            shared: Arc::clone(shared),
            thread: 0,
            now: 0,
            began: 0,
            histograms: partner.map(|other| other.histograms.partner()).unwrap_or_default(),
            rows: partner.map(|other| other.rows.partner()).unwrap_or_default(),
            timers: partner.map(|other| other.timers.partner()).unwrap_or_default(),
            rare: partner.map(|other| other.rare.partner()).unwrap_or_default(),
            log: partner.map(|other| other.log.partner()).unwrap_or_default(),
            indexes: FxHashMap::default(),
            recent: Vec::new(),
        }
    }

    /// Empties the table, and gives it as much room as its partner has.
    pub(super) fn recycle(&mut self) {
        self.histograms.recycle();
        self.rows.recycle();
        self.timers.recycle();
        self.rare.recycle();
        self.log.recycle();
        self.indexes.clear();
        self.indexes.reserve(self.rows.capacity());
        self.grow_recent();
    }

    /// Gives the table to `thread`, which records in it from `now` on.
    pub(super) fn assign(&mut self, thread: ThreadNumber, now: Nanos) {
        if std::mem::replace(&mut self.thread, thread) != thread {
            // Emptying the cache sends the new thread's first use of each row through `look_up`,
            // which notes the change of thread.
            self.recent.fill(RowIndex::ROOT);
        }
        self.now = now;
        self.began = now;
        if self.rare.is_empty() {
            self.rare.push(RareNumbers::default());
        }
        self.look_up(RowId::ROOT);
    }

    #[inline(always)]
    pub(super) fn index_of(&mut self, row: RowId) -> RowIndex {
        self.recent_index_of(row).unwrap_or_else(|| self.look_up(row))
    }

    /// A short cut for [`Self::index_of`], which looks only in the cache.
    #[inline(always)]
    pub(super) fn recent_index_of(&self, row: RowId) -> Option<RowIndex> {
        let index = *self.recent.get(self.place_in_recent(row))?;
        (self.rows.get(index.0 as usize)?.inside.row == row).then_some(index)
    }

    pub(super) fn get(&self, row: RowId) -> Option<&RowNumbers> {
        Some(&self[*self.indexes.get(&row)?])
    }

    /// Finds or adds a row, and puts it in the cache. If another thread ran it last, that thread's
    /// time so far is set apart from this one's.
    #[cold]
    fn look_up(&mut self, row: RowId) -> RowIndex {
        let shared = &*self.shared;
        let now = self.now;
        let index = *self.indexes.entry(row).or_insert_with(|| {
            let [workers_seen, _] = shared.wall_counters_at(row, Track::Workers, now);
            let numbers = RowNumbers { workers_seen, ..RowNumbers::default() };
            let inside = Timer::new(shared, row, Track::Inside, now);
            let timers = Default::default();
            self.rows.push(TableRow { inside, numbers, timers, thread: 0, rare: 0 });
            // Room that is never written to takes no memory, and spares an allocation later.
            self.rare.reserve(1 + self.rows.len() - self.rare.len());
            RowIndex(self.rows.len() as u32 - 1)
        });
        let found = &mut self.rows[index.0 as usize];
        if std::mem::replace(&mut found.thread, self.thread) != self.thread {
            shared.rows().note_thread(row, self.thread);
            let joined = found.timers[Track::Joined as usize].map(|at| &mut self.timers[at.get()]);
            for timer in joined.into_iter().chain([&mut found.inside]) {
                timer.earlier_threads.add_one(timer.latest_threads_time(now));
            }
        }
        self.grow_recent();
        let place = self.place_in_recent(row);
        self.recent[place] = index;
        index
    }

    #[inline(always)]
    fn place_in_recent(&self, row: RowId) -> usize {
        row.0 as usize & self.recent.len().wrapping_sub(1)
    }

    fn grow_recent(&mut self) {
        let length = (2 * self.rows.capacity()).max(256).next_power_of_two();
        self.recent.resize(length.max(self.recent.len()), RowIndex::ROOT);
    }

    /// One of a row's timers, with what its methods need.
    #[inline(always)]
    pub(super) fn timer(
        &mut self,
        index: RowIndex,
        track: Track,
    ) -> (&mut Timer, &Shared, &mut BurstLog) {
        if track == Track::Inside {
            return (&mut self.rows[index.0 as usize].inside, &self.shared, &mut self.log);
        }
        let position = self.position_of(index, track);
        self.timer_at(position)
    }

    /// Where a row's timer is, for any track but [`Track::Inside`].
    #[inline(always)]
    pub(super) fn position_of(&mut self, index: RowIndex, track: Track) -> TimerIndex {
        let known = self.rows[index.0 as usize].timers[track as usize];
        known.unwrap_or_else(|| self.add_timer(index, track))
    }

    #[inline(always)]
    pub(super) fn timer_at(&mut self, at: TimerIndex) -> (&mut Timer, &Shared, &mut BurstLog) {
        (&mut self.timers[at.get()], &self.shared, &mut self.log)
    }

    #[cold]
    fn add_timer(&mut self, index: RowIndex, track: Track) -> TimerIndex {
        let TableRow { inside, timers, .. } = &mut self.rows[index.0 as usize];
        let position = TimerIndex(NonZero::<u32>::MIN.saturating_add(self.timers.len() as u32));
        self.timers.push(Timer::new(&self.shared, inside.row, track, self.began));
        *timers[track as usize].insert(position)
    }

    /// Starts a timer. `last_pause` is the end of the thread's latest pause outside the row.
    #[inline(always)]
    pub(super) fn start(&mut self, index: RowIndex, track: Track, last_pause: Nanos) {
        let now = self.now;
        let (timer, shared, log) = self.timer(index, track);
        timer.prepare(shared, log, now, last_pause);
        timer.start(now);
    }

    #[inline(always)]
    pub(super) fn stop(&mut self, index: RowIndex, track: Track) {
        let now = self.now;
        let (timer, shared, _) = self.timer(index, track);
        timer.stop(shared, now);
    }

    /// Charges the time up to `now` to the row `above`, and returns the row at `index`, which is
    /// about to be entered.
    #[inline(always)]
    pub(super) fn advance_to_enter(
        &mut self,
        above: RowIndex,
        index: RowIndex,
        now: Nanos,
    ) -> Entering<'_> {
        let rows = &mut self.rows[..];
        let gap = now - std::mem::replace(&mut self.now, now);
        rows[above.0 as usize].numbers.innermost += gap;
        Entering { row: &mut rows[index.0 as usize], shared: &self.shared, log: &mut self.log }
    }

    /// Charges the time up to `now` to the row, and ends an entry of it that has run since `start`.
    #[inline(always)]
    pub(super) fn exit(&mut self, index: RowIndex, start: Nanos, now: Nanos) {
        let TableRow { inside, numbers, .. } = &mut self.rows[index.0 as usize];
        numbers.innermost += now - std::mem::replace(&mut self.now, now);
        inside.stop(&self.shared, now);
        entry_ended(numbers, &mut self.histograms, now - start);
    }

    /// Sets the busy time of an ended entry to zero if the thread is still in the same row. The
    /// entry was then recursion, and its time is part of the outer entry's.
    #[inline(always)]
    pub(super) fn once_per_row(&self, index: RowIndex, entry: PastEntry) -> PastEntry {
        let is_inner = self.rows.get(index.0 as usize).is_some_and(|row| row.inside.is_running());
        PastEntry { busy: if is_inner { 0 } else { entry.busy }, ..entry }
    }

    /// Notes in a row's evidence how a link has held up.
    #[inline(always)]
    pub(super) fn note_outcome(&mut self, index: RowIndex, link: &Link) {
        self.rows[index.0 as usize].numbers.evidence.note_outcome(self.shared.rows(), link);
    }

    /// A row's numbers, and the storage that its histograms are in.
    #[inline(always)]
    pub(super) fn with_histograms(
        &mut self,
        index: RowIndex,
    ) -> (&mut RowNumbers, &mut Histograms) {
        (&mut self.rows[index.0 as usize].numbers, &mut self.histograms)
    }

    /// A row's rare numbers, which are added if it has none yet, and the storage for their histogram.
    pub(super) fn rare_mut(&mut self, index: RowIndex) -> (&mut RareNumbers, &mut Histograms) {
        let position = &mut self.rows[index.0 as usize].rare;
        if *position == 0 {
            *position = self.rare.len() as u32;
            self.rare.push(RareNumbers::default());
        }
        (&mut self.rare[*position as usize], &mut self.histograms)
    }

    pub(crate) fn rare(&self, row: &TableRow) -> &RareNumbers {
        &self.rare[row.rare as usize]
    }

    pub(crate) fn sums(&self, row: &TableRow) -> RowSums {
        RowSums::of(&row.numbers, self.rare(row))
    }

    pub(crate) fn rows(&self) -> &[TableRow] {
        &self.rows
    }

    /// Every burst, with running timers counted up to the latest event.
    pub(crate) fn bursts(&self) -> impl Iterator<Item = LoggedBurst> {
        let timers = self.rows.iter().map(|row| &row.inside).chain(self.timers.iter());
        let unlogged = timers.flat_map(|timer| timer.unlogged(self.now));
        self.log.iter().copied().chain(unlogged).filter(|logged| logged.burst.busy > 0)
    }

    /// The time on one of a row's tracks, in two parts: that of the table's present thread, and
    /// that of the ended threads which used the buffer before it.
    pub(crate) fn time_by_thread(&self, row: &TableRow, track: Track) -> (Nanos, EndedThreads) {
        let timer = match row.timers.get(track as usize) {
            None => &row.inside,
            Some(Some(position)) => &self.timers[position.get()],
            Some(None) => return Default::default(),
        };
        let mut latest = timer.latest_threads_time(self.now);
        let mut earlier = timer.earlier_threads;
        if row.thread != self.thread {
            earlier.add_one(std::mem::take(&mut latest));
        }
        (latest, earlier)
    }
}

/// Records that an entry has ended. Every entry that a thread ends passes through here.
#[inline(always)]
pub(super) fn entry_ended(numbers: &mut RowNumbers, histograms: &mut Histograms, duration: Nanos) {
    histograms.record(&mut numbers.durations, duration);
}

impl Index<RowIndex> for RowTable {
    type Output = RowNumbers;

    #[inline(always)]
    fn index(&self, index: RowIndex) -> &RowNumbers {
        &self.rows[index.0 as usize].numbers
    }
}

impl IndexMut<RowIndex> for RowTable {
    #[inline(always)]
    fn index_mut(&mut self, index: RowIndex) -> &mut RowNumbers {
        &mut self.rows[index.0 as usize].numbers
    }
}
