//! Holds each thread's list for `keyed_locals.rs`, in a slot of Windows' thread-local storage.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use windows_sys::Win32::Foundation::{GetLastError, SetLastError};
use windows_sys::Win32::System::SystemServices::DLL_THREAD_DETACH;
use windows_sys::Win32::System::Threading::{
    TLS_OUT_OF_INDEXES, TlsAlloc, TlsFree, TlsGetValue, TlsSetValue,
};

use super::{Header, free};

/// The loader calls the functions in the `.CRT$XL` sections in order of name. The standard library
/// drops thread-locals from `.CRT$XLB`.
#[used]
#[unsafe(link_section = ".CRT$XLX")]
static AFTER_DESTRUCTORS: extern "system" fn(*mut c_void, u32, *mut c_void) = end_thread;

/// The calling thread's list, or null.
pub(super) fn get() -> *mut Header {
    // SAFETY: the slot is never freed. Reading it clears the thread's last error, which the program
    // may not have looked at yet.
    unsafe {
        let error = GetLastError();
        let list = slot().map_or(ptr::null_mut(), |slot| TlsGetValue(slot).cast());
        SetLastError(error);
        list
    }
}

/// Says whether there was room.
pub(super) fn set(list: *mut Header) -> bool {
    // SAFETY: a static can be read, which keeps the linker from leaving it out. The slot is valid.
    unsafe {
        ptr::read_volatile(&AFTER_DESTRUCTORS);
        slot().is_some_and(|slot| TlsSetValue(slot, list.cast()) != 0)
    }
}

/// Takes a slot without waiting for another thread, which could need a thread-local.
fn slot() -> Option<u32> {
    static SLOT: AtomicU32 = AtomicU32::new(TLS_OUT_OF_INDEXES);

    if SLOT.load(Acquire) == TLS_OUT_OF_INDEXES {
        // SAFETY: the calls take no pointers, and a slot that loses the race was never used.
        unsafe {
            let slot = TlsAlloc();
            if SLOT.compare_exchange(TLS_OUT_OF_INDEXES, slot, AcqRel, Acquire).is_err() {
                TlsFree(slot);
            }
        }
    }
    Some(SLOT.load(Acquire)).filter(|&slot| slot != TLS_OUT_OF_INDEXES)
}

extern "system" fn end_thread(_module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    if reason == DLL_THREAD_DETACH {
        let list = get();
        if !list.is_null() && set(ptr::null_mut()) {
            // SAFETY: the list is out of the slot, and no other code is running on the thread.
            unsafe { free(list) };
        }
    }
}
