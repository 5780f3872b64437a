//! Prints slow calls soon after they end, and no more of them than a reader can follow.

use std::time::Duration;

use crate::base::platform::Instant;
use crate::base::warn::warn;
use crate::collect::{Collector, SlowCalls};
use crate::export::Stream;
use crate::report::render::plain;
use crate::report::{Options, slow_call, text};

/// How often the printer's thread looks for calls.
pub(super) const INTERVAL: Duration = Duration::from_millis(50);
/// So many calls may be printed at once. After that, the allowance comes back at a steady rate.
const MOST_AT_ONCE: f64 = 100.0;
const MOST_A_SECOND: f64 = 10.0;
/// While calls are being skipped without a break, their number is printed this often.
const COUNT_INTERVAL: Duration = Duration::from_secs(10);
/// The printer rests for this many times as long as it took to describe calls. It goes by the quicker
/// of the last two times, since one of them may have had to read symbols, or wait for a report.
const REST: u32 = 10;

pub(super) struct Printer {
    allowance: f64,
    last_look: Instant,
    took: [Duration; 2],
    skipped: u64,
    first_skip: Instant,
}

impl Printer {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            allowance: MOST_AT_ONCE,
            last_look: now,
            took: [Duration::ZERO; 2],
            skipped: 0,
            first_skip: now,
        }
    }

    /// Prints the calls that have ended since the last time. If this `is_last`, nothing is put off.
    pub(super) fn print(&mut self, collector: &Collector, options: &Options, is_last: bool) {
        let now = Instant::now();
        let passed = now - self.last_look;
        if passed < REST * self.took[0].min(self.took[1]) && !is_last {
            return;
        }
        let Some(SlowCalls { mut calls, skipped }) = collector.slow_calls() else { return };
        self.last_look = now;
        self.took = [self.took[1], now.elapsed()];
        self.allowance = MOST_AT_ONCE.min(self.allowance + MOST_A_SECOND * passed.as_secs_f64());

        let excess = calls.split_off(calls.len().min(self.allowance as usize));
        let skipped = skipped + excess.len() as u64;
        self.allowance -= calls.len() as f64;
        for (name, call) in &calls {
            let document = slow_call::document(name, call, options.threshold);
            let _ =
                Stream::Stderr.send(options, |options, out| plain::write(&document, options, out));
        }

        if self.skipped == 0 {
            self.first_skip = now;
        }
        self.skipped += skipped;
        let is_due =
            is_last || calls.is_empty() && skipped == 0 || now - self.first_skip > COUNT_INTERVAL;
        if self.skipped > 0 && is_due {
            let calls = text::counted(std::mem::take(&mut self.skipped), "slow call", "slow calls");
            warn(format_args!("skipped {calls}, since too many ended at once"));
        }
    }
}
