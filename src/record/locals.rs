//! Finds the calling thread's [`Local`] for a recorder, and keeps the layer from re-entering
//! itself through an allocator, a clock or a signal handler.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use super::Recorder;
use super::local::Local;

/// The weak reference keeps the recorder's address from being reused while it names an entry.
type Entries = Vec<(Weak<Recorder>, Local)>;

struct Locals {
    /// Borrowed for as long as the thread is inside the layer.
    entries: RefCell<ManuallyDrop<Entries>>,
    /// Whether the thread's destructors have begun.
    ending: Cell<bool>,
}

thread_local! {
    // With no destructor of its own, this can still be used from those of other thread-locals.
    static LOCALS: Locals = const {
        Locals { entries: RefCell::new(ManuallyDrop::new(Vec::new())), ending: Cell::new(false) }
    };
    static END_OF_THREAD: EndOfThread = const { EndOfThread };
}

/// Runs `work` on this thread's part of `recorder`, unless the thread is inside the layer.
#[inline]
pub(crate) fn with<R>(recorder: &Arc<Recorder>, work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    let result = LOCALS.try_with(|locals| {
        let mut entries = locals.entries.try_borrow_mut().ok()?;
        let index = entries.iter().position(|(owner, _)| owner.as_ptr() == Arc::as_ptr(recorder));
        let index = index.unwrap_or_else(|| register(locals, &mut entries, recorder));
        let result = work(&mut entries[index].1);
        if locals.ending.get() {
            end_idle(&mut entries);
        }
        Some(result)
    });
    result.ok().flatten()
}

/// Runs `work`, which records nothing, unless the thread is inside the layer.
pub(crate) fn exclusively<R>(work: impl FnOnce() -> R) -> Option<R> {
    let result =
        LOCALS.try_with(|locals| locals.entries.try_borrow_mut().ok().map(|_inside| work()));
    result.ok().flatten()
}

#[cold]
fn register(locals: &Locals, entries: &mut Entries, recorder: &Arc<Recorder>) -> usize {
    if END_OF_THREAD.try_with(|_| ()).is_err() {
        locals.ending.set(true);
    }
    entries.retain(|(owner, _)| owner.strong_count() > 0);
    entries.push((Arc::downgrade(recorder), recorder.start_thread()));
    entries.len() - 1
}

/// Nothing will run after the last destructor, so an ending thread leaves as soon as it can.
#[cold]
fn end_idle(entries: &mut Entries) {
    end(entries.extract_if(.., |(_, local)| !local.is_in_span()));
    entries.shrink_to_fit();
}

fn end(entries: impl IntoIterator<Item = (Weak<Recorder>, Local)>) {
    for (owner, local) in entries {
        if let Some(recorder) = owner.upgrade() {
            recorder.end_thread(local);
        }
    }
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        let _ = LOCALS.try_with(|locals| {
            locals.ending.set(true);
            if let Ok(mut entries) = locals.entries.try_borrow_mut() {
                end(std::mem::take(&mut **entries));
            }
        });
    }
}
