//! The profile file. `docs/profile.md` describes it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use serde::Serialize;

use super::file::{naming, replace};
use super::header::{FORMAT, Header, Tag};
use crate::base::error::excerpt;
use crate::profile::{Profile, Sums};

const VERSION: u64 = 1;
/// Over ten times a profile at the default limit on rows.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Serialize)]
struct SavedProfile<'a> {
    format: &'static str,
    version: u64,
    #[serde(flatten)]
    profile: &'a Profile,
}

impl Profile {
    /// Writes the profile as JSON, in many small writes.
    ///
    /// ```
    /// use tracing_timetree::Profile;
    ///
    /// let profile = Profile::default();
    /// let mut json = Vec::new();
    /// profile.write_json(&mut json)?;
    /// assert_eq!(Profile::read_json(json.as_slice())?, profile);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Only those of `out`.
    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(
            &mut out,
            &SavedProfile { format: FORMAT, version: VERSION, profile: self },
        )?;
        writeln!(out)
    }

    /// Reads a profile from JSON, ignoring keys that it does not know.
    ///
    /// # Errors
    ///
    /// Those of `input`, and [`io::ErrorKind::InvalidData`] with the cause if it is not a
    /// profile, is of a newer version, is damaged, or is over 1 GiB.
    pub fn read_json(input: impl Read) -> io::Result<Self> {
        let mut text = String::new();
        check_size(input.take(MOST_BYTES + 1).read_to_string(&mut text)? as u64)?;
        parse(text.trim_start_matches('\u{feff}')).map_err(invalid)
    }

    /// Writes the profile as JSON to a file, which is replaced in one step.
    ///
    /// # Errors
    ///
    /// If the file cannot be written. An existing one is then left as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        replace(path, |out| self.write_json(out)).map_err(|error| naming(path, &error))
    }

    /// Reads a profile file.
    ///
    /// # Errors
    ///
    /// As for [`Profile::read_json`], with the file's name.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let read =
            |file: File| check_size(file.metadata()?.len()).and_then(|()| Self::read_json(file));
        File::open(path).and_then(read).map_err(|error| naming(path, &error))
    }
}

/// The cause may quote a value of any size, which is cut short.
fn invalid(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, excerpt(&cause))
}

fn check_size(bytes: u64) -> io::Result<()> {
    match bytes {
        ..=MOST_BYTES => Ok(()),
        _ => Err(invalid("the profile is over the size limit of 1 GiB".to_owned())),
    }
}

/// Being `inline`, this and all the code that serde derives for it are compiled only for a program
/// that reads profiles.
#[inline]
fn parse(text: &str) -> Result<Profile, String> {
    if text.trim().is_empty() {
        return Err("the profile is empty".to_owned());
    }
    let header: Header = serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => format!("the profile is cut off: {error}"),
        false => format!("not a timetree profile: {error}"),
    })?;
    if header.format.is_none() && header.trace_events.is_some() {
        return Err(
            "this is a timeline, not a profile: open it in Perfetto or speedscope".to_owned()
        );
    }
    if header.format != Some(Tag::OurFormat) {
        return Err(format!("not a timetree profile: it lacks \"format\": \"{FORMAT}\""));
    }
    match header.version {
        Some(Tag::Number(VERSION)) => {}
        Some(Tag::Number(newer)) if newer > VERSION => {
            return Err(format!(
                "the profile is version {newer}, and this tracing-timetree reads up to version {VERSION}"
            ));
        }
        _ => return Err("the profile has no valid \"version\"".to_owned()),
    }

    let mut profile: Profile =
        serde_json::from_str(text).map_err(|error| format!("the profile is damaged: {error}"))?;
    for (index, row) in profile.rows.iter().enumerate() {
        if let Some(parent) = row.parent.filter(|&parent| parent >= index) {
            let fault = if parent < profile.rows.len() { "come before it" } else { "exist" };
            return Err(format!(
                "the profile is damaged: the parent of row {index} is {parent}, which does not {fault}"
            ));
        }
    }
    if header.rest_ns.is_none() {
        let top_level = profile.rows.iter().filter(|row| row.parent.is_none());
        profile.rest_ns =
            top_level.map(|row| row.wall_ns).fold(profile.elapsed_ns, u64::saturating_sub);
    }
    Sums::default().with(&profile).map_err(|error| format!("the profile is damaged: {error}"))?;
    Ok(profile)
}
