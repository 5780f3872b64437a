//! Finds a parent for a span that has none: the span that its thread is probably working for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::stack::PublicStack;
use crate::base::clock::Nanos;
use crate::base::sync::lock;
use crate::base::thread::ThreadNumber;
use crate::span::SpanId;
use crate::tree::{RowId, Rows};

/// An inferred parent, with what is needed to tell later whether it is still entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct InferredParent {
    pub row: RowId,
    /// The parent's level on the home thread's stack, or [`FROM_PARALLEL`]. An `Option` would add
    /// padding, which makes the processor stall each time that this is copied.
    level: u32,
    /// Tells this entry of the parent from its others. On the home thread it is the entry's
    /// start, and otherwise the value of `Inference::parallel_row`.
    pub entry: u64,
}

const FROM_PARALLEL: u32 = u32::MAX;

impl InferredParent {
    /// Matches no entry, so every check of it searches the threads' stacks.
    pub(super) const UNKNOWN: Self =
        Self { row: RowId::ROOT, level: FROM_PARALLEL, entry: u64::MAX };

    /// This parent, if it is known to have been entered by `start`.
    pub(super) fn if_entered_by(self, start: Nanos) -> Self {
        if self.is_from_home() && self.entry <= start { self } else { Self::UNKNOWN }
    }

    /// Whether it is the home thread's span, and not one that is marked `timing.parallel`.
    #[inline]
    pub(super) fn is_from_home(self) -> bool {
        self.level != FROM_PARALLEL
    }
}

#[derive(Debug)]
pub(super) struct Inference {
    pub home: Arc<PublicStack>,
    infers_from_home: AtomicBool,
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
    stacks: Vec<Arc<PublicStack>>,
}

impl Inference {
    pub(super) fn new(home: Arc<PublicStack>, infers_from_home: bool) -> Self {
        let (parallel_row, parallel) = Default::default();
        Self { home, infers_from_home: infers_from_home.into(), parallel_row, parallel }
    }

    /// The parent for a span that has none, or nothing if it belongs at the top level.
    #[inline(always)]
    pub(super) fn parent(&self) -> Option<InferredParent> {
        let entry = self.parallel_row.load(Acquire);
        if entry & ANY_PARALLEL != 0 {
            let row = RowId((entry & (ANY_PARALLEL - 1)) as u32);
            return (row != RowId::ROOT).then_some(InferredParent {
                row,
                level: FROM_PARALLEL,
                entry,
            });
        }
        if !self.infers_from_home.load(Relaxed) {
            return None;
        }
        let (level, innermost) = self.home.innermost()?;
        Some(InferredParent { row: innermost.row, level, entry: innermost.start })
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
        let is_still_entered = if parent.is_from_home() {
            let entry = self.home.at(parent.level);
            entry.is_some_and(|entry| (entry.row, entry.start) == (parent.row, parent.entry))
        } else {
            self.parallel_row.load(Acquire) == parent.entry
        };
        if is_still_entered {
            rows.common_ancestor(parent.row, row)
        } else if parent.is_from_home() {
            self.home.enclosing(rows, row, start.max(parent.entry))
        } else {
            self.enclosing_on_other_stacks(rows, row, thread, start)
        }
    }

    #[cold]
    fn enclosing_on_other_stacks(
        &self,
        rows: &Rows,
        row: RowId,
        thread: ThreadNumber,
        start: Nanos,
    ) -> RowId {
        let parallel = lock(&self.parallel);
        let stacks = parallel
            .stacks
            .iter()
            .chain([&self.home])
            .filter(|stack| stack.thread.number != thread);
        stacks.map(|stack| stack.enclosing(rows, row, start)).max().unwrap_or(RowId::ROOT)
    }

    pub(super) fn enter_parallel(
        &self,
        rows: &Rows,
        stack: &Arc<PublicStack>,
        span: SpanId,
        row: RowId,
    ) {
        self.change(rows, |parallel| {
            parallel.entered.push((stack.thread.number, span, row));
            if !parallel.stacks.iter().any(|known| Arc::ptr_eq(known, stack)) {
                parallel.stacks.push(Arc::clone(stack));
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
    pub(super) fn end_thread(&self, rows: &Rows, stack: &Arc<PublicStack>) {
        if Arc::ptr_eq(stack, &self.home) {
            self.infers_from_home.store(false, Relaxed);
        }
        // It is zero until a parallel span is entered, which most programs never do.
        if self.parallel_row.load(Relaxed) != 0 {
            self.change(rows, |parallel| {
                parallel.entered.retain(|entered| entered.0 != stack.thread.number);
                parallel
                    .stacks
                    .retain(|known| !Arc::ptr_eq(known, stack) || known.innermost().is_some());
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
