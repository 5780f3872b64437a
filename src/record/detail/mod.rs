//! What is recorded of single entries and calls, beyond their rows' sums: the timeline, and the
//! slowest calls. Both are off unless they are asked for.
//!
//! Each has a part that belongs to one thread and takes no lock for an ordinary span (`slice_log`,
//! `visits`), and a part that all threads share (`slices`, `calls`).

pub(super) mod call;
pub(super) mod calls;
pub(super) mod ended;
mod queues;
mod shortest_first;
pub(super) mod slice_fields;
mod slice_log;
pub(super) mod slices;
pub(super) mod slow_queue;
pub(super) mod steps;
pub(super) mod thread;
mod visits;
