//! The pipeline view: the tree, then Rest and Total.

use std::io::{self, Write};

use super::branches::{self, Branch};
use super::names::origins;
use super::notes::{self, Notes};
use super::table::{Column, FAINT, HOT, Line, PLAIN, Page, STRONG};
use super::{Options, text};
use crate::profile::{Tree, most_wall};
use crate::{Profile, Row};

const COLUMNS: [Column; 9] = [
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

/// So few top-level rows are all shown, however short: they are the outline of the program.
const FEW_TOP_LEVEL: usize = 10;
/// A row stands out if its self time is over this percentage of the total.
const HOT_SHARE: f64 = 10.0;

/// Writes the tree of rows, in first-seen order, then the Rest and the Total.
///
/// # Errors
///
/// Only those of `out`.
pub fn pipeline(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let mut page = Page { out: &mut out, options };
    let mut view = Pipeline::new(profile, options);
    let (mut lines, branches) = view.tree();
    lines.extend(view.totals());
    branches::draw(&branches, None, &mut lines);
    if let Some(room) = page.name_room(&COLUMNS, &lines) {
        branches::draw(&branches, Some(room), &mut lines);
    }

    page.sentence(&title(profile), STRONG)?;
    page.table(&COLUMNS, "Name", &lines)?;
    let mut notes = view.notes.finish();
    notes.extend(notes::cost(profile));
    page.notes(&notes)
}

fn title(profile: &Profile) -> String {
    let elapsed = format!("{} elapsed", text::duration(profile.elapsed_ns));
    let cores = profile.available_cores.map(|cores| text::counted(cores.into(), "core", "cores"));
    let parts: Vec<_> =
        [profile.program.clone(), Some(elapsed), cores].into_iter().flatten().collect();
    format!("Timing: {}", parts.join(", "))
}

struct Pipeline<'a> {
    profile: &'a Profile,
    tree: Tree,
    /// Whether each row, or anything under it, reaches the threshold.
    matters: Vec<bool>,
    notes: Notes<'a>,
    total_user: u64,
    shows_user: bool,
    shows_self: bool,
    shows_enters: bool,
}

/// What one line of the tree shows.
enum Item {
    /// A row, and what tells it from siblings of the same name.
    Row(usize, String),
    Folded(Vec<usize>),
}

impl<'a> Pipeline<'a> {
    fn new(profile: &'a Profile, options: &Options) -> Self {
        let rows = &profile.rows;
        let threshold = options.threshold(profile);
        let mut matters: Vec<_> =
            rows.iter().map(|row| threshold.is_met_by(row) || row.open).collect();
        for (index, row) in rows.iter().enumerate().rev() {
            if let Some(parent) = row.parent.filter(|&parent| parent < index && matters[index]) {
                matters[parent] = true;
            }
        }
        let total_user = profile.total_user_ns();
        Self {
            profile,
            tree: Tree::new(rows),
            matters,
            notes: Notes::new(profile),
            total_user,
            shows_user: text::differ(total_user, profile.elapsed_ns)
                || rows.iter().any(|row| text::differ(row.user_ns, row.wall_ns)),
            shows_self: rows.iter().any(|row| text::differ(row.self_ns, row.wall_ns)),
            shows_enters: rows.iter().any(|row| row.enters != row.calls),
        }
    }

    /// The lines of the tree, and where each hangs in it.
    fn tree(&mut self) -> (Vec<Line>, Vec<Branch>) {
        let (mut lines, mut branches) = (Vec::new(), Vec::new());
        let mut pending = self.children(None, 0);
        while let Some((item, branch)) = pending.pop() {
            lines.push(match item {
                Item::Row(index, origin) => {
                    pending.extend(self.children(Some(index), branch.depth + 1));
                    self.row(&self.profile.rows[index], origin)
                }
                Item::Folded(rows) => self.folded(&rows),
            });
            branches.push(branch);
        }
        (lines, branches)
    }

    /// The lines under `parent`, last first.
    fn children(&self, parent: Option<usize>, depth: usize) -> Vec<(Item, Branch)> {
        let children = self.tree.children(parent);
        let (mut shown, mut folded): (Vec<_>, Vec<_>) =
            children.iter().partition(|&&row| self.matters[row]);
        // Naming one row takes no more room than saying that there is one more.

        if folded.len() == 1 || (parent.is_none() && children.len() <= FEW_TOP_LEVEL) {
            (shown, folded) = (children.to_vec(), Vec::new());
        }
        let origins = origins(&self.profile.rows, children);
        let origin = |row| origins.get(&row).cloned().unwrap_or_default();
        let items = shown.into_iter().map(|row| Item::Row(row, origin(row)));
        let items = items.chain((!folded.is_empty()).then_some(Item::Folded(folded)));
        items
            .rev()
            .enumerate()
            .map(|(index, item)| (item, Branch { depth, is_last: index == 0 }))
            .collect()
    }

    fn row(&mut self, row: &Row, origin: String) -> Line {
        let is_hot = text::share(row.self_ns as f64, self.total_user as f64) > HOT_SHARE;
        Line {
            marks: origin + &self.notes.after(row),
            style: if is_hot { HOT } else { PLAIN },
            ..Line::new(self.cells(row), format!("{}{}", self.notes.before(row), row.name))
        }
    }

    fn folded(&mut self, rows: &[usize]) -> Line {
        let mut sum = Row::default();
        for row in rows.iter().map(|&row| &self.profile.rows[row]) {
            sum.add_own(row);
            sum.add_inclusive(row);
        }
        // What lies under these rows is not shown either, so the Self column still adds up.
        sum.self_ns = sum.user_ns;
        // Rows on different threads may have overlapped.
        let parent =
            rows.first().and_then(|&row| self.profile.rows.get(self.profile.rows[row].parent?));
        let attached = rows.iter().all(|&row| !self.profile.rows[row].detached);
        sum.wall_ns = sum.wall_ns.min(
            parent.filter(|_| attached).map_or(self.profile.elapsed_ns, |parent| parent.wall_ns),
        );
        sum.wall_ns = sum
            .wall_ns
            .min(most_wall(self.profile, rows.iter().map(|&row| &self.profile.rows[row])));
        Line { style: FAINT, ..Line::new(self.cells(&sum), self.notes.more(rows.len())) }
    }

    fn totals(&self) -> [Line; 2] {
        let Profile { elapsed_ns, rest_ns, .. } = *self.profile;
        let gpu = self.profile.total_gpu_ns().map(text::duration).unwrap_or_default();
        let total: Vec<_> = self
            .times(elapsed_ns, self.total_user)
            .into_iter()
            .chain([String::new(), gpu])
            .collect();
        [
            Line::new(self.times(rest_ns, rest_ns), "Rest"),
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
