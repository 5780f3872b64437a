//! Writes a [`Document`](super::document::Document) as plain text, Markdown or HTML.
//!
//! In text and Markdown a table has its names last, so that nothing in a name, however wide or in
//! whichever direction, can move a figure.

mod branches;
#[cfg(feature = "html")]
pub(crate) mod html;
pub(crate) mod markdown;
mod pieces;
pub(crate) mod plain;
