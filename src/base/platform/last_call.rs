//! A destructor that runs even if it is asked for after the thread's thread-locals were dropped.
//!
//! The destructor of a thread-local that is first used that late never runs. But the destructors of
//! `pthread` keys come later still, and the system goes round again if one of them sets a key.

#[cfg(unix)]
use std::sync::OnceLock;

pub(crate) struct LastCall {
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has such keys"))]
    work: fn(),
    #[cfg(unix)]
    key: OnceLock<Option<libc::pthread_key_t>>,
}

impl LastCall {
    pub(crate) const fn new(work: fn()) -> Self {
        Self {
            work,
            #[cfg(unix)]
            key: OnceLock::new(),
        }
    }

    /// Sets whether the work is done when the calling thread ends.
    #[cfg(unix)]
    pub(crate) fn set(&'static self, is_wanted: bool) {
        unsafe extern "C" fn run(call: *mut std::ffi::c_void) {
            // SAFETY: the key's only value is the address of a `LastCall` that lives for ever.
            (unsafe { &*call.cast::<LastCall>() }.work)();
        }
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the pointer is valid for a write.
            (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
        });
        let value = if is_wanted { std::ptr::from_ref(self) } else { std::ptr::null() };
        if let Some(key) = *key {
            // SAFETY: the key is never deleted.
            unsafe { libc::pthread_setspecific(key, value.cast()) };
        }
    }

    #[cfg(not(unix))]
    pub(crate) fn set(&'static self, _is_wanted: bool) {}
}
