//! Finds a live span by its id, whether the registry or our own subscriber gave out that id.

use super::keyed::KeyedSpans;
use super::numbered::NumberedSpans;
use super::state::{Span, SpanId};

#[allow(clippy::large_enum_variant, reason = "a box would be one more load for each event")]
#[repr(u8)]
pub(crate) enum SpanTable {
    /// For the layer, which is told each span's id.
    Keyed(KeyedSpans),
    /// For our own subscriber.
    Numbered(NumberedSpans),
}

impl SpanTable {
    /// Makes a numbered table if `numbers_spans` asks for one and the system can spare the memory.
    /// Otherwise it makes a keyed one.
    pub(crate) fn new(numbers_spans: bool) -> Self {
        match numbers_spans.then(NumberedSpans::new).flatten() {
            Some(spans) => Self::Numbered(spans),
            None => Self::Keyed(KeyedSpans::new()),
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: SpanId) -> Option<&Span> {
        match self {
            Self::Keyed(spans) => spans.get(id),
            Self::Numbered(spans) => Some(&spans.get(id)?.span),
        }
    }

    #[inline(always)]
    pub(crate) fn keyed(&self) -> Option<&KeyedSpans> {
        if let Self::Keyed(spans) = self { Some(spans) } else { None }
    }

    #[inline(always)]
    pub(crate) fn numbered(&self) -> Option<&NumberedSpans> {
        if let Self::Numbered(spans) = self { Some(spans) } else { None }
    }

    /// The spans that are live, or were a moment ago.
    pub(crate) fn live(&self) -> impl Iterator<Item = &Span> {
        let keyed = self.keyed().into_iter().flat_map(KeyedSpans::live);
        keyed.chain(self.numbered().into_iter().flat_map(NumberedSpans::live))
    }

    /// An upper bound on the number of live spans.
    pub(crate) fn capacity(&self) -> usize {
        match self {
            Self::Keyed(spans) => spans.capacity(),
            Self::Numbered(spans) => spans.capacity(),
        }
    }
}
