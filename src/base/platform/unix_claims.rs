//! Lets a process claim a number, which other processes on the machine then find taken.
//!
//! A claim is an advisory lock on one byte of a file that every process can open. So it leaves no
//! file behind, is not inherited, and ends with its process however that ends. It can hold nobody
//! up, since nobody can open that file for writing, and read locks do not exclude each other.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::sync::OnceLock;

use super::descriptors::Descriptor;

/// Linux gets a plain file, because code that is later confined by `chroot` could leave through an
/// open directory. Other systems have no such file in common.
const SHARED: &str = if cfg!(target_os = "linux") { "/proc/sys/kernel/ostype" } else { "/" };

/// Claims `number` until this process ends, and says whether another process has it already.
/// Where the system cannot tell, none has.
pub(crate) fn is_claimed_by_another(number: u64) -> bool {
    let Some(shared) = shared() else { return false };
    let request = |command, kind| {
        // SAFETY: the struct holds only integers.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind as libc::c_short;
        lock.l_whence = libc::SEEK_SET as libc::c_short;
        lock.l_start = (number % libc::off_t::MAX as u64) as libc::off_t;
        lock.l_len = 1;
        // SAFETY: both commands take a pointer to a `flock`, and neither waits.
        let result = unsafe { libc::fcntl(shared.as_raw_fd(), command, &raw mut lock) };
        (result != -1).then_some(lock.l_type)
    };
    // The lock comes before the look, so that two processes cannot both miss each other.
    request(libc::F_SETLK, libc::F_RDLCK);
    let other = request(libc::F_GETLK, libc::F_WRLCK);
    let is_taken = other.is_some_and(|kind| kind != libc::F_UNLCK as libc::c_short);
    if is_taken {
        request(libc::F_SETLK, libc::F_UNLCK);
    }
    is_taken
}

/// It stays open, since closing any descriptor of a file ends all of a process's locks on it.
fn shared() -> Option<&'static File> {
    static OPENED: OnceLock<Option<Descriptor>> = OnceLock::new();
    let open = || {
        // A clone never gets the number of a standard stream, which a daemon expects to get back.
        let file = File::open(SHARED).ok()?.try_clone().ok()?;
        Descriptor::at(file.into_raw_fd())
    };
    OPENED.get_or_init(open).as_ref()?.file()
}
