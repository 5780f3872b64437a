//! Copies of the tops of sampled threads' stacks, on their way from a signal handler to the unwinder.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::base::platform::sampling::copy_memory;
use crate::base::platform::{Pages, Registers, SpanFrame};

/// The most that is copied of one stack.
const WORDS: usize = (64 << 10) / WORD;
const WORD: usize = size_of::<u64>();
/// A function may keep data this far below the stack pointer.
const RED_ZONE: usize = 128;
/// There is room for about a third of a second of one core's samples, for each core.
const COPIES_PER_CORE: usize = 96;
const MOST_COPIES: usize = 1_024;

/// Any number of signal handlers make copies, and one thread at a time reads them.
pub(super) struct StackCopies {
    slots: Box<[Slot]>,
    /// The words of each slot in turn. The first free slot is always the one used, so few of these
    /// pages ever take memory.
    words: Pages<AtomicU64>,
}

#[derive(Default)]
struct Slot {
    is_taken: AtomicBool,
    length: AtomicUsize,
    /// Those of [`Registers`] in their order, and then the packed [`SpanFrame`].
    registers: [AtomicUsize; 5],
}

/// One copy. Its slot is free again when this is dropped.
pub(super) struct StackCopy<'a> {
    pub registers: Registers,
    pub span: Option<SpanFrame>,
    words: &'a [AtomicU64],
    slot: &'a Slot,
}

impl StackCopies {
    pub(super) fn new() -> Option<Self> {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
        let count = MOST_COPIES.min(cores * COPIES_PER_CORE);
        let words = Pages::new(count * WORDS)?;
        Some(Self { slots: (0..count).map(|_| Slot::default()).collect(), words })
    }

    /// Copies the calling thread's stack, up to the frame of its `span`. Returns the copy's number,
    /// unless there is no room. This may run in a signal handler.
    pub(super) fn make(&self, registers: Registers, span: Option<SpanFrame>) -> Option<u32> {
        let take = |slot: &Slot| !slot.is_taken.load(Relaxed) && !slot.is_taken.swap(true, Acquire);
        let index = self.slots.iter().position(take)?;
        // A span that was entered in a function which has returned, or on another stack, has no frame
        // to stop at.
        let span = span.filter(|span| span.range().1 >= registers.stack);
        let start = start_of_copy(registers);
        let wanted = span.map_or(WORDS, |span| (span.range().1 - start) / WORD + 1).min(WORDS);
        let words = self.words.values().get(index * WORDS..)?.get(..wanted)?;
        let Registers { code, stack, frame, link } = registers;
        let slot = self.slots.get(index)?;
        slot.length.store(copy_memory(start, words), Relaxed);
        for (register, value) in
            slot.registers.iter().zip([code, stack, frame, link, SpanFrame::pack(span)])
        {
            register.store(value, Relaxed);
        }
        Some(index as u32)
    }

    /// The copy with this number, which must be taken just once.
    pub(super) fn take(&self, number: u32) -> Option<StackCopy<'_>> {
        let slot = self.slots.get(number as usize)?;
        let [code, stack, frame, link, span] = slot.registers.each_ref().map(|it| it.load(Relaxed));
        let words = self.words.values().get(number as usize * WORDS..)?;
        Some(StackCopy {
            registers: Registers { code, stack, frame, link },
            span: SpanFrame::unpack(span),
            words: words.get(..slot.length.load(Relaxed))?,
            slot,
        })
    }
}

fn start_of_copy(registers: Registers) -> usize {
    registers.stack.saturating_sub(RED_ZONE) / WORD * WORD
}

impl StackCopy<'_> {
    /// The word that was at `address`, if that was copied.
    pub(super) fn read(&self, address: usize) -> Option<u64> {
        let index = address.checked_sub(start_of_copy(self.registers))? / WORD;
        Some(self.words.get(index)?.load(Relaxed))
    }
}

impl Drop for StackCopy<'_> {
    fn drop(&mut self) {
        self.slot.is_taken.store(false, Release);
    }
}
