//! The part of a recorder that belongs to one thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::board::Board;
use super::clock::{CpuClocks, Nanos};
use super::handoff::{Reader, Write, Writer, handoff};
use super::place::Placer;
use super::rows::{Fact, RowId};
use super::sheet::{Exit, Graft, Moment, Sheet, TallyId};
use super::sites::SiteCache;
use super::span::{Basis, Mark, Parent, Span, SpanId};
use super::{HOME, Shared, ThreadNumber};

/// What other threads may know of a thread.
pub(crate) struct Thread {
    pub number: ThreadNumber,
    pub name: Option<String>,
    pub clocks: CpuClocks,
    /// Whether it has ended and its last numbers have been collected.
    pub retired: AtomicBool,
}

impl Thread {
    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("thread {}", self.number))
    }
}

pub(crate) struct Local {
    pub thread: Arc<Thread>,
    pub sites: SiteCache,
    sheet: Writer<Sheet>,
    /// Kept by the home thread, and by any that has entered a parallel span.
    board: Option<Arc<Board>>,
}

/// What the recorder has to do after an event, once the sheet is free again.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Chore {
    None,
    Collect,
    /// The exit is of a span that this thread did not enter.
    Depart,
}

impl Local {
    /// Starts recording on the calling thread.
    pub(crate) fn new(shared: &Shared, number: ThreadNumber) -> (Self, Reader<Sheet>) {
        let current = std::thread::current();
        let is_home = number == HOME;
        let clocks = CpuClocks::current(&shared.time, current.id(), is_home);
        let began = moment(shared, &clocks, 0);
        let (sheet, reader) = handoff(Sheet::new(&shared.rows, number, began));
        let name = current.name().map(str::to_owned);
        let thread = Arc::new(Thread { number, name, clocks, retired: AtomicBool::new(false) });
        let board = is_home.then(|| Arc::clone(&shared.adopters.home));
        (Self { thread, sites: SiteCache::default(), sheet, board }, reader)
    }

    pub(crate) fn is_in_span(&self) -> bool {
        !self.sheet.peek().frames().is_empty()
    }

    /// The span that this thread is in.
    #[inline]
    pub(crate) fn current(&mut self, shared: &Shared) -> Option<Parent> {
        if self.sheet.peek().departure != shared.departures.latest() {
            self.catch_up(shared);
        }
        let frame = self.sheet.peek().frames().last()?;
        Some(Parent { span: Some(frame.span), row: Some(frame.row) })
    }

    #[inline(always)]
    pub(crate) fn enter(&mut self, shared: &Shared, id: SpanId, span: &Span) {
        self.write(shared).enter(id, span);
    }

    /// Enters a span that has marks, and says whether that began an entry.
    #[inline(never)]
    pub(crate) fn enter_marked(&mut self, shared: &Shared, id: SpanId, span: &Span) -> bool {
        let parallel = span.has(Mark::Parallel);
        if parallel && self.board.is_none() {
            publish(self.board.insert(shared.adopters.add_board()), self.sheet.peek(), 0);
        }
        let writing = self.write(shared);
        let depth = writing.sheet.frames().len();
        writing.enter(id, span);
        let Some(frame) = self.sheet.peek().frames().get(depth) else { return false };
        if parallel {
            span.set(Mark::Adopting, true);
            shared.adopters.enter_parallel(&shared.rows, self.thread.number, id, frame.row);
        }
        true
    }

    /// Exits a span that has marks, and says whether this thread is now out of it.
    #[inline(never)]
    pub(crate) fn exit_marked(
        &mut self,
        shared: &Shared,
        id: SpanId,
        span: &Span,
    ) -> (Chore, bool) {
        let chore = self.exit(shared, id, span);
        let is_out = self.sheet.peek().position(id).is_none();
        if is_out && span.has(Mark::Adopting) {
            shared.adopters.exit_parallel(&shared.rows, self.thread.number, id);
        }
        (chore, is_out)
    }

    #[inline(always)]
    pub(crate) fn exit(&mut self, shared: &Shared, id: SpanId, span: &Span) -> Chore {
        // The clock comes first, so that taking the sheet is not counted as the entry's time.
        let now = shared.time.now(self.sheet.peek().now);
        let mut writing = self.write(shared);
        let now = now.max(writing.sheet.now);
        if writing.sheet.exit_plain(id, now) {
            writing.left(span, writing.sheet.frames().len());
            return writing.chore();
        }
        writing.exit_otherwise(id, span, now)
    }

    #[cold]
    fn catch_up(&mut self, shared: &Shared) {
        drop(self.write(shared));
    }

    /// Accounts for the close of a span that was entered more than once.
    pub(crate) fn close(&mut self, shared: &Shared, span: &Span) {
        self.write(shared).sheet.close(&shared.rows, span);
    }

