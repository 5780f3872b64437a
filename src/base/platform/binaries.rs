//! Lists the loaded binaries. Its modules read their files, to unwind stacks and to name code.

mod elf;
mod names;
mod unwinding;

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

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
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}
