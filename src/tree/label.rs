//! The text of one value that labels a row.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use super::limits::Limit;

const ELLIPSIS: &str = "…";
/// How many bytes a value may write past the limit before it gets an error. Some `Debug`
/// implementations unwrap that error and panic. Nearly all values finish within this margin, and
/// formatting so much takes only microseconds.
const GRACE: usize = 2_048;

/// UTF-8 text of bounded length, which is on the stack unless the limit has been raised.
pub(crate) struct Label {
    bytes: SmallVec<[u8; 256]>,
    most: usize,
    is_cut: bool,
    /// How many bytes have been written to it, with those that were cut off.
    written: usize,
    /// Whether a write that goes far past the limit fails, so that the formatting stops.
    pub may_stop_writer: bool,
}

impl Label {
    pub(crate) fn new(most: usize) -> Self {
        Self { bytes: SmallVec::new(), most, is_cut: false, written: 0, may_stop_writer: false }
    }

    /// The text. If it was cut, `limit` has been met.
    pub(crate) fn finish(&self, limit: &Limit) -> &[u8] {
        if self.is_cut {
            limit.note_met();
        }
        &self.bytes
    }

    pub(crate) fn has_stopped_writer(&self) -> bool {
        self.may_stop_writer && self.written > self.most.saturating_add(GRACE)
    }

    pub(crate) fn is_true(&self) -> bool {
        self.bytes.eq_ignore_ascii_case(b"true")
    }

    /// The text as a number that is not negative, rounded to a whole one.
    pub(crate) fn amount(&self) -> Option<u64> {
        let text = str::from_utf8(&self.bytes).ok()?.trim();
        let real = || text.parse().ok().filter(|real| (0.0..f64::INFINITY).contains(real));
        text.parse().ok().or_else(|| Some(real()?.round() as u64))
    }

    pub(crate) fn push(&mut self, text: &str) {
        if self.is_cut {
            return;
        }
        let room = self.most - self.bytes.len();
        self.bytes.extend_from_slice(&text.as_bytes()[..text.len().min(room)]);
        if text.len() > room {
            let kept = &self.bytes[..self.most.saturating_sub(ELLIPSIS.len())];
            let whole_characters = kept.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
            self.bytes.truncate(whole_characters);
            self.bytes.extend_from_slice(ELLIPSIS.as_bytes());
            self.is_cut = true;
        }
    }
}

impl Write for Label {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // The write that crosses the margin still succeeds. It may be the value's only one, and
        // there would then be nothing left to stop.
        if self.has_stopped_writer() {
            return Err(fmt::Error);
        }
        self.written = self.written.saturating_add(text.len());
        self.push(text);
        Ok(())
    }
}
