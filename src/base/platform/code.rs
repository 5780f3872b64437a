//! What is known of the code that a thread was running.

use std::ops::Range;
use std::path::PathBuf;

/// An executable or a shared library, as it lay in memory. Once it is unloaded, another may take
/// the same addresses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binary {
    /// The name of its file, unless it is the program itself.
    pub library: Option<String>,
    pub path: PathBuf,
    pub addresses: Range<usize>,
    /// What the loader has added to the addresses in the file.
    pub bias: usize,
}

/// The registers of a thread at the moment of a sample.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Registers {
    /// The address of the code that was running.
    pub code: usize,
    pub stack: usize,
    pub frame: usize,
    /// The return address, on a processor that keeps it in a register.
    pub link: usize,
}

/// Where on its thread's stack a span was entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpanFrame {
    /// The function that entered it has this address in its frame.
    At(usize),
    /// That function's frame lies a little above this address.
    Above(usize),
}

/// The calls that led to a sample.
#[derive(Debug, Default)]
pub(crate) struct Callers {
    /// An address in each call instruction, innermost first.
    pub addresses: Vec<usize>,
    /// How many of the outermost functions may be the one that entered the span. It is absent if
    /// unwinding got neither to there nor to the start of the thread.
    pub outer: Option<u8>,
}

/// A function at an address, which may have been inlined there.
#[derive(Debug)]
pub(crate) struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SpanFrame {
    /// How much stack `tracing` and the layer may take between a span's function and the layer's note
    /// of where it is.
    const WAY_IN: usize = if cfg!(debug_assertions) { 4 << 10 } else { 1 << 10 };
    /// An id that is further above that note than this is taken not to be on the stack.
    const FURTHEST_ID: usize = 256 << 10;

    /// For a span that the calling thread is entering, whose id is at this address.
    ///
    /// The id is part of the `Span`, which is usually a variable of the function that enters it.
    /// That of a future is on the heap.
    #[inline(always)]
    pub(crate) fn of_entry(id: usize) -> Self {
        let local = 0_u8;
        let here = std::ptr::from_ref(std::hint::black_box(&local)).addr();
        if id.wrapping_sub(here) < Self::FURTHEST_ID { Self::At(id) } else { Self::Above(here) }
    }

    /// The lowest and the highest address that the span's frame may have to be looked for at.
    pub(crate) fn range(self) -> (usize, usize) {
        match self {
            Self::At(address) => (address, address),
            Self::Above(address) => (address, address + Self::WAY_IN),
        }
    }

    /// Packs this into one word, which is zero for nothing.
    pub(crate) fn pack(frame: Option<Self>) -> usize {
        match frame {
            Some(Self::At(address)) => address & !1,
            Some(Self::Above(address)) => address | 1,
            None => 0,
        }
    }

    pub(crate) fn unpack(word: usize) -> Option<Self> {
        (word != 0).then_some(if word & 1 == 0 { Self::At(word) } else { Self::Above(word) })
    }
}
