//! Holds each thread's list for `keyed_locals.rs`, under a `pthread` key.

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::{Header, free};

/// The system runs the keys' destructors in at least four rounds. Other thread-locals are dropped
/// in the first, and any that their destructors bring back in the second.
const ROUNDS_TO_OUTLAST: u8 = 2;

/// The calling thread's list, or null.
pub(super) fn get() -> *mut Header {
    // SAFETY: the key is never deleted.
    key().map_or(std::ptr::null_mut(), |key| unsafe { libc::pthread_getspecific(key) }.cast())
}

/// Says whether there was room.
pub(super) fn set(list: *mut Header) -> bool {
    // SAFETY: as above.
    key().is_some_and(|key| unsafe { libc::pthread_setspecific(key, list.cast()) } == 0)
}

/// Makes the key without waiting for another thread, which could need a thread-local.
fn key() -> Option<libc::pthread_key_t> {
    const NONE: usize = usize::MAX;
    static KEY: AtomicUsize = AtomicUsize::new(NONE);

    if KEY.load(Acquire) == NONE {
        let mut key = 0;
        // SAFETY: the pointer is valid for a write, and a key that loses the race was never used.
        unsafe {
            if libc::pthread_key_create(&mut key, Some(end_thread)) != 0 {
                return None;
            }
            if KEY.compare_exchange(NONE, key as usize, AcqRel, Acquire).is_err() {
                libc::pthread_key_delete(key);
            }
        }
    }
    Some(KEY.load(Acquire) as libc::pthread_key_t)
}

/// The system has emptied the key, and calls this again in the next round if it is filled again.
unsafe extern "C" fn end_thread(list: *mut c_void) {
    let list = list.cast::<Header>();
    // SAFETY: this is the thread's list, and no other code is running on the thread.
    unsafe {
        (*list).delays += 1;
        if (*list).delays > ROUNDS_TO_OUTLAST || !set(list) {
            free(list);
        }
    }
}
