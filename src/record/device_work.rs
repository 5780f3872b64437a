//! Finds the row that some work on a device belongs to, and takes in what was measured of it.

use std::sync::Arc;

use tracing_core::callsite::{DefaultCallsite, Identifier};
use tracing_core::field::FieldSet;
use tracing_core::{Kind, Level, Metadata};

use super::locals;
use super::recorder::Recorder;
use super::shared::Shared;
use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::profile::GpuEntry;
use crate::span::SpanId;
use crate::tree::{Label, RECORDED_TARGET, RowId, SpanFlag};

/// The entry that some device work belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeviceEntry {
    pub thread: ThreadNumber,
    pub span: SpanId,
    pub row: RowId,
}

/// The measured device work of one entry or ticket.
pub(crate) struct DeviceWork<'a> {
    pub row: RowId,
    /// When the entry began or the ticket was taken, on the layer's clock.
    pub launched: Nanos,
    /// Its time on each queue. There are several only for an OpenCL entry that used several
    /// devices.
    pub times: &'a [QueueTime<'a>],
    /// The commands, their own times and their cycles, where the driver tells.
    pub details: GpuEntry,
    /// Whether the device was still working on it long after the host had launched all of it.
    pub was_backlogged: bool,
}

/// How long some work took on one queue.
pub(crate) struct QueueTime<'a> {
    /// The name of the stream or queue, and when the work began on that queue's own clock. It is
    /// absent if only a duration was reported.
    pub start: Option<(&'a Arc<str>, Nanos)>,
    pub duration: Nanos,
}

/// The call site of the rows for times that were measured elsewhere. It is never registered, and
/// has no source line, since this file is not where a reader should look.
static RECORDED: Metadata<'static> = Metadata::new(
    "recorded",
    RECORDED_TARGET,
    Level::INFO,
    None,
    None,
    None,
    FieldSet::new(&["timing.name"], Identifier(&RECORDED_CALLSITE)),
    Kind::SPAN,
);
static RECORDED_CALLSITE: DefaultCallsite = DefaultCallsite::new(&RECORDED);

impl Recorder {
    /// Records the measured device work of one entry or ticket. All such work passes through here
    /// once, on any thread, with recording switched off.
    ///
    /// The row's share of each queue's time is added later, by
    /// [`Late::charge_gpu`](super::late::Late::charge_gpu), once it is known what else ran on the
    /// queue.
    pub(crate) fn add_device_work(&self, work: DeviceWork<'_>) {
        let device_ns = work.times.iter().map(|time| time.duration).fold(0, Nanos::saturating_add);
        let entry = GpuEntry { device_ns, ..work.details };
        self.shared().late.add_gpu(work.row, entry, work.was_backlogged);
        let Some(slices) = &self.shared().detail.slices else { return };
        // A timestamp that was never written reads as zero, and would displace its whole track.
        for time in work.times.iter().filter(|time| time.duration > 0) {
            let Some((queue, start)) = time.start else { continue };
            slices.add_on_queue(
                Arc::clone(queue),
                work.row,
                work.launched,
                (start, start + time.duration),
            );
        }
    }

    pub(crate) fn thread(&self) -> Option<ThreadNumber> {
        locals::with(&self.threads, |thread| thread.placer.thread())
    }

    /// The span that this thread is in, as far as this recorder has seen.
    pub(crate) fn entered_span(&self) -> Option<SpanId> {
        if !locals::has_met(&self.threads) {
            return None;
        }
        locals::with(&self.threads, |thread| thread.placer.current()?.span)?
    }

    /// The entry that this thread is in. From now on, its span counts as having device work.
    pub(crate) fn entry_for_device_work(&self) -> Option<DeviceEntry> {
        locals::with(&self.threads, |thread| {
            let current = thread.placer.current()?;
            self.set_flag(current.span?, SpanFlag::HasDeviceWork, true);
            Some(DeviceEntry {
                thread: thread.placer.thread(),
                span: current.span?,
                row: current.row?,
            })
        })?
    }

    /// Counts one call of a row with this name, under the span that this thread is in.
    pub(crate) fn call_named(&self, name: &str) -> Option<DeviceEntry> {
        let Shared { sites, places, late, .. } = self.shared();
        locals::with(&self.threads, |thread| {
            let mut label = Label::new(sites.label_limit.most());
            label.push(name);
            let site = thread.sites.bare(sites, &RECORDED).id;
            let site = thread.sites.with_value(sites, site, 0, label.finish(&sites.label_limit));
            let row = thread.placer.row_under_current(places, site);
            late.add_calls(row, 1);
            let span = thread.placer.current().and_then(|current| current.span).unwrap_or(0);
            DeviceEntry { thread: thread.placer.thread(), span, row }
        })
    }
}
