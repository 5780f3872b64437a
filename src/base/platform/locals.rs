//! Thread-locals that an allocator can use, and that outlast the destructors of all others.
//!
//! Where the compiler has thread-locals of its own, those with a constant start and no destructor
//! are such already. Elsewhere `keyed_locals.rs` stands in for this file.

/// Declares a thread-local, whose type must not need to be dropped. Use only its `try_with`.
macro_rules! lasting_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $start:expr;) => {
        thread_local!($(#[$doc])* static $name: $type = const { $start });
        const _: () = assert!(!std::mem::needs_drop::<$type>());
    };
}

pub(crate) use lasting_local;
