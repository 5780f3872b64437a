//! Picks a file's format, and replaces the file without ever leaving half of one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// The profile itself.
    Json,
    /// The chosen views.
    Text,
}

impl Format {
    const EXTENSIONS: [(&str, Self); 2] = [(".json", Self::Json), (".txt", Self::Text)];

    /// The format that the extension of `path` stands for, in any case.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        Self::EXTENSIONS
            .into_iter()
            .find(|(extension, _)| name.ends_with(extension))
            .map(|(_, format)| format)
    }

    /// The valid extensions, for a message.
    pub(crate) fn extensions() -> String {
        Self::EXTENSIONS.map(|(extension, _)| extension).join(", ")
    }
}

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
