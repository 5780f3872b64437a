//! Applies every rule, and writes the findings with the most time at stake.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::study::Study;
use crate::profile::Profile;
use crate::report::options::Options;
use crate::report::table::page::Page;
use crate::report::table::style::{PLAIN, STRONG};

const MOST_FINDINGS: usize = 5;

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

fn sentences(profile: &Profile) -> Vec<String> {
    let study = Study::new(profile);
    let rules = [
        Study::short_spans,
        Study::launch_bound,
        Study::long_poll,
        Study::slow_rank,
        Study::straggler,
        Study::undecided_parent,
        Study::waiting,
        Study::unexplained,
    ];
    let rows = (0..profile.rows.len()).filter(|&row| !profile.rows[row].is_remainder());
    let by_row = rows.filter_map(|row| rules.iter().find_map(|rule| rule(&study, row)));
    let mut findings: Vec<_> = by_row.chain(study.serial_phases()).chain(study.rest()).collect();
    findings.sort_by_key(|finding| Reverse(finding.0));
    findings.into_iter().take(MOST_FINDINGS).map(|finding| finding.1).collect()
}
