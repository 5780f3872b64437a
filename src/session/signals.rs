//! Reports on a signal.

use std::sync::{Arc, Once, mpsc};
use std::thread;
use std::time::Duration;

use super::{Session, exit, warn};
use crate::base::platform::signals::{self, Signal};

/// How long a report may delay the end of the process.
const PATIENCE: Duration = Duration::from_secs(5);

/// Starts the one thread that serves every session that has asked for signals.
pub(super) fn listen() {
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| match signals::listen(handle) {
        Ok(true) => {}
        Ok(false) => warn("SIGUSR1 will not report, since the program handles or ignores it"),
        Err(error) => warn(format_args!("signals will not report: {error}")),
    });
}

/// The process ends when this returns from a fatal signal.
fn handle(signal: Signal) {
    let sessions: Vec<Arc<Session>> =
        exit::sessions().into_iter().filter(|session| session.plan().signals).collect();
    // On another thread, so that a stuck destination cannot make the process deaf or immortal.
    let (done, wait) = mpsc::channel::<()>();
    let report = move || {
        let _done = done;
        sessions.iter().for_each(|session| match signal {
            Signal::Status => session.report_status(),
            Signal::Fatal => session.end(),
        });
    };
    if thread::Builder::new().name("timetree".to_owned()).spawn(report).is_ok() {
        let _ = wait.recv_timeout(PATIENCE);
    }
}
