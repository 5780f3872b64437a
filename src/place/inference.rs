//! Finds a parent for a span that has none: the span that its thread is probably working for.
//!
//! There are two sources. While a `timing.parallel` span is entered, that is the parent. Otherwise
//! the parent is *guessed* from the spans that other threads are in. This file has the state that
//! all threads share for both, and tells later whether such a parent is still entered.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::stack::{OpenEntry, PublicStack};
use super::stacks::{HOME_STACK, Stacks};
use crate::base::clock::Nanos;
use crate::base::sync::lock;
use crate::base::thread::{HOME, Thread, ThreadNumber};
use crate::span::SpanId;
use crate::tree::{Limits, RowId, Rows};

/// An inferred parent, with what is needed to tell later whether it is still entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct InferredParent {
    pub row: RowId,
    /// Where the parent's entry is: the index of its stack in the upper bits, and its level on that
    /// stack in the lowest [`LEVEL_BITS`]. It is [`FROM_PARALLEL`] if the parent was not guessed.
    ///
    /// Separate fields would add padding, which makes the processor stall whenever this is copied.
    place: u32,
    /// Tells this entry of the parent from its other entries. For a guess it is the time at which
    /// the entry began. Otherwise it is the value that `Inference::parallel_row` had.
    pub entry: u64,
}

const FROM_PARALLEL: u32 = u32::MAX;
/// If an entry's level needs more bits than this, the quick check looks at the wrong level and
/// fails. The entry is then found by a search.
const LEVEL_BITS: u32 = 10;

impl InferredParent {
    /// Stands for a parent whose entry is not known. It matches no entry, so every check of it
    /// searches the threads' stacks.
    pub(super) const UNKNOWN: Self =
        Self { row: RowId::ROOT, place: FROM_PARALLEL, entry: u64::MAX };

    /// Guesses that the parent is `entry`, which is at `level` of `stack`.
    #[inline(always)]
    pub(super) fn guess(stack: &PublicStack, level: u32, entry: OpenEntry) -> Self {
        let place = (stack.index << LEVEL_BITS) | (level % (1 << LEVEL_BITS));
        Self { row: entry.row, place, entry: entry.start }
    }

    /// Returns this parent if it is a guess that was entered by `start`, and otherwise
    /// [`Self::UNKNOWN`].
    pub(super) fn if_entered_by(self, start: Nanos) -> Self {
        if self.is_guess() && self.entry <= start { self } else { Self::UNKNOWN }
    }

    /// Whether the parent was guessed from a thread's stack, and not given by `timing.parallel`.
    #[inline]
    pub(super) fn is_guess(self) -> bool {
        self.place != FROM_PARALLEL
    }

    /// Whether it is a guess on another stack than the home thread's.
    #[inline]
    pub(super) fn is_away_from_home(self) -> bool {
        self.is_guess() && self.stack() != HOME_STACK
    }

    #[inline]
    pub(super) fn stack(self) -> u32 {
        self.place >> LEVEL_BITS
    }
}

pub(super) struct Inference {
    pub stacks: Stacks,
    /// Whether parents are guessed at all.
    pub guesses: bool,
    /// How many rows may rest on inference before [`Self::has_room_for_guesses`] says no.
    most_inferred_rows: usize,
    has_home_ended: AtomicBool,
    /// A summary of `parallel` that can be read without its lock. The upper 32 bits count the
    /// changes. The lower have [`ANY_PARALLEL`] if any parallel span is entered, and then also the
    /// row that is the common ancestor of all those spans.
    parallel_row: AtomicU64,
    parallel: Mutex<ParallelSpans>,
}

const ANY_PARALLEL: u64 = 1 << 31;

/// The `timing.parallel` spans that are entered.
#[derive(Debug, Default)]
struct ParallelSpans {
    entered: FxHashMap<(ThreadNumber, SpanId), RowId>,
    /// How many of those entries each row has.
    rows: FxHashMap<RowId, usize>,
    /// Each thread that has ever entered a parallel span, with the index of its stack.
    stacks: Vec<(ThreadNumber, u32)>,
}

impl ParallelSpans {
    fn exit(&mut self, entry: (ThreadNumber, SpanId)) {
        let Some(row) = self.entered.remove(&entry) else { return };
        if let Some(count @ 2..) = self.rows.remove(&row) {
            self.rows.insert(row, count - 1);
        }
    }
}

impl Inference {
    pub(super) fn new(home: Arc<Thread>, limits: &Limits, guesses: bool) -> Self {
        Self {
            stacks: Stacks::new(home),
            guesses,
            most_inferred_rows: (limits.rows / 20).max(1_000),
            has_home_ended: AtomicBool::new(false),
            parallel_row: AtomicU64::new(0),
            parallel: Mutex::default(),
        }
    }

    /// Whether a guess on another stack than the home thread's may still add a row.
    ///
    /// Each guess gets rows of its own for everything under it. Without this bound, threads that
    /// merely run at the same time could use up the limit on rows.
    pub(super) fn has_room_for_guesses(&self, rows: &Rows) -> bool {
        rows.inferred_count() < self.most_inferred_rows
    }

    /// The parent that the `timing.parallel` spans give, if any is entered. It may be the root.
    #[inline(always)]
    pub(super) fn parallel(&self) -> Option<InferredParent> {
        let entry = self.parallel_row.load(Acquire);
        let row = RowId((entry & (ANY_PARALLEL - 1)) as u32);
        (entry & ANY_PARALLEL != 0).then_some(InferredParent { row, place: FROM_PARALLEL, entry })
    }

