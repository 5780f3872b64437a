//! Reads filter directives, in the form of `EnvFilter`'s.

use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};

use super::env::{items, switch};
use crate::adapter::{SpanDirective, SpanFilter};
use crate::base::warn::warn;
use crate::tree::CallsiteFilter;

pub(super) const DEFAULT: &str = "info";

enum Directive<'a> {
    /// The empty target stands for all others.
    ForTarget(&'a str, LevelFilter),
    ForSpan(SpanDirective),
}

/// The filter for `directives`, or nothing if they switch everything off.
///
/// A bad directive gets a warning and is skipped. If none is left, the default applies, since
/// whoever wrote them wanted timing.
pub(super) fn parse(directives: &str) -> Option<SpanFilter> {
    // Whoever has `TIMETREE=on` may add a directive to that.
    let spelt_out = |item| if switch(item) == Ok(true) { DEFAULT } else { item };
    let (mut targets, spans) = parse_all(items(directives).map(spelt_out));
    if targets.iter().next().is_none() && spans.iter().all(|span| span.level == LevelFilter::OFF) {
        targets = targets.with_target("", LevelFilter::INFO);
    }
    let filter = SpanFilter::new(targets, spans);
    (filter.max_level != LevelFilter::OFF).then_some(filter)
}

/// Picks the call sites that `directives` match. A bare word is a span's name or a module.
pub(super) fn picker(directives: &str) -> CallsiteFilter {
    let is_word = |item: &&str| matches!(parse_one(item), Ok(Directive::ForTarget(target, _)) if target == *item);
    let (words, others): (Vec<_>, Vec<_>) = items(directives).partition(is_word);
    let (targets, mut spans) = parse_all(others.into_iter());
    spans.extend(words.iter().flat_map(|name| SpanDirective::new("", name, LevelFilter::TRACE)));
    // A target matches by its start, so the word `serve` would pick all of a crate called `server`.
    let modules =
        words.iter().map(|word| (format!("{}::", word.trim_end_matches(':')), LevelFilter::TRACE));
    let targets = targets.with_targets(modules);
    let words: Vec<_> = words.into_iter().map(str::to_owned).collect();
    Arc::new(move |metadata| {
        targets.would_enable(metadata.target(), metadata.level())
            || words.iter().any(|word| word == metadata.target())
            || spans.iter().any(|span| span.level != LevelFilter::OFF && span.is_about(metadata))
    })
}

/// The directives that can be read. Each of the others gets a warning.
fn parse_all<'a>(directives: impl Iterator<Item = &'a str>) -> (Targets, Vec<SpanDirective>) {
    let mut targets = Targets::new();
    let mut spans = Vec::new();
    for item in directives {
        match parse_one(item) {
            Ok(Directive::ForTarget(target, level)) => targets = targets.with_target(target, level),
            Ok(Directive::ForSpan(span)) => spans.push(span),
            Err(problem) => warn(format_args!("ignoring the directive `{item}`: {problem}")),
        }
    }
    (targets, spans)
}

fn parse_one(directive: &str) -> Result<Directive<'_>, String> {
    let malformed = || SpanDirective::MALFORMED.to_owned();
    if !directive.starts_with(|first: char| first.is_alphanumeric() || "[-:_".contains(first)) {
        return Err(malformed());
    }
    let (scope, level) = match directive.rsplit_once('=').filter(|_| !directive.ends_with(']')) {
        Some((scope, level)) => (scope.trim(), level.trim()),
        None if directive.parse::<LevelFilter>().is_ok() => ("", directive),
        None => (directive, ""),
    };
    let level = match level {
        "" => LevelFilter::TRACE,
        level => level.parse::<LevelFilter>().map_err(|error| error.to_string())?,
    };
    let Some((target, span)) = scope.split_once('[') else {
        return if scope.contains('=') {
            Err(malformed())
        } else {
            Ok(Directive::ForTarget(scope, level))
        };
    };
    let span = SpanDirective::new(target, span.strip_suffix(']').ok_or_else(malformed)?, level)?;
    if level == LevelFilter::OFF && span.has_field() {
        return Err("a span can be switched off only by its name, as in `[name]=off`".to_owned());
    }
    Ok(Directive::ForSpan(span))
}
