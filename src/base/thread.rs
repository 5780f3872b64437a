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
    pub(crate) fn new(number: ThreadNumber, name: Option<String>) -> Self {
        Self { number, name, is_finished: AtomicBool::new(false) }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// What a report calls the thread.
    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("thread {}", self.number))
    }
}

/// The calling thread's name, however far the thread's end has got.
///
/// `thread::current()` panics once the standard library has cleaned up after a thread, and exit
/// handlers and C libraries' destructors run later than that. No function says whether it would.
/// But a `Scope` can be made at any time, and it prints its thread with a name only if the handle is
/// still there, or if that is the main thread. Should its output ever change, names are all that
/// is lost. The system's own name for a thread is no substitute, since Linux cuts it at 15 bytes.
pub(crate) fn current_name() -> Option<String> {
    let scope = std::thread::scope(|scope| format!("{scope:?}"));
    let (_, name) = scope.split_once("name: Some(")?;
    if name.starts_with("\"main\")") {
        return Some("main".to_owned());
    }
    std::thread::current().name().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_running_thread_has_its_whole_name() {
        let name = "a \"name\" of more than fifteen bytes";
        let named = std::thread::Builder::new().name(name.to_owned()).spawn(current_name);
        assert_eq!(named.unwrap().join().unwrap().as_deref(), Some(name));
        assert_eq!(std::thread::spawn(current_name).join().unwrap(), None);
    }
}
