//! The time that one job took on one queue.

use crate::base::clock::Nanos;
use crate::base::thread::ThreadNumber;
use crate::tree::{RowId, Rows};

/// All but the start and the end are the job's own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    pub start: Nanos,
    pub end: Nanos,
    pub row: RowId,
    pub thread: ThreadNumber,
    pub number: u64,
    pub ended_before: u64,
    pub recorded_inside: Nanos,
}

/// What a piece is to one that was launched before it, and that it overlaps.
#[derive(Clone, Copy, Debug)]
pub(super) enum PieceRelation {
    /// Its thread launched it from inside the other's entry.
    Nested,
    /// Another thread launched it meanwhile, in a row under the other's.
    Worker,
    /// It lies within the other, from the same thread, as a pass's ticket does within a frame's.
    Part,
    /// It is none of those, so the two compete for the queue.
    Rival,
}

impl Piece {
    pub(super) fn relation_to(&self, later: &Self, rows: &Rows) -> PieceRelation {
        let was_open = later.number < self.ended_before;
        let ends_within = later.end <= self.end;
        let is_part = ends_within && later.start >= self.start && later.length() < self.length();
        match self.thread == later.thread {
            true if was_open => PieceRelation::Nested,
            true if is_part => PieceRelation::Part,
            false if was_open && ends_within && self.is_above(later.row, rows) => {
                PieceRelation::Worker
            }
            _ => PieceRelation::Rival,
        }
    }

    pub(super) fn is_above(&self, row: RowId, rows: &Rows) -> bool {
        self.row != row && rows.contains(self.row, row)
    }

    pub(super) fn length(&self) -> Nanos {
        self.end - self.start
    }
}
