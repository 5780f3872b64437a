//! The file of a loaded binary.

use std::fs::File;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment};

use crate::base::platform::code::Binary;

/// Some of a file's bytes. They take memory only once they are read, and outlast an unloaded library.
#[derive(Clone, Default)]
pub(super) struct Bytes {
    file: Option<Arc<Mmap>>,
    range: Range<usize>,
}

impl Bytes {
    /// The whole file, unless it is gone, or has been replaced by one of another length in memory.
    pub(super) fn of(binary: &Binary) -> Option<Self> {
        // SAFETY: the file is one that the process has run code from. It is read only while that is
        // loaded, when nobody may write to it, or straight after this call.
        let file = unsafe { Mmap::map(&File::open(&binary.path).ok()?) }.ok()?;
        let bytes = Self { range: 0..file.len(), file: Some(Arc::new(file)) };
        let end = bytes.parse()?.segments().map(|it| it.address().wrapping_add(it.size())).max()?;
        (binary.bias.wrapping_add(end as usize) == binary.addresses.end).then_some(bytes)
    }

    pub(super) fn parse(&self) -> Option<ElfFile64<'_>> {
        ElfFile64::parse(&**self).ok()
    }

    /// The `length` bytes from `start` in the file, if it has them.
    pub(super) fn part(&self, (start, length): (u64, u64)) -> Option<Self> {
        let range = start as usize..start.checked_add(length)? as usize;
        (range.end <= self.file.as_ref()?.len()).then(|| Self { file: self.file.clone(), range })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.file.as_ref().map_or(&[], |file| &file[self.range.clone()])
    }
}
