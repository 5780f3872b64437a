//! Reads the fields that name, split, categorise or mark a span. No other is ever formatted.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::SmallVec;
use tracing_core::field::{Field, Visit};

use crate::record::{Recorder, Role, Roles, SpanId};

const ELLIPSIS: &str = "…";

pub(super) struct FieldReader<'a> {
    recorder: &'a Arc<Recorder>,
    roles: &'a Roles,
    span: SpanId,
}

impl<'a> FieldReader<'a> {
    /// A reader, unless none of the span's fields means anything.
    #[inline]
    pub(super) fn new(recorder: &'a Arc<Recorder>, span: SpanId) -> Option<Self> {
        let roles = recorder.roles(span).filter(|roles| !roles.is_empty())?;
        Some(Self { recorder, roles, span })
    }

    fn read(&self, field: &Field, write: impl FnOnce(&mut Label) -> fmt::Result) {
        let Some(role) = self.roles.of(field) else { return };
        if role != Role::Parallel && !self.recorder.takes_labels(self.span) {
            return;
        }
        let limit = self.recorder.label_limit();
        let mut label =
            Label::new(if role == Role::Parallel { "false".len() } else { limit.most() });
        // This runs the user's code, so nothing is locked or borrowed. It would not have run
        // but for this layer, so its panic must not reach the program.
        if catch_unwind(AssertUnwindSafe(|| write(&mut label))).is_err() {
            label = Label::new(usize::MAX);
            label.push("(panicked)");
        }
        if role == Role::Parallel {
            self.recorder.set_parallel(self.span, label.bytes.eq_ignore_ascii_case(b"true"));
        } else {
            if label.is_cut {
                limit.meet();
            }
            self.recorder.set_label(self.span, field.index(), &label.bytes);
        }
    }
}

impl Visit for FieldReader<'_> {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.record_str(field, if value { "true" } else { "false" });
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.read(field, |label| label.write_str(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.read(field, |label| write!(label, "{value:?}"));
    }
}

/// UTF-8 text of bounded length, which is on the stack unless the limit has been raised.
struct Label {
    bytes: SmallVec<[u8; 256]>,
    most: usize,
    is_cut: bool,
}

impl Label {
    fn new(most: usize) -> Self {
        Self { bytes: SmallVec::new(), most, is_cut: false }
    }

    fn push(&mut self, text: &str) {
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
    /// Never fails, since some `Debug` implementations unwrap the result.
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text);
        Ok(())
    }
}
