//! What the layer does for `timetree run` and `timetree diff --run`, which start the program.
//!
//! The command makes a folder, and names it in `TIMETREE_RUN`. Each layer takes a stem, which is its
//! process id and a number.
//!
//! | File | Written by | Means |
//! |---|---|---|
//! | `sample`, `timeline` | The command | These are wanted |
//! | `STEM.started` | The layer, when it is built | There is a layer. If it times no spans, the file says why |
//! | `STEM.ancestors` | The layer, when it is built | The ids of the processes above its own, one on each line, nearest first |
//! | `STEM.json`, `STEM.trace` | The layer, when it reports | The profile and the timeline |

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::destination::Destination;
use crate::Format;
use crate::base::platform;
use crate::base::warn::warn;

pub(crate) struct Runner {
    /// The file `STEM.started`.
    marker: PathBuf,
}

impl Runner {
    /// Tells the command that there is a layer, or says on stderr why that failed.
    pub(crate) fn join(folder: &Path) -> Option<Self> {
        let mut number = 0_u64;
        loop {
            let marker = folder.join(format!("{}-{number}.started", platform::process_id()));
            match File::create_new(&marker) {
                Ok(_) => return Some(Self { marker }).inspect(Self::name_ancestors),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                Err(error) => {
                    let folder = folder.display();
                    warn(format_args!("cannot report to `timetree run` in {folder}: {error}"));
                    return None;
                }
            }
        }
    }

    /// Lets the command tell which other profiles count this process among their child processes.
    fn name_ancestors(&self) {
        let lines: String = platform::ancestors().iter().map(|id| format!("{id}\n")).collect();
        let _ = fs::write(self.marker.with_extension("ancestors"), lines);
    }

    pub(crate) fn wants_samples(&self) -> bool {
        self.marker.with_file_name("sample").exists()
    }

    /// The files that the command will read.
    pub(crate) fn destinations(&self) -> impl Iterator<Item = Destination> {
        let profile = Destination::File(self.marker.with_extension("json"), Format::Json);
        let timeline = Destination::Timeline(self.marker.with_extension("trace"));
        let wants_timeline = self.marker.with_file_name("timeline").exists();
        std::iter::once(profile).chain(wants_timeline.then_some(timeline))
    }

    /// Leaves the reason why no spans were timed. The command gives it if no process timed any.
    pub(crate) fn explain(&self, reason: &str) {
        let _ = platform::with_own_descriptors(|| fs::write(&self.marker, reason));
    }

    /// Tells the command not to expect a profile after all.
    pub(super) fn leave(&self) {
        let _ = fs::remove_file(&self.marker);
    }
}
