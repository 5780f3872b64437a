//! The processor's cycle counter, used only where the kernel vouches for it.
//!
//! Clock libraries decide from CPUID alone and may spend 200 ms calibrating. Linux checks that
//! the counter is constant and in step across cores before it keeps time by it, so we follow
//! the kernel's choice and calibrate for a fixed millisecond.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

const CALIBRATION: Duration = Duration::from_millis(1);

/// A calibrated cycle counter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CycleCounter {
    /// Nanoseconds per cycle, with 32 fractional bits.
    scale: u64,
}

impl CycleCounter {
    /// The counter, where it is safe to use. Calibrates once per process.
    pub(crate) fn get() -> Option<Self> {
        static COUNTER: OnceLock<Option<CycleCounter>> = OnceLock::new();
        *COUNTER.get_or_init(|| kernel_uses_counter().then(Self::calibrate).flatten())
    }

    /// Nanoseconds since an arbitrary moment.
    #[inline]
    pub(crate) fn now(self) -> u64 {
        ((u128::from(cycles()) * u128::from(self.scale)) >> 32) as u64
    }

    fn calibrate() -> Option<Self> {
        let (start, first) = paired_reading()?;
        while start.elapsed() < CALIBRATION {
            std::hint::spin_loop();
        }
        let (end, last) = paired_reading()?;
        let elapsed = (end - start).as_nanos() << 32;
        let scale = elapsed.checked_div(last.checked_sub(first)?.into())?;
        Some(Self { scale: scale.try_into().ok()? })
    }
}

/// The system clock and the counter at one moment: the tightest of several tries, so that an
/// interrupt between the two reads cannot skew the scale.
fn paired_reading() -> Option<(Instant, u64)> {
    let tries = (0..16).map(|_| (cycles(), Instant::now(), cycles()));
    let (before, time, after) =
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before))?;
    Some((time, before.midpoint(after)))
}

fn kernel_uses_counter() -> bool {
    const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(all(target_os = "linux", target_arch = "x86_64", not(miri)))
        && std::fs::read_to_string(SOURCE).is_ok_and(|source| source.trim() == "tsc")
}

#[inline]
fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
