//! Lists the spans that are open right now.

use std::collections::BTreeMap;

use crate::profile::OpenSpan;
use crate::record::Shared;
use crate::tree::RowId;

/// Lists the entries on each thread's stack. After those come the spans that have been exited but
/// have not closed, with one item for each row.
pub(crate) fn open_spans(shared: &Shared) -> Vec<OpenSpan> {
    let name = |row: RowId| shared.sites.label(shared.rows().get(row).key.site);
    let stacks = shared.places.stacks();
    let now = shared.time.now(0);
    let entered = stacks.iter().flat_map(|stack| {
        stack.all_entries().into_iter().enumerate().map(|(depth, entry)| OpenSpan {
            entered_on: Some((stack.thread_label(), depth)),
            name: name(entry.row),
            nanos: now.saturating_sub(entry.start),
            count: 1,
        })
    });
    let mut idle = BTreeMap::<RowId, (u64, u64)>::new();
    for span in shared.places.spans.live() {
        let presence = span.presence();
        if let Some(row) =
            span.row().filter(|_| presence.was_ever_entered() && !presence.is_entered())
        {
            let (count, longest) = idle.entry(row).or_default();
            *count += 1;
            *longest = now.saturating_sub(span.history().last_exit).max(*longest);
        }
    }
    let idle = idle.into_iter().map(|(row, (count, nanos))| OpenSpan {
        entered_on: None,
        name: name(row),
        nanos,
        count,
    });
    entered.chain(idle).collect()
}
