//! Completes the recorded slices with those that are open, and with their labels.

use std::time::UNIX_EPOCH;

use rustc_hash::FxHashSet;

use crate::base::clock::{Nanos, nanos};
use crate::base::identity::Identity;
use crate::base::platform;
use crate::profile::{OTHER, Slice, SliceKind, SliceLabel, Timeline};
use crate::record::{Life, Shared};
use crate::tree::RowId;

/// The timeline from `start`, when the layer was built, up to `end`, if one is being recorded.
pub(super) fn timeline(
    shared: &Shared,
    identity: &Identity,
    (start, end): (Nanos, Nanos),
) -> Option<Timeline> {
    let slices = shared.detail.slices.as_ref()?;
    // What is open is read before what has been recorded, so that a slice which ends meanwhile is
    // in at least one of the two.
    let entries = open_entries(shared, end);
    let waiting = unclosed_spans(shared);
    let recorded = slices.timeline();
    let open = entries.into_iter().chain(open_calls(waiting, &recorded, end)).collect();
    let on_host = identity.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
    let rank = identity.rank.map(|rank| format!(", rank {rank}{on_host}")).unwrap_or_default();
    let fields = shared.detail.calls.as_ref().and_then(|calls| calls.slice_fields.as_ref());
    Some(Timeline {
        open,
        start,
        unix_start_ns: identity.started.duration_since(UNIX_EPOCH).map_or(0, nanos),
        end,
        labels: shared.rows().ids().map(|row| label(shared, row)).collect(),
        fields: fields.map(|fields| fields.all()).unwrap_or_default(),
        process: identity.rank.unwrap_or_else(platform::process_id),
        process_name: identity.program.clone().unwrap_or_default() + &rank,
        ..recorded
    })
}

fn open_entries(shared: &Shared, end: Nanos) -> Vec<Slice> {
    let stacks = shared.places.stacks();
    let entries = stacks.iter().flat_map(|stack| {
        let thread = stack.thread();
        let end = stack.stopped_at().unwrap_or(end);
        let entries = stack.all_entries().into_iter();
        entries
            .map(move |entry| Slice::new(SliceKind::Entry, entry.row.0, thread, (entry.start, end)))
    });
    entries.collect()
}

/// Each live span that has been exited, with whether it was entered again after that.
fn unclosed_spans(shared: &Shared) -> Vec<(Life, bool)> {
    let spans = shared.places.spans.live().filter_map(|span| {
        let presence = span.presence();
        let life = Life::of(span)?;
        let has_waited = presence.period() > 1;
        (has_waited || !presence.is_entered()).then_some((life, has_waited))
    });
    spans.collect()
}

/// The slices of the async calls that have not ended.
///
/// A future that has hung since its first poll looks like any span that was exited and then kept.
/// So a span with only one entry counts only if its row has had async calls that ended.
fn open_calls(
    spans: Vec<(Life, bool)>,
    recorded: &Timeline,
    end: Nanos,
) -> impl Iterator<Item = Slice> + use<> {
    let ended = recorded.blocks.iter().flat_map(|block| block.iter());
    let async_rows: FxHashSet<_> =
        ended.filter(|slice| slice.kind() == SliceKind::Call).map(|slice| slice.row).collect();
    spans
        .into_iter()
        .filter(move |(life, has_waited)| *has_waited || async_rows.contains(&life.row.0))
        .map(move |(life, _)| Life { end, ..life }.slice())
}

fn label(shared: &Shared, row: RowId) -> SliceLabel {
    let site = shared.rows().site(row);
    let metadata = shared.sites.get(site).map(|site| site.callsite.metadata);
    let source = metadata.and_then(|metadata| metadata.file().zip(metadata.line()));
    SliceLabel {
        name: shared.sites.label(site),
        target: metadata.map_or(OTHER, |metadata| metadata.target()).to_owned(),
        source: source.map(|(file, line)| format!("{file}:{line}")),
    }
}
