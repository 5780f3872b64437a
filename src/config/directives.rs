//! Reads filter directives.

use std::sync::Arc;

use tracing_core::Level;
use tracing_subscriber::filter::{Directive, LevelFilter, Targets};
use tracing_subscriber::layer::Filter;
use tracing_subscriber::{EnvFilter, Registry};

use super::env::items;
use crate::adapter::SpanFilter;
use crate::base::warn::warn;
use crate::tree::CallsiteFilter;

pub(super) const DEFAULT: &str = "info";

/// The filter for `directives`, or nothing if they switch everything off.
///
/// A bad directive is named and skipped. With no good one the default applies, since whoever
/// set it wanted timing.
pub(super) fn parse(directives: &str) -> Option<SpanFilter> {
    let mut hidden = Vec::new();
    let mut good = good_ones(directives);
    good.retain(|directive| {
        let Some((target, span)) = span_switched_off(directive) else { return true };
        if span.is_empty() || span.contains('{') {
            warn(format_args!(
                "ignoring the directive `{directive}`: a span can be switched off only by its \
                 name, as in `[name]=off`"
            ));
        } else {
            hidden.push((target.to_owned(), span.to_owned()));
        }
        false
    });
    if good.is_empty() {
        good.push(DEFAULT.to_owned());
    }
    let directives = EnvFilter::builder().parse(good.join(",")).ok()?;
    let (for_spans, for_targets): (Vec<_>, Vec<_>) =
        good.into_iter().partition(|directive| directive.contains('['));
    (directives.max_level_hint() != Some(LevelFilter::OFF)).then(|| SpanFilter {
        directives,
        hidden,
        levels: levels(&for_targets),
        names_spans: !for_spans.is_empty(),
    })
}

/// The target, and what is between the brackets, in `target[span]=off`.
fn span_switched_off(directive: &str) -> Option<(&str, &str)> {
    let (scope, level) = directive.rsplit_once("]=")?;
    scope.split_once('[').filter(|_| matches!(level.parse(), Ok(LevelFilter::OFF)))
}

/// The level that these directives give to each target. The empty target stands for all others.
fn levels(directives: &[String]) -> Vec<(String, Level)> {
    let targets = directives.iter().filter_map(|directive| directive.parse::<Targets>().ok());
    let targets = targets.fold(Targets::new(), |all, one| match one.default_level() {
        Some(level) => all.with_target("", level),
        None => all.with_targets(one),
    });
    targets.into_iter().filter_map(|(target, level)| Some((target, level.into_level()?))).collect()
}

/// Picks the call sites that `directives` match. A bare word is a span's name or a target.
pub(super) fn picker(directives: &str) -> Option<CallsiteFilter> {
    let good = good_ones(directives);
    let names = good
        .iter()
        .filter(|word| !word.contains(['=', '[']) && word.parse::<LevelFilter>().is_err());
    let all: Vec<_> = names.map(|name| format!("[{name}]")).chain(good.iter().cloned()).collect();
    let filter = EnvFilter::builder().parse(all.join(",")).ok()?;
    Some(Arc::new(move |metadata| {
        Filter::<Registry>::callsite_enabled(&filter, metadata).is_always()
    }))
}

/// Names and skips the directives that cannot be read.
fn good_ones(directives: &str) -> Vec<String> {
    let check = |item: &str| {
        let directive = without_spaces(item);
        let error = directive.parse::<Directive>().err();
        error
            .inspect(|error| warn(format_args!("ignoring the directive `{item}`: {error}")))
            .is_none()
            .then_some(directive)
    };
    items(directives).filter_map(check).collect()
}

/// `my_crate = debug` as `my_crate=debug`.
fn without_spaces(directive: &str) -> String {
    match directive.rsplit_once('=').filter(|_| !directive.ends_with(']')) {
        Some((scope, level)) => format!("{}={}", scope.trim(), level.trim()),
        None => directive.to_owned(),
    }
}
