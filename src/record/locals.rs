//! Finds the calling thread's [`ThreadState`] for a recorder, and keeps the layer from re-entering
//! itself through an allocator, a clock or a signal handler.

use std::cell::{RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::sync::{Arc, Once, Weak};

use super::thread::ThreadState;
use super::threads::Threads;
use crate::base::platform::locals::lasting_local;
use crate::base::platform::{self, LastCall};
use crate::measure::Uncounted;

struct Locals {
    /// The thread's state for the first recorder that it used, which is usually the only one. This
    /// is left empty once the thread is ending, so that the usual path need not check `ending`.
    first: Option<Registration>,
    others: Vec<Registration>,
    /// Whether the thread's destructors have begun.
    ending: bool,
}

/// This thread's state for one recorder.
struct Registration {
    /// The recorder's address, which cannot be reused while `recorder` refers to it.
    address: *const Threads,
    recorder: Weak<Threads>,
    state: Box<ThreadState>,
}

lasting_local! {
    /// Borrowed for as long as the thread is inside the layer. Having no destructor, it can
    /// still be used from those of other thread-locals.
    static LOCALS: RefCell<ManuallyDrop<Locals>> = RefCell::new(ManuallyDrop::new(Locals::new()));
}

thread_local! {
    static END_OF_THREAD: EndOfThread = const { EndOfThread };
}

/// Ends the state of a thread whose first span comes so late that the destructor of `END_OF_THREAD`
/// will not run.
static LAST_CALL: LastCall = LastCall::new(end_thread);

/// Runs `work` on this thread's state for `recorder`, which is made if need be. It returns `None`
/// if the thread is already inside the layer.
#[inline(always)]
pub(super) fn with<R>(
    recorder: &Arc<Threads>,
    work: impl FnOnce(&mut ThreadState) -> R,
) -> Option<R> {
    let mut locals = borrow()?;
    let _uncounted = Uncounted::begin();
    match &mut locals.first {
        Some(first) if first.address == Arc::as_ptr(recorder) => Some(work(&mut first.state)),
        _ => locals.with_other(recorder, work),
    }
}

/// The quick way to this thread's state for `recorder`. It works only if that is the first recorder
/// that the thread has used, and the thread is not already inside the layer.
#[inline(always)]
pub(super) fn first(recorder: &Arc<Threads>) -> Option<RefMut<'_, ThreadState>> {
    let state = RefMut::filter_map(borrow()?, |locals| {
        let first = locals.first.as_mut()?;
        (first.address == Arc::as_ptr(recorder)).then_some(&mut *first.state)
    });
    state.ok()
}

/// Whether this thread already has a state for `recorder`. Unlike [`with`], this never makes one.
pub(super) fn has_met(recorder: &Arc<Threads>) -> bool {
    borrow().is_some_and(|locals| {
        let mut all = locals.first.iter().chain(&locals.others);
        all.any(|registration| registration.address == Arc::as_ptr(recorder))
    })
}

/// Runs `work` with the thread marked as inside the layer, so that any spans that it makes are
/// ignored. It returns `None` if the thread is inside the layer already.
pub(super) fn without_recording<R>(work: impl FnOnce() -> R) -> Option<R> {
    let _inside = borrow()?;
    let _uncounted = Uncounted::begin();
    Some(work())
}

/// Whether the calling thread's destructors have begun, as far as the layer can tell.
pub(crate) fn is_thread_ending() -> bool {
    END_OF_THREAD.try_with(|_| ()).is_err()
}

/// Arranges for a forked child to forget its thread's state without running any destructor. A
/// destructor would take locks, which may be held by threads that the child does not have.
pub(super) fn forget_in_forked_child() {
    extern "C" fn forget() {
        if let Some(mut locals) = borrow() {
            *locals = ManuallyDrop::new(Locals::new());
        }
    }
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| platform::in_forked_child(forget));
}

#[inline(always)]
#[allow(unsafe_code)]
fn borrow<'a>() -> Option<RefMut<'a, ManuallyDrop<Locals>>> {
    // Working inside `try_with` would leave it to the compiler whether to inline the work.
    let locals = LOCALS.try_with(std::ptr::from_ref).ok()?;
    // SAFETY: with no destructor it lasts as long as the thread, which a `RefMut` cannot leave.
    unsafe { &*locals }.try_borrow_mut().ok()
}

impl Locals {
    const fn new() -> Self {
        Self { first: None, others: Vec::new(), ending: false }
    }

    #[inline(never)]
    fn with_other<R>(
        &mut self,
        recorder: &Arc<Threads>,
        work: impl FnOnce(&mut ThreadState) -> R,
    ) -> Option<R> {
        let registration = match self
            .others
            .iter()
            .position(|registration| registration.address == Arc::as_ptr(recorder))
        {
            Some(index) => &mut self.others[index],
            None => self.add(recorder)?,
        };
        let result = work(&mut registration.state);
        if self.ending {
            // Our destructor has already run, so each state is ended as soon as it has no span
            // entered.
            self.others
                .extract_if(.., |registration| !registration.state.is_in_span())
                .for_each(Registration::end);
            self.others.shrink_to_fit();
        }
        Some(result)
    }

    #[cold]
    fn add(&mut self, recorder: &Arc<Threads>) -> Option<&mut Registration> {
        self.ending |= is_thread_ending();
        LAST_CALL.set(!self.ending);
        let state = Box::new(recorder.start(self.ending)?);
        let registration = Registration {
            address: Arc::as_ptr(recorder),
            recorder: Arc::downgrade(recorder),
            state,
        };
        if self.first.as_ref().is_some_and(Registration::is_orphaned) {
            self.first = None;
        }
        self.others.retain(|other| !other.is_orphaned());
        if self.first.is_none() && !self.ending {
            return Some(self.first.insert(registration));
        }
        self.others.push(registration);
        self.others.last_mut()
    }
}

impl Registration {
    fn is_orphaned(&self) -> bool {
        self.recorder.strong_count() == 0
    }

    fn end(self) {
        if let Some(recorder) = self.recorder.upgrade() {
            recorder.end(*self.state);
        }
    }
}

struct EndOfThread;

impl Drop for EndOfThread {
    fn drop(&mut self) {
        end_thread();
    }
}

fn end_thread() {
    let locals = borrow();
    let _uncounted = Uncounted::begin();
    let Some(mut locals) = locals else { return };
    // Cancel the last call. If this code is in a shared library, nothing keeps that loaded once the
    // thread-locals' destructors have run.
    LAST_CALL.set(false);
    let Locals { first, others, .. } =
        std::mem::replace(&mut **locals, Locals { ending: true, ..Locals::new() });
    first.into_iter().chain(others).for_each(Registration::end);
}
