//! How the layer names the program's threads.

use std::sync::atomic::AtomicBool;

/// Names a thread within one layer. Never zero.
pub(crate) type ThreadNumber = u32;

/// The thread that built the layer.
pub(crate) const HOME: ThreadNumber = 1;

/// One of the program's threads. This may outlive the thread itself.
#[derive(Debug)]
pub(crate) struct Thread {
    pub number: ThreadNumber,
    name: Option<String>,
    /// Set once the thread has ended and its last numbers have been collected.
    pub is_finished: AtomicBool,
}

impl Thread {
    pub(crate) fn new(number: ThreadNumber, name: Option<&str>) -> Self {
        Self { number, name: name.map(str::to_owned), is_finished: AtomicBool::new(false) }
    }

    /// What a report calls the thread.
    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("thread {}", self.number))
    }
}
