//! What every other module builds on. Nothing here knows about spans.

pub(crate) mod error;
pub(crate) mod platform;
pub(crate) mod text;
