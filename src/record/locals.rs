//! Finds the calling thread's [`Local`] for a recorder, and keeps the layer from re-entering
//! itself through an allocator, a clock or a signal handler.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use super::Recorder;
use super::local::Local;

struct Locals {
    /// The entry of the first recorder that the thread met, which is usually the only one.
    /// Once the thread is ending it is empty, so that the usual path needs no other check.
    first: Option<Entry>,
    others: Vec<Entry>,
    /// Whether the thread's destructors have begun.
    ending: bool,
}

struct Entry {
    /// The recorder's address, which cannot be reused while `recorder` refers to it.
    address: *const Recorder,
    recorder: Weak<Recorder>,
    local: Box<Local>,
}

thread_local! {
    /// Borrowed for as long as the thread is inside the layer. Having no destructor, it can
    /// still be used from those of other thread-locals.
    static LOCALS: RefCell<ManuallyDrop<Locals>> = const { RefCell::new(ManuallyDrop::new(Locals::new())) };
    static END_OF_THREAD: EndOfThread = const { EndOfThread };
}

/// Runs `work` on this thread's part of `recorder`, unless the thread is inside the layer.
#[inline(always)]
pub(crate) fn with<R>(recorder: &Arc<Recorder>, work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    borrow(
        #[inline(always)]
        |locals| match &mut locals.first {
            Some(first) if first.address == Arc::as_ptr(recorder) => Some(work(&mut first.local)),
            _ => locals.with_other(recorder, work),
        },
    )?
}

/// Runs `work`, which records nothing, unless the thread is inside the layer.
pub(crate) fn exclusively<R>(work: impl FnOnce() -> R) -> Option<R> {
    borrow(|_| work())
}

/// Whether the calling thread's destructors have begun, as far as the layer can tell.
pub(crate) fn is_thread_ending() -> bool {
    END_OF_THREAD.try_with(|_| ()).is_err()
}

/// Lets go of everything without running any destructor, for a child that has just been forked.
pub(crate) fn abandon() {
    borrow(|locals| std::mem::forget(std::mem::replace(locals, Locals::new())));
}

#[inline(always)]
fn borrow<R>(work: impl FnOnce(&mut Locals) -> R) -> Option<R> {
    let result = LOCALS.try_with(
        #[inline(always)]
        |locals| Some(work(&mut **locals.try_borrow_mut().ok()?)),
    );
    result.ok()?
}

impl Locals {
    const fn new() -> Self {
        Self { first: None, others: Vec::new(), ending: false }
    }

    #[inline(never)]
    fn with_other<R>(
        &mut self,
        recorder: &Arc<Recorder>,
        work: impl FnOnce(&mut Local) -> R,
    ) -> Option<R> {
        let entry =
            match self.others.iter().position(|entry| entry.address == Arc::as_ptr(recorder)) {
                Some(index) => &mut self.others[index],
                None => self.add(recorder)?,
            };
        let result = work(&mut entry.local);
        if self.ending {
            // Nothing runs after the last destructor, so the thread leaves as soon as it can.
            self.others.extract_if(.., |entry| !entry.local.is_in_span()).for_each(Entry::end);
            self.others.shrink_to_fit();
        }
        Some(result)
    }

    #[cold]
    fn add(&mut self, recorder: &Arc<Recorder>) -> Option<&mut Entry> {
        let local = Box::new(recorder.start_thread()?);
        let entry =
            Entry { address: Arc::as_ptr(recorder), recorder: Arc::downgrade(recorder), local };
        self.ending |= is_thread_ending();
        self.first.take_if(|first| first.is_orphaned());
        self.others.retain(|other| !other.is_orphaned());
        if self.first.is_none() && !self.ending {
            return Some(self.first.insert(entry));
        }
        self.others.push(entry);
        self.others.last_mut()
    }
}

impl Entry {
    fn is_orphaned(&self) -> bool {
        self.recorder.strong_count() == 0
    }

    fn end(self) {
        if let Some(recorder) = self.recorder.upgrade() {
            recorder.end_thread(*self.local);
        }
    }
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        borrow(|locals| {
            let Locals { first, others, .. } =
                std::mem::replace(locals, Locals { ending: true, ..Locals::new() });
            first.into_iter().chain(others).for_each(Entry::end);
        });
    }
}
