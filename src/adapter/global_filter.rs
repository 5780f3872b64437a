//! Finds out whether a global filter hides spans that should be timed.

use tracing_core::field::FieldSet;
use tracing_core::{Dispatch, Kind, Metadata};
use tracing_subscriber::filter::Targets;

use super::votes::{QUESTION, clear_answers};

/// Whether the subscriber refuses spans of any of these targets and levels. A per-layer filter
/// cannot make it do that.
pub(super) fn hides_any(dispatch: &Dispatch, targets: &Targets) -> bool {
    let hides = targets.iter().any(|(target, level)| {
        let Some(level) = level.into_level() else { return false };
        let fields = FieldSet::new(&[], QUESTION.callsite());
        !dispatch.enabled(&Metadata::new("", target, level, None, None, None, fields, Kind::SPAN))
    });
    clear_answers();
    hides
}
