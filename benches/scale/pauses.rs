//! How long single spans hold up the thread that makes them.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use cpu_time::ThreadTime;

/// The thread CPU time of each span, which leaves out any wait for a core. It includes one
/// reading of that clock, and any interrupt that the kernel handles meanwhile.
#[derive(Default)]
pub struct Pauses {
    /// By whole microseconds, rounded up.
    counts: BTreeMap<u64, u64>,
}

impl Pauses {
    pub fn time(&mut self, span: impl FnOnce()) {
        let start = ThreadTime::now();
        span();
        *self.counts.entry(start.elapsed().as_nanos().div_ceil(1_000) as u64).or_default() += 1;
    }

    pub fn count(&self) -> u64 {
        self.counts.values().sum()
    }

    pub fn merge(mut self, other: Self) -> Self {
        other
            .counts
            .into_iter()
            .for_each(|(micros, count)| *self.counts.entry(micros).or_default() += count);
        self
    }

    fn quantile(&self, share: f64) -> Duration {
        let mut left = (share * self.count() as f64).ceil() as u64;
        let found = self.counts.iter().find(|&(_, &count)| {
            left = left.saturating_sub(count);
            left == 0
        });
        Duration::from_micros(found.map_or(0, |(&micros, _)| micros))
    }
}

impl fmt::Display for Pauses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p99, p9999, max] = [0.5, 0.99, 0.9999, 1.0].map(|share| self.quantile(share));
        let spans = self.count();
        write!(formatter, "{spans} spans, p50 {p50:?}, p99 {p99:?}, p99.99 {p9999:?}, max {max:?}")
    }
}
