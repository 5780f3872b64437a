//! Builds and systems that cannot sample. See `sampling.rs`.

use super::code::Code;

pub(crate) type OnSample = Box<dyn Fn(usize, usize) + Send + Sync>;

pub(crate) struct Listener(());

impl Listener {
    pub(crate) fn new(_: OnSample) -> Result<Self, &'static str> {
        Err("that needs the crate's `sample` feature, and Linux on x86-64 or aarch64")
    }

    pub(crate) fn is_displaced() -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SystemThread;

impl SystemThread {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn all() -> Vec<Self> {
        Vec::new()
    }

    pub(crate) fn is_alive(self) -> bool {
        false
    }
}

pub(crate) enum SampleTimer {}

impl SampleTimer {
    pub(crate) fn start(_: SystemThread, _tag: usize) -> Option<Self> {
        None
    }
}

pub(crate) fn code_at(_address: usize) -> Code {
    Code::default()
}
