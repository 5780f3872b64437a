//! What a view has to say: sentences, and tables of typed cells.
//!
//! A view returns a [`Document`], and a renderer decides how it looks. Whatever a renderer needs to
//! know is a field here, so that it never has to read meaning out of text.

mod blocks;
mod cell;
mod item;
mod table;

pub(crate) use blocks::{Block, Document, Remark};
pub(crate) use cell::Cell;
pub(crate) use item::{Detail, Item};
pub(crate) use table::{Column, Line, LineKind, Name, Nesting, Table, Tone};
