//! The pieces of each queue's time that have yet to be charged to rows.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::history::QueueHistory;
use super::piece::Piece;
use super::sharing;
use crate::base::sorting::Sorting;
use crate::gpu::work::QueueId;
use crate::record::{Recorder, Shared};

/// When this many pieces of a queue are waiting, the half that ended first is charged.
const BATCH: usize = 256;
/// Past this many queues, the half that has been unused for longest is forgotten.
const MOST_QUEUES: usize = 1024;

pub(super) struct Books {
    recorder: Recorder,
    /// The numbers of the jobs that have yet to be measured or given up.
    unfinished: BTreeSet<u64>,
    queues: FxHashMap<QueueId, Account>,
}

/// The time of one queue.
#[derive(Default)]
struct Account {
    waiting: Vec<Piece>,
    history: QueueHistory,
    /// The number of the job that was measured last.
    last_used: u64,
}

impl Books {
    pub(super) fn new(recorder: Recorder) -> Self {
        Self { recorder, unfinished: BTreeSet::new(), queues: FxHashMap::default() }
    }

    /// Notes that the job with this number has been launched.
    pub(super) fn open(&mut self, job: u64) {
        self.unfinished.insert(job);
    }

    pub(super) fn add(&mut self, queue: QueueId, piece: Piece) {
        let account = self.queues.entry(queue).or_default();
        account.last_used = piece.number;
        account.waiting.push(piece);
        if account.waiting.len() >= BATCH {
            account.charge(BATCH / 2, self.recorder.shared(), &self.unfinished);
        }
    }

    /// Notes that a job has no more pieces to come.
    pub(super) fn close(&mut self, job: u64) {
        self.unfinished.remove(&job);
        if self.queues.len() > MOST_QUEUES {
            self.forget_idle_queues();
        }
    }

    /// Gives the recorder all the time that has been measured, and the count of what has not.
    pub(super) fn flush(&mut self) {
        let shared = self.recorder.shared();
        for account in self.queues.values_mut() {
            account.charge(usize::MAX, shared, &self.unfinished);
        }
        let unfinished = self.unfinished.len() as u64;
        shared.late.change_gpu_gaps(move |gaps| gaps.unfinished = unfinished);
    }

    fn forget_idle_queues(&mut self) {
        let mut accounts: Vec<_> = self.queues.drain().collect();
        accounts.order_by_key(|(_, account)| account.last_used);
        self.queues.extend(accounts.drain(accounts.len() / 2..));
        for (_, mut account) in accounts {
            account.charge(usize::MAX, self.recorder.shared(), &self.unfinished);
        }
    }
}

impl Account {
    /// Charges at most `most` of the waiting pieces to their rows, those that ended first.
    fn charge(&mut self, most: usize, shared: &Shared, unfinished: &BTreeSet<u64>) {
        let Self { waiting, history, .. } = self;
        // Of two that end together the inner one goes first, or the outer would take its time.
        waiting.order_by_key(|piece| (piece.end, std::cmp::Reverse(piece.number)));
        let batch: Vec<_> = waiting.drain(..most.min(waiting.len())).collect();
        sharing::divide(&batch, history, shared.rows(), |row, share| {
            shared.late.charge_gpu(row, share)
        });
        history.shorten(|numbers| {
            waiting.iter().any(|piece| numbers.contains(&piece.number))
                || unfinished.range(numbers).next().is_some()
        });
    }
}
