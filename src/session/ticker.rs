//! A thread that does something at intervals, for as long as its owner lives.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::base::platform;
use crate::record::is_thread_ending;

/// Dropping this ends the thread at once, however long the interval is.
pub(super) struct Ticker {
    /// Nothing is ever sent. The thread ends when this is dropped.
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Ticker {
    pub(super) fn start(
        interval: Duration,
        mut tick: impl FnMut() + Send + 'static,
    ) -> io::Result<Self> {
        let (owner, stopped) = mpsc::channel();
        let thread = platform::spawn(move || {
            let mut wait = interval;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                let start = Instant::now();
                tick();
                // Slow ticks come less often, and never pile up.
                wait = interval.saturating_sub(start.elapsed()).max(interval / 2);
            }
        })?;
        Ok(Self { running: Some((owner, thread)) })
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        let Some((owner, thread)) = self.running.take() else { return };
        drop(owner);
        // On Windows, a join from a thread-local destructor can deadlock. And one of the layer's own
        // threads may be the very one to join.
        if !is_thread_ending() && !platform::is_own_thread() {
            platform::join(thread);
        }
    }
}
