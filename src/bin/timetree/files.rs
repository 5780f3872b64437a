//! The files that the command reads and writes.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tracing_timetree::{Format, Profile, Report};

use crate::messages::say;

/// The format of each output. An output that is also an input is refused: the profile would be
/// lost, or a second `merge *.json` would count everything twice.
pub fn check<'a>(
    outputs: &[PathBuf],
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> io::Result<Vec<Format>> {
    let existing: Vec<_> = outputs.iter().flat_map(fs::canonicalize).collect();
    let is_output =
        |input: &&PathBuf| fs::canonicalize(input).is_ok_and(|input| existing.contains(&input));
    if let Some(input) = inputs.into_iter().find(is_output) {
        return Err(naming(input, "this is both an input and an output: write to another file"));
    }
    Ok(outputs.iter().map(Format::of_path).collect::<Result<_, _>>()?)
}

/// Warns once of each file that is given more than once, by any path. Its copies would pass for
/// runs that agree exactly.
pub fn warn_of_repeats<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) {
    let mut counts = HashMap::<_, usize>::new();
    for input in inputs {
        let Ok(file) = fs::canonicalize(input) else { continue };
        let count = counts.entry(file).or_default();
        *count += 1;
        if *count == 2 {
            say(format_args!(
                "warning: {} is given more than once, and counts as another run each time",
                name(input)
            ));
        }
    }
}

/// Makes sure that a long run does not end in an output that has nowhere to go.
pub fn check_folders(outputs: &[PathBuf]) -> io::Result<()> {
    for output in outputs {
        if std::path::absolute(output)?.parent().is_some_and(|folder| !folder.is_dir()) {
            return Err(naming(output, "its folder does not exist"));
        }
    }
    Ok(())
}

/// Writes every output that can be written, and returns the first failure.
pub fn save(report: &Report<'_>, outputs: &[PathBuf]) -> io::Result<()> {
    first_failure(outputs.iter().map(|output| report.save(output)))
}

/// Goes through all the results, even after a failure.
pub fn first_failure(results: impl IntoIterator<Item = io::Result<()>>) -> io::Result<()> {
    Vec::from_iter(results).into_iter().collect()
}

pub fn load(file: &Path) -> io::Result<Profile> {
    if file.as_os_str() != "-" {
        return Profile::load(file);
    }
    Profile::read_json(io::stdin().lock()).map_err(|error| naming(file, error))
}

pub fn name(file: &Path) -> String {
    if file.as_os_str() == "-" { "standard input".to_owned() } else { file.display().to_string() }
}

pub fn naming(file: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {cause}", name(file)))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn unless_cut_short(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
