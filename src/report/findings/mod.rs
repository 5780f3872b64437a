//! The findings view: what to look at first, in words. `docs/reports.md` gives the thresholds.

mod lost_time;
mod parallelism;

use std::cmp::Reverse;
use std::io::{self, Write};

use super::Options;
use super::names::InWords;
use super::table::{PLAIN, Page, STRONG};
use super::text::{percent, share};
use crate::profile::Tree;
use crate::{Profile, Row};

const MOST_FINDINGS: usize = 5;
const MS: u64 = 1_000_000;
/// Less time than this is never worth a sentence, whatever share of the run it is.
const LEAST_STAKE: u64 = 20 * MS;
const LONG_PHASE: u64 = 100 * MS;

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
    let study =
        Study { profile, tree: Tree::new(&profile.rows), names: InWords::new(&profile.rows) };
    let rules = [
        Study::short_spans,
        Study::launch_bound,
        Study::long_poll,
        Study::slow_rank,
        Study::straggler,
        Study::waiting,
        Study::unexplained,
    ];
    let rows = (0..profile.rows.len()).filter(|&row| !profile.rows[row].is_remainder());
    let by_row = rows.filter_map(|row| rules.iter().find_map(|rule| rule(&study, row)));
    let mut findings: Vec<_> = by_row.chain(study.serial_phases()).chain(study.rest()).collect();
    findings.sort_by_key(|finding| Reverse(finding.0));
    findings.into_iter().take(MOST_FINDINGS).map(|finding| finding.1).collect()
}

struct Study<'a> {
    profile: &'a Profile,
    tree: Tree,
    names: InWords<'a>,
}

impl Study<'_> {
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
        self.names.of(index)
    }
}
