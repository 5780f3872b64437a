//! Locks and atomics.
//!
//! The files with a lock-free protocol take their atomics from here. `tests/loom` compiles those
//! files beside a module of the same name that holds loom's atomics.

pub(crate) use std::sync::Mutex;
pub(crate) use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{MutexGuard, PoisonError};

pub(crate) use super::platform::Fences;

/// Locks a mutex even if it is poisoned. Stale numbers are better than a second panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
