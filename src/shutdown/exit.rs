//! Ends the sessions that are still running when the process exits.

use std::sync::{Arc, Mutex, Once, TryLockError, Weak};
use std::time::Duration;

use super::Session;
use crate::platform;
use crate::record::lock;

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
    // In a forked child, the thread that holds the lock may not exist.
    let sessions = (0..100).find_map(|_| match SESSIONS.try_lock() {
        Ok(mut sessions) => Some(std::mem::take(&mut *sessions)),
        Err(TryLockError::Poisoned(_)) => Some(Vec::new()),
        Err(TryLockError::WouldBlock) => {
            std::thread::sleep(Duration::from_millis(1));
            None
        }
    });
    sessions.iter().flatten().filter_map(Weak::upgrade).for_each(|session| session.end());
}
