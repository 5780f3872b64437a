//! The collector's side of one thread's buffers.
//!
//! A buffer ends at the thread's last event before a collection, and the next one begins at its
//! first event afterwards. The time in between is in neither. The collector charges it to a copy of
//! the thread's stack, so a thread that sleeps through many collections is still accounted for.
//!
//! ```text
//! thread      [ buffer ....... last event ]                [ first event ... next buffer
//! collector                               [ copy of stack  ]
//!                                                ^ collection
//! ```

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
    /// The thread's clocks, which the collector reads soon after the moment of the collection.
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
        Self {
            reader,
            stage: Stage::ToAsk,
            thread: None,
            stack: None,
            reading: Reading::default(),
            has_ended: false,
        }
    }

    /// See [`handoff::synchronise`].
    pub(super) fn synchronise(sources: &mut [Self]) {
        handoff::synchronise(sources.iter_mut().map(|source| &mut source.reader));
    }

    /// Begins a collection. It empties the spare buffer now, so that [`Self::ask`] is quick and all
    /// threads can be asked at nearly the same moment.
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

    /// Asks the thread to write its later events to its other buffer.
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
            self.reading = latest
                .recorded_by
                .clocks
                .read(shared.time.now(latest.now()), latest.reads_process_clock);
        }
        true
    }

    /// The time of the last event in the buffer that this collection has taken, if it has taken
    /// one.
    pub(super) fn latest_event(&self) -> Option<Nanos> {
        self.reader.taken().filter(|_| self.stage == Stage::Taken).map(ThreadBuffer::now)
    }

    /// Whether the thread has yet to begin on its next buffer.
    pub(super) fn is_idle(&self) -> bool {
        self.reader.is_unchanged()
    }

    /// Adds the thread's time up to `now` to the window, if its buffer could be read. `exits`
    /// lists, for each thread, the foreign exits that it had not yet taken when the collection
    /// began.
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
        let exits = exits.iter().find(|exits| exits.0 == stack.recorded_by.thread.number);
        let now = now.min(self.reading.now);
        stack.catch_up(exits.map_or(&[], |exits| &exits.1), now, self.reading);
        // The check counts only if the thread is still idle afterwards. Otherwise an entry in the
        // copy may have ended already, and would wrongly seem to have outlasted its parent. The
        // thread's next buffer will have the true answer.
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
        // A new thread may have taken over the buffer, in which case the earlier one has ended.
        let earlier = self.thread.replace(Arc::clone(&buffer.recorded_by.thread));
        if let Some(earlier) =
            earlier.filter(|earlier| !Arc::ptr_eq(earlier, &buffer.recorded_by.thread))
        {
            earlier.is_finished.store(true, Relaxed);
        }
    }

    /// The rows that the thread had entered at the latest collection.
    pub(super) fn open_rows(&self) -> impl Iterator<Item = RowId> {
        self.stack.iter().flat_map(|stack| stack.open_rows())
    }

    /// The copy of the thread's stack as of the latest collection, if it had any span entered.
    pub(super) fn stack(&self) -> Option<&ThreadBuffer> {
        self.stack.as_ref()
    }

    /// Ends a collection, and says whether there can be anything to collect in a later one.
    pub(super) fn finish(&mut self) -> bool {
        if let Some(thread) = self.thread.as_ref().filter(|_| self.has_ended) {
            thread.is_finished.store(true, Relaxed);
        }
        !self.has_ended
    }
}

/// Empties a buffer for its thread to use again, unless the thread has ended.
fn ready(spare: &mut ThreadBuffer, has_ended: bool) {
    if !has_ended {
        spare.recycle();
    }
}
