//! The spans that a parentless span on another thread may be inferred to work for.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::board::Board;
use super::clock::Nanos;
use super::rows::{RowId, Rows};
use super::span::SpanId;
use super::{ThreadNumber, lock};

/// An inferred parent, with what is needed to tell later whether it is still entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Adoption {
    pub row: RowId,
    /// The parent's level on the home thread, or [`BY_PARALLEL`].
    level: u32,
    /// Differs from one entry of the parent to the next. On the home thread it is the start.
    pub stint: u64,
}

/// Not an `Option`, whose padding would make each copy of an adoption stall the processor.
const BY_PARALLEL: u32 = u32::MAX;

impl Adoption {
    /// Names no entry, so the stacks are searched each time.
    pub(crate) const UNKNOWN: Self = Self { row: RowId::ROOT, level: BY_PARALLEL, stint: u64::MAX };

    /// This adoption, if its parent is known to have been entered by `start`.
    pub(crate) fn no_later_than(self, start: Nanos) -> Self {
        if self.is_by_home() && self.stint <= start { self } else { Self::UNKNOWN }
    }

    #[inline]
    pub(crate) fn is_by_home(self) -> bool {
        self.level != BY_PARALLEL
    }
}

#[derive(Debug)]
pub(crate) struct Adopters {
    /// The stack of the thread that built the layer.
    pub home: Arc<Board>,
    infers_from_home: AtomicBool,
    /// A count of changes in the upper half. In the lower, [`ANY_PARALLEL`] and the common
    /// ancestor of the entered parallel spans.
    parallel_row: AtomicU64,
    parallel: Mutex<Parallel>,
}

const ANY_PARALLEL: u64 = 1 << 31;

#[derive(Debug, Default)]
struct Parallel {
    entered: Vec<(ThreadNumber, SpanId, RowId)>,
    /// The stacks of the other threads that have entered one.
    boards: Vec<Arc<Board>>,
}

impl Adopters {
    pub(crate) fn new(infers_from_home: bool) -> Self {
        Self {
            home: Arc::default(),
            infers_from_home: infers_from_home.into(),
            parallel_row: AtomicU64::new(0),
            parallel: Mutex::default(),
        }
    }

    /// The parent for a span that has none, unless it is top-level.
    #[inline]
    pub(crate) fn infer(&self) -> Option<Adoption> {
        let stint = self.parallel_row.load(Acquire);
        if stint & ANY_PARALLEL != 0 {
            let row = RowId((stint & (ANY_PARALLEL - 1)) as u32);
            return (row != RowId::ROOT).then_some(Adoption { row, level: BY_PARALLEL, stint });
        }
        if !self.infers_from_home.load(Relaxed) {
            return None;
        }
        let (level, (row, stint)) = self.home.innermost()?;
        Some(Adoption { row, level: level as u32, stint })
    }

    /// The nearest of `row` and its ancestors that has been entered ever since `start`, when
    /// `adoption` was made.
    #[inline]
    pub(crate) fn holder(
        &self,
        rows: &Rows,
        adoption: Adoption,
        row: RowId,
        start: Nanos,
    ) -> RowId {
        let holds = match adoption.is_by_home() {
            true => self.home.get(adoption.level as usize) == Some((adoption.row, adoption.stint)),
            false => self.parallel_row.load(Acquire) == adoption.stint,
        };
        if holds {
            rows.common_ancestor(adoption.row, row)
        } else if adoption.is_by_home() {
            self.home.holder(rows, row, start.max(adoption.stint))
        } else {
            let parallel = lock(&self.parallel);
            let boards = parallel.boards.iter().chain([&self.home]);
            boards.map(|board| board.holder(rows, row, start)).max().unwrap_or(RowId::ROOT)
        }
    }

    /// Gives a thread other than the home thread a place to publish its stack.
    pub(crate) fn add_board(&self) -> Arc<Board> {
        let board = Arc::<Board>::default();
        lock(&self.parallel).boards.push(Arc::clone(&board));
        board
    }

    pub(crate) fn enter_parallel(
        &self,
        rows: &Rows,
        thread: ThreadNumber,
        span: SpanId,
        row: RowId,
    ) {
        self.change(rows, |parallel| parallel.entered.push((thread, span, row)));
    }

    pub(crate) fn exit_parallel(&self, rows: &Rows, thread: ThreadNumber, span: SpanId) {
        self.change(rows, |parallel| {
            parallel.entered.retain(|entry| (entry.0, entry.1) != (thread, span))
        });
    }

    /// Stops a span adopting, for a thread that has yet to learn that it has left the span.
    pub(crate) fn withdraw(&self, rows: &Rows, span: SpanId) {
        self.change(rows, |parallel| {
            parallel.entered.retain(|entry| entry.1 != span);
            parallel.boards.iter().chain([&self.home]).for_each(|board| board.withdraw(span));
        });
    }

    /// Stops an ended thread's spans adopting. Those that it left entered still hold what they
    /// adopted, since `process::exit` ends its thread before the report is made.
    pub(crate) fn retire(&self, rows: &Rows, thread: ThreadNumber, board: &Arc<Board>) {
        if Arc::ptr_eq(board, &self.home) {
            self.infers_from_home.store(false, Relaxed);
        }
        self.change(rows, |parallel| {
            parallel.entered.retain(|entry| entry.0 != thread);
            parallel
                .boards
                .retain(|other| !Arc::ptr_eq(other, board) || other.innermost().is_some());
        });
    }

    fn change(&self, rows: &Rows, change: impl FnOnce(&mut Parallel)) {
        let mut parallel = lock(&self.parallel);
        change(&mut parallel);
        let common =
            parallel.entered.iter().map(|entry| entry.2).reduce(|a, b| rows.common_ancestor(a, b));
        let changes = (self.parallel_row.load(Relaxed) >> 32) + 1;
        let row = common.map_or(0, |row| ANY_PARALLEL | u64::from(row.0));
        self.parallel_row.store(changes << 32 | row, Release);
    }
}
