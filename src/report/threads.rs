//! The threads view: how evenly each parallel row's work was spread.

use std::io::{self, Write};

use super::analysis::Analysis;
use super::document::{Cell, Column, Document, Line, Table, Tone};
use super::notes::Notes;
use super::options::Options;
use super::render::plain;
use super::text;
use crate::profile::{Profile, ThreadTime};

const COLUMNS: [Column; 4] = [
    Column::new("Wall"),
    Column::new("Busy"),
    Column::new("% of wall"),
    Column::answer("Imbalance"),
];

/// Writes each thread's busy time under every row that had workers, and the imbalance: the
/// longest of those times over their mean.
///
/// # Errors
///
/// Only those of `out`.
pub fn threads(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(super) fn applies(analysis: &Analysis<'_>) -> bool {
    !groups(analysis).is_empty()
}

pub(super) fn document(analysis: &Analysis<'_>, options: &Options) -> Document {
    let profile = analysis.profile;
    let groups = groups(analysis);
    if groups.is_empty() {
        return Document::titled("Threads: no row had spans on more than one thread");
    }
    let least = options.threshold(profile).host_ns;
    let is_small = |group: &Group<'_>| busy(group.threads) < least;
    let folds = groups.iter().filter(|group| is_small(group)).count() > 1;
    let (folded, shown): (Vec<_>, Vec<_>) =
        groups.iter().partition(|group| folds && is_small(group));
    let mut notes = Notes::new(profile);
    let mut lines: Vec<_> = shown.iter().flat_map(|group| group.lines(analysis)).collect();
    if !folded.is_empty() {
        let busy = folded.iter().map(|group| busy(group.threads)).fold(0, u64::saturating_add);
        lines.push(notes.fold([Cell::Empty, Cell::Time(busy)], folded.len()));
    }
    let count = text::counted(groups.len() as u64, "parallel row", "parallel rows");
    let mut document = Document::titled(format!("Threads: {count}"));
    document.table(Table::new(COLUMNS, "Row and its threads", lines));
    let has_pools = shown.iter().flat_map(|group| group.threads).any(|thread| thread.count > 1);
    let legend = [
        Some("Imbalance is the longest busy time over the mean in each stretch; 1.00 is even."),
        has_pools.then_some("On a line for several threads, % of wall is that of the mean thread."),
    ];
    let legend = legend.into_iter().flatten().map(str::to_owned);
    document.notes(legend.chain(notes.finish()));
    document
}

fn groups<'a>(analysis: &Analysis<'a>) -> Vec<Group<'a>> {
    let Analysis { profile, ref tree, .. } = *analysis;
    let mut groups = Vec::new();
    if thread_count(&profile.threads) > 1 {
        let wall_ns = profile.elapsed_ns.saturating_sub(profile.rest_ns);
        groups.push(Group { row: None, wall_ns, threads: &profile.threads });
    }
    for index in tree.depth_first() {
        let row = &profile.rows[index];
        let children = tree.children(Some(index)).iter().map(|&child| &profile.rows[child]);
        let detached = children.filter(|child| child.detached).map(|child| child.wall_ns).max();
        // One thread that runs detached children may well be the row's own, at a later time.
        if thread_count(&row.threads) > u64::from(detached.is_some()) {
            let longest = row.threads.iter().map(|thread| thread.longest_ns).max();
            let wall_ns = match detached {
                Some(detached) => row.wall_ns.max(detached).max(longest.unwrap_or(0)),
                None => row.wall_ns,
            };
            groups.push(Group { row: Some(index), wall_ns, threads: &row.threads });
        }
    }
    groups
}

/// The threads under one row, or at the top level.
struct Group<'a> {
    row: Option<usize>,
    /// The row's wall time, or that of its detached work if it is longer.
    wall_ns: u64,
    threads: &'a [ThreadTime],
}

impl Group<'_> {
    fn lines(&self, analysis: &Analysis<'_>) -> Vec<Line> {
        let profile = analysis.profile;
        let count = thread_count(self.threads);
        let total = busy(self.threads);
        let longest = self.threads.iter().map(|thread| thread.longest_ns).max().unwrap_or(0);
        let (longest, even) = match self.row.and_then(|row| profile.rows[row].balance.as_ref()) {
            Some(balance) => (balance.longest_ns, balance.even_ns),
            None => (longest, total.checked_div(count).unwrap_or(0)),
        };
        let imbalance = (count > 1 && even > 0).then(|| longest as f64 / even as f64);
        let cells = [
            Cell::Time(self.wall_ns),
            Cell::Time(total),
            Cell::Empty,
            Cell::of(imbalance, Cell::Ratio),
        ];
        let name = self.row.map_or("(top level)".into(), |row| analysis.tree.with_ancestors(row));
        let heading = Line { tone: Tone::Strong, row: self.row, ..Line::new(cells, name) };

        let threads = self.threads.iter().map(|thread| {
            let cells = [
                Cell::Empty,
                Cell::Time(thread.busy_ns),
                Cell::share(thread.busy_ns / thread.count.max(1), self.wall_of_one_run(profile)),
            ];
            let name = match thread.count {
                1 => thread.name.clone(),
                count => format!(
                    "{} {}, longest {}",
                    text::count(count),
                    thread.name,
                    text::duration(thread.longest_ns)
                ),
            };
            Line { depth: 1, ..Line::new(cells, name) }
        });
        [heading].into_iter().chain(threads).collect()
    }

    /// The wall time that one thread could have been busy for. That of repeated runs is their sum,
    /// but each thread took part in only one of them.
    fn wall_of_one_run(&self, profile: &Profile) -> u64 {
        let Some(runs) = profile.merged.as_ref().filter(|merged| !merged.are_side_by_side()) else {
            return self.wall_ns;
        };
        let spread = self.row.and_then(|row| profile.rows[row].spread.as_deref());
        let mean = self.wall_ns / spread.unwrap_or(&runs.elapsed).count.max(1);
        // Only the longer runs may have had workers.
        mean.max(busy(self.threads) / thread_count(self.threads).max(1))
    }
}

fn busy(threads: &[ThreadTime]) -> u64 {
    threads.iter().map(|thread| thread.busy_ns).fold(0, u64::saturating_add)
}

fn thread_count(threads: &[ThreadTime]) -> u64 {
    threads.iter().map(|thread| thread.count).fold(0, u64::saturating_add)
}
