//! The findings view: what to look at first, in words. `docs/reports.md` gives the thresholds.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::Options;
use super::names::with_parent;
use super::notes::is_too_short;
use super::ranks::lag_ns;
use super::table::{PLAIN, Page, STRONG};
use super::text::{count, counted, duration, percent, share};
use crate::profile::Tree;
use crate::{Profile, Row};

const MOST_FINDINGS: usize = 5;
const MS: u64 = 1_000_000;
/// Less time than this is never worth a sentence, whatever share of the run it is.
const LEAST_STAKE: u64 = 20 * MS;
const LONG_PHASE: u64 = 100 * MS;
const LONG_POLL: u64 = 10 * MS;

/// Writes at most five sentences on what to look at first, ranked by the time at stake.
///
/// # Errors
///
/// Only those of `out`.
pub fn findings(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    let sentences = sentences(profile);
    let mut page = Page { out: &mut out, options };
    if sentences.is_empty() {
        return page.sentence("Findings: none", STRONG);
    }
    page.sentence("Findings:", STRONG)?;
    page.blank()?;
    (1..)
        .zip(sentences)
        .try_for_each(|(rank, sentence)| page.sentence(&format!("{rank}. {sentence}"), PLAIN))
}

pub(crate) fn has_findings(profile: &Profile) -> bool {
    !sentences(profile).is_empty()
}

/// The time at stake, and what to say.
type Finding = (u64, String);

fn sentences(profile: &Profile) -> Vec<String> {
    let study = Study { profile, tree: Tree::new(&profile.rows) };
    let rules = [
        Study::short_spans,
        Study::launch_bound,
        Study::long_poll,
        Study::slow_rank,
        Study::straggler,
        Study::waiting,
        Study::unexplained,
    ];
    let by_row =
        (0..profile.rows.len()).filter_map(|row| rules.iter().find_map(|rule| rule(&study, row)));
    let mut findings: Vec<_> = by_row.chain(study.serial_phases()).chain(study.rest()).collect();
    findings.sort_by_key(|finding| Reverse(finding.0));
    findings.into_iter().take(MOST_FINDINGS).map(|finding| finding.1).collect()
}

struct Study<'a> {
    profile: &'a Profile,
    tree: Tree,
}