    /// Stops this thread's clock for good.
    pub(crate) fn end(mut self, shared: &Shared) {
        let Writing { mut sheet, thread, board, .. } = self.write(shared);
        if !sheet.frames().is_empty() {
            let moment = moment(shared, &thread.clocks, sheet.now);
            sheet.catch_up(shared, moment);
            sheet.judge(shared);
        }
        sheet.ended = true;
        if let Some(board) = board {
            shared.adopters.retire(&shared.rows, thread.number, board);
        }
    }

    /// Takes the sheet, and brings it up to date with what other threads did.
    #[inline(always)]
    fn write<'a>(&'a mut self, shared: &'a Shared) -> Writing<'a> {
        let (thread, seen) = (&*self.thread, self.sheet.peek().departure);
        let sheet = self.sheet.write(|taken| taken.successor(shared, &thread.clocks));
        let mut writing = Writing { shared, sheet, thread, board: &self.board };
        if seen != shared.departures.latest() {
            apply_departures(shared, &mut writing.sheet, thread, writing.board.as_deref());
        }
        writing
    }
}

/// A thread that has its sheet in hand.
struct Writing<'a> {
    shared: &'a Shared,
    sheet: Write<'a, Sheet>,
    thread: &'a Thread,
    board: &'a Option<Arc<Board>>,
}

impl Writing<'_> {
    #[inline(always)]
    fn enter(mut self, id: SpanId, span: &Span) {
        if span.presence().is_entered() && self.sheet.reenter(id) {
            return;
        }
        match self.placer().nest(span) {
            Some(place) => self.begin(id, span, place, None),
            None => self.enter_otherwise(id, span),
        }
    }

    #[inline(never)]
    fn enter_otherwise(mut self, id: SpanId, span: &Span) {
        let (place, graft) = self.placer().place(span);
        self.sheet.entering = place.0;
        self.begin(id, span, place, graft.as_ref());
    }

    #[inline(always)]
    fn placer(&mut self) -> Placer<'_> {
        Placer { shared: self.shared, sheet: &mut self.sheet, thread: self.thread.number }
    }

    #[inline(always)]
    fn begin(
        &mut self,
        id: SpanId,
        span: &Span,
        (tally, row): (TallyId, RowId),
        graft: Option<&Graft>,
    ) {
        let (shared, sheet) = (self.shared, &mut *self.sheet);
        let before = span.arrive(self.thread.number);
        // After placing the entry, so that the time taken for that is not counted as its own.
        let now = shared.time.now(sheet.now);
        sheet.advance(shared, &self.thread.clocks, now);
        if let Some(board) = self.board {
            board.push(sheet.frames().len(), id, row, now);
        }
        let counts = sheet.enter(&shared.rows, id, (tally, row), graft);
        counts.enters += 1;
        if !before.was_ever_entered() {
            counts.calls += 1;
            span.note_first_entry(now, row);
        } else if !before.is_entered() {
            counts.idle = counts.idle.saturating_add(span.note_return(now));
        } else if span.is_among_peers() && span.basis() == Some(Basis::Handed) {
            shared.rows.learn(row, Fact::Reused);
        }
    }

    #[inline(never)]
    fn exit_otherwise(mut self, id: SpanId, span: &Span, now: Nanos) -> Chore {
        self.sheet.advance(self.shared, &self.thread.clocks, now);
        match self.sheet.exit(self.shared, id) {
            Exit::Left { level } => self.left(span, level),
            Exit::Reentry => {}
            Exit::Unknown => return Chore::Depart,
        }
        self.chore()
    }

    #[inline(always)]
    fn chore(&self) -> Chore {
        if self.sheet.is_full() { Chore::Collect } else { Chore::None }
    }

    /// Tells other threads that the entry at `level` has ended.
    #[inline(always)]
    fn left(&self, span: &Span, level: usize) {
        span.leave(self.sheet.now, Some(self.thread.number));
        if let Some(board) = self.board {
            if level == self.sheet.frames().len() {
                board.truncate(level);
            } else {
                publish(board, &self.sheet, level);
            }
        }
    }
}

#[cold]
fn apply_departures(shared: &Shared, sheet: &mut Sheet, thread: &Thread, board: Option<&Board>) {
    sheet.catch_up(shared, moment(shared, &thread.clocks, sheet.now));
    if let Some(board) = board {
        publish(board, sheet, 0);
    }
}

/// Publishes the stack from `level` up.
#[cold]
fn publish(board: &Board, sheet: &Sheet, level: usize) {
    for (level, frame) in sheet.frames().iter().enumerate().skip(level) {
        board.push(level, frame.span, frame.row, frame.entered);
    }
    board.truncate(sheet.frames().len());
}

fn moment(shared: &Shared, clocks: &CpuClocks, earlier: Nanos) -> Moment {
    let departure = shared.departures.latest();
    Moment { departure, reading: clocks.read(shared.time.now(earlier), true) }
}
