//! What every other module builds on. Nothing here knows about spans.

pub(crate) mod clock;
pub(crate) mod deferring;
pub(crate) mod error;
pub(crate) mod fork;
pub(crate) mod handoff;
pub(crate) mod identity;
pub(crate) mod keyed_list;
pub(crate) mod lazy_array;
pub(crate) mod memo;
pub(crate) mod paired_vec;
pub(crate) mod platform;
pub(crate) mod sorting;
pub(crate) mod sync;
pub(crate) mod text;
pub(crate) mod thread;
pub(crate) mod warn;
