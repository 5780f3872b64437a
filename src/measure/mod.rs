//! What can be read or counted on a thread, apart from the time of day.

mod allocations;
mod cpu_clock;
mod off_cpu;
mod sampler;
mod samples;
mod waits;

pub use allocations::Allocator;
pub(crate) use allocations::{AllocationReader, Allocations, Uncounted, counts_allocations};
pub(crate) use cpu_clock::{CpuClocks, OwnCpuClocks, Reading};
pub(crate) use off_cpu::{LONG_GAP, OffCpu, ProcessUse, SHORTEST_WAIT, WaitFreeStreak};
pub(crate) use sampler::Sampler;
pub(crate) use samples::{Sample, Samples};
pub(crate) use waits::Waits;
