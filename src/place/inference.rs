//! Finds a parent for a span that has none: the span that its thread is probably working for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::stack::{OpenEntry, PublicStack};
use super::stacks::{HOME_STACK, Stacks};
use crate::base::clock::Nanos;
use crate::base::sync::lock;
use crate::base::thread::{HOME, Thread, ThreadNumber};
use crate::span::SpanId;
use crate::tree::{RowId, Rows};

/// An inferred parent, with what is needed to tell later whether it is still entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct InferredParent {
    pub row: RowId,
    /// The index of the parent's stack, with the low bits of its level there, or else
    /// [`FROM_PARALLEL`]. Separate fields would add padding, which makes the processor stall
    /// each time that this is copied.
    place: u32,
    /// Tells this entry of the parent from its others. On a stack it is the entry's start, and
    /// otherwise the value of `Inference::parallel_row`.
    pub entry: u64,
}

const FROM_PARALLEL: u32 = u32::MAX;
/// An entry that is deeper than this allows is not found at once, and has to be searched for.
const LEVEL_BITS: u32 = 10;

impl InferredParent {
    /// Matches no entry, so every check of it searches the threads' stacks.
    pub(super) const UNKNOWN: Self =
        Self { row: RowId::ROOT, place: FROM_PARALLEL, entry: u64::MAX };

    /// The entry at `level` of `stack`.
    #[inline(always)]
    pub(super) fn guess(stack: &PublicStack, level: u32, entry: OpenEntry) -> Self {
        let place = (stack.index << LEVEL_BITS) | (level % (1 << LEVEL_BITS));
        Self { row: entry.row, place, entry: entry.start }
    }

    /// This parent, if it is known to have been entered by `start`.
    pub(super) fn if_entered_by(self, start: Nanos) -> Self {
        if self.is_guess() && self.entry <= start { self } else { Self::UNKNOWN }
    }

    /// Whether it is merely a span that some thread is in, and not one marked `timing.parallel`.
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
    has_home_ended: AtomicBool,
    /// A summary of `parallel`, in one word that needs no lock. The upper half counts changes.
    /// The lower has [`ANY_PARALLEL`] and the common ancestor of the entered parallel spans.
    parallel_row: AtomicU64,
    parallel: Mutex<ParallelSpans>,
}

const ANY_PARALLEL: u64 = 1 << 31;

#[derive(Debug, Default)]
struct ParallelSpans {
    entered: Vec<(ThreadNumber, SpanId, RowId)>,
    /// The stacks of the threads that have ever entered one.
    stacks: Vec<(ThreadNumber, u32)>,
}

impl Inference {
    pub(super) fn new(home: Arc<Thread>, guesses: bool) -> Self {
        let (has_home_ended, parallel_row, parallel) = Default::default();
        Self { stacks: Stacks::new(home), guesses, has_home_ended, parallel_row, parallel }
    }

    /// The parent that the `timing.parallel` spans give, if any is entered. It may be the root.
    #[inline(always)]
    pub(super) fn parallel(&self) -> Option<InferredParent> {
        let entry = self.parallel_row.load(Acquire);
        let row = RowId((entry & (ANY_PARALLEL - 1)) as u32);
        (entry & ANY_PARALLEL != 0).then_some(InferredParent { row, place: FROM_PARALLEL, entry })
    }

    /// The span that the home thread is in.
    #[inline(always)]
    pub(super) fn home(&self) -> Option<InferredParent> {
        if !self.guesses || self.has_home_ended.load(Relaxed) {
            return None;
        }
        let (level, innermost) = self.stacks.home.innermost()?;
        Some(InferredParent::guess(&self.stacks.home, level, innermost))
    }

    /// The first of those two that there is, unless it is the root.
    #[inline(always)]
    pub(super) fn parallel_or_home(&self) -> Option<InferredParent> {
        self.parallel().or_else(|| self.home()).filter(|parent| parent.row != RowId::ROOT)
    }

    /// The nearest of `row` and its ancestors that has stayed entered ever since `start`, which
    /// is when `parent` was inferred for an entry of `thread`.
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

    /// Searches these stacks and those of all possible owners, since the true owner may be
    /// another thread in the same row as the one that was inferred.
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
            parallel.entered.push((thread, span, row));
            if !parallel.stacks.contains(&(thread, stack.index)) {
                parallel.stacks.push((thread, stack.index));
            }
        });
    }

    pub(super) fn exit_parallel(&self, rows: &Rows, thread: ThreadNumber, span: SpanId) {
        self.change(rows, |parallel| {
            parallel.entered.retain(|entered| (entered.0, entered.1) != (thread, span));
        });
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
        // It is zero until a parallel span is entered, which most programs never do.
        if self.parallel_row.load(Relaxed) != 0 {
            self.change(rows, |parallel| {
                parallel.entered.retain(|entered| entered.0 != thread);
                parallel.stacks.retain(|known| known.0 != thread || !is_gone);
            });
        }
    }

    fn change(&self, rows: &Rows, change: impl FnOnce(&mut ParallelSpans)) {
        let mut parallel = lock(&self.parallel);
        change(&mut parallel);
        let entered = parallel.entered.iter().map(|entered| entered.2);
        let common = entered.reduce(|a, b| rows.common_ancestor(a, b));
        let changes = (self.parallel_row.load(Relaxed) >> 32) + 1;
        let row = common.map_or(0, |row| ANY_PARALLEL | u64::from(row.0));
        self.parallel_row.store(changes << 32 | row, Release);
    }
}
