//! Keeps the layer away from the program's files.
//!
//! A program may close every descriptor at any time, as a daemon does. The next files that it opens
//! get the same numbers. So a number that was the layer's a moment ago may now be the program's.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

/// A device and an inode, which together name one file.
type FileId = (u64, u64);

/// Uses a descriptor for as long as it leads to the same file, and never closes it.
pub(crate) struct Descriptor {
    file: ManuallyDrop<File>,
    id: FileId,
}

impl Descriptor {
    /// Gives nothing if that number is not open.
    pub(super) fn at(number: RawFd) -> Option<Self> {
        // SAFETY: the `File` is never dropped, and using a number that is closed is only an error.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(number) });
        Some(Self { id: file_id(&file)?, file })
    }

    /// The file, unless the program has closed the descriptor.
    pub(super) fn file(&self) -> Option<&File> {
        (file_id(&self.file) == Some(self.id)).then_some(&self.file)
    }

    /// The descriptor of stdout or stderr, unless a file that was not meant for it has its number.
    ///
    /// A program redirects a stream with `dup2`, which leaves the descriptor open across `exec`. A
    /// file that was opened for some other purpose, and got the number by chance, is closed then.
    pub(super) fn of_stream(number: RawFd) -> io::Result<Self> {
        // SAFETY: this only reads the descriptor's flags.
        let closes_on_exec = unsafe { libc::fcntl(number, libc::F_GETFD) } & libc::FD_CLOEXEC != 0;
        let is_as_at_first = |stream: &Self| first_streams().contains(&Some(stream.id));
        Self::at(number)
            .filter(|stream| !closes_on_exec || is_as_at_first(stream))
            .ok_or_else(|| io::Error::other("the program has closed it"))
    }
}

impl Write for Descriptor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut file = self.file().ok_or_else(|| io::Error::other("the program has closed it"))?;
        without_sigpipe(file.as_raw_fd(), || file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn file_id(file: &File) -> Option<FileId> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Remembers which files stdout and stderr are, before the program can put others in their places.
pub(crate) fn note_streams() {
    first_streams();
}

fn first_streams() -> &'static [Option<FileId>; 2] {
    static STREAMS: OnceLock<[Option<FileId>; 2]> = OnceLock::new();
    STREAMS.get_or_init(|| {
        [libc::STDOUT_FILENO, libc::STDERR_FILENO].map(|number| Some(Descriptor::at(number)?.id))
    })
}

/// A writer to a file that may be a named pipe, whose reader may go away.
pub(crate) fn pipe_writer(file: &File) -> io::Result<impl Write> {
    Descriptor::at(file.as_raw_fd()).ok_or_else(io::Error::last_os_error)
}

/// Apple's systems send `SIGPIPE` to the whole process, so it is no use for the writing thread to
/// block it. It has to be switched off for the descriptor.
#[cfg(target_vendor = "apple")]
fn without_sigpipe<R>(number: RawFd, write: impl FnOnce() -> R) -> R {
    // SAFETY: these calls only read and set one flag of the descriptor.
    unsafe {
        let was_off = libc::fcntl(number, libc::F_GETNOSIGPIPE) == 1;
        libc::fcntl(number, libc::F_SETNOSIGPIPE, 1);
        let result = write();
        if !was_off {
            libc::fcntl(number, libc::F_SETNOSIGPIPE, 0);
        }
        result
    }
}

/// Other systems send it to the writing thread, which blocks it in `without_fatal_signals`.
#[cfg(not(target_vendor = "apple"))]
fn without_sigpipe<R>(_number: RawFd, write: impl FnOnce() -> R) -> R {
    write()
}

/// Gives the calling thread an empty table of descriptors, which the program cannot reach. The
/// thread then has no stderr, and must not call a GPU driver. This says whether it worked, which
/// takes Linux 5.9 or later.
pub(crate) fn use_own_descriptors() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: with this flag, the call closes only this thread's copies of the descriptors.
    return unsafe {
        libc::syscall(libc::SYS_close_range, 0, libc::c_uint::MAX, libc::CLOSE_RANGE_UNSHARE) == 0
    };
    #[cfg(not(target_os = "linux"))]
    false
}
