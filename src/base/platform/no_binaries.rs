//! Builds and systems that cannot sample, and so have no code to name. See `binaries.rs`.

use super::code::{Binary, Callers, Frame, Registers, SpanFrame};

pub(crate) fn loaded() -> Vec<Binary> {
    Vec::new()
}

pub(crate) enum Names {}

impl Names {
    pub(crate) fn of(_: &Binary) -> Option<Self> {
        None
    }

    pub(crate) fn frames_at(&self, _address: usize) -> Vec<Frame> {
        match *self {}
    }
}

#[derive(Default)]
pub(crate) struct Unwinder {}

impl Unwinder {
    pub(crate) fn callers<'a>(
        &mut self,
        _: Registers,
        _: Option<SpanFrame>,
        _read: &dyn Fn(usize) -> Option<u64>,
        _binary_at: &dyn Fn(usize) -> Option<&'a Binary>,
    ) -> Callers {
        Callers::default()
    }
}
