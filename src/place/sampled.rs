//! Which row a sample of a thread belongs to.

use super::inference::InferredParent;
use super::state::PlacementState;
use crate::tree::RowId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SampledRow {
    /// The thread was in a span of this row.
    Own(RowId),
    /// It was in no span, and a `timing.parallel` span of this row was entered.
    Parallel(RowId),
    /// It was in no span, and may have worked for one of these rows, of which the first is likelier.
    /// As with spans, the guess is checked when a profile is made.
    Guessed([RowId; 2]),
}

impl SampledRow {
    /// For the thread with the stack of this index, or else one that has never made a span.
    ///
    /// This only reads atomics, so it may run in a signal handler.
    pub(crate) fn now(state: &PlacementState, stack: Option<u32>) -> Option<Self> {
        let inference = &state.inference;
        if let Some((_, own)) = stack.and_then(|index| inference.stacks.get(index).innermost()) {
            return Some(Self::Own(own.row));
        }
        if let Some(parallel) = inference.parallel() {
            return Some(Self::Parallel(parallel.row));
        }
        let others = inference.stacks.owners().filter(|_| inference.guesses).filter_map(|stack| {
            let (level, entry) = stack.innermost()?;
            Some(InferredParent::guess(stack, level, entry))
        });
        let home = inference.home();
        let latest = others.chain(home).max_by_key(|parent| parent.entry)?;
        Some(Self::Guessed([latest.row, home.unwrap_or(latest).row]))
    }

    /// Row ids have 31 bits, which leaves two for the variant.
    pub(crate) fn packed(self) -> u64 {
        let (variant, [first, second]) = match self {
            Self::Own(row) => (0, [row; 2]),
            Self::Parallel(row) => (1, [row; 2]),
            Self::Guessed(rows) => (2, rows),
        };
        variant << 62 | u64::from(first.0) << 31 | u64::from(second.0)
    }

    pub(crate) fn unpack(packed: u64) -> Self {
        let rows = [packed >> 31, packed].map(|bits| RowId(bits as u32 & (u32::MAX >> 1)));
        match packed >> 62 {
            0 => Self::Own(rows[0]),
            1 => Self::Parallel(rows[0]),
            _ => Self::Guessed(rows),
        }
    }
}
