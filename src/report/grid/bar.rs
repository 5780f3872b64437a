//! The bar in each line of the page's tree.

use serde::Serialize;

use crate::profile::{Change, Row};
use crate::report::self_time::SelfTime;
use crate::report::why::cores_of_pool;

/// One part of the bars. Its class is in `web/page/bars.css`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BarPart {
    class: &'static str,
    label: &'static str,
    /// Whether it is a part of the row's self time, or in a diff of its change. The longest such
    /// part gives the row its colour in the flame graph.
    is_own: bool,
}

pub(super) const PARTS_OF_TIME: [BarPart; 8] = [
    BarPart { class: "computing", label: "computing", is_own: true },
    BarPart { class: "pool", label: "waiting while other threads compute", is_own: true },
    BarPart { class: "blocked", label: "blocked", is_own: true },
    BarPart { class: "queued", label: "queued for a core", is_own: true },
    BarPart { class: "off-cpu", label: "off CPU", is_own: true },
    BarPart { class: "own", label: "self", is_own: true },
    BarPart { class: "children", label: "in children", is_own: false },
    BarPart { class: "idle", label: "waiting between polls", is_own: false },
];

pub(super) const PARTS_OF_CHANGE: [BarPart; 3] = [
    BarPart { class: "kept", label: "unchanged, or within noise", is_own: false },
    BarPart { class: "grew", label: "grew", is_own: true },
    BarPart { class: "shrank", label: "shrank", is_own: true },
];

/// A bar as long as the row's wall time, split as its user time is. In a service it is as long
/// as the row's calls lasted, because their time on a thread is little of that.
pub(super) fn of_time(row: &Row, own: Option<SelfTime>, is_service: bool) -> Vec<u64> {
    let (busy, idle) = match is_service && row.is_async() {
        true => (row.busy_ns(), row.waited_ns()),
        false => (row.wall_ns, 0),
    };
    let SelfTime { computing, blocked, queued, off_cpu } = own.unwrap_or_default();
    let [pool, blocked, off_cpu] = match cores_of_pool(row, blocked + off_cpu) {
        Some(_) => [blocked + off_cpu, 0, 0],
        None => [0, blocked, off_cpu],
    };
    let unsplit = if own.is_none() { row.self_ns } else { 0 };
    let scale = busy as f64 / row.user_ns.max(row.self_ns).max(1) as f64;
    let own =
        [computing, pool, blocked, queued, off_cpu, unsplit].map(|it| (it as f64 * scale) as u64);
    let children = own.into_iter().fold(busy, u64::saturating_sub);
    own.into_iter().chain([children, idle]).collect()
}

/// A bar as long as the larger side, whose end is the change.
pub(super) fn of_change(change: Change) -> Vec<u64> {
    let [base, new] = [change.base, change.new].map(Option::unwrap_or_default);
    match change.stands_out() {
        true => vec![base.min(new), new.saturating_sub(base), base.saturating_sub(new)],
        false => vec![base.max(new)],
    }
}
