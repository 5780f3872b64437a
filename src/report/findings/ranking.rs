//! Applies every rule, and writes the findings with the most to gain.

use std::cmp::Reverse;
use std::io::{self, Write};

use super::study::{Finding, Study};
use super::waits::overload;
use crate::base::sorting::Sorting;
use crate::profile::{Profile, lineage};
use crate::report::analysis::Analysis;
use crate::report::document::{Block, Document, Remark};
use crate::report::options::Options;
use crate::report::render::plain;
use crate::report::waits::threads;

const MOST_FINDINGS: usize = 8;

/// Writes a few sentences on what to look at first. The rows with the largest gains come first, each
/// with whatever else is known of it. Other findings follow, by the time at stake.
///
/// A time is *large* if it is at least 20 ms and 5% of the run. For a service's gains, that is 5% of
/// the latency of all requests. A row whose gain is known, and is not large, gets no advice but that
/// on long polls and short spans.
///
/// | Finding | When |
/// |---|---|
/// | The machine was busy | A tenth of all self time, and 20 ms, was queued for a core. This comes first, and the other findings leave that time out |
/// | A request hangs | An open call is 20 ms old, and twice as old as the longest that ended. This comes next |
/// | A row, or work in no span, would save time | Its gain is large, and under half of its critical time is in rows below it that have this finding |
/// | Memory keeps growing | In a run of a second or more, a holder's lowest level has risen throughout the last half, by 1 MiB and 5% of the heap. The findings on memory follow the gains |
/// | One holder makes the peak | It has the most, and that is 10 MiB and 30% of the process's peak |
/// | A request has a slow tail | At least 3 of its 30 or more calls take twice the median. It names the step in which their critical paths are longer |
/// | A phase uses one core | It takes 100 ms and 20% of the run, one thread is on a processor for 70% of that, the process uses at most 1.15 cores of several, and no other finding explains it. All such phases share one sentence |
/// | One worker holds up a row | The busiest takes 1.4 times the mean and half the row's wall, and the excess is large and had idle cores to run on |
/// | One call holds up a row with workers | It takes ten times the median of at least four, and a quarter of the row's wall, less any waits. The excess is large and had idle cores to run on |
/// | One rank is slow | It takes 1.4 times the mean, and the excess is large |
/// | A row is blocked | That time is large, and 60% of the row's time, or 15% if several threads are in it. It says what the row waits for. If that is not known, a row with one thread needs the process to be mostly idle |
/// | A row allocates too often | It computes for at most 250 ns for each allocation, 50 ns for each is large, and any samples agree |
/// | One function takes a row's time | With those that it calls, it has 40% of at least 50 samples, that time is large, and it is not the span's own. The innermost in the program's own crates is named. One of the standard library or a shared one must itself have 75% |
/// | One function takes a thread's time in no span | Likewise |
/// | Spans are missing | Self time is half of a row with children, or it is the Rest of a program with no futures and no gains. Either needs 100 ms and 25% of the run |
/// | A poll blocks its executor | Polls of 10 ms or more are 20% of an instrumented future's busy time, and an executor has shown itself |
/// | GPU work is launch-bound | The row's wall is large |
/// | Spans are too short | The row has the mark `!`, and timing it took 1 ms and 2% of the total |
///
/// Merged ranks share the cores, so they get no finding on one core or one worker.
///
/// # Errors
///
/// Only those of `out`.
pub fn findings(profile: &Profile, options: &Options, mut out: impl Write) -> io::Result<()> {
    plain::write(&document(&Analysis::new(profile), options), options, &mut out)
}

pub(in crate::report) fn applies(analysis: &Analysis<'_>) -> bool {
    !sentences(analysis).is_empty()
}

pub(in crate::report) fn document(analysis: &Analysis<'_>, _: &Options) -> Document {
    let sentences = sentences(analysis);
    if sentences.is_empty() {
        return Document::titled("Findings: none");
    }
    Document { blocks: vec![Block::Ranking("Findings", sentences)] }
}

/// Findings are ranked by this, and then by their stakes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Hang,
    Gain,
    Memory,
    Other,
}

