//! Stands in for `descriptors.rs`, which documents it, on systems other than Unix.

use std::fs::File;
use std::io::{self, Write};

pub(crate) fn note_streams() {}

pub(crate) fn pipe_writer(file: &File) -> io::Result<impl Write> {
    Ok(file)
}

pub(crate) fn use_own_descriptors() -> bool {
    false
}
