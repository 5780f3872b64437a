//! The hot path: turns span events into numbers, each thread by itself.
//!
//! The [`Recorder`] passes each event to the calling thread's `ThreadState`. That asks `place` for
//! a row, reads the clock, and writes to its [`ThreadBuffer`], which the collector takes.
//!
//! To follow an entry, read these files in order:
//!
//! | File | Has |
//! |---|---|
//! | `recorder` | The events, as the adapters report them |
//! | `thread` | What a thread does for each, and in which order |
//! | `buffer` | How the time since the last event is charged, and how waits are found |
//! | `stack`, `frame` | The open entries, and which timers each keeps running |
//! | `table`, `timer` | Each row's numbers, and how its time becomes bursts |
//!
//! `short_cuts` does the same work more quickly for the commonest events, and can be read last.

mod buffer;
mod burst;
mod cost;
mod delays;
mod detail;
mod device_work;
mod endings;
mod frame;
mod histograms;
mod late;
mod latency;
mod locals;
mod numbers;
mod observer;
mod pace;
mod pages;
mod recorder;
mod roll;
mod set_aside;
mod shared;
mod short_cuts;
mod stack;
mod table;
mod thread;
mod threads;
mod timer;
mod trace_rate;
mod tracer;
mod wall_counter;
mod watcher;

pub(crate) use buffer::ThreadBuffer;
pub(crate) use burst::{Burst, BurstKind, LoggedBurst, Track};
pub(crate) use cost::Cost;
pub(crate) use delays::REAL_WAIT;
pub(crate) use detail::call::RecordedCall;
pub(crate) use detail::ended::Life;
pub(crate) use detail::steps::StepSums;
pub(crate) use device_work::{DeviceEntry, DeviceWork, QueueTime};
pub(crate) use endings::{Ending, Endings, Resumptions};
pub(crate) use late::{GpuShare, LateNumbers};
pub(crate) use locals::is_thread_ending;
pub(crate) use numbers::{EndedThreads, RowSums};
pub(crate) use recorder::Recorder;
pub(crate) use shared::{Settings, Shared};
