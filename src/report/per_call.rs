//! The part of a diff's report that compares single calls.

use std::cmp::Reverse;

use super::document::Name;
use super::named_tree::NamedTree;
use super::options::Options;
use super::text;
use crate::base::sorting::Sorting;
use crate::profile::{Diff, PerCall, Reason};

/// Unless the threshold is 0, there are no more lines than this, besides those of regressions.
const MOST_LINES: usize = 12;
/// A smaller change, in percent, is shown only for a request.
const LEAST_CHANGE: f64 = 5.0;

/// Says so if a row that matters has another number of calls than it had.
pub(super) fn calls_differ(diff: &Diff, tree: &NamedTree<'_>) -> Option<String> {
    let mut rows: Vec<_> = diff.per_call.iter().filter(|it| it.share >= diff.min_share).collect();
    rows.retain(|each| each.calls.is_some());
    rows.dedup_by_key(|each| each.row);
    let largest = rows.iter().rev().max_by(|a, b| a.share.total_cmp(&b.share))?;
    let [base, new] = [largest.calls?.base?, largest.calls?.new?].map(text::count);
    let others = text::and_so_did(rows.len() - 1);
    let name = tree.in_words(largest.row);
    Some(format!(
        "Call counts differ: {name} went from {base} to {new}{others}, so they are compared per call too."
    ))
}

/// The comparisons to show, in the order of their rows, each with its name.
pub(super) fn chosen<'a>(
    diff: &'a Diff,
    tree: &NamedTree<'_>,
    options: &Options,
) -> impl Iterator<Item = (&'a PerCall, Name)> {
    let is_news = |each: &&PerCall| {
        let is_large = each.reason != Reason::Step || each.change.differs_by_over(LEAST_CHANGE);
        (is_large && each.share >= options.threshold) || diff.is_regression(each)
    };
    let mut chosen: Vec<_> = diff.per_call.iter().filter(is_news).enumerate().collect();
    if options.threshold > 0.0 {
        let regressions = chosen.iter().filter(|(_, each)| diff.is_regression(each)).count();
        chosen.order_by_key(|(_, it)| Reverse((diff.is_regression(it), it.change.growth().abs())));
        chosen.truncate(MOST_LINES.max(regressions));
        chosen.order_by_key(|&(place, _)| place);
    }
    chosen.into_iter().map(move |(_, each)| {
        let figure = each.statistic.map_or("each", |statistic| statistic.about().name);
        (each, tree.with_ancestors(each.row).after(&format!("{figure:4} ")))
    })
}
