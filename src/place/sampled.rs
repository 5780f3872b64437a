//! Which row a sample of a thread belongs to.

use super::inference::InferredParent;
use super::state::PlacementState;
use crate::base::platform::SpanFrame;
use crate::tree::RowId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SampledRow {
    /// The thread was in a span of this row.
    Own(RowId),
    /// It was in no span, and a `timing.parallel` span of this row was entered.
    Parallel(RowId),
    /// It was in no span, and may have worked for one of two rows. The first is that of the span
    /// that began last on any thread that workers can see. The second is the home thread's, or
    /// repeats the first. `sample_checks` judges both when a profile is made.
    Guessed([RowId; 2]),
    /// It was in no span, and there was none that it could have worked for.
    Nowhere,
}

impl SampledRow {
    /// The row for a sample that is being taken now. `stack` is the index of the sampled thread's
    /// stack, and is absent if that thread has never made a span.
    ///
    /// This only reads atomics, so it may run in a signal handler.
    pub(crate) fn now(state: &PlacementState, stack: Option<u32>) -> Self {
        let inference = &state.inference;
        if let Some((_, own)) = stack.and_then(|index| inference.stacks.get(index).innermost()) {
            return Self::Own(own.row);
        }
        if let Some(parallel) = inference.parallel() {
            return Self::Parallel(parallel.row);
        }
        let others = inference.stacks.owners().filter(|_| inference.guesses).filter_map(|stack| {
            let (level, entry) = stack.innermost()?;
            Some(InferredParent::guess(stack, level, entry))
        });
        let home = inference.home();
        let latest = others.chain(home).max_by_key(|parent| parent.entry);
        latest.map_or(Self::Nowhere, |it| Self::Guessed([it.row, home.unwrap_or(it).row]))
    }

    /// Where the thread with this `stack` entered the span that it is in. This only reads atomics.
    pub(crate) fn frame_now(state: &PlacementState, stack: Option<u32>) -> Option<SpanFrame> {
        SpanFrame::unpack(state.inference.stacks.get(stack?).innermost_frame()?)
    }

    /// The row, if the sample belongs to it without any guess.
    pub(crate) fn certain(self) -> Option<RowId> {
        match self {
            Self::Own(row) | Self::Parallel(row) => Some(row),
            Self::Guessed(_) | Self::Nowhere => None,
        }
    }

    /// The rows that are guessed, each once, with the likelier first.
    pub(crate) fn guesses(&self) -> &[RowId] {
        match self {
            Self::Guessed(rows) if rows[0] == rows[1] => &rows[..1],
            Self::Guessed(rows) => rows,
            _ => &[],
        }
    }

    /// Packs this into one word. Row ids have 31 bits each, which leaves two bits for the variant.
    pub(crate) fn packed(self) -> u64 {
        let (variant, [first, second]) = match self {
            Self::Own(row) => (0, [row; 2]),
            Self::Parallel(row) => (1, [row; 2]),
            Self::Guessed(rows) => (2, rows),
            Self::Nowhere => (3, [RowId::ROOT; 2]),
        };
        variant << 62 | u64::from(first.0) << 31 | u64::from(second.0)
    }

    pub(crate) fn unpack(packed: u64) -> Self {
        let rows = [packed >> 31, packed].map(|bits| RowId(bits as u32 & (u32::MAX >> 1)));
        match packed >> 62 {
            0 => Self::Own(rows[0]),
            1 => Self::Parallel(rows[0]),
            2 => Self::Guessed(rows),
            _ => Self::Nowhere,
        }
    }
}
