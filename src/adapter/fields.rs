//! Reads the fields that name, split, categorise or mark a span. No other is ever formatted.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tracing_core::field::{Field, Visit};

use crate::record::Recorder;
use crate::span::SpanId;
use crate::tree::{FieldRole, FieldRoles, Label};

pub(super) struct FieldReader<'a> {
    recorder: &'a Recorder,
    roles: &'a FieldRoles,
    span: SpanId,
}

impl<'a> FieldReader<'a> {
    /// A reader, unless none of the span's fields means anything.
    #[inline]
    pub(super) fn new(recorder: &'a Recorder, span: SpanId) -> Option<Self> {
        let roles = recorder.roles(span).filter(|roles| !roles.is_empty())?;
        Some(Self { recorder, roles, span })
    }

    fn read(&self, field: &Field, write: impl FnOnce(&mut Label) -> fmt::Result) {
        let Some(role) = self.roles.of(field) else { return };
        let is_flag = matches!(role, FieldRole::Flag(_));
        if !is_flag && !self.recorder.takes_label(self.span, field) {
            return;
        }
        let limit = &self.recorder.shared().sites.label_limit;
        let mut label = Label::new(if is_flag { "false".len() } else { limit.most() });
        // This runs the user's code, so nothing is locked or borrowed. It would not have run
        // but for this layer, so its panic must not reach the program.
        if catch_unwind(AssertUnwindSafe(|| write(&mut label))).is_err() {
            label = Label::new(usize::MAX);
            label.push("(panicked)");
        }
        match role {
            FieldRole::Flag(flag) => self.recorder.set_flag(self.span, flag, label.is_true()),
            _ => self.recorder.set_label(self.span, field.index(), label.finish(limit)),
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
