//! Stands in for `locals.rs`, which documents it, where the compiler has no thread-locals.
//!
//! The standard library puts each thread-local on the heap there. Before Rust 1.93 it asks the
//! global allocator for the room, so an allocator that used one would call itself without end. It
//! also frees each value in the midst of the thread's destructors, which may still make spans.
//!
//! So our values come from the system's allocator. Each thread keeps its own in a list, which
//! `thread_key` holds until the thread's destructors have run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

#[cfg_attr(unix, path = "unix_thread_key.rs")]
#[cfg_attr(windows, path = "windows_thread_key.rs")]
mod thread_key;

macro_rules! lasting_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $start:expr;) => {
        $(#[$doc])*
        static $name: $crate::base::platform::locals::KeyedLocal<$type> =
            $crate::base::platform::locals::KeyedLocal::new(|| const { $start });
    };
}

pub(crate) use lasting_local;

pub(crate) struct KeyedLocal<T> {
    start: fn() -> T,
}

/// The system has no memory or no key left.
pub(crate) struct NoRoom;

/// One thread's value of one [`KeyedLocal`].
#[repr(C)]
struct Node<T> {
    header: Header,
    value: T,
}

struct Header {
    /// The address of the `KeyedLocal`.
    owner: usize,
    layout: Layout,
    next: *mut Header,
    /// How often the end of the thread has put off freeing the list that begins here.
    #[cfg(unix)]
    delays: u8,
}

impl<T> KeyedLocal<T> {
    pub(crate) const fn new(start: fn() -> T) -> Self {
        assert!(!std::mem::needs_drop::<T>());
        Self { start }
    }

    pub(crate) fn try_with<R>(&'static self, work: impl FnOnce(&T) -> R) -> Result<R, NoRoom> {
        let node = self.find().or_else(|| self.add()).ok_or(NoRoom)?;
        // SAFETY: the node is this thread's, and is freed only at its end, between calls like this.
        Ok(work(unsafe { &(*node).value }))
    }

    fn find(&'static self) -> Option<*mut Node<T>> {
        let mut header = thread_key::get();
        // SAFETY: the list holds only live nodes, and those of this owner have a `T`.
        unsafe {
            while header.as_ref()?.owner != ptr::from_ref(self).addr() {
                header = (*header).next;
            }
        }
        Some(header.cast())
    }

    #[cold]
    fn add(&'static self) -> Option<*mut Node<T>> {
        let layout = Layout::new::<Node<T>>();
        let header = Header {
            owner: ptr::from_ref(self).addr(),
            layout,
            next: thread_key::get(),
            #[cfg(unix)]
            delays: 0,
        };
        // SAFETY: the layout is that of a node, and so is not empty. Nothing else has the memory.
        unsafe {
            let node = ptr::NonNull::new(System.alloc(layout))?.cast::<Node<T>>().as_ptr();
            node.write(Node { header, value: (self.start)() });
            if !thread_key::set(node.cast()) {
                System.dealloc(node.cast(), layout);
                return None;
            }
            Some(node)
        }
    }
}

/// # Safety
///
/// `list` must have been taken out of the key, and none of its values may be in use.
unsafe fn free(mut list: *mut Header) {
    while !list.is_null() {
        // SAFETY: each node came from `System` with this layout, and is in the list only once.
        unsafe {
            let Header { layout, next, .. } = list.read();
            System.dealloc(list.cast(), layout);
            list = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::mpsc::{self, Sender};
    use std::thread;

    use super::KeyedLocal;

    static NUMBER: KeyedLocal<Cell<u64>> = KeyedLocal::new(|| Cell::new(1));
    static OTHER: KeyedLocal<Cell<u8>> = KeyedLocal::new(|| Cell::new(2));

    #[test]
    fn each_thread_has_its_own_value_of_each_local() {
        let replace = || {
            let number = NUMBER.try_with(|number| number.replace(10)).ok();
            (number, OTHER.try_with(|other| other.replace(20)).ok())
        };
        assert_eq!([replace(), replace()], [(Some(1), Some(2)), (Some(10), Some(20))]);
        assert_eq!(thread::spawn(replace).join().unwrap(), (Some(1), Some(2)));
    }

    #[test]
    fn a_value_outlasts_the_destructors_of_thread_locals_that_are_older_or_newer() {
        struct Reader(Sender<Option<u64>>);
        impl Drop for Reader {
            fn drop(&mut self) {
                self.0.send(NUMBER.try_with(Cell::get).ok()).unwrap();
            }
        }
        thread_local! {
            static OLDER: Cell<Option<Reader>> = const { Cell::new(None) };
            static NEWER: Cell<Option<Reader>> = const { Cell::new(None) };
        }
        let (sender, seen) = mpsc::channel();
        let work = move || {
            OLDER.set(Some(Reader(sender.clone())));
            assert!(NUMBER.try_with(|number| number.set(7)).is_ok());
            NEWER.set(Some(Reader(sender)));
        };
        thread::spawn(work).join().unwrap();
        assert_eq!(seen.iter().collect::<Vec<_>>(), [Some(7), Some(7)]);
    }
}
