//! What device timing needs from a recorder.

use std::sync::Arc;

use tracing_core::callsite::DefaultCallsite;
use tracing_core::{Kind, Level, Metadata, metadata};

use crate::record::merge::Late;
use crate::record::rows::{RowId, RowKey};
use crate::record::sites::RECORDED_TARGET;
use crate::record::span::{Mark, SpanId};
use crate::record::{Label, Recorder, ThreadNumber, locals};

/// One entry of a span that has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub thread: ThreadNumber,
    pub span: SpanId,
    pub row: RowId,
}

/// The call site of the rows for times that were measured elsewhere. It is never registered.
static RECORDED: Metadata<'static> = metadata! {
    name: "recorded",
    target: RECORDED_TARGET,
    level: Level::INFO,
    fields: &["timing.name"],
    callsite: &RECORDED_CALLSITE,
    kind: Kind::SPAN,
};
static RECORDED_CALLSITE: DefaultCallsite = DefaultCallsite::new(&RECORDED);

impl Recorder {
    pub(crate) fn late(&self) -> &Late {
        &self.late
    }

    pub(crate) fn thread(self: &Arc<Self>) -> Option<ThreadNumber> {
        locals::with(self, |local| local.thread.number)
    }

    /// The entry that this thread is in. From now on, the span's exits are passed on.
    pub(crate) fn watch_current(self: &Arc<Self>) -> Option<Entry> {
        locals::with(self, |local| {
            let current = local.current(&self.shared)?;
            self.shared.spans.get(current.span?)?.set(Mark::Watched, true);
            Some(Entry { thread: local.thread.number, span: current.span?, row: current.row? })
        })?
    }

    /// Counts one call of a row with this name under the span that this thread is in.
    pub(crate) fn call_named(self: &Arc<Self>, name: &str) -> Option<Entry> {
        locals::with(self, |local| {
            let current = local.current(&self.shared).unwrap_or_default();
            let mut label = Label::new(self.label_limit().most());
            label.push(name);
            let site = local.sites.bare(&self.sites, &RECORDED).id;
            let site =
                local.sites.with_value(&self.sites, site, 0, label.finish(self.label_limit()));
            let parent = current.row.unwrap_or(RowId::ROOT);
            let row = self.shared.rows.find_or_add(RowKey { parent, site, inferred: false });
            self.late.list(row, 1);
            Entry { thread: local.thread.number, span: current.span.unwrap_or(0), row }
        })
    }
}
