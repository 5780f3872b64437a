//! What can be read or counted on a thread, apart from the time of day.

mod allocations;
mod census;
mod children;
mod cpu_clock;
mod heap;
mod inbox;
mod off_cpu;
mod sampler;
mod samples;
mod stack_copies;
mod tally;
mod waits;

pub use allocations::Allocator;
pub(crate) use allocations::{AllocationReader, Allocations, Uncounted, counts_allocations};
pub(crate) use census::{Census, CpuByName, Scan, ThreadKey};
pub(crate) use children::{ChildProcesses, LastSighting, OwnChildren};
pub(crate) use cpu_clock::{CpuClocks, LONGEST_ESTIMATE, OwnCpuClocks, Reading};
pub(crate) use heap::{Estimate, HeapReading, HeapWatch, Holder};
pub(crate) use off_cpu::{LONG_GAP, OffCpu, ProcessUse, SHORTEST_WAIT, WaitFreeStreak};
pub(crate) use sampler::{Sampler, Sampling};
pub(crate) use samples::{CallStack, Code, SampleKey, SampledThread, Samples, SeenWaits};
pub(crate) use waits::Waits;
