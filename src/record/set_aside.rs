//! Keeps each event cheap on a thread that has very many entries open.
//!
//! That happens in a deep recursion, and when thousands of tasks each hold a span's guard across an
//! `.await`. Many events look at all of a stack's frames. So the middle of a deep stack is set aside,
//! in a list where a frame is found by its span.
//!
//! ```text
//! outermost                                              innermost
//! [ frames[..level] ]  [ set aside, in order ]  [ frames[level..] ]
//! ```
//!
//! The timers of a frame that is set aside run on, so its calls and times stay right. But it is
//! neither suspended nor resumed until it is brought back.

use super::frame::EntryFrame;
use crate::base::keyed_list::{KeyedList, Position};
use crate::base::paired_vec::PairedVec;
use crate::place::{OpenEntry, SHALLOW, StackMove};
use crate::span::SpanId;

/// The outermost frames are never set aside, since workers and the process's clock need them.
const OUTERMOST: usize = 256;
/// How many frames are set aside or brought back at a time.
///
/// At least this many also stay on the stack, inside those that are set aside. The short cuts
/// handle only stacks of up to [`SHALLOW`] frames, so they never meet one with frames set aside.
const BATCH: usize = SHALLOW + 1;

#[derive(Default)]
pub(super) struct SetAside {
    pub frames: KeyedList<EntryFrame>,
    /// How many of the stack's frames lie outside those that are set aside. It means nothing while
    /// none are set aside.
    pub level: usize,
    /// If a frame has just been brought back in order to end, this is where it was in the list.
    leaving: Position,
}

impl SetAside {
    /// Sets aside a batch of the stack's frames, if it has too many.
    #[inline(always)]
    pub(super) fn relieve(&mut self, frames: &mut PairedVec<EntryFrame>) -> Option<StackMove> {
        if self.frames.is_empty() {
            self.level = OUTERMOST;
        }
        (frames.len() >= self.level + 3 * BATCH).then(|| self.take_batch(frames))
    }

    #[cold]
    fn take_batch(&mut self, frames: &mut PairedVec<EntryFrame>) -> StackMove {
        frames[self.level..].rotate_left(BATCH);
        let batch: Vec<_> = std::iter::from_fn(|| frames.pop()).take(BATCH).collect();
        for frame in batch.into_iter().rev() {
            self.frames.push(frame.span, frame);
        }
        StackMove::SetAside { level: self.level, count: BATCH }
    }

    /// Brings back the innermost batch, if too few frames would be left inside it once the frame at
    /// `level` has ended.
    #[cold]
    pub(super) fn refill(
        &mut self,
        frames: &mut PairedVec<EntryFrame>,
        level: usize,
    ) -> Option<StackMove> {
        if level < self.level || frames.len() > self.level + BATCH {
            return None;
        }
        let mut batch: Vec<_> = std::iter::from_fn(|| self.frames.pop()).take(BATCH).collect();
        batch.reverse();
        Some(self.insert(frames, batch))
    }

    /// Brings back the frame of `span`, which the caller must then remove.
    #[cold]
    pub(super) fn bring_back(
        &mut self,
        frames: &mut PairedVec<EntryFrame>,
        span: SpanId,
    ) -> Option<StackMove> {
        let (position, frame) = self.frames.remove(span)?;
        let moved = self.insert(frames, vec![frame]);
        self.level += 1;
        self.leaving = position;
        Some(moved)
    }

    /// Notes that the stack's frame at `level` is being removed. If the frame that was entered
    /// directly inside it is set aside, this returns that frame.
    pub(super) fn note_removal(&mut self, level: usize) -> Option<&mut EntryFrame> {
        let position = std::mem::take(&mut self.leaving);
        if level >= self.level {
            return None;
        }
        self.level -= 1;
        self.frames.first_from(position).filter(|_| level == self.level)
    }

    fn insert(&self, frames: &mut PairedVec<EntryFrame>, batch: Vec<EntryFrame>) -> StackMove {
        let entry =
            |&EntryFrame { span, row, start, .. }: &EntryFrame| OpenEntry { span, row, start };
        let entries: Vec<_> = batch.iter().map(entry).collect();
        batch.into_iter().for_each(|frame| frames.push(frame));
        frames[self.level..].rotate_right(entries.len());
        StackMove::BringBack { level: self.level, entries }
    }
}
