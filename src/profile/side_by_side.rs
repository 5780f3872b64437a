//! Works out the wall times of processes from when each of them ran.

use std::collections::BinaryHeap;
use std::time::UNIX_EPOCH;

use super::row::Row;
use super::run::Profile;
use crate::base::clock::nanos;
use crate::base::sorting::Sorting;

/// A profile's start is known only to this many nanoseconds.
const PRECISION: u64 = 1_000_000;

/// A stretch of time in which one process was `busy` with something for part or all of it.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: u64,
    end: u64,
    busy: u64,
}

/// When the processes of one run ran, and when each of their rows did.
#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    processes: Vec<Stretch>,
    in_spans: Vec<Stretch>,
    /// By the index of the merged row.
    rows: Vec<Vec<Stretch>>,
}

impl Schedule {
    /// Adds a process, whose rows have these `places` among the merged rows. One that does not say
    /// when it began is taken to have followed the others.
    pub(super) fn add(&mut self, profile: &Profile, places: &[usize]) {
        let date = profile.started_at.as_deref().and_then(|at| humantime::parse_rfc3339(at).ok());
        let start = date.and_then(|date| date.duration_since(UNIX_EPOCH).ok()).map(nanos);
        let start = start.or_else(|| self.processes.iter().map(|it| it.end).max()).unwrap_or(0);
        let stretch = |(from, to): (u64, u64), busy: u64| Stretch {
            start: start.saturating_add(from),
            end: start.saturating_add(to.max(from.saturating_add(busy))),
            busy,
        };
        let whole = (0, profile.elapsed_ns);
        self.processes.push(stretch(whole, profile.elapsed_ns));
        self.in_spans.push(stretch(whole, profile.elapsed_ns.saturating_sub(profile.rest_ns)));
        for (&place, row) in places.iter().zip(&profile.rows) {
            self.rows.resize(self.rows.len().max(place + 1), Vec::new());
            self.rows[place].push(stretch(row.extent_ns.unwrap_or(whole), row.wall_ns));
        }
    }

    /// Corrects the wall times of `sum`, which are added up, if any processes ran at the same time.
    /// Says whether any did.
    pub(super) fn apply(&self, sum: &mut Profile) -> bool {
        if !self.has_overlap() {
            return false;
        }
        let elapsed = least_time(&self.processes);
        for (row, stretches) in sum.rows.iter_mut().zip(&self.rows) {
            row.wall_ns = least_time(stretches);
        }
        for index in (0..sum.rows.len()).rev() {
            let Row { parent, wall_ns, detached, .. } = sum.rows[index];
            if let Some(parent) = parent.and_then(|it| sum.rows.get_mut(it)).filter(|_| !detached) {
                parent.wall_ns = parent.wall_ns.max(wall_ns);
            }
        }
        let in_spans =
            sum.rows.iter().map(|row| row.wall_ns).fold(least_time(&self.in_spans), u64::max);
        sum.elapsed_ns = elapsed;
        sum.rest_ns = elapsed.saturating_sub(in_spans);
        true
    }

    /// Whether any process began before another had ended, by more than the error in their starts.
    fn has_overlap(&self) -> bool {
        let mut processes = self.processes.clone();
        processes.order_by_key(|process| process.start);
        let mut latest_end = 0;
        processes.iter().any(|process| {
            let shared = latest_end.min(process.end).saturating_sub(process.start);
            latest_end = latest_end.max(process.end);
            shared > PRECISION
        })
    }
}

/// The time in which at least one process was busy, if each spread its work evenly over its stretch
/// and they were busy together wherever they could be.
fn least_time(stretches: &[Stretch]) -> u64 {
    let mut waiting: Vec<_> = stretches.iter().filter(|it| it.end > it.start).collect();
    waiting.order_by_key(|stretch| std::cmp::Reverse(stretch.start));
    // The busy part and the end of each stretch that has begun. The bits of positive numbers are in
    // the order of the numbers, so the busiest is on top.
    let mut running = BinaryHeap::new();
    let mut now = 0;
    let mut time = 0.0;
    loop {
        while let Some(next) = waiting.pop_if(|next| next.start <= now) {
            let part = next.busy as f64 / (next.end - next.start) as f64;
            running.push((part.to_bits(), next.end));
        }
        while running.peek().is_some_and(|&(_, end)| end <= now) {
            running.pop();
        }
        let busiest = running.peek().copied();
        let changes = [waiting.last().map(|next| next.start), busiest.map(|(_, end)| end)];
        let Some(until) = changes.into_iter().flatten().min() else { break };
        time += busiest.map_or(0.0, |(part, _)| f64::from_bits(part)) * (until - now) as f64;
        now = until;
    }
    time.round() as u64
}
