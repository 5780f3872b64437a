//! The fields of followed calls, for their slices in the timeline.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::call::RecordedCall;
use crate::base::deferring::Deferring;
use crate::profile::{Fields, FieldsBySlice};

/// About what the map takes for each entry and for each field, besides the text.
const OVERHEAD_BYTES: usize = 64;
const MOST_QUEUED: usize = 16_384;

/// Once this is full, the shortest calls lose their fields.
pub(crate) struct SliceFields {
    /// No call that is shorter than this would be kept.
    shortest: Arc<AtomicU64>,
    most_bytes: usize,
    store: Deferring<Store>,
}

#[derive(Default)]
struct Store {
    by_slice: FieldsBySlice,
    bytes: usize,
}

impl SliceFields {
    pub(crate) fn new(most_bytes: usize) -> Self {
        let store = Deferring::new(Store::default(), MOST_QUEUED);
        Self { shortest: Arc::default(), most_bytes, store }
    }

    /// Notes the fields of a call that has closed.
    pub(super) fn add(&self, call: &RecordedCall) {
        if call.fields.is_empty() || call.life.duration() < self.shortest.load(Relaxed) {
            return;
        }
        let slice = call.life.slice().identity();
        let fields: Fields = call.named_fields().collect();
        let (shortest, most_bytes) = (Arc::clone(&self.shortest), self.most_bytes);
        self.store.change(move |store| {
            store.bytes += bytes_of(&fields);
            if let Some(replaced) = store.by_slice.insert(slice, fields) {
                store.bytes -= bytes_of(&replaced);
            }
            while store.bytes > most_bytes
                && let Some(((duration, ..), fields)) = store.by_slice.pop_first()
            {
                store.bytes -= bytes_of(&fields);
                shortest.store(duration, Relaxed);
            }
        });
    }

    pub(crate) fn all(&self) -> FieldsBySlice {
        self.store.read(|store| store.by_slice.clone())
    }
}

fn bytes_of(fields: &Fields) -> usize {
    OVERHEAD_BYTES + fields.iter().map(|(_, value)| OVERHEAD_BYTES + value.len()).sum::<usize>()
}
