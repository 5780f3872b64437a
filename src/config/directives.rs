//! Reads filter directives.

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{Directive, LevelFilter};

use super::env::items;
use crate::shutdown::warn;

pub(super) const DEFAULT: &str = "info";

/// The filter for `directives`, or nothing if they switch everything off.
///
/// A bad directive is named and skipped. With no good one the default applies, since whoever
/// set it wanted timing.
pub(super) fn parse(directives: &str) -> Option<EnvFilter> {
    let good = items(directives).filter_map(|item| {
        let directive = without_spaces(item);
        let error = directive.parse::<Directive>().err();
        error
            .inspect(|error| warn(format_args!("ignoring the directive `{item}`: {error}")))
            .is_none()
            .then_some(directive)
    });
    let good: Vec<_> = good.collect();
    let good = if good.is_empty() { DEFAULT.to_owned() } else { good.join(",") };
    let filter = EnvFilter::builder().parse(good).ok()?;
    (filter.max_level_hint() != Some(LevelFilter::OFF)).then_some(filter)
}

/// `my_crate = debug` as `my_crate=debug`.
fn without_spaces(directive: &str) -> String {
    match directive.rsplit_once('=').filter(|_| !directive.ends_with(']')) {
        Some((scope, level)) => format!("{}={}", scope.trim(), level.trim()),
        None => directive.to_owned(),
    }
}
