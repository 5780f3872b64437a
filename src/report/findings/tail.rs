//! Findings on a service's slow calls, and on those that hang.

use std::cmp::Reverse;

use super::study::{Finding, LEAST_STAKE, Study};
use crate::base::sorting::Sorting;
use crate::profile::{Tail, is_entry_point};
use crate::report::text::{count, counted, duration, share};

/// A service with many routes has a finding for only this many of their tails.
const MOST_TAILS: usize = 3;

impl Study<'_> {
    /// The largest tails, each with its row.
    pub(super) fn tails(&self) -> Vec<(usize, Finding)> {
        let mut tails: Vec<_> =
            self.requests().filter_map(|row| Some((row, self.tail(row)?))).collect();
        tails.order_by_key(|(_, finding)| Reverse(finding.0));
        tails.truncate(MOST_TAILS);
        tails
    }

    /// The call that has hung longest, with its row.
    pub(super) fn oldest_hung_call(&self) -> Option<(usize, Finding)> {
        let hung = self.requests().filter_map(|row| Some((row, self.hung_call(row)?)));
        hung.max_by_key(|(_, finding)| finding.0)
    }

    fn requests(&self) -> impl Iterator<Item = usize> {
        let rows = &self.profile.rows;
        (0..rows.len()).filter(|&row| self.analysis.has_many_requests && is_entry_point(rows, row))
    }

    fn tail(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let calls = row.call_durations();
        let tail = Tail::of(&calls).filter(|tail| tail.excess >= LEAST_STAKE)?;
        let cause = self.tail_cause(index).unwrap_or_default();
        let cancelled = match row.cancelled {
            0 => String::new(),
            calls => format!(" {} cancelled.", counted(calls, "call was", "calls were")),
        };
        let next = match self.profile.slowest_limit {
            None => format!(
                " TIMETREE_SLOWEST={} keeps the slowest.",
                row.span.as_ref().unwrap_or(&row.name)
            ),
            Some(_) => String::new(),
        };
        let sentence = format!(
            "{} has a slow tail: {} of {} calls take over {}, against a median of {}.{cancelled}{cause}{next}",
            self.name(index),
            count(tail.calls),
            count(calls.count()),
            duration(tail.slow_from),
            duration(tail.median),
        );
        Some((tail.excess, sentence))
    }

    /// The sentence on the step behind the tail, with a space before it.
    fn tail_cause(&self, index: usize) -> Option<String> {
        let cause = self.row(index).tail_cause.as_ref()?;
        let child_named = |parent, name: &String| {
            let children = self.tree.children(Some(parent)).iter().copied();
            // Two functions may have one name. The step is then the one that has a tail itself.
            children.filter(|&child| self.row(child).name == *name).max_by_key(|&child| {
                let row = self.row(child);
                (Tail::of(&row.call_durations()).map(|tail| tail.excess), row.lifetime_ns())
            })
        };
        let step = cause.step.iter().try_fold(index, child_named)?;
        if step == index {
            return Some(" Their extra time is in no one step under it.".to_owned());
        }
        let part = share(cause.step_ns as f64, cause.extra_ns as f64);
        Some(format!(" They wait for {} for {part:.0}% of the extra time.", self.short_name(step)))
    }

    /// No quantile shows a call that has not ended, however slow it is.
    fn hung_call(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let longest = row.call_durations().max_ns()?;
        let oldest = row.oldest_open_ns;
        (oldest >= LEAST_STAKE && oldest / 2 >= longest).then(|| {
            let sentence = format!(
                "{} has {}, the oldest for {}; the longest call that ended took {}.",
                self.name(index),
                counted(row.open_calls, "call open", "calls open"),
                duration(oldest),
                duration(longest),
            );
            (oldest, sentence)
        })
    }
}