fn sentences(analysis: &Analysis<'_>) -> Vec<Remark> {
    let profile = analysis.profile;
    let study = Study::new(analysis);
    let mut findings = Vec::new();
    let mut add =
        |rank, row, (stake, text): Finding| findings.push((rank, Reverse(stake), (row, text)));
    let is_named = study.rows_to_name();
    let mut is_explained = vec![false; profile.rows.len()];
    for row in (0..profile.rows.len()).filter(|&row| !profile.rows[row].is_remainder()) {
        let mut reasons = reasons(&study, row, is_named[row]);
        is_explained[row] = !reasons.is_empty();
        if reasons.is_empty() && study.has_gain(row).is_none_or(|_| is_named[row]) {
            reasons.extend(study.unexplained(row));
        }
        let gain = is_named[row].then(|| study.gain(row)).flatten();
        if let Some((rank, finding)) = compose(gain, || study.name(row), reasons) {
            add(rank, Some(row), finding);
        }
    }
    for thread in &profile.outside {
        let gain = study.gain_outside(thread);
        let reason = study
            .hot_function_outside(thread)
            .filter(|_| gain.is_some() || analysis.path.is_none());
        let subject = || format!("Work in no span, on {},", threads(&thread.thread));
        if let Some((rank, finding)) = compose(gain, subject, reason.into_iter().collect()) {
            add(rank, None, finding);
        }
    }
    let has_no_need = |row| {
        study.has_gain(row) == Some(false) || lineage(&profile.rows, row).any(|it| is_explained[it])
    };
    for (row, finding) in study.serial_phases(has_no_need).into_iter().chain(study.tails()) {
        add(Rank::Other, Some(row), finding);
    }
    if let Some((row, finding)) = study.oldest_hung_call() {
        add(Rank::Hang, Some(row), finding);
    }
    for (row, finding) in study.memory() {
        add(Rank::Memory, row, finding);
    }
    let rest_has_gain = analysis.path.is_some() && profile.critical_outside_ns().is_some();
    if let Some(finding) = study.rest().filter(|_| !rest_has_gain) {
        add(Rank::Other, None, finding);
    }
    findings.order_by_key(|&(rank, stake, _)| (rank, stake));

    // A busy machine comes first, since it bears on every other figure.
    let largest = findings.into_iter().take(MOST_FINDINGS).map(|(.., remark)| remark);
    overload(profile).map(|text| (None, text)).into_iter().chain(largest).collect()
}

/// One finding on a row or a thread: its gain, if that is to be given, and then the reasons.
fn compose(
    gain: Option<Finding>,
    subject: impl FnOnce() -> String,
    reasons: Vec<Finding>,
) -> Option<(Rank, Finding)> {
    let mut reasons = reasons.into_iter();
    let (rank, (stake, mut text)) = match gain {
        Some(gain) => (Rank::Gain, gain),
        None => reasons
            .next()
            .map(|(stake, it)| (Rank::Other, (stake, format!("{} {it}", subject()))))?,
    };
    reasons.for_each(|(_, reason)| text.extend([" It ", &reason]));
    Some((rank, (stake, text)))
}

type Rule<'a> = fn(&Study<'a>, usize) -> Option<Finding>;

/// A row gets at most one reason on how it ran, and one on what it computed.
fn reasons<'a>(study: &Study<'a>, row: usize, is_named: bool) -> Vec<Finding> {
    // Some rules are about harm to other rows. Some are about the row with its children, and the
    // rest about its self time, which a row that is not named has too little of on the path.
    let has_gain = study.has_gain(row);
    let for_whole = has_gain != Some(false);
    let for_self = has_gain.is_none() || is_named;
    let how_it_ran: &[(bool, Rule<'a>)] = &[
        (true, Study::short_spans),
        (for_whole, Study::launch_bound),
        (true, Study::long_poll),
        (true, Study::slow_rank),
        (for_whole, Study::straggler),
        (for_self, Study::blocked),
    ];
    let what_it_computed: &[(bool, Rule<'a>)] =
        &[(for_self, Study::allocations), (for_self, Study::hot_function)];
    let first = |rules: &[(bool, Rule<'a>)]| {
        rules.iter().filter(|rule| rule.0).find_map(|rule| rule.1(study, row))
    };
    [how_it_ran, what_it_computed].into_iter().filter_map(first).collect()
}
