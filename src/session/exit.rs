//! Ends the sessions that are still running when the process exits.

use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use super::lifecycle::Session;
use crate::base::platform;
use crate::base::sync::lock;

static SESSIONS: Mutex<Vec<Weak<Session>>> = Mutex::new(Vec::new());

pub(super) fn end_at_exit(session: &Arc<Session>) {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| platform::at_exit(end_all));
    let mut sessions = lock(&SESSIONS);
    sessions.retain(|session| session.strong_count() > 0);
    sessions.push(Arc::downgrade(session));
}

extern "C" fn end_all() {
    crate::gpu::forbid_driver_calls();
    sessions().iter().for_each(|session| session.end());
    #[cfg(all(unix, feature = "signals"))]
    platform::signals::stop_holding_back();
}

pub(super) fn sessions() -> Vec<Arc<Session>> {
    // In a forked child, the thread that holds the lock may not exist.
    let sessions = (0..100).find_map(|_| {
        let sessions = SESSIONS.try_lock().ok().map(|sessions| sessions.clone());
        if sessions.is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        sessions
    });
    sessions.iter().flatten().filter_map(Weak::upgrade).collect()
}
