//! The part of a recorder that belongs to one thread.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::board::Board;
use super::clock::CpuClocks;
use super::handoff::{Reader, Writer, handoff};
use super::place::Placer;
use super::rows::Fact;
use super::sheet::{Entry, Exit, Moment, Sheet};
use super::sites::SiteCache;
use super::span::{Basis, Parent, Span, SpanId};
use super::{HOME, Shared, ThreadNumber};

/// What other threads may know of a thread.
pub(crate) struct Thread {
    pub number: ThreadNumber,
    pub name: Option<String>,
    pub clocks: CpuClocks,
    /// Whether it has ended and its last numbers have been collected.
    pub retired: AtomicBool,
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
            self.write(shared, |_, _, _| ());
        }
        let frame = self.sheet.peek().frames().last()?;
        Some(Parent { span: Some(frame.span), row: Some(frame.row) })
    }

    #[inline]
    pub(crate) fn enter(&mut self, shared: &Shared, id: SpanId, span: &Span) {
        let parallel = span.is_parallel();
        if parallel && self.board.is_none() {
            self.start_publishing(shared);
        }
        self.write(shared, |sheet, thread, board| {
            if span.presence().is_entered() && sheet.reenter(id) {
                return;
            }
            let (tally, graft) = Placer { shared, sheet, thread: thread.number }.place(span);
            let before = span.arrive();
            // Last, so that the time taken to place the entry is not counted as its own.
            sheet.advance(shared, &thread.clocks);
            let (now, level) = (sheet.now, sheet.frames().len());
            let numbers = &mut sheet.tallies[tally];
            let row = numbers.row;
            if !before.was_ever_entered() {
                numbers.counts.calls += 1;
            } else if !before.is_entered() {
                numbers.counts.idle =
                    numbers.counts.idle.saturating_add(now.saturating_sub(span.last_exit()));
            }
            if before.is_entered() && span.is_among_peers() && span.basis() == Some(Basis::Handed) {
                shared.rows.learn(row, Fact::Reused);
            }
            sheet.enter(&shared.rows, Entry { span: id, tally, graft, parallel });
            if let Some(board) = board {
                board.push(level, id, row, now);
            }
            if parallel {
                shared.adopters.enter_parallel(&shared.rows, thread.number, id, row);
            }
        });
    }

    #[inline]
    pub(crate) fn exit(&mut self, shared: &Shared, id: SpanId, span: &Span) -> Chore {
        self.write(shared, |sheet, thread, board| {
            sheet.advance(shared, &thread.clocks);
            match sheet.exit(shared, id) {
                Exit::Left { level, parallel } => {
                    span.leave(sheet.now);
                    if let Some(board) = board {
                        publish(board, sheet, level);
                    }
                    if parallel {
                        shared.adopters.exit_parallel(&shared.rows, thread.number, id);
                    }
                    if sheet.is_full() { Chore::Collect } else { Chore::None }
                }
                Exit::Reentry => Chore::None,
                Exit::Unknown => Chore::Depart,
            }
        })
    }

    /// Stops this thread's clock for good.
    pub(crate) fn end(mut self, shared: &Shared) {
        self.write(shared, |sheet, thread, board| {
            if !sheet.frames().is_empty() {
                sheet.catch_up(shared, moment(shared, &thread.clocks, sheet.now));
                sheet.judge(shared);
            }
            sheet.ended = true;
            if let Some(board) = board {
                shared.adopters.retire(&shared.rows, thread.number, board);
            }
        });
    }

    /// Changes the sheet, once it has been brought up to date with what other threads did.
    #[inline]
    fn write<R>(
        &mut self,
        shared: &Shared,
        change: impl FnOnce(&mut Sheet, &Thread, Option<&Arc<Board>>) -> R,
    ) -> R {
        let (thread, board) = (&*self.thread, self.board.as_ref());
        let seen = self.sheet.peek().departure;
        self.sheet.write(
            |taken| taken.successor(shared, &thread.clocks),
            |sheet| {
                if seen != shared.departures.latest() {
                    apply_departures(shared, sheet, thread, board);
                }
                change(sheet, thread, board)
            },
        )
    }

    #[cold]
    fn start_publishing(&mut self, shared: &Shared) {
        publish(self.board.insert(shared.adopters.add_board()), self.sheet.peek(), 0);
    }
}

#[cold]
fn apply_departures(
    shared: &Shared,
    sheet: &mut Sheet,
    thread: &Thread,
    board: Option<&Arc<Board>>,
) {
    sheet.catch_up(shared, moment(shared, &thread.clocks, sheet.now));
    if let Some(board) = board {
        publish(board, sheet, 0);
    }
}

/// Publishes the stack from `level` up.
#[inline]
fn publish(board: &Board, sheet: &Sheet, level: usize) {
    for (level, frame) in sheet.frames().iter().enumerate().skip(level) {
        board.push(level, frame.span, frame.row, frame.entered);
    }
    board.truncate(sheet.frames().len());
}

fn moment(shared: &Shared, clocks: &CpuClocks, earlier: u64) -> Moment {
    let departure = shared.departures.latest();
    Moment { departure, reading: clocks.read(shared.time.now(earlier), true) }
}
