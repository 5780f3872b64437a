//! Builds and systems that cannot sample. See `sampling.rs`.

use std::io;
use std::sync::atomic::AtomicU64;

use super::code::Registers;
use super::system_thread::SystemThread;

pub(crate) type OnSample = Box<dyn Fn(u32, Registers, u32) + Send + Sync>;

#[derive(Clone, Copy)]
pub(crate) enum ListenerId {}

pub(crate) struct Listener {
    pub id: ListenerId,
}

impl Listener {
    pub(crate) const IS_SUPPORTED: bool = false;

    pub(crate) fn new(_: OnSample) -> Result<Self, &'static str> {
        Err("that needs the crate's `sample` feature, and Linux on x86-64 or aarch64")
    }

    pub(crate) fn is_displaced() -> bool {
        true
    }
}

pub(crate) enum SampleTimer {}

impl SampleTimer {
    pub(crate) fn start(_: SystemThread, listener: ListenerId, _tag: u32) -> io::Result<Self> {
        match listener {}
    }
}

pub(crate) fn copy_memory(_address: usize, _: &[AtomicU64]) -> usize {
    0
}

pub(crate) fn keep_out_of_handlers() {}

pub(crate) fn tick() -> u64 {
    0
}
