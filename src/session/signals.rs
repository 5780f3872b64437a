//! Reports on a signal.

use std::sync::{Arc, Once, mpsc};
use std::time::Duration;

use super::exit;
use super::lifecycle::Session;
use crate::base::platform;
use crate::base::platform::signals::{self, Signal};
use crate::base::warn::warn;
use crate::collect::open_spans;
use crate::export::Stream;
use crate::report;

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
        exit::sessions().into_iter().filter(|session| session.plan.signals).collect();
    // On another thread, so that a stuck destination cannot make the process deaf or immortal.
    let (done, wait) = mpsc::channel::<()>();
    let report = move || {
        let _done = done;
        sessions.iter().for_each(|session| match signal {
            Signal::Status => report_status(session),
            Signal::Fatal => session.end(),
        });
    };
    if platform::spawn(report).is_ok() {
        let _ = wait.recv_timeout(PATIENCE);
    }
}

/// Reports, and then lists on stderr where each thread is.
fn report_status(session: &Session) {
    let recorder = &session.recorder;
    let Some(spans) = recorder.without_recording(|| open_spans(recorder.shared())) else { return };
    session.report_live(true).map(|written| written.recv());
    let options = &session.plan.outputs.layout.options;
    let _ = Stream::Stderr.send(options, |options, out| report::open_spans(&spans, options, out));
}
