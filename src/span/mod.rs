//! What all threads know of each live span.
//!
//! `state` is the record of one span, and `presence` is the part of it that says whether a thread
//! is inside. The records are kept in a `table`, of which there are two kinds. The layer is told
//! each span's id by the registry, and uses `keyed`. Our own subscriber gives out the ids itself,
//! and uses `numbered`, with `free_slots` and `holders` to say which slots are in use.

mod counts;
mod free_slots;
mod holders;
mod keyed;
mod numbered;
mod presence;
mod state;
mod table;

pub(crate) use counts::SpanCounts;
pub(crate) use numbered::{NumberedSlot, NumberedSpans, SpareSlots, UNRECORDED};
pub(crate) use presence::Presence;
pub(crate) use state::{CallId, History, Origin, Parent, PlacedBy, Span, SpanId};
pub(crate) use table::SpanTable;
