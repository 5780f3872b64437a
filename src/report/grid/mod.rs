//! A whole tree as data for the HTML page, which sorts, searches, folds and draws it.
//!
//! `web/page/types.d.ts` describes it to the page's scripts.

mod bar;
mod detail;
mod measure;
mod path;
mod tree;

pub(crate) use path::write_critical_path;
pub(crate) use tree::Grid;
