//! Reads the fields that name, split, categorise, count or mark a span, and all those of a span
//! whose slowest calls are kept. No other is ever formatted.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;

use tracing_core::field::{Field, Visit};

use crate::measure::Uncounted;
use crate::record::Recorder;
use crate::span::SpanId;
use crate::tree::{Callsite, FieldRole, Label};

/// The most bytes of a flag or a number that are read.
const LONGEST_VALUE: usize = 64;

pub(super) struct FieldReader<'a> {
    recorder: &'a Recorder,
    callsite: &'a Callsite,
    span: SpanId,
    is_followed: bool,
}

impl<'a> FieldReader<'a> {
    /// A reader, unless none of the span's fields means anything.
    #[inline]
    pub(super) fn new(recorder: &'a Recorder, span: SpanId) -> Option<Self> {
        let is_followed = recorder.is_followed(span);
        let callsite = recorder.callsite(span).filter(|it| is_followed || !it.roles.is_empty())?;
        Some(Self { recorder, callsite, span, is_followed })
    }

    fn read(&self, field: &Field, write: impl FnOnce(&mut Label) -> fmt::Result) {
        let role = self.callsite.roles.of(field);
        let is_label = !matches!(role, Some(FieldRole::Flag(_) | FieldRole::Count(_)));
        let role = role.filter(|_| !is_label || self.recorder.takes_label(self.span, field));
        if role.is_none() && !self.is_followed {
            return;
        }
        let _uncounted = Uncounted::begin();
        let limit = &self.recorder.shared().sites.label_limit;
        let mut label = Label::new(if is_label { limit.most() } else { LONGEST_VALUE });
        // An error is the only way to stop formatting, and some `Debug` implementations unwrap it.
        let unwraps = &self.callsite.unwraps_errors;
        label.may_stop_writer = cfg!(panic = "unwind") && !unwraps.load(Relaxed);
        // This runs the user's code, so nothing is locked or borrowed. It would not have run
        // but for this layer, so its panic must not reach the program.
        if catch_unwind(AssertUnwindSafe(|| write(&mut label))).is_err() {
            if label.has_stopped_writer() {
                unwraps.store(true, Relaxed);
            } else {
                label = Label::new(usize::MAX);
                label.push("(panicked)");
            }
        }
        if self.is_followed && !matches!(role, Some(FieldRole::Flag(_))) {
            self.recorder.set_call_field(self.span, field, label.finish(limit));
        }
        let Some(role) = role else { return };
        match role {
            FieldRole::Flag(flag) => self.recorder.set_flag(self.span, flag, label.is_true()),
            FieldRole::Count(at) => self.recorder.set_count(self.span, field, at, label.amount()),
            _ => self.recorder.set_label(self.span, field.index(), label.finish(limit)),
        }
    }
}

impl Visit for FieldReader<'_> {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.record_str(field, if value { "true" } else { "false" });
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        match self.callsite.roles.of(field) {
            Some(FieldRole::Count(at)) if !self.is_followed => {
                self.recorder.set_count(self.span, field, at, Some(value))
            }
            _ => self.record_debug(field, &value),
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.read(field, |label| label.write_str(value));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.read(field, |label| write!(label, "{value:?}"));
    }
}
