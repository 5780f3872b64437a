//! Divides a queue's time among the pieces that overlap on it.
//!
//! A moment goes to the innermost pieces that cover it, in equal parts. Which of them really had
//! the device then cannot be told from their starts and ends.
//!
//! ```text
//! step      |-----------------------------|   gets 5 + 5
//!   left         |--------------|             gets 5 + 10 / 2
//!   right             |--------------|        gets 10 / 2 + 5
//!           0    5    10        20   25   30
//! ```

use super::history::QueueHistory;
use super::piece::{Piece, PieceRelation};
use crate::base::clock::Nanos;
use crate::base::sorting::Sorting;
use crate::record::GpuShare;
use crate::tree::{RowId, Rows};

/// A piece counts as shared if others overlap more than one part in this many. Less than that can
/// come from the rounding of timestamps.
const NOTICEABLE: Nanos = 100;

/// How one piece stands, at the moment that the sweep has reached.
#[derive(Clone, Default)]
struct Standing {
    /// How many pieces inside it are running. It gets no time while any is.
    inner: isize,
    /// How many running pieces take time from it without having been launched from inside it.
    rivals: isize,
    /// For how long it has had any rival.
    contested: Nanos,
    share: GpuShare,
}

/// Shares out the time of `pieces` that `history` has not given away, and adds it to `history`.
pub(super) fn divide(
    pieces: &[Piece],
    history: &mut QueueHistory,
    rows: &Rows,
    mut charge: impl FnMut(RowId, GpuShare),
) {
    let mut standings: Vec<_> =
        pieces.iter().map(|piece| Standing::after(history, piece, rows, &mut charge)).collect();

    let with_length = pieces.iter().enumerate().filter(|(_, piece)| piece.length() > 0);
    // At one moment, ends sort before starts.
    let mut edges: Vec<_> = with_length
        .flat_map(|(index, piece)| [(piece.start, 1, index), (piece.end, -1, index)])
        .collect();
    edges.order();
    let mut running = Vec::<usize>::new();
    let mut innermost = Vec::new();
    let mut reached = 0;
    for (moment, change, index) in edges {
        if moment > reached && !running.is_empty() {
            innermost.clear();
            innermost.extend(running.iter().copied().filter(|&it| standings[it].inner == 0));
            let mut free = history.claim(reached, moment, innermost.iter().map(|&it| &pieces[it]));
            for (others, &it) in innermost.iter().enumerate().rev() {
                let part = free / (others as Nanos + 1);
                standings[it].share.nanos += part;
                free -= part;
            }
            for &it in &running {
                if standings[it].rivals > 0 {
                    standings[it].contested += moment - reached;
                }
            }
        }
        reached = moment;
        running.retain(|&other| other != index);
        for &other in &running {
            let mut pair = [index, other];
            pair.order_by_key(|&it| pieces[it].number);
            let relation = pieces[pair[0]].relation_to(&pieces[pair[1]], rows);
            if let Ok([earlier, later]) = standings.get_disjoint_mut(pair) {
                earlier.meet(later, relation, change);
            }
        }
        if change > 0 {
            running.push(index);
        }
    }

    for (piece, Standing { mut share, contested, .. }) in pieces.iter().zip(standings) {
        share.nanos = share.nanos.saturating_sub(piece.recorded_inside);
        share.is_shared = contested > piece.length() / NOTICEABLE;
        charge(piece.row, share);
    }
}

impl Standing {
    /// How `piece` stands against the rows that have been given some of its time already. Those keep
    /// their time, and only get their marks.
    fn after(
        history: &QueueHistory,
        piece: &Piece,
        rows: &Rows,
        charge: &mut impl FnMut(RowId, GpuShare),
    ) -> Self {
        let mut standing = Self::default();
        for (given, recipients) in history.given_during(piece.start, piece.end) {
            let mut has_rival = false;
            for &(row, _) in recipients.iter().filter(|&&(_, thread)| thread != piece.thread) {
                let mut marks = GpuShare::default();
                if piece.is_above(row, rows) {
                    standing.share.has_workers = true;
                    marks.is_worker = true;
                } else {
                    has_rival = true;
                    marks.is_shared = given > piece.length() / NOTICEABLE;
                }
                if marks != GpuShare::default() {
                    charge(row, marks);
                }
            }
            standing.contested += if has_rival { given } else { 0 };
        }
        standing
    }

    /// Notes that this piece and one that was launched later have begun to overlap, with a `change`
    /// of 1, or have stopped, with -1.
    fn meet(&mut self, later: &mut Self, relation: PieceRelation, change: isize) {
        match relation {
            PieceRelation::Nested => self.inner += change,
            PieceRelation::Worker => {
                self.inner += change;
                self.share.has_workers = true;
                later.share.is_worker = true;
            }
            PieceRelation::Part => {
                self.inner += change;
                self.rivals += change;
            }
            PieceRelation::Rival => {
                self.rivals += change;
                later.rivals += change;
            }
        }
    }
}
