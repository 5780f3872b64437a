//! Runs the exit handlers on Windows, where that is safe.
//!
//! When `main` returns, the C runtime calls them while the other threads still run, as on Unix.
//! But `process::exit` goes straight to `ExitProcess`, which first kills every other thread, and
//! only then tells the program's modules. A killed thread never releases its locks, and may have held
//! one of ours or the allocator's. So the handlers run at that point only if there was no other
//! thread. Otherwise one line is written, with no lock and no allocation.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use windows_sys::Win32::Storage::FileSystem::WriteFile;
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};
use windows_sys::Win32::System::LibraryLoader::GetModuleHandleW;
use windows_sys::Win32::System::SystemServices::{
    DLL_PROCESS_ATTACH, DLL_PROCESS_DETACH, DLL_THREAD_ATTACH, DLL_THREAD_DETACH,
};
use windows_sys::Win32::System::Threading::{
    FLS_OUT_OF_INDEXES, FlsAlloc, FlsSetValue, GetCurrentThreadId,
};

use crate::base::platform::OwedReport;
use crate::base::sync::lock;

const LOST: &str = "timetree: there is no report, since Windows killed other threads as the \
    process exited: drop the guard before process::exit\n";

/// The handlers that have not run yet, oldest first.
static HANDLERS: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());
/// Whether this code is part of the executable. A DLL is not told of threads that are older than it.
static SEES_EVERY_THREAD: AtomicBool = AtomicBool::new(false);
/// The threads that have started, and have not come to their end. Killed ones stay counted.
static THREADS: AtomicUsize = AtomicUsize::new(1);
/// A slot of fibre-local storage that every thread of an executable fills.
static EXIT_SLOT: AtomicU32 = AtomicU32::new(FLS_OUT_OF_INDEXES);
/// The id of the thread whose thread-locals are being dropped, or zero. The loader holds its lock
/// meanwhile, so there is at most one.
static ENDING_THREAD: AtomicU32 = AtomicU32::new(0);

type LoaderCallback = extern "system" fn(*mut c_void, u32, *mut c_void);

// The loader calls the functions in the `.CRT$XL` sections in order of name, whenever a thread or
// the process starts or ends. The standard library drops thread-locals from `.CRT$XLB`.
#[used]
#[unsafe(link_section = ".CRT$XLAT")]
static BEFORE_DESTRUCTORS: LoaderCallback = before_destructors;
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static AFTER_DESTRUCTORS: LoaderCallback = after_destructors;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// Not zero once `ExitProcess` has killed the other threads.
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// Runs `hook` when the process exits, unless other threads have been killed by then.
pub(crate) fn at_exit(hook: extern "C" fn()) {
    extern "C" fn from_c_runtime() {
        run_newest_handler();
    }
    lock(&HANDLERS).push(hook);
    // SAFETY: statics can be read, which keeps the linker from leaving them out. The function is a
    // safe one, and lives as long as the code that registers it.
    unsafe {
        ptr::read_volatile(&BEFORE_DESTRUCTORS);
        ptr::read_volatile(&AFTER_DESTRUCTORS);
        libc::atexit(from_c_runtime);
    }
}

/// Whether the loader is ending the calling thread. No other thread can start or end until it has.
pub(crate) fn holds_up_other_threads() -> bool {
    ENDING_THREAD.load(SeqCst) == thread_id()
}

fn thread_id() -> u32 {
    // SAFETY: the call takes no arguments.
    unsafe { GetCurrentThreadId() }
}

extern "system" fn before_destructors(module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    match reason {
        // SAFETY: a null name asks for the executable.
        DLL_PROCESS_ATTACH if module == unsafe { GetModuleHandleW(ptr::null()) } => {
            SEES_EVERY_THREAD.store(true, SeqCst);
            // SAFETY: the callback is part of the executable, and so is never unloaded.
            EXIT_SLOT.store(unsafe { FlsAlloc(Some(empty_exit_slot)) }, SeqCst);
            fill_exit_slot();
        }
        DLL_THREAD_ATTACH => {
            THREADS.fetch_add(1, SeqCst);
            fill_exit_slot();
        }
        DLL_THREAD_DETACH => ENDING_THREAD.store(thread_id(), SeqCst),
        DLL_PROCESS_DETACH => {
            ENDING_THREAD.store(thread_id(), SeqCst);
            while run_newest_handler() {}
        }
        _ => {}
    }
}

/// `ExitProcess` empties the calling thread's slots before it shuts any DLL down, which makes that
/// the best moment for the handlers. Under Wine 8 it is the only one that an executable is told of.
fn fill_exit_slot() {
    let slot = EXIT_SLOT.load(SeqCst);
    if slot != FLS_OUT_OF_INDEXES {
        // SAFETY: the slot is never freed, and its value is never used as a pointer.
        unsafe { FlsSetValue(slot, ptr::dangling()) };
    }
}

extern "system" fn empty_exit_slot(_value: *const c_void) {
    // This is also called when a thread or a fibre ends.
    if RtlDllShutdownInProgress() != 0 {
        while run_newest_handler() {}
    }
}

/// The loader holds its lock meanwhile, and `ExitProcess` takes that before it kills any thread. So
/// a thread that is no longer counted cannot be killed in the rest of the program's callbacks.
extern "system" fn after_destructors(_module: *mut c_void, reason: u32, _reserved: *mut c_void) {
    if reason == DLL_THREAD_DETACH {
        ENDING_THREAD.store(0, SeqCst);
        THREADS.fetch_sub(1, SeqCst);
    }
}

/// Says whether one has run. Even the C runtime may call this after the threads have been killed,
/// since it has a last chance to run its handlers when its own DLL is told of the exit.
fn run_newest_handler() -> bool {
    let is_alone = SEES_EVERY_THREAD.load(SeqCst) && THREADS.load(SeqCst) == 1;
    if RtlDllShutdownInProgress() != 0 && !is_alone {
        mention_lost_report();
        return false;
    }
    let Some(handler) = lock(&HANDLERS).pop() else { return false };
    handler();
    true
}

fn mention_lost_report() {
    static IS_MENTIONED: AtomicBool = AtomicBool::new(false);
    if OwedReport::is_any_left() && !IS_MENTIONED.swap(true, SeqCst) {
        // SAFETY: the pointers are valid for the call, and a handle that is not open is an error.
        unsafe {
            let stderr = GetStdHandle(STD_ERROR_HANDLE);
            WriteFile(stderr, LOST.as_ptr(), LOST.len() as u32, &mut 0, ptr::null_mut());
        }
    }
}