impl Study<'_> {
    /// The outermost long phases that keep just one core busy, each named by the innermost row
    /// that holds nearly all of it.
    fn serial_phases(&self) -> Vec<Finding> {
        // Ranks keep the other cores busy.
        let is_alone = self.profile.ranks().is_none();
        let Some(available) = self.profile.available_cores.filter(|&cores| cores > 1 && is_alone)
        else {
            return Vec::new();
        };
        let serial_cores = |index: usize| {
            let row = self.row(index);
            let computes =
                row.cpu_ns.is_some_and(|cpu| share(cpu as f64, row.wall_ns as f64) >= 70.0);
            let is_long = row.wall_ns >= LONG_PHASE && self.share_of_run(row.wall_ns) >= 20.0;
            row.cores
                .filter(|&cores| cores <= 1.15 && computes && is_long && row.threads.is_empty())
        };
        let mut findings = Vec::new();
        let mut pending = self.tree.children(None).to_vec();
        while let Some(index) = pending.pop() {
            let (row, children) = (self.row(index), self.tree.children(Some(index)));
            let holds_it = |&child: &usize| {
                share(self.row(child).wall_ns as f64, row.wall_ns as f64) >= 80.0
                    && serial_cores(child).is_some()
            };
            let Some(cores) = serial_cores(index).filter(|_| !children.iter().any(holds_it)) else {
                pending.extend(children);
                continue;
            };
            let saving = (row.wall_ns as f64 * (1.0 - cores / f64::from(available))) as u64;
            findings.push((saving, format!(
                "{} uses {cores:.2} of {available} cores for {} ({} of the run); using all of them could save at most {}.",
                self.name(index), duration(row.wall_ns), self.percent_of_run(row.wall_ns), duration(saving),
            )));
        }
        findings
    }

    fn slow_rank(&self, index: usize) -> Option<Finding> {
        let (row, ranks) = (self.row(index), self.profile.ranks()?);
        let (lag, spread) = (lag_ns(ranks, row)?, row.spread.as_ref()?);
        let is_a_childs = self.children(index).any(|child| lag_ns(ranks, child) >= Some(lag / 2));
        (self.matters(lag) && !is_a_childs).then(|| {
            (
                lag,
                format!(
                    "{} takes {} on {}, against a mean of {} over {} ranks.",
                    self.name(index),
                    duration(spread.max_ns),
                    spread.slowest,
                    duration(ranks.mean_ns(spread)),
                    count(ranks.elapsed.count),
                ),
            )
        })
    }

    /// Workers' times are summed over ranks, and wall time is not, so this needs one process.
    fn straggler(&self, index: usize) -> Option<Finding> {
        let row = Some(self.row(index)).filter(|_| self.profile.ranks().is_none())?;
        let (longest, even) =
            row.balance.as_ref().map(|balance| (balance.longest_ns, balance.even_ns))?;
        let saving = longest.saturating_sub(even);
        let waits_for_them =
            longest >= row.wall_ns / 2 && !self.children(index).any(|child| child.detached);
        (waits_for_them && share(longest as f64, even as f64) >= 140.0 && self.matters(saving)).then(|| {
            (saving, format!(
                "{} is held up by its busiest worker, which takes {} against a mean of {}; even shares could save at most {}.",
                self.name(index), duration(longest), duration(even), duration(saving),
            ))
        })
    }

    /// A thread that waits while the process keeps cores busy is waiting for work with no spans.
    fn waiting(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let off_cpu = self.self_off_cpu(index)?;
        let stake = as_wall(row, off_cpu);
        if share(off_cpu as f64, row.user_ns as f64) < 60.0 || !self.matters(stake) {
            return None;
        }
        let lineage = std::iter::successors(Some(row), |row| self.profile.rows.get(row.parent?));
        let is_quiet = match lineage
            .take(self.profile.rows.len())
            .find_map(|above| Some((above, above.cores?)))
        {
            Some((above, cores)) => cores < if std::ptr::eq(above, row) { 0.5 } else { 1.0 },
            None => true,
        };
        is_quiet.then(|| {
            (stake, format!(
                "{} is off the processor for {} of its {}: it is blocked, asleep or waiting for a core.",
                self.name(index), duration(off_cpu), duration(row.user_ns),
            ))
        })
    }

    fn unexplained(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let stake = as_wall(row, row.self_ns);
        let is_large = share(row.self_ns as f64, row.user_ns as f64) >= 50.0
            && self.share_of_run(stake) >= 25.0;
        let has_host_children = self.children(index).any(|child| child.wall_ns > 0);
        (is_large && stake >= LONG_PHASE && has_host_children && row.threads.is_empty()).then(|| {
            (stake, format!(
                "{} spends {} of its {} in no span under it; more spans there would show where.",
                self.name(index), duration(row.self_ns), duration(row.user_ns),
            ))
        })
    }

    /// A service's Rest is the time that it had nothing to do.
    fn rest(&self) -> Option<Finding> {
        let Profile { rest_ns, rows, .. } = self.profile;
        let is_service = rows.iter().any(is_future);
        (*rest_ns >= LONG_PHASE && self.share_of_run(*rest_ns) >= 25.0 && !is_service).then(|| {
            (
                *rest_ns,
                format!(
                    "The Rest is {} ({} of the run): no span covers that time.",
                    duration(*rest_ns),
                    self.percent_of_run(*rest_ns),
                ),
            )
        })
    }

    fn long_poll(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let longest =
            row.durations.max_ns().filter(|&longest| longest >= LONG_POLL && is_future(row))?;
        let (polls, time) = row.durations.at_least(LONG_POLL);
        let is_a_childs = self.children(index).any(|child| {
            is_future(child) && !child.detached && child.durations.at_least(LONG_POLL).1 >= time / 2
        });
        // One slow poll among thousands is more likely the machine's doing than the code's.
        let is_typical = share(time as f64, row.durations.total_ns() as f64) >= 20.0;
        (is_typical && !is_a_childs).then(|| {
            (time, format!(
                "{} had {} of {} or more, the longest {}; no other task can run on that thread meanwhile.",
                self.name(index), counted(polls, "poll", "polls"), duration(LONG_POLL), duration(longest),
            ))
        })
    }

    fn launch_bound(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let medians =
            row.durations.quantile_ns(0.5).zip(row.gpu.as_ref()?.durations.quantile_ns(0.5))?;
        let is_a_childs = self
            .children(index)
            .any(|child| child.is_launch_bound() && child.wall_ns >= row.wall_ns / 2);
        (row.is_launch_bound() && !is_a_childs && self.matters(row.wall_ns)).then(|| {
            (row.wall_ns, format!(
                "{} is launch-bound: its median entry takes the host {} and the device {}, over {} in all.",
                self.name(index), duration(medians.0), duration(medians.1), duration(row.wall_ns),
            ))
        })
    }

    fn short_spans(&self, index: usize) -> Option<Finding> {
        let row = self.row(index);
        let (each, mean) = (self.profile.span_cost_ns?, row.durations.mean_ns()?);
        let cost = each.saturating_mul(row.enters);
        let is_large = cost >= MS && share(cost as f64, self.profile.total_user_ns() as f64) >= 2.0;
        (is_too_short(self.profile, row) && is_large).then(|| {
            (cost, format!(
                "{} has {} entries of about {}, and timing them took about {}; add [{}]=off to TIMETREE to hide them.",
                self.name(index), count(row.enters), duration(mean), duration(cost), row.span.as_ref().unwrap_or(&row.name),
            ))
        })
    }

    fn self_off_cpu(&self, index: usize) -> Option<u64> {
        let row = self.row(index);
        let own_cpu = self
            .children(index)
            .filter_map(|child| child.cpu_ns)
            .fold(row.cpu_ns?, u64::saturating_sub);
        Some(row.self_ns.saturating_sub(own_cpu))
    }

    fn matters(&self, stake: u64) -> bool {
        stake >= LEAST_STAKE && self.share_of_run(stake) >= 10.0
    }

    fn share_of_run(&self, time: u64) -> f64 {
        share(time as f64, self.profile.elapsed_ns as f64)
    }

    fn percent_of_run(&self, time: u64) -> String {
        percent(time, self.profile.elapsed_ns)
    }

    fn row(&self, index: usize) -> &Row {
        &self.profile.rows[index]
    }

    fn children(&self, index: usize) -> impl Iterator<Item = &Row> {
        self.tree.children(Some(index)).iter().map(|&child| self.row(child))
    }

    fn name(&self, index: usize) -> String {
        with_parent(self.profile, self.row(index))
    }
}

/// About how much of a row's wall time a part of its user time stands for.
fn as_wall(row: &Row, part: u64) -> u64 {
    (row.wall_ns as f64 * share(part as f64, row.user_ns as f64) / 100.0) as u64
}

/// Whether most of the row's spans ended as an instrumented future does.
fn is_future(row: &Row) -> bool {
    row.drops > 0 && row.drops >= row.latencies.count().div_ceil(2)
}
