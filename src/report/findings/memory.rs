//! Findings on who holds the heap.

use super::study::{Finding, Study};
use crate::profile::{BEFORE_THE_LAYER, Row};
use crate::report::text::{share, size};

/// A holder's part of the peak, and its growth, are worth a sentence only from so many bytes.
const LEAST_MEMORY: u64 = 10 << 20;
const LEAST_GROWTH: u64 = 1 << 20;
/// The least percentage of the peak that makes a holder its cause.
const MOST_OF_PEAK: f64 = 30.0;
/// The least percentage of the retained heap that growth must come to.
const LARGE_GROWTH: f64 = 5.0;

impl Study<'_> {
    /// The findings on memory, each with its row if it is about one. Their stakes are in bytes.
    pub(super) fn memory(&self) -> Vec<(Option<usize>, Finding)> {
        let Some(heap) = &self.profile.heap else { return Vec::new() };
        // Of the memory from before the layer, nothing is known that would help to free it.
        let outside = heap.outside.iter().zip(self.profile.outside_memory_rows());
        let outside = outside.filter(|(each, _)| each.thread != BEFORE_THE_LAYER);
        let outside: Vec<_> = outside.map(|(_, row)| row).collect();
        let rows = self.profile.rows.iter().enumerate().map(|(index, row)| (Some(index), row));
        let holders = rows.chain(outside.iter().map(|row| (None, row)));
        let holders = holders.filter(|(_, row)| !row.is_remainder());
        let name = |index: Option<usize>, row: &Row| match index {
            Some(index) => self.name(index),
            None => format!("What was allocated in no span {}", row.name),
        };

        let mut findings = Vec::new();
        let growing = holders.clone().max_by_key(|(_, row)| row.growth_bytes).filter(|(_, row)| {
            let growth = row.growth_bytes.unwrap_or(0);
            growth >= LEAST_GROWTH
                && share(growth as f64, heap.retained_bytes as f64) >= LARGE_GROWTH
        });
        if let Some((index, row)) = growing {
            let text = format!(
                "{} keeps growing: it holds about {}, of which {} came in the last half of the run. Look for a leak, or a cache with no limit.",
                name(index, row),
                size(row.self_retained_bytes.unwrap_or(0)),
                size(row.growth_bytes.unwrap_or(0)),
            );
            findings.push((index, (u64::MAX, text)));
        }

        // If the allocator did not see most of the memory, no holder is what makes the process's peak.
        let whole = heap.peak_bytes.saturating_add(heap.unseen_bytes.unwrap_or(0));
        if let Some((index, row)) = holders.max_by_key(|(_, row)| row.self_peak_bytes)
            && let Some(bytes) = row.self_peak_bytes.filter(|&bytes| bytes >= LEAST_MEMORY)
            && share(bytes as f64, whole as f64) >= MOST_OF_PEAK
            && growing.is_none_or(|(_, growing)| !std::ptr::eq(growing, row))
        {
            let text = format!(
                "{} holds about {} when the heap is at its peak of {} ({:.0}%).",
                name(index, row),
                size(bytes),
                size(heap.peak_bytes),
                share(bytes as f64, heap.peak_bytes as f64),
            );
            findings.push((index, (bytes, text)));
        }
        findings
    }
}
