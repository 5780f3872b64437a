//! Memory that can be given back to the system while it is still being read.

use std::ops::Range;
use std::ptr::NonNull;

/// A type that consists of atomics alone, and whose default value is all zeroes.
///
/// # Safety
///
/// Both must be true. Its bytes may be set to zero at any time, as if by atomic stores.
pub(crate) unsafe trait ZeroedAtomics: Default + Sync {}

/// An array of default values, each of which takes memory only once it has been written.
pub(crate) struct Pages<T>(NonNull<[T]>);

// SAFETY: this owns its values, and gives out only shared references to them.
unsafe impl<T: Sync + Send> Send for Pages<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Pages<T> {}

impl<T: ZeroedAtomics> Pages<T> {
    /// Gives nothing if the system has no room.
    pub(crate) fn new(length: usize) -> Option<Self> {
        let size = length.checked_mul(size_of::<T>())?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: this asks for fresh memory, wherever there is room.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, kind, -1, 0) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self(NonNull::slice_from_raw_parts(start, length)))
    }

    #[inline(always)]
    pub(crate) fn values(&self) -> &[T] {
        // SAFETY: the mapping is aligned to a page, lives as long as `self`, and began as zeroes.
        unsafe { self.0.as_ref() }
    }

    /// Gives back the memory of these values if they fill whole pages, and may reset them.
    pub(crate) fn discard(&self, range: Range<usize>) {
        let values = &self.values()[range];
        let start = values.as_ptr().cast_mut();
        let size = size_of_val(values);
        // SAFETY: `sysconf` has no preconditions. The range is whole pages of this mapping, whose
        // values may become zero at any time.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE).max(1) as usize;
            if start.addr().is_multiple_of(page) && size.is_multiple_of(page) {
                libc::madvise(start.cast(), size, libc::MADV_DONTNEED);
            }
        }
    }
}

impl<T> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and nothing borrows from it any more.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len() * size_of::<T>()) };
    }
}
