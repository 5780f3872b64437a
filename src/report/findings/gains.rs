//! Findings on what a faster step would save.

use super::study::{Finding, Study};
use crate::path::SAVED_PART;
use crate::profile::{OutsideTime, Row, Wait, lineage};
use crate::report::text::{duration, percent, share};
use crate::report::waits::threads;

/// A gain is cut short by other work if it is under this part of what the critical time promises.
const FULL_GAIN: f64 = 0.7;

impl Study<'_> {
    /// For each row, whether a finding is to name it for its gain.
    ///
    /// A parent's gain includes its children's. So a row is named only if most of its critical time
    /// is not in rows under it that are named themselves.
    pub(super) fn rows_to_name(&self) -> Vec<bool> {
        let rows = &self.profile.rows;
        let mut is_named = vec![false; rows.len()];
        let Some(path) = &self.analysis.path else { return is_named };
        let mut in_named = vec![0_u64; rows.len()];
        for (index, row) in rows.iter().enumerate().rev() {
            let critical = path.with_children[index];
            // That a request with no steps would be quicker if it were quicker is no news.
            let is_bare = row.request_ns.is_some() && self.children(index).next().is_none();
            let is_explained = in_named[index] > 0 && in_named[index] >= critical / 2;
            is_named[index] = self.has_gain(index) == Some(true)
                && !is_explained
                && !is_bare
                && !row.is_remainder();
            if let Some(parent) = row.parent.filter(|&parent| parent < index) {
                let named = if is_named[index] { critical.max(1) } else { in_named[index] };
                in_named[parent] = in_named[parent].saturating_add(named);
            }
        }
        is_named
    }

    /// Whether the row's gain is worth a sentence, if that is known.
    pub(super) fn has_gain(&self, index: usize) -> Option<bool> {
        let whole = self.analysis.path.as_ref()?.whole;
        let is_in_a_call =
            || lineage(&self.profile.rows, index).any(|row| self.row(row).is_async());
        match self.row(index).gain_ns {
            Some(gain) => Some(Self::is_large(gain, whole)),
            // No request waits for a row that is outside them all.
            None => (!is_in_a_call()).then_some(false),
        }
    }

    /// The first sentences of the finding on a row that is named.
    pub(super) fn gain(&self, index: usize) -> Option<Finding> {
        let path = self.analysis.path.as_ref()?;
        let gain = self.row(index).gain_ns?;
        let critical = path.with_children[index];
        let whole = path.whole_of(self.profile, index);
        let part = format!("{:.0}%", share(critical as f64, whole as f64).min(100.0));
        let request = self.analysis.request_of(index);
        let role = match request {
            Some(request) if request == index => {
                let own = share(self.row(index).critical_ns? as f64, whole as f64);
                format!("{} spends {own:.0}% of its latency in no step under it", self.name(index))
            }
            Some(request) => {
                format!(
                    "{} is {part} of the critical path of `{}`",
                    self.short_name(index),
                    self.tree.name(request)
                )
            }
            None if critical < gain => {
                format!("{} takes cores from the critical path", self.name(index))
            }
            None if path.has_overlap => {
                format!("{} is {part} of the critical path", self.name(index))
            }
            None => format!("{} takes {part} of the run", self.name(index)),
        };
        let calls = self.analysis.calls_of_path(index);
        let saving = saving(gain, critical, whole, calls);
        let waiting = self.waiting_for(|wait| wait.row.as_ref() == Some(&self.row(index).name));
        Some((gain, format!("{role}. {saving}{waiting}")))
    }

    /// The same for threads in no span.
    pub(super) fn gain_outside(&self, thread: &OutsideTime) -> Option<Finding> {
        let path = self.analysis.path.as_ref()?;
        let whole = path.whole;
        let gain = thread.gain_ns.filter(|&gain| Self::is_large(gain, whole))?;
        let critical = thread.critical_ns?;
        // The Rest of an async program is the time in which its tasks were waiting.
        let is_a_wait = !path.has_overlap || thread.cpu_ns < critical / 2;
        if is_a_wait && self.profile.rows.iter().any(Row::is_async) {
            return None;
        }
        let who = threads(&thread.thread);
        let part = share(critical as f64, whole as f64);
        let role = if critical < gain {
            format!("Work in no span, on {who}, takes cores from the critical path")
        } else if path.has_overlap {
            format!("Work in no span, on {who}, is {part:.0}% of the critical path")
        } else {
            format!("The Rest is {part:.0}% of the run: no span covers that time, on {who}")
        };
        let saving = saving(gain, critical, whole, 1);
        let waiting = self.waiting_for(|wait| wait.thread.as_ref() == Some(&thread.thread));
        Some((gain, format!("{role}. {saving}{waiting}")))
    }

    /// Names the longest row that looks slow, but spends most of its time in a wait that passes
    /// `is_for_it`. The result starts with a space, or is empty.
    fn waiting_for(&self, is_for_it: impl Fn(&Wait) -> bool) -> String {
        let only_waits = |&(index, row): &(usize, &Row)| {
            let waits =
                row.waits.first().is_some_and(|it| is_for_it(it) && it.time_ns >= row.self_ns / 2);
            waits && self.matters(row.self_ns) && self.has_gain(index) == Some(false)
        };
        let rows = self.profile.rows.iter().enumerate().filter(only_waits);
        let longest = rows.max_by_key(|(_, row)| row.self_ns);
        longest
            .map(|(index, _)| format!(" `{}` mostly waits for it.", self.tree.name(index)))
            .unwrap_or_default()
    }
}

/// The figures are for so many `calls` of a request, or for one run.
fn saving(gain: u64, critical: u64, whole: u64, calls: u64) -> String {
    let each = if calls > 1 { " a call" } else { "" };
    let is_cut_short = (gain as f64) < FULL_GAIN * SAVED_PART * critical as f64;
    let limit = if is_cut_short { ", before other work takes over" } else { "" };
    format!(
        "Twice as fast, it would save about {}{each} ({}){limit}.",
        duration(gain / calls),
        percent(gain, whole)
    )
}
