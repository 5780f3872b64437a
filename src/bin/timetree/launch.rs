//! Runs a command with timing on, and gathers the profiles of its processes.
//!
//! `session/runner.rs` of the library is the other end, and lists the files that pass between them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use tempfile::TempDir;
use tracing_timetree::Profile;

use crate::interrupt::{self, Place};
use crate::processes::{Process, merge};

/// As long as a layer may take for its report after a signal.
const PATIENCE: Duration = Duration::from_secs(5);

/// What the layers are asked for, besides their profiles.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub samples: bool,
    pub timeline: bool,
}

/// One run of a command. Its files are removed when this is dropped.
pub struct Run {
    pub status: ExitStatus,
    /// The file by which each layer has said that it was built.
    markers: Vec<PathBuf>,
    _folder: TempDir,
}

impl Run {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command, wishes: Wishes, place: Place) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("timetree-").tempdir()?;
        for (name, is_wanted) in [("sample", wishes.samples), ("timeline", wishes.timeline)] {
            if is_wanted {
                File::create(folder.path().join(name))?;
            }
        }
        // The program may change its directory.
        command.env("TIMETREE_RUN", std::path::absolute(folder.path())?);
        let status = interrupt::run(command, place)?;
        let mut markers = Vec::new();
        for file in fs::read_dir(&folder)? {
            markers
                .extend(Some(file?.path()).filter(|it| it.extension() == Some("started".as_ref())));
        }
        // A launcher may die of Ctrl-C at once, while the programs under it are still reporting.
        let deadline = Instant::now() + PATIENCE;
        let is_alive = |marker: &PathBuf| process_of(marker).is_some_and(interrupt::is_alive);
        while interrupt::has_happened() && markers.iter().any(is_alive) && Instant::now() < deadline
        {
            thread::sleep(interrupt::POLL);
        }
        Ok(Self { status, markers, _folder: folder })
    }

    /// A sentence on the timed processes that have left no profile, if there are any.
    pub fn lack(&self) -> Option<String> {
        let (unfinished, all) = (self.unfinished(), self.markers.len());
        (unfinished > 0).then(|| {
            format!("{unfinished} of the {all} timed processes left no profile: they crashed, were killed or still run")
        })
    }

    fn unfinished(&self) -> usize {
        let has_no_reason = |marker: &Path| marker.metadata().is_ok_and(|file| file.len() == 0);
        self.markers
            .iter()
            .filter(|it| has_no_reason(it) && !it.with_extension("json").exists())
            .count()
    }

    /// The timelines that the layers have written.
    pub fn timelines(&self) -> impl Iterator<Item = PathBuf> {
        self.markers
            .iter()
            .map(|marker| marker.with_extension("trace"))
            .filter(|file| file.exists())
    }

    /// The profile of all the processes that timed spans, or else a sentence on why there is none.
    pub fn profile(&self) -> io::Result<Result<Profile, String>> {
        let mut processes = Vec::new();
        let mut reasons = Vec::new();
        for marker in &self.markers {
            let file = marker.with_extension("json");
            match file.exists().then(|| Profile::load(file)).transpose()? {
                Some(profile) if !profile.rows.is_empty() => {
                    processes.push(describe(marker, profile)?)
                }
                _ => reasons.push(fs::read_to_string(marker)?),
            }
        }
        if processes.is_empty() {
            return Ok(Err(self.why_no_profile(reasons)));
        }
        merge(processes).map(Ok)
    }

    fn why_no_profile(&self, reasons: Vec<String>) -> String {
        let (status, unfinished) = (self.status, self.unfinished());
        // A reason that names a level is the most useful.
        let reason = reasons.into_iter().max_by_key(|it| (it.contains("at the level"), it.len()));
        match reason {
            _ if unfinished > 0 && interrupt::has_happened() => {
                "the program was stopped before it wrote a profile: on Unix, build it with the \
                 `signals` feature of tracing-timetree"
                    .to_owned()
            }
            _ if unfinished > 0 && status.success() => {
                "the timed program still runs, or has crashed or left without a report".to_owned()
            }
            _ if unfinished > 0 => {
                format!("the program crashed or was killed before it wrote a profile ({status})")
            }
            Some(reason) if reason.is_empty() => {
                "no spans are left to report: the program has taken its profile itself".to_owned()
            }
            Some(reason) => format!("no spans were timed: {reason}"),
            None if status.success() => {
                "the program has no timing layer: call `tracing_timetree::init()` at the start of \
                 `main`, or add `from_env()` to its subscriber"
                    .to_owned()
            }
            None => {
                format!("the program failed before it built a timing layer, or has none ({status})")
            }
        }
    }
}

/// The id of the process that has made a marker.
fn process_of(marker: &Path) -> Option<u32> {
    marker.file_name()?.to_str()?.split_once('-')?.0.parse().ok()
}

/// The process that has made a marker, and `profile`.
fn describe(marker: &Path, profile: Profile) -> io::Result<Process> {
    let ancestors = fs::read_to_string(marker.with_extension("ancestors")).unwrap_or_default();
    Ok(Process {
        id: process_of(marker).unwrap_or(0),
        ancestors: ancestors.lines().filter_map(|id| id.parse().ok()).collect(),
        reported_at: marker.with_extension("json").metadata()?.modified()?,
        profile,
    })
}
