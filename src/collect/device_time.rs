//! Sums device time up the tree.

use std::mem::take;

use crate::profile::{GpuTime, Row, sum};

/// Gives each row the device time of its own entries and of all the rows under it.
pub(super) fn sum_device_time(rows: &mut [Row]) {
    mark_moved_workers(rows);
    // Reported times could add up to any amount, and a profile's total must fit in 64 bits.
    let mut room = u64::MAX;
    for gpu in rows.iter_mut().filter_map(|row| row.gpu.as_mut()) {
        gpu.self_ns = gpu.self_ns.min(room);
        room -= gpu.self_ns;
    }
    for index in (0..rows.len()).rev() {
        let row = &mut rows[index];
        row.gpu_ns = sum(row.gpu_ns, row.gpu.as_ref().map(|gpu| gpu.self_ns));
        let time = row.gpu_ns;
        if let Some(parent) = row.parent {
            rows[parent].gpu_ns = sum(rows[parent].gpu_ns, time);
        }
    }
}

/// Marks device time as shared where a move has made it so.
///
/// If a worker launches device work while its owner's is running, the ledger treats it as nested in
/// the owner's, because the worker's row is under the owner's. If the profile has since moved the
/// worker's row elsewhere, the two rows were really sharing the device.
fn mark_moved_workers(rows: &mut [Row]) {
    let mut is_under_owner = vec![false; rows.len()];
    let mut is_over_worker = vec![false; rows.len()];
    let has =
        |index: usize, mark: fn(&GpuTime) -> bool| rows[index].gpu.as_deref().is_some_and(mark);
    let links = || rows.iter().enumerate().filter_map(|(index, row)| Some((index, row.parent?)));
    for (index, parent) in links() {
        is_under_owner[index] = is_under_owner[parent] || has(parent, |gpu| gpu.has_workers);
    }
    for (index, parent) in links().rev() {
        is_over_worker[parent] |= is_over_worker[index] || has(index, |gpu| gpu.is_worker);
    }
    for (index, row) in rows.iter_mut().enumerate() {
        let Some(gpu) = &mut row.gpu else { continue };
        gpu.shared |= take(&mut gpu.is_worker) && !is_under_owner[index];
        gpu.shared |= take(&mut gpu.has_workers) && !is_over_worker[index];
    }
}
