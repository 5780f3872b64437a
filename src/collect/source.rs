//! The collector's side of one thread's buffers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::window::Window;
use crate::base::clock::Nanos;
use crate::base::handoff::{self, Answer, Reader};
use crate::base::thread::{Thread, ThreadNumber};
use crate::measure::Reading;
use crate::place::ForeignExit;
use crate::record::{Shared, ThreadBuffer};
use crate::tree::RowId;

pub(super) struct Source {
    reader: Reader<ThreadBuffer>,
    stage: Stage,
    /// The thread of the buffer that was last taken.
    thread: Option<Arc<Thread>>,
    /// A copy of that buffer's stack, if it had any span entered. The time since the buffer's last
    /// event is charged to this, until the thread begins on its next buffer.
    stack: Option<ThreadBuffer>,
    /// The thread's clocks, as read soon after the moment of the collection.
    reading: Reading,
    /// Whether the thread had ended when the collection began.
    has_ended: bool,
}

/// How far the present collection has got with a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// An earlier collection asked for the buffer, and gave up waiting for it.
    Overdue,
    ToAsk,
    Asked,
    Taken,
    /// The thread has done nothing since its buffer was last taken.
    Unchanged,
}

impl Source {
    pub(super) fn new(reader: Reader<ThreadBuffer>) -> Self {
        let (thread, stack, reading, has_ended) = Default::default();
        Self { reader, stage: Stage::ToAsk, thread, stack, reading, has_ended }
    }

    /// See [`handoff::synchronise`].
    pub(super) fn synchronise(sources: &mut [Self]) {
        handoff::synchronise(sources.iter_mut().map(|source| &mut source.reader));
    }

    /// Begins a collection, with the work that would otherwise slow [`Self::ask`].
    pub(super) fn prepare(&mut self) {
        self.has_ended = self.reader.is_writer_dropped();
        self.stage = if matches!(self.stage, Stage::Asked | Stage::Overdue) {
            Stage::Overdue
        } else {
            Stage::ToAsk
        };
        if let Some(spare) = self.reader.spare() {
            ready(spare, self.has_ended);
        }
    }

    /// Has the thread's later events go to its other buffer.
    pub(super) fn ask(&mut self) {
        if self.stage == Stage::ToAsk {
            self.stage = match self.reader.ask(|spare| ready(spare, self.has_ended)) {
                Answer::Granted => Stage::Asked,
                Answer::Unchanged => Stage::Unchanged,
                Answer::Busy => Stage::ToAsk,
            };
        }
    }

    /// Tries to get the thread's buffer, and says whether there is no more to wait for.
    pub(super) fn poll(&mut self, shared: &Shared, window: &mut Window<'_>) -> bool {
        if self.stage == Stage::Overdue && self.reader.take() {
            self.add_taken(window);
            self.stage = Stage::ToAsk;
        }
        self.ask();
        if self.stage == Stage::Asked && self.reader.take() {
            self.stage = Stage::Taken;
        }
        let latest = match self.stage {
            Stage::Taken => self.reader.taken(),
            Stage::Unchanged => self.stack.as_ref(),
            _ => return false,
        };
        if let Some(latest) = latest.filter(|latest| latest.open_rows().next().is_some()) {
            self.reading =
                latest.owner.clocks.read(shared.time.now(latest.now()), latest.follows_process);
        }
        true
    }

    /// The end of the buffer that this collection has taken.
    pub(super) fn latest_event(&self) -> Option<Nanos> {
        self.reader.taken().filter(|_| self.stage == Stage::Taken).map(ThreadBuffer::now)
    }

    /// Whether the thread has yet to begin on its next buffer.
    pub(super) fn is_idle(&self) -> bool {
        self.reader.is_unchanged()
    }

    /// Adds the thread's time up to `now` to the window, if it could be read. `exits` are those
    /// that other threads have made for any thread, and that it has not yet taken.
    pub(super) fn account(
        &mut self,
        window: &mut Window<'_>,
        now: Nanos,
        exits: &[(ThreadNumber, Vec<ForeignExit>)],
    ) {
        match self.stage {
            Stage::Taken => self.add_taken(window),
            Stage::Unchanged => {}
            _ => return,
        }
        let Some(mut stack) = self.stack.take() else { return };
        let exits = exits.iter().find(|exits| exits.0 == stack.owner.thread.number);
        let now = now.min(self.reading.now);
        stack.catch_up(exits.map_or(&[], |exits| &exits.1), now, self.reading);
        // If the thread has moved on, its entries may have ended before their parents did. Its
        // next buffer will tell.
        stack.check_links_if(|| self.is_idle());
        stack.stop_all();
        window.add(&stack);
        self.stack = stack.copy_stack();
    }

    /// Adds the buffer that was just taken, and the time between the previous one and its start.
    fn add_taken(&mut self, window: &mut Window<'_>) {
        let Some(buffer) = self.reader.taken() else { return };
        if let Some(mut stack) = self.stack.take() {
            stack.catch_up(&buffer.exits_before, buffer.began.now, buffer.began);
            stack.stop_all();
            window.add(&stack);
        }
        window.add(buffer);
        self.stack = buffer.copy_stack();
        let earlier = self.thread.replace(Arc::clone(&buffer.owner.thread));
        if let Some(earlier) = earlier.filter(|earlier| !Arc::ptr_eq(earlier, &buffer.owner.thread))
        {
            earlier.is_finished.store(true, Relaxed);
        }
    }

    /// The rows that the thread had entered at the latest collection.
    pub(super) fn open_rows(&self) -> impl Iterator<Item = RowId> {
        self.stack.iter().flat_map(|stack| stack.open_rows())
    }

    /// Ends a collection, and says whether there can be anything to collect in a later one.
    pub(super) fn finish(&mut self) -> bool {
        if let Some(thread) = self.thread.as_ref().filter(|_| self.has_ended) {
            thread.is_finished.store(true, Relaxed);
        }
        !self.has_ended
    }
}

/// Makes a buffer ready for its thread's next turn, unless there will be none.
fn ready(spare: &mut ThreadBuffer, has_ended: bool) {
    if !has_ended {
        spare.recycle();
    }
}
