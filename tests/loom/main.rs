//! Checks each lock-free protocol in every interleaving of its threads.
//!
//! The crate's own source files are compiled here, beside stand-ins for the modules that they
//! import. `base::sync` is the one that matters: it gives them loom's atomics.

#![allow(unsafe_code, dead_code)]

#[path = "../../src/span/free_slots.rs"]
mod free_slots;
#[path = "../../src/base/handoff.rs"]
mod handoff;
#[path = "../../src/span/holders.rs"]
mod holders;
#[path = "../../src/span/keyed.rs"]
#[allow(unused_attributes)]
mod keyed;
#[path = "../../src/base/lazy_array.rs"]
mod lazy_array;
#[path = "../../src/span/presence.rs"]
mod presence;
#[path = "../../src/place/stack.rs"]
mod stack;
#[path = "../../src/record/wall_counter.rs"]
mod wall_counter;

mod cases;
mod holding;

mod base {
    pub(crate) use crate::lazy_array;

    pub(crate) mod clock {
        pub(crate) type Nanos = u64;
    }

    pub(crate) mod sync {
        pub(crate) use loom::sync::Mutex;
        pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};

        /// What the crate's pair of fences promises to be as good as.
        #[derive(Clone, Copy)]
        pub(crate) struct Fences;

        impl Fences {
            pub(crate) fn get() -> Self {
                Self
            }

            pub(crate) fn frequent(self) {
                loom::sync::atomic::fence(loom::sync::atomic::Ordering::SeqCst);
            }

            pub(crate) fn rare(self) {
                self.frequent();
            }
        }

        pub(crate) fn lock<T>(mutex: &Mutex<T>) -> loom::sync::MutexGuard<'_, T> {
            mutex.lock().unwrap()
        }
    }

    pub(crate) mod thread {
        pub(crate) type ThreadNumber = u32;

        #[derive(Debug)]
        pub(crate) struct Thread {
            pub number: ThreadNumber,
        }

        impl Thread {
            pub(crate) fn label(&self) -> String {
                self.number.to_string()
            }
        }
    }
}

use state as span;

mod state {
    pub(crate) type SpanId = u64;
    pub(crate) type Span = crate::cases::Count;

    #[derive(Default)]
    pub(crate) struct Parent {
        pub span: Option<SpanId>,
        pub row: Option<crate::tree::RowId>,
    }
}

mod tree {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) struct RowId(pub u32);

    impl RowId {
        pub(crate) const ROOT: Self = Self(0);
    }

    /// A tree in which every row is at the top level.
    pub(crate) struct Rows;

    impl Rows {
        pub(crate) fn certain_ancestor(&self, a: RowId, b: RowId) -> Option<RowId> {
            Some(if a == b { a } else { RowId::ROOT })
        }
    }
}
