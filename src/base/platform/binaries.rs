//! Lists the loaded binaries. Its modules read their files, to unwind stacks and to name code.

mod elf;
mod names;
mod unwinding;

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

pub(crate) use names::Names;
pub(crate) use unwinding::Unwinder;

use super::code::Binary;

/// The program and its shared libraries. The one that holds this crate counts as the program.
pub(crate) fn loaded() -> Vec<Binary> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes a binary that stays loaded during this call, and `all` is
        // the list that was passed to it.
        let (info, all) = unsafe { (&*info, &mut *all.cast::<Vec<Binary>>()) };
        if info.dlpi_phdr.is_null() || info.dlpi_name.is_null() {
            return 0;
        }
        // SAFETY: as above.
        let (headers, path) = unsafe {
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (headers, Path::new(OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes())))
        };
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|it| {
            let start = info.dlpi_addr.wrapping_add(it.p_vaddr) as usize;
            start..start.wrapping_add(it.p_memsz as usize)
        });
        if let Some(addresses) = segments.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) {
            let is_ours = addresses.contains(&(loaded as *const ()).addr());
            let name = path.file_name().map(OsStr::to_string_lossy);
            let path = if name.is_some() { path } else { Path::new("/proc/self/exe") }.to_owned();
            let library = (!is_ours).then(|| name.unwrap_or("executable".into()).into_owned());
            all.push(Binary { library, path, addresses, bias: info.dlpi_addr as usize });
        }
        0
    }
    let mut all = Vec::new();
    // SAFETY: the callback takes its last argument for this list, and does not keep it.
    between_forks(|| unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) });
    all
}

/// Runs `work` while no thread forks. A listing holds a lock of the loader's. In a child that was
/// forked meanwhile, that would stay locked, and the child would hang once it loaded a library.
fn between_forks<R>(work: impl FnOnce() -> R) -> R {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    extern "C" fn take() {
        // It gives up in the end, since a signal handler may fork on the very thread that is listing.
        let start = Instant::now();
        while IS_TAKEN.swap(true, Acquire) && start.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
    extern "C" fn release() {
        IS_TAKEN.store(false, Release);
    }
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        // SAFETY: the handlers are safe functions that live as long as the code that registers them.
        unsafe { libc::pthread_atfork(Some(take), Some(release), Some(release)) };
    });
    take();
    let result = work();
    release();
    result
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn a_child_that_is_forked_during_a_listing_can_use_the_loader() {
        extern "C" fn stop(_: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
            1
        }
        // SAFETY: the child makes only these calls, and the pointer is valid for a write.
        let status_of_child = |_| unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(10);
                libc::dl_iterate_phdr(Some(stop), std::ptr::null_mut());
                libc::_exit(0);
            }
            let mut status = -1;
            libc::waitpid(child, &mut status, 0);
            status
        };
        assert!(!loaded().is_empty());
        let is_done = AtomicBool::new(false);
        let failure = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    loaded();
                    std::thread::yield_now();
                }
            });
            let failure = (0..100).map(status_of_child).find(|&status| status != 0);
            is_done.store(true, Relaxed);
            failure
        });
        assert_eq!(failure, None);
    }
}
