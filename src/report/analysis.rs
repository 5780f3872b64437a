//! What several views need to know of a profile, worked out once for a whole report.

use rustc_hash::FxHashMap;

use super::critical_path::CriticalPath;
use super::named_tree::NamedTree;
use super::self_time::SelfTime;
use crate::profile::{Profile, Row};

/// What kind of spans a row has, and how long its calls took, depend on that row alone. So they
/// are methods of [`Row`], in `profile/kind.rs`.
pub(crate) struct Analysis<'a> {
    pub profile: &'a Profile,
    pub rows: &'a [Row],
    pub tree: NamedTree<'a>,
    /// Whether the program is judged by the latency of its requests, and not by its threads' time.
    pub is_service: bool,
    /// Whether it is, or would be but for a longer phase before or after them.
    pub has_many_requests: bool,
    pub(super) path: Option<CriticalPath>,
    self_times: Vec<Option<SelfTime>>,
}

impl<'a> Analysis<'a> {
    pub(crate) fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            rows: &profile.rows,
            tree: NamedTree::new(&profile.rows),
            is_service: profile.is_service(),
            has_many_requests: profile.is_mostly_async(),
            path: CriticalPath::of(profile),
            self_times: SelfTime::of_rows(profile),
        }
    }

    /// What the row's self time consists of, unless it has no CPU time.
    pub(super) fn self_time(&self, row: usize) -> Option<SelfTime> {
        self.self_times[row]
    }

    /// The request whose latency the row's critical time and gain are parts of.
    pub(super) fn request_of(&self, row: usize) -> Option<usize> {
        self.path.as_ref()?.requests[row]
    }

    /// How many calls of that request the row's figures are for. For a run, that is one.
    pub(super) fn calls_of_path(&self, row: usize) -> u64 {
        self.request_of(row).map_or(1, |request| self.rows[request].call_durations().count().max(1))
    }

    /// Returns a function that finds, of all rows with the name and call site of a given one, that
    /// with the most user time. A line that adds those rows up links to it.
    pub(super) fn largest_namesakes(&self) -> impl Fn(&Row) -> Option<usize> {
        let mut largest = FxHashMap::default();
        for (index, row) in self.rows.iter().enumerate() {
            let known = largest.entry((row.name.as_str(), row.call_site())).or_insert(index);
            if row.user_ns > self.rows[*known].user_ns {
                *known = index;
            }
        }
        move |like| largest.get(&(like.name.as_str(), like.call_site())).copied()
    }
}
