//! The marks on rows, and the notes below a table that explain them.

use super::analysis::Analysis;
use super::device_notes::{self, DeviceMarks};
use super::document::{Cell, Line};
use super::{text, tokio_tasks};
use crate::profile::{Profile, Row};

/// A span is too short to trust if it lasts less than this many times what timing adds to it.
const TRUSTED_MULTIPLE: u64 = 10;
/// Fewer short entries than this add up to nothing that could mislead.
const FEWEST_TO_MISLEAD: u64 = 100;

pub(super) const FOLDED: &str =
    "… see every row with TIMETREE_REPORT=threshold=0, or --threshold 0";

/// Hands out marks, and remembers which ones need explaining.
pub(super) struct Notes<'a> {
    profile: &'a Profile,
    inferred: bool,
    detached: bool,
    open: bool,
    too_short: bool,
    device: DeviceMarks,
    folded: bool,
}

impl<'a> Notes<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            inferred: false,
            detached: false,
            open: false,
            too_short: false,
            device: DeviceMarks::default(),
            folded: false,
        }
    }

    /// What goes before the row's name.
    pub(super) fn before(&mut self, row: &Row) -> &'static str {
        self.inferred |= row.inferred;
        if row.inferred { "~" } else { "" }
    }

    /// What goes after it.
    pub(super) fn after(&mut self, row: &Row) -> String {
        let too_short = is_too_short(self.profile, row);
        self.detached |= row.detached;
        self.open |= row.open;
        self.too_short |= too_short;
        let device = self.device.of(row);
        let marks = [
            (row.detached, " (detached)"),
            (row.open, " (open)"),
            (true, &device),
            (too_short, " !"),
        ];
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect()
    }

    /// The line that stands for `rows` others.
    pub(super) fn fold(&mut self, cells: impl Into<Vec<Cell>>, rows: usize) -> Line {
        self.folded = true;
        Line::fold(cells, rows)
    }

    /// The words for `rows` others that are left out.
    pub(super) fn more(&mut self, rows: usize) -> String {
        self.folded = true;
        text::more(rows)
    }

    pub(super) fn finish(self) -> Vec<String> {
        let too_short = format!(
            "! spans under {}: measuring them is much of their time",
            text::duration(shortest(self.profile))
        );
        let marks = [
            (self.inferred, "~ ran on another thread while its parent was entered"),
            (
                self.detached,
                "(detached) also ran while its parent was not entered, and may exceed it",
            ),
            (self.open, "(open) still entered, and counted up to this moment"),
        ];
        let device = self.device.legend().map(|line| (true, line));
        let last = [(self.too_short, too_short.as_str()), (self.folded, FOLDED)];
        let marks = marks.into_iter().chain(device).chain(last);
        let marks = marks.filter(|mark| mark.0).map(|mark| mark.1.to_owned());
        marks.chain(tokio_tasks::hint(self.profile)).chain(on_profile(self.profile)).collect()
    }
}

fn shortest(profile: &Profile) -> u64 {
    profile.span_cost_ns.unwrap_or(0).saturating_mul(TRUSTED_MULTIPLE)
}

/// Whether measuring the row's spans is much of their time. An async span's time includes its
/// waits, however short its polls are.
pub(super) fn is_too_short(profile: &Profile, row: &Row) -> bool {
    let wait = row.idle_ns.checked_div(row.enters).filter(|_| row.is_async()).unwrap_or(0);
    row.enters >= FEWEST_TO_MISLEAD
        && time_per_entry(row).is_some_and(|time| time.saturating_add(wait) < shortest(profile))
}

/// The mean duration, or less where recursion makes entries share their time.
pub(super) fn time_per_entry(row: &Row) -> Option<u64> {
    Some(row.durations.mean_ns()?.min(row.user_ns.checked_div(row.enters)?))
}

/// Where to find the time that futures waited, if that may be much of the Rest.
pub(super) fn waits(analysis: &Analysis<'_>) -> Option<String> {
    let profile = analysis.profile;
    if analysis.is_service {
        return Some(
            "Spans count here only while entered. The latency view has their waits.".into(),
        );
    }
    let note = "Spans count only while entered: see their waits with TIMETREE_REPORT=latency";
    let fills_rest = |row: &Row| row.is_async() && row.waited_ns() >= profile.rest_ns / 2;
    (profile.rest_ns > profile.elapsed_ns / 4 && profile.rows.iter().any(fills_rest))
        .then(|| note.to_owned())
}

/// What the profile lacks: a line for threads that could not be read, for each limit that was
/// met, and for each gap in device time.
pub(super) fn on_profile(profile: &Profile) -> impl Iterator<Item = String> {
    let unread = (profile.unread_threads > 0).then(|| {
        format!(
            "Incomplete: {} could not be read in time, so some calls are missing.",
            text::counted(profile.unread_threads, "thread", "threads")
        )
    });
    let dropped = dropped_slices(profile.timeline_dropped, profile.timeline_shortest_ns);
    let dropped = dropped.map(|dropped| {
        format!("The timeline is full, so {dropped}. These figures count them all. TIMETREE_TIMELINE gives it more memory.")
    });
    unread.into_iter().chain(limits(profile)).chain(device_notes::gaps(profile)).chain(dropped)
}

/// Says how many slices a timeline lacks, if any. They were all under `shortest_ns`.
pub(crate) fn dropped_slices(dropped: u64, shortest_ns: u64) -> Option<String> {
    let slices = text::counted(dropped, "slice", "slices");
    let shortest = text::duration(shortest_ns);
    (dropped > 0).then(|| format!("it leaves out {slices} under {shortest}"))
}

fn limits(profile: &Profile) -> impl Iterator<Item = String> {
    profile.limits_met.iter().map(|(name, &most)| {
        let most = text::count(most);
        match name.as_str() {
            "label_bytes" => {
                format!("The limit of {most} bytes per label was met: longer ones are cut.")
            }
            "depth" => format!("The depth limit of {most} was met: deeper spans are in (other)."),
            "recursion" => format!(
                "The limit of {most} rows under spans that call each other was met: further paths are shown higher up."
            ),
            "memory" => format!("Memory ran short after {most} rows: the rest are in (other)."),
            "values" => {
                format!("The limit of {most} values per field was met: the rest are in (other).")
            }
            "count_names" => {
                format!("The limit of {most} names of counts was met: the rest are in (other).")
            }
            name => format!("The limit of {most} {name} was met: the rest are in (other)."),
        }
    })
}

/// What the layer's own work came to.
pub(super) fn cost(profile: &Profile) -> Option<String> {
    let total = profile.overhead_ns?;
    let enters = profile.rows.iter().map(|row| row.enters).fold(0, u64::saturating_add);
    Some(format!(
        "Timing overhead: about {} ({} of the total), for {}",
        text::duration(total),
        text::percent(total, profile.total_user_ns()),
        text::counted(enters, "entry", "entries"),
    ))
}
