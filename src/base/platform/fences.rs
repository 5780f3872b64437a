//! A pair of memory fences for two threads, of which one runs its fence far more often.
//!
//! Between them they work as two `SeqCst` fences do. Linux can make every running thread of a
//! process run a fence. So there, the rare side asks for that, and the frequent side does nothing.

use std::sync::OnceLock;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence, fence};
use std::time::Duration;

#[derive(Clone, Copy)]
pub(crate) struct Fences {
    has_system_help: bool,
}

impl Fences {
    /// The first call takes several milliseconds if the process has other threads.
    pub(crate) fn get() -> Self {
        static HAS_HELP: OnceLock<bool> = OnceLock::new();
        Self { has_system_help: *HAS_HELP.get_or_init(|| membarrier(REGISTER) && membarrier(RUN)) }
    }

    #[inline(always)]
    pub(crate) fn frequent(self) {
        if self.has_system_help { compiler_fence(SeqCst) } else { fence(SeqCst) }
    }

    pub(crate) fn rare(self) {
        fence(SeqCst);
        if self.has_system_help && !membarrier(RUN) {
            // The program has since shut itself in a sandbox. No processor holds a write back for
            // this long, and the scheduler's tick runs a fence on each of them meanwhile.
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// `MEMBARRIER_CMD_PRIVATE_EXPEDITED`, and the command that must come before it once.
const RUN: i32 = 1 << 3;
const REGISTER: i32 = 1 << 4;

/// Says whether the system carried the command out.
#[cfg(all(target_os = "linux", not(miri)))]
fn membarrier(command: i32) -> bool {
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

#[cfg(not(all(target_os = "linux", not(miri))))]
fn membarrier(_command: i32) -> bool {
    false
}
