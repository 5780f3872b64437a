//! Keeps the layer from calling a driver while the thread or the process is ending, when drivers
//! can crash.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Once, OnceLock};
use std::time::{Duration, Instant};

use crate::base::fork::Process;
use crate::base::platform;

/// How long an exit waits for the layer's own threads to leave the driver.
const PATIENCE: Duration = Duration::from_secs(1);

static EXITING: AtomicBool = AtomicBool::new(false);
/// How many threads are inside [`holding_off_exit`].
static BUSY: AtomicUsize = AtomicUsize::new(0);
/// The process that those threads are in. A forked child does not have them.
static PROCESS: OnceLock<Process> = OnceLock::new();

/// Notes that exit handlers are running, and returns once no thread of the layer's is in a driver.
pub(crate) extern "C" fn forbid_driver_calls() {
    EXITING.store(true, SeqCst);
    let start = Instant::now();
    let has_threads = PROCESS.get().is_some_and(|it| it.is_current());
    while has_threads && BUSY.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(200));
    }
}

pub(super) fn may_call_driver() -> bool {
    !EXITING.load(SeqCst) && !crate::record::is_thread_ending()
}

/// Call this once a driver is in use. Exit handlers run in reverse order, so ours then runs before
/// any that the driver has registered.
pub(super) fn stop_before_driver_does() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| platform::at_exit(forbid_driver_calls));
}

/// Runs `work`, unless the process is exiting. An exit that begins meanwhile waits for it.
pub(super) fn holding_off_exit<R>(work: impl FnOnce() -> R) -> Option<R> {
    PROCESS.get_or_init(Process::current);
    BUSY.fetch_add(1, SeqCst);
    let result = may_call_driver().then(work);
    BUSY.fetch_sub(1, SeqCst);
    result
}
