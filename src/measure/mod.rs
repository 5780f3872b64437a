//! What can be read or counted on a thread, apart from the time of day.

mod counters;
mod cpu_clock;
mod off_cpu;

#[cfg(test)]
pub(crate) use counters::TICKS;
pub(crate) use counters::{CounterReader, Counts};
pub(crate) use cpu_clock::{CpuClocks, OwnCpuClocks, Reading};
pub(crate) use off_cpu::{LONG_GAP, OffCpu, ProcessUse, SHORTEST_WAIT, WaitFreeStreak};
