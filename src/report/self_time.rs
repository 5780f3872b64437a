//! What a row's self time consists of.

use super::text::share;
use crate::profile::{Figure, Profile, Row};

/// With fewer samples than this, a function's share could be wrong by over 14 points.
pub(super) const ENOUGH_SAMPLES: u64 = 50;

/// The parts add up to the row's self time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct SelfTime {
    pub computing: u64,
    pub blocked: u64,
    pub queued: u64,
    /// Time off the processor that the system could not tell as blocked or queued.
    pub off_cpu: u64,
}

impl SelfTime {
    /// For each row, unless it has no CPU time.
    pub(super) fn of_rows(profile: &Profile) -> Vec<Option<Self>> {
        let rows = profile.rows.iter().zip(Figure::Cpu.own_parts(&profile.rows));
        rows.map(|(row, cpu)| row.cpu_ns.map(|_| Self::new(row, cpu))).collect()
    }

    /// The time off the processor that is not known to be a wait for a core.
    pub(super) fn held_up(self) -> u64 {
        self.blocked + self.off_cpu
    }

    fn new(row: &Row, own_cpu: u64) -> Self {
        let mut left = row.self_ns;
        let [blocked, queued, computing] = [row.self_blocked_ns, row.self_queued_ns, Some(own_cpu)]
            .map(|time| {
                let part = time.unwrap_or(0).min(left);
                left -= part;
                part
            });
        Self { computing, blocked, queued, off_cpu: left }
    }
}

/// The cores that the process keeps busy during a row, other than with that row.
pub(super) fn cores_elsewhere(row: &Row) -> Option<f64> {
    Some(row.cores? - share(row.cpu_ns? as f64, row.wall_ns as f64) / 100.0)
}
