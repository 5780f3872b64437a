//! Replaces a file without ever leaving half of one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::base::error::excerpt;

/// Writes a new file beside `path`, and moves it into place once it is whole.
///
/// A link is followed, an existing file keeps its permissions, and what is not a regular file,
/// such as a named pipe, is written to directly.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&File::create(&path)?);
    }
    let folder = path.parent().unwrap_or(&path);
    let new = tempfile::Builder::new()
        .prefix(".timetree")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        new.as_file().set_permissions(existing.permissions())?;
    }
    fill(new.as_file())?;
    new.persist(&path)?;
    Ok(())
}

/// `error`, with the name of the file in front.
pub(super) fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", excerpt(&path.to_string_lossy())))
}
