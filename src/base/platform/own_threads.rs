//! The threads that the layer starts for itself.

use std::cell::Cell;
use std::thread::{self, JoinHandle};
use std::{io, panic};

use super::descriptors::use_own_descriptors;
use super::os::with_signals_blocked;

thread_local! {
    static IS_OWN_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Starts one of the layer's own threads. It is never given a signal that was meant for the program.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    spawn_boxed(Box::new(work))
}

/// The standard library compiles much code for each type of work that a thread is given, so all of it
/// has one type here.
fn spawn_boxed(work: Box<dyn FnOnce() + Send>) -> io::Result<JoinHandle<()>> {
    with_signals_blocked(|| {
        builder().spawn(|| {
            IS_OWN_THREAD.set(true);
            work();
        })
    })
}

/// Whether other threads can start and end while the calling thread waits. They cannot if it is in
/// the destructor of a thread-local on Windows.
pub(crate) fn can_wait_for_threads() -> bool {
    #[cfg(windows)]
    return !super::os::holds_up_other_threads();
    #[cfg(not(windows))]
    true
}

/// Waits for such a thread to end, if the calling thread [can](can_wait_for_threads).
pub(crate) fn join(thread: JoinHandle<()>) {
    if can_wait_for_threads() {
        let _ = thread.join();
    }
}

/// Whether the calling thread came from [`spawn`].
pub(crate) fn is_own_thread() -> bool {
    IS_OWN_THREAD.get()
}

/// Runs `work`, which opens files, where the program cannot close them under it.
///
/// A thread of the program knows when it has called the layer, so there `work` simply runs. The
/// layer's own threads act unasked. They hand `work` to a thread with
/// [descriptors of its own](use_own_descriptors), and wait for it.
pub(crate) fn with_own_descriptors<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    let (mut work, mut result) = (Some(work), None);
    run_with_own_descriptors(&mut || result = work.take().map(|work| work()));
    result.expect("the work has run once")
}

fn run_with_own_descriptors(work: &mut (dyn FnMut() + Send)) {
    let on_another_thread = |work: &mut (dyn FnMut() + Send)| {
        thread::scope(|scope| {
            let thread = builder().spawn_scoped(scope, || {
                use_own_descriptors();
                work();
            });
            thread.map(|thread| thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        })
    };
    if !cfg!(target_os = "linux") || !is_own_thread() || on_another_thread(work).is_err() {
        work();
    }
}

fn builder() -> thread::Builder {
    thread::Builder::new().name("timetree".to_owned())
}
