//! The async rows of a profile, whose time is latency and not time on a thread.

use super::critical::PathOf;
use super::row::Row;
use super::run::Profile;
use super::tree::lineage;

/// For each row, the outermost row at or above it that passes `test`, if there is one.
pub(crate) fn outermost(rows: &[Row], test: impl Fn(&Row) -> bool) -> Vec<Option<usize>> {
    let mut found: Vec<Option<usize>> = Vec::with_capacity(rows.len());
    for (index, row) in rows.iter().enumerate() {
        let above = row.parent.and_then(|parent| *found.get(parent)?);
        found.push(above.or_else(|| test(row).then_some(index)));
    }
    found
}

/// Whether the row is a request, and not just a step of one. A row under another request counts too
/// if it has at least ten times the calls, as the requests on a connection do.
pub(crate) fn is_entry_point(rows: &[Row], index: usize) -> bool {
    let row = &rows[index];
    let mut above = lineage(rows, index).skip(1).map(|above| &rows[above]);
    row.is_request() && !above.any(|above| above.is_request() && above.calls > row.calls / 10)
}

impl Profile {
    /// Whether it is to be judged by the latency of its requests, and not by the length of its run.
    pub(crate) fn is_service(&self) -> bool {
        self.is_mostly_async() && !self.has_longer_phases()
    }

    /// Whether its requests lasted longer, added up, than all other rows kept a thread busy.
    pub(crate) fn is_mostly_async(&self) -> bool {
        let mut in_requests = 0_u64;
        let mut elsewhere = 0_u64;
        let requests = outermost(&self.rows, Row::is_request);
        for (index, (row, &request)) in self.rows.iter().zip(&requests).enumerate() {
            // A span around a runtime is blocked for as long as the service waits for requests.
            let running = row.running_ns();
            if request == Some(index) {
                let lasted = row.lifetime_ns().max(row.oldest_open_ns);
                in_requests = in_requests.saturating_add(lasted);
            } else if request.is_none() {
                elsewhere = elsewhere.saturating_add(running);
            }
        }
        in_requests > elsewhere
    }

    /// Whether the rows that ran before the first request or after the last took longer than the
    /// time in between. Calls that overlap add up to far more than that time.
    fn has_longer_phases(&self) -> bool {
        let requests = outermost(&self.rows, Row::is_request);
        let extents = requests.iter().flatten().filter_map(|&it| self.rows[it].extent_ns);
        let Some((start, end)) = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
            // A merged profile has no extents, but its runs have been judged already.
            return self.path_of() == Some(PathOf::Run);
        };
        let is_apart = |row: &Row| row.extent_ns.is_some_and(|it| it.1 <= start || it.0 >= end);
        let apart = outermost(&self.rows, is_apart);
        let phases =
            (0..self.rows.len()).filter(|&it| apart[it] == Some(it) && requests[it].is_none());
        let wall = phases.map(|it| self.rows[it].wall_ns).fold(0, u64::saturating_add);
        // Phases may have overlapped each other.
        let of_requests = end.saturating_sub(start);
        wall.min(self.elapsed_ns.saturating_sub(of_requests)) > of_requests
    }
}
