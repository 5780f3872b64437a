//! Recording: everything between a span event and a [`Profile`].
//!
//! `docs/architecture.md` explains how the parts fit together.

mod adopters;
mod board;
mod clock;
mod cost;
mod departures;
mod fork;
mod handoff;
mod label;
mod limits;
mod local;
mod locals;
mod memo;
mod merge;
mod place;
mod presence;
mod recorder;
mod roles;
mod rows;
mod sheet;
mod sites;
mod span;
mod spans;

// `handoff` and `presence` take their atomics from here, so that loom can swap in its own.
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use clock::Clock;
#[cfg(feature = "cuda")]
pub(crate) use fork::Process;
pub(crate) use label::Label;
pub(crate) use limits::Limits;
pub(crate) use locals::is_thread_ending;
pub(crate) use recorder::{Ancestry, Entry, Lineage, Recorder, Settings};
pub(crate) use roles::{Role, Roles};
pub(crate) use sites::Picker;
pub(crate) use span::SpanId;

#[cfg(doc)]
use crate::Profile;

/// Names a thread within one recorder. Never zero.
pub(crate) type ThreadNumber = u32;

/// The thread that built the layer.
const HOME: ThreadNumber = 1;

/// What all threads of one recorder can reach.
struct Shared {
    time: clock::Time,
    rows: rows::Rows,
    spans: spans::Spans,
    adopters: adopters::Adopters,
    departures: departures::Departures,
}

impl Shared {
    fn new(clock: Option<Arc<dyn Clock>>, limits: &Limits, infers_from_home: bool) -> Self {
        Self {
            time: clock::Time::new(clock),
            rows: rows::Rows::new(limits),
            spans: spans::Spans::new(),
            adopters: adopters::Adopters::new(infers_from_home),
            departures: departures::Departures::default(),
        }
    }
}

/// Locks a mutex even if it is poisoned. Stale numbers are better than a second panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
