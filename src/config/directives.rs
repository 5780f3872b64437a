//! Reads filter directives, in the form of `EnvFilter`'s.

use std::sync::Arc;

use tracing_subscriber::filter::{LevelFilter, Targets};

use super::env::items;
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
    let (mut targets, spans) = parse_all(directives);
    if targets.iter().next().is_none() && spans.iter().all(|span| span.level == LevelFilter::OFF) {
        targets = targets.with_target("", LevelFilter::INFO);
    }
    let filter = SpanFilter::new(targets, spans);
    (filter.max_level != LevelFilter::OFF).then_some(filter)
}

/// Picks the call sites that `directives` match. A bare word is a span's name or a target.
pub(super) fn picker(directives: &str) -> CallsiteFilter {
    let (targets, mut spans) = parse_all(directives);
    let words = items(directives)
        .filter(|it| !it.contains(['=', '[']) && it.parse::<LevelFilter>().is_err());
    spans.extend(words.flat_map(|name| SpanDirective::new("", name, LevelFilter::TRACE)));
    Arc::new(move |metadata| {
        targets.would_enable(metadata.target(), metadata.level())
            || spans.iter().any(|span| span.level != LevelFilter::OFF && span.is_about(metadata))
    })
}

/// The directives that can be read. Each of the others gets a warning.
fn parse_all(directives: &str) -> (Targets, Vec<SpanDirective>) {
    let mut targets = Targets::new();
    let mut spans = Vec::new();
    for item in items(directives) {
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
