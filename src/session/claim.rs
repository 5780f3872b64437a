//! Keeps processes that run at the same time from replacing each other's files.
//!
//! A child inherits `TIMETREE_OUTPUT` from its parent. So a file belongs to the first process that
//! names it, for as long as that process lives, and any other writes a file beside it.

use std::path::{Path, PathBuf};

use crate::base::platform;

/// Claims `path`, which must be absolute. If another process has, gives the file to write instead.
pub(super) fn substitute_if_taken(path: &Path) -> Option<PathBuf> {
    if !platform::is_claimed_by_another(hash(&without_links(path))) {
        return None;
    }
    // An earlier child may have had the same process id.
    let pid = platform::process_id();
    let repeats = (2_u32..).map(|repeat| format!("-{pid}-{repeat}"));
    let suffixes = std::iter::once(format!("-{pid}")).chain(repeats);
    suffixes.map(|suffix| with_suffix(path, &suffix)).find(|path| !path.exists())
}

/// One spelling for all the paths of a file, which need not exist yet.
fn without_links(path: &Path) -> PathBuf {
    let resolve = |existing: &Path| {
        let mut resolved = existing.canonicalize().ok()?;
        resolved.extend(path.strip_prefix(existing).ok()?);
        Some(resolved)
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

/// FNV-1a. The libraries' hashes may differ between the versions that two programs were built with.
fn hash(path: &Path) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    path.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// `path` with `suffix` in front of its extension, which has two parts if it ends in `.gz`.
fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let is_compressed = path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz"));
    let inner = is_compressed.then(|| path.with_extension(""));
    let extensions = inner.as_deref().into_iter().chain([path]).filter_map(Path::extension);
    let mut name = inner.as_deref().unwrap_or(path).file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    for extension in extensions {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
