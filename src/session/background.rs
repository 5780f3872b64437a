//! Writes to streams from another thread, since a stream can block for as long as its reader likes.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use crate::base::platform;

/// Runs jobs one after another, each on a thread of its own.
#[derive(Default)]
pub(super) struct Background {
    latest: Option<JoinHandle<()>>,
}

impl Background {
    pub(super) fn is_busy(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| !latest.is_finished())
    }

    /// Starts `job`, or runs it here if no thread can be started. The receiver is disconnected
    /// when the job is done.
    pub(super) fn run(&mut self, job: impl Fn() + Send + Sync + 'static) -> mpsc::Receiver<()> {
        let (mut earlier, job, (done, wait)) =
            (std::mem::take(self), Arc::new(job), mpsc::channel());
        let own_job = Arc::clone(&job);
        let thread = platform::spawn(move || {
            earlier.wait();
            own_job();
            drop(done);
        });
        self.latest = thread.inspect_err(|_| job()).ok();
        wait
    }

    /// Returns when every job is done.
    pub(super) fn wait(&mut self) {
        if let Some(latest) = self.latest.take() {
            platform::join(latest);
        }
    }
}
