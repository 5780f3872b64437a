//! Profiles in files.

mod file;
mod json;

pub(crate) use file::{Format, replace};
