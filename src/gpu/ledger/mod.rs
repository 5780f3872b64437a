//! Turns measured work into rows' device time, so that each moment of a queue counts once.
//!
//! Work is a [`Job`] from its launch until it is measured, and then a piece of its queue's time.
//! Pieces arrive in any order, and overlap when entries nest or threads share a queue. So they wait
//! until a profile is wanted or a batch is full. `sharing` then divides the batch's time, less what
//! `history` says that earlier batches were given. Nothing here calls a driver.

mod books;
mod history;
mod piece;
mod sharing;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use smallvec::SmallVec;

use self::books::Books;
use self::piece::Piece;
use super::work::{Extent, Measured, NoDeviceTime};
use crate::base::clock::{Nanos, nanos};
use crate::base::deferring::Deferring;
use crate::profile::GpuEntry;
use crate::record::{DeviceEntry, DeviceWork, GpuShare, QueueTime, Recorder};

/// The most events and tickets that may be pending. Work past it is lost.
const MOST_HELD: usize = 16_384;
/// So many launches and results may wait while another thread has the books locked.
const MOST_WAITING: usize = 1 << 16;
/// A year. A longer time comes from a subtraction that wrapped, or from a timestamp never written.
const LONGEST: Nanos = 365 * 24 * 3600 * 1_000_000_000;

pub(super) struct Ledger {
    pub recorder: Recorder,
    next_number: AtomicU64,
    /// How many events and tickets are pending.
    held: AtomicUsize,
    /// How many of those are tickets.
    tickets: AtomicUsize,
    books: Deferring<Books>,
}

/// The device work of one entry or ticket. It must be given to [`Ledger::finish`] or
/// [`Ledger::finish_with_duration`] in the end.
#[derive(Debug)]
pub(super) struct Job {
    pub entry: DeviceEntry,
    /// Jobs are numbered in the order in which they were launched.
    number: u64,
    /// The first number that was given out after its entry had ended.
    ended_before: u64,
    launched: Nanos,
    /// The part of its time that `gpu::record` has given to rows under it.
    pub recorded_inside: Nanos,
    pub was_backlogged: bool,
}

impl Ledger {
    pub(super) fn new(recorder: Recorder) -> Self {
        Self {
            books: Deferring::new(Books::new(recorder.clone()), MOST_WAITING),
            recorder,
            next_number: AtomicU64::new(0),
            held: AtomicUsize::new(0),
            tickets: AtomicUsize::new(0),
        }
    }

    pub(super) fn now(&self) -> Nanos {
        self.recorder.shared().time.now(0)
    }

    /// Makes room for so many events or tickets, if there is any.
    pub(super) fn hold(&self, count: usize) -> Result<(), NoDeviceTime> {
        let more = |held| Some(held + count).filter(|&held| held <= MOST_HELD);
        self.held.fetch_update(Relaxed, Relaxed, more).map(drop).map_err(|_| NoDeviceTime::NO_ROOM)
    }

    pub(super) fn release(&self, count: usize) {
        self.held.fetch_sub(count, Relaxed);
    }

    /// Launches the job of a ticket, for which room has been made.
    pub(super) fn open_ticket(&self, entry: DeviceEntry) -> Job {
        self.tickets.fetch_add(1, Relaxed);
        self.launch(entry)
    }

    /// Gives back the room of a ticket whose job has been finished.
    pub(super) fn close_ticket(&self) {
        self.release(1);
        self.tickets.fetch_sub(1, Release);
    }

    pub(super) fn has_tickets(&self) -> bool {
        self.tickets.load(Acquire) > 0
    }

    pub(super) fn launch(&self, entry: DeviceEntry) -> Job {
        let number = self.next_number.fetch_add(1, Relaxed);
        let launched = self.now();
        self.books.change(move |books| books.open(number));
        let ended_before = number + 1;
        Job { entry, number, ended_before, launched, recorded_inside: 0, was_backlogged: false }
    }

    /// Notes that the job's entry has ended, so that later jobs are not inside it.
    pub(super) fn end(&self, job: &mut Job) {
        job.ended_before = self.next_number.load(Relaxed);
    }

    pub(super) fn finish(&self, job: Job, result: Result<Measured, NoDeviceTime>) {
        let checked = result.and_then(|measured| {
            let times = measured.extents.iter().map(queue_time);
            self.report(&job, &times.collect::<Result<SmallVec<[_; 1]>, _>>()?, measured.details);
            Ok(measured.extents)
        });
        let extents = match checked {
            Ok(extents) => extents,
            Err(reason) => {
                self.note(reason);
                SmallVec::new()
            }
        };
        self.books.change(move |books| {
            let mut recorded_inside = job.recorded_inside;
            for Extent { queue, start, end } in extents {
                let piece = Piece {
                    start,
                    end,
                    row: job.entry.row,
                    thread: job.entry.thread,
                    number: job.number,
                    ended_before: job.ended_before,
                    recorded_inside: std::mem::take(&mut recorded_inside),
                };
                books.add(queue, piece);
            }
            books.close(job.number);
        });
    }

    /// Finishes work of which only the length is known, so that it overlaps nothing. Returns the
    /// time that it was given.
    pub(super) fn finish_with_duration(&self, job: Job, time: Duration) -> Nanos {
        let duration = match possible(nanos(time)) {
            Ok(duration) => {
                self.report(&job, &[QueueTime { start: None, duration }], GpuEntry::default());
                let share = GpuShare { nanos: duration, ..GpuShare::default() };
                self.recorder.shared().late.charge_gpu(job.entry.row, share);
                duration
            }
            Err(reason) => {
                self.note(reason);
                0
            }
        };
        self.books.change(move |books| books.close(job.number));
        duration
    }

    /// Counts an entry that has no device time.
    pub(super) fn note(&self, reason: NoDeviceTime) {
        self.recorder.shared().late.change_gpu_gaps(|gaps| match reason {
            NoDeviceTime::Lost(cause) => gaps.lose(&cause),
            NoDeviceTime::Skipped => gaps.skipped += 1,
        });
    }

    /// Gives the recorder all the time that has been measured, and the count of what has not.
    pub(super) fn flush(&self) {
        self.books.read(Books::flush);
    }

    fn report(&self, job: &Job, times: &[QueueTime<'_>], details: GpuEntry) {
        let &Job { entry: DeviceEntry { row, .. }, launched, was_backlogged, .. } = job;
        self.recorder.add_device_work(DeviceWork { row, launched, times, details, was_backlogged });
    }
}

fn queue_time(extent: &Extent) -> Result<QueueTime<'_>, NoDeviceTime> {
    let duration = possible(extent.end.checked_sub(extent.start).ok_or(NoDeviceTime::BACKWARDS)?)?;
    Ok(QueueTime { start: Some((&extent.queue.name, extent.start)), duration })
}

fn possible(duration: Nanos) -> Result<Nanos, NoDeviceTime> {
    if duration <= LONGEST { Ok(duration) } else { Err(NoDeviceTime::TOO_LONG) }
}
