//! Joins the timelines of several processes into one file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A timeline's first line ends with the start of its list of events, and its last line is this.
/// Each line between the two is an event.
const LAST_LINE: &str = "]}";

pub fn is_timeline(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("trace"))
}

/// Writes the events of all `timelines` to `output`. They line up, since their times count from the
/// same moment.
pub fn join(timelines: &[PathBuf], output: &Path) -> io::Result<()> {
    if let [only] = timelines {
        return fs::copy(only, output).map(drop);
    }
    let mut out = BufWriter::new(File::create(output)?);
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut separator = "";
    for timeline in timelines {
        for line in BufReader::new(File::open(timeline)?).lines().skip(1) {
            let line = line?;
            if line != LAST_LINE {
                write!(out, "{separator}\n{}", line.trim_end_matches(','))?;
                separator = ",";
            }
        }
    }
    writeln!(out, "\n{LAST_LINE}")?;
    out.flush()
}
