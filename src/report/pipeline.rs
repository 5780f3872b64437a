//! The pipeline view: the tree, then Rest and Total.

use std::io::{self, Write};

use super::notes::{self, Notes};
use super::options::Options;
use super::outline::{Item, Outline};
use super::table::content::{Column, Line};
use super::table::page::Page;
use super::table::style::{FAINT, HOT, PLAIN, STRONG};
use super::text;
use crate::profile::{Profile, Row, stand_in};

pub(super) const COLUMNS: [Column; 9] = [
    Column::new("Wall"),
    Column::new("%"),
    Column::spare("User", 2),
    Column::new("Self"),
    Column::new("GPU"),
    Column::spare("Kernels", 4),
    Column::spare("Cores", 1),
    Column::spare("Calls", 3),
    Column::new("Enters"),
];

/// A row stands out if its self time is over this percentage of the total.
const HOT_SHARE: f64 = 10.0;

/// Writes the tree of rows, in first-seen order unless they are sorted, then the Rest and the Total.
///
/// # Errors
///
/// Only those of `out`.
pub fn pipeline(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let (rows, threshold) = (&profile.rows, options.threshold(profile));
    let mut view = Pipeline::new(profile);
    let matters = |row: usize| threshold.is_met_by(&rows[row]) || rows[row].open;
    let mut outline = Outline::new(rows, matters, options.sort, |item| match item {
        Item::Row(index, origin) => view.row(&rows[index], origin),
        Item::Folded(rows) => view.folded(&rows),
    });
    outline.lines.extend(view.totals());

    let mut page = Page { out: &mut out, options };
    page.sentence(&title(profile), STRONG)?;
    outline.write(&COLUMNS, &mut page)?;
    page.notes(&view.finish())
}

pub(super) fn title(profile: &Profile) -> String {
    let rank = profile.rank.map(|rank| match &profile.host {
        Some(host) => format!("rank {rank} on {host}"),
        None => format!("rank {rank}"),
    });
    let processes = profile.merged.as_ref().map(super::ranks::processes);
    let elapsed = format!("{} elapsed", text::duration(profile.elapsed_ns));
    let cores = profile.available_cores.map(|cores| text::counted(cores.into(), "core", "cores"));
    let parts = [profile.program.clone(), rank, processes, Some(elapsed), cores];
    format!("Timing: {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// Makes the lines of the view.
pub(super) struct Pipeline<'a> {
    profile: &'a Profile,
    notes: Notes<'a>,
    total_user: u64,
    shows_user: bool,
    shows_self: bool,
    shows_enters: bool,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let (rows, total_user) = (&profile.rows, profile.total_user_ns());
        Self {
            profile,
            notes: Notes::new(profile),
            total_user,
            shows_user: text::differ(total_user, profile.elapsed_ns)
                || rows.iter().any(|row| text::differ(row.user_ns, row.wall_ns)),
            shows_self: rows.iter().any(|row| text::differ(row.self_ns, row.wall_ns)),
            shows_enters: rows.iter().any(|row| row.enters != row.calls),
        }
    }

    /// The notes on the lines that were made.
    pub(super) fn finish(self) -> Vec<String> {
        let on_profile = [notes::waits(self.profile), notes::cost(self.profile)];
        self.notes.finish().into_iter().chain(on_profile.into_iter().flatten()).collect()
    }

    pub(super) fn row(&mut self, row: &Row, origin: String) -> Line {
        let is_hot = text::share(row.self_ns as f64, self.total_user as f64) > HOT_SHARE;
        Line {
            marks: origin + &self.notes.after(row),
            style: if is_hot { HOT } else { PLAIN },
            ..Line::new(self.cells(row), format!("{}{}", self.notes.before(row), row.name))
        }
    }

    fn folded(&mut self, rows: &[usize]) -> Line {
        let sum = stand_in(self.profile, rows);
        Line { style: FAINT, ..Line::new(self.cells(&sum), self.notes.more(rows.len())) }
    }

    pub(super) fn totals(&self) -> [Line; 2] {
        let Profile { elapsed_ns, rest_ns, .. } = *self.profile;
        let gpu = self.profile.total_gpu_ns().map(text::duration).unwrap_or_default();
        let total: Vec<_> = self
            .times(elapsed_ns, self.total_user)
            .into_iter()
            .chain([String::new(), gpu])
            .collect();
        [
            Line::new(self.times(rest_ns, self.profile.rest_user_ns()), "Rest"),
            Line { style: STRONG, ..Line::new(total, "Total") },
        ]
    }

    fn cells(&self, row: &Row) -> Vec<String> {
        let count = |count| (row.enters > 0).then(|| text::count(count));
        let rest = [
            self.shows_self.then(|| text::duration(row.self_ns)),
            row.gpu_ns.map(text::duration),
            row.gpu.as_ref().and_then(|gpu| gpu.total.kernels).map(text::count),
            row.cores.map(|cores| format!("{cores:.2}")),
            count(row.calls),
            count(row.enters).filter(|_| self.shows_enters),
        ];
        self.times(row.wall_ns, row.user_ns)
            .into_iter()
            .chain(rest.map(Option::unwrap_or_default))
            .collect()
    }

    fn times(&self, wall_ns: u64, user_ns: u64) -> [String; 3] {
        let user = self.shows_user.then(|| text::duration(user_ns));
        [
            text::duration(wall_ns),
            text::percent(wall_ns, self.profile.elapsed_ns),
            user.unwrap_or_default(),
        ]
    }
}
