//! The table that every view is written as: columns of figures, and a name at the end.
//!
//! The name comes last so that nothing in it, however wide or in whichever direction, can move
//! a figure.

pub(super) mod content;
#[cfg(feature = "html")]
pub(crate) mod html;
mod markdown;
pub(super) mod page;
mod pieces;
mod plain;
pub(super) mod style;
