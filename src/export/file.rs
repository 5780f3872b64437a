//! Replaces a file without ever leaving half of one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::base::error::excerpt;
use crate::base::platform;

/// Writes a new file beside `path`, and moves it into place once it is whole.
///
/// A link is followed, an existing file keeps its permissions, and what is not a regular file,
/// such as a named pipe, is written to directly.
pub(crate) fn replace(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let fill = |file: &mut dyn Write| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return fill(&mut platform::pipe_writer(&File::create(&path)?)?);
    }
    let (draft_path, draft) = create_draft(path.parent().unwrap_or(&path))?;
    let finish = || {
        if let Some(existing) = existing {
            draft.set_permissions(existing.permissions())?;
        }
        fill(&mut &draft)?;
        drop(draft);
        fs::rename(&draft_path, &path)
    };
    finish().inspect_err(|_| _ = fs::remove_file(&draft_path))
}

/// Creates a file under the first name that no other writer has taken.
///
/// The libraries for temporary files seed their random names from `thread::current()`, which can
/// panic in an exit handler.
fn create_draft(folder: &Path) -> io::Result<(PathBuf, File)> {
    let mut number = 0_u64;
    loop {
        let path = folder.join(format!(".timetree-{}-{number}", platform::process_id()));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return Ok((path, created?)),
        }
    }
}

/// `error`, with the name of the file in front.
pub(super) fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", excerpt(&path.to_string_lossy())))
}
