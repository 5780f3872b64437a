//! Lists the spans that are open right now.

use std::collections::BTreeMap;

use crate::profile::OTHER;
use crate::profile::OpenSpan;
use crate::record::Recorder;
use crate::record::rows::RowId;

impl Recorder {
    /// Each thread's stack, then the spans that have been entered and have not closed, by row.
    pub(crate) fn open_spans(&self) -> Vec<OpenSpan> {
        let name = |row: RowId| {
            let site = self.sites.get(self.shared.rows.get(row).key.site);
            site.map_or_else(|| OTHER.to_owned(), |site| site.label())
        };
        let listed = self.collected(|collector| {
            let now = self.shared.time.now(0);
            let entered = collector.stacks().flat_map(|(thread, frames)| {
                frames.iter().enumerate().map(move |(depth, frame)| OpenSpan {
                    entered_on: Some((thread.label(), depth)),
                    name: name(frame.row),
                    nanos: now.saturating_sub(frame.entered),
                    count: 1,
                })
            });
            let mut idle = BTreeMap::<RowId, (u64, u64)>::new();
            for span in self.shared.spans.live() {
                let presence = span.presence();
                if let Some(row) =
                    span.row().filter(|_| presence.was_ever_entered() && !presence.is_entered())
                {
                    let (count, longest) = idle.entry(row).or_default();
                    (*count, *longest) =
                        (*count + 1, now.saturating_sub(span.last_exit()).max(*longest));
                }
            }
            let idle = idle.into_iter().map(|(row, (count, nanos))| OpenSpan {
                entered_on: None,
                name: name(row),
                nanos,
                count,
            });
            entered.chain(idle).collect()
        });
        listed.unwrap_or_default()
    }
}