    /// The span that the home thread is in, unless guessing is off or that thread has ended.
    #[inline(always)]
    pub(super) fn home(&self) -> Option<InferredParent> {
        if !self.guesses || self.has_home_ended.load(Relaxed) {
            return None;
        }
        let (level, innermost) = self.stacks.home.innermost()?;
        Some(InferredParent::guess(&self.stacks.home, level, innermost))
    }

    /// The parent from [`Self::parallel`], or else from [`Self::home`]. The root counts as no
    /// parent.
    #[inline(always)]
    pub(super) fn parallel_or_home(&self) -> Option<InferredParent> {
        self.parallel().or_else(|| self.home()).filter(|parent| parent.row != RowId::ROOT)
    }

    /// Finds the deepest row, from `row` upwards, that has stayed entered ever since `start`. That
    /// is when `thread` began the entry for which `parent` was inferred.
    ///
    /// Usually the parent's entry is still open, and one look shows it. Otherwise this searches the
    /// stacks on which an ancestor of the parent may still be entered.
    #[inline(always)]
    pub(super) fn enclosing(
        &self,
        rows: &Rows,
        parent: InferredParent,
        row: RowId,
        (thread, start): (ThreadNumber, Nanos),
    ) -> RowId {
        if self.is_still_entered(parent) {
            rows.common_ancestor(parent.row, row)
        } else if !parent.is_guess() {
            self.enclosing_on_any_stack(rows, row, (thread, start))
        } else if parent.is_away_from_home() {
            let guessed = [self.stacks.get(parent.stack())].into_iter();
            self.enclosing_on(guessed, rows, row, (thread, start.max(parent.entry)))
        } else {
            self.stacks.home.enclosing(rows, row, start.max(parent.entry))
        }
    }

    /// Whether the very entry that was inferred is still open.
    #[inline(always)]
    pub(super) fn is_still_entered(&self, parent: InferredParent) -> bool {
        if !parent.is_guess() {
            return self.parallel_row.load(Acquire) == parent.entry;
        }
        let entry = self.stacks.get(parent.stack()).at(parent.place % (1 << LEVEL_BITS));
        entry.is_some_and(|entry| (entry.row, entry.start) == (parent.row, parent.entry))
    }

    /// The search for a parent that was not guessed. It includes every thread that has entered a
    /// parallel span.
    #[cold]
    fn enclosing_on_any_stack(
        &self,
        rows: &Rows,
        row: RowId,
        entry: (ThreadNumber, Nanos),
    ) -> RowId {
        let parallel = lock(&self.parallel);
        self.enclosing_on(
            parallel.stacks.iter().map(|known| self.stacks.get(known.1)),
            rows,
            row,
            entry,
        )
    }

    /// Searches the given stacks, the listed ones and the home thread's, but not that of `thread`
    /// itself. Several threads may be in the parent's row, and the guess may have picked the wrong
    /// one.
    #[cold]
    fn enclosing_on<'a>(
        &'a self,
        stacks: impl Iterator<Item = &'a PublicStack>,
        rows: &Rows,
        row: RowId,
        (thread, start): (ThreadNumber, Nanos),
    ) -> RowId {
        let stacks = stacks.chain(self.stacks.owners()).chain([&*self.stacks.home]);
        let others = stacks.filter(|stack| stack.thread() != thread);
        others.map(|stack| stack.enclosing(rows, row, start)).max().unwrap_or(RowId::ROOT)
    }

    pub(super) fn enter_parallel(
        &self,
        rows: &Rows,
        stack: &PublicStack,
        span: SpanId,
        row: RowId,
    ) {
        let thread = stack.thread();
        self.change(rows, |parallel| {
            parallel.exit((thread, span));
            parallel.entered.insert((thread, span), row);
            *parallel.rows.entry(row).or_default() += 1;
            if !parallel.stacks.contains(&(thread, stack.index)) {
                parallel.stacks.push((thread, stack.index));
            }
        });
    }

    pub(super) fn exit_parallel(&self, rows: &Rows, thread: ThreadNumber, span: SpanId) {
        self.change(rows, |parallel| parallel.exit((thread, span)));
    }

    /// Infers no more parents from a thread that has ended.
    ///
    /// The spans that it left entered still count as enclosing their workers, because
    /// `process::exit` ends its thread before the report is made.
    pub(super) fn end_thread(&self, rows: &Rows, thread: ThreadNumber) {
        if thread == HOME {
            self.has_home_ended.store(true, Relaxed);
        }
        let is_gone = self.stacks.end_thread(thread);
        // `parallel_row` is zero until a parallel span is entered. Most programs have none, and
        // need not take the lock.
        if self.parallel_row.load(Relaxed) != 0 {
            self.change(rows, |parallel| {
                let own = parallel.entered.keys().copied().filter(|entry| entry.0 == thread);
                for entry in own.collect::<Vec<_>>() {
                    parallel.exit(entry);
                }
                parallel.stacks.retain(|known| known.0 != thread || !is_gone);
            });
        }
    }

    /// Changes the parallel spans, and brings the summary in `parallel_row` up to date.
    fn change(&self, rows: &Rows, change: impl FnOnce(&mut ParallelSpans)) {
        let mut parallel = lock(&self.parallel);
        change(&mut parallel);
        let common = parallel.rows.keys().copied().reduce(|a, b| rows.common_ancestor(a, b));
        let changes = (self.parallel_row.load(Relaxed) >> 32) + 1;
        let row = common.map_or(0, |row| ANY_PARALLEL | u64::from(row.0));
        self.parallel_row.store(changes << 32 | row, Release);
    }
}
