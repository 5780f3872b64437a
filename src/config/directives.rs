//! Reads filter directives.

use std::sync::Arc;

use tracing_subscriber::filter::{Directive, LevelFilter};
use tracing_subscriber::layer::Filter;
use tracing_subscriber::{EnvFilter, Registry};

use super::env::items;
use crate::base::warn::warn;
use crate::layer::{Hidden, SpanFilter};
use crate::tree::CallsiteFilter;

pub(super) const DEFAULT: &str = "info";

/// The filter for `directives`, or nothing if they switch everything off.
///
/// A bad directive is named and skipped. With no good one the default applies, since whoever
/// set it wanted timing.
pub(super) fn parse(directives: &str) -> Option<SpanFilter> {
    let mut hidden = Hidden::default();
    let mut good = good_ones(directives);
    good.retain(|directive| {
        span_switched_off(directive).map(|(target, name)| hidden.add(target, name)).is_none()
    });
    let good = if good.is_empty() { DEFAULT.to_owned() } else { good.join(",") };
    let directives = EnvFilter::builder().parse(good).ok()?;
    (directives.max_level_hint() != Some(LevelFilter::OFF))
        .then_some(SpanFilter { directives, hidden })
}

/// The target and name in `target[name]=off`.
fn span_switched_off(directive: &str) -> Option<(&str, &str)> {
    let (scope, level) = directive.rsplit_once("]=")?;
    scope
        .split_once('[')
        .filter(|(_, name)| level.eq_ignore_ascii_case("off") && !name.contains('{'))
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
