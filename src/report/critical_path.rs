//! What the views need to know of a profile's critical times and gains.

use super::text::share;
use crate::profile::{PathOf, Profile, outermost, summed_upwards};

/// Work overlaps if critical time and self time differ by this percentage of the run, over all rows.
const SOME_OVERLAP: f64 = 5.0;

pub(super) struct CriticalPath {
    pub of: PathOf,
    /// The elapsed time, or the latency of all requests.
    pub whole: u64,
    /// For each row, the request whose latency its figures are parts of.
    pub requests: Vec<Option<usize>>,
    /// For each row, its critical time with that of the rows under it.
    pub with_children: Vec<u64>,
    /// Whether the critical times of the run say more than the self times do.
    pub has_overlap: bool,
}

impl CriticalPath {
    /// A rank's profile does not show when it waited for another, so ranks have no path together.
    pub(super) fn of(profile: &Profile) -> Option<Self> {
        let of =
            profile.path_of().filter(|&of| of == PathOf::Requests || profile.ranks().is_none())?;
        let rows = &profile.rows;
        let with_children =
            summed_upwards(rows, rows.iter().map(|row| row.critical_ns.unwrap_or(0)));
        let whole = match of {
            PathOf::Run => profile.elapsed_ns,
            PathOf::Requests => {
                rows.iter().filter_map(|row| row.request_ns).fold(0, u64::saturating_add)
            }
        };
        let differences =
            rows.iter().map(|row| row.self_ns.abs_diff(row.critical_ns.unwrap_or(0)) as f64);
        let has_overlap =
            of == PathOf::Run && share(differences.sum(), whole as f64) >= SOME_OVERLAP;
        let requests = outermost(rows, |row| row.request_ns.is_some());
        Some(Self { of, whole, requests, with_children, has_overlap })
    }

    #[cfg(feature = "html")]
    pub(super) fn says_more_than_self_time(&self) -> bool {
        self.has_overlap || self.of == PathOf::Requests
    }

    /// What the row's figures are parts of: the elapsed time, or the latency of its request.
    pub(super) fn whole_of(&self, profile: &Profile, row: usize) -> u64 {
        self.requests[row]
            .and_then(|request| profile.rows[request].request_ns)
            .unwrap_or(self.whole)
    }
}
