//! Reports while the program runs.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::{Session, warn};

/// Reports every `interval` from a thread of its own, so that no thread of the program waits for
/// a destination. The thread ends at its first turn after the session has.
pub(super) fn report_every(interval: Duration, session: &Arc<Session>) {
    let session = Arc::downgrade(session);
    let spawned =
        thread::Builder::new().name("timetree".to_owned()).spawn(move || run(interval, &session));
    if let Err(error) = spawned {
        warn(format_args!(
            "there will be no live reports, since a thread could not be started: {error}"
        ));
    }
}

fn run(interval: Duration, session: &Weak<Session>) {
    let mut took = Duration::ZERO;
    loop {
        // A slow destination gets fewer reports, and never a queue of them.
        thread::sleep(interval.saturating_sub(took).max(interval / 2));
        let start = Instant::now();
        if !session.upgrade().is_some_and(|session| session.report_live()) {
            return;
        }
        took = start.elapsed();
    }
}
