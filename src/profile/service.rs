//! The async rows of a profile, whose time is latency and not time on a thread.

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
    /// Whether its requests lasted longer, added up, than all other rows kept a thread busy.
    pub(crate) fn is_mostly_async(&self) -> bool {
        let mut in_requests = 0_u64;
        let mut elsewhere = 0_u64;
        let requests = outermost(&self.rows, Row::is_request);
        for (index, (row, request)) in self.rows.iter().zip(requests).enumerate() {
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
}
