//! Explains why a report lacks spans that the user asked for.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use tracing::level_filters::STATIC_MAX_LEVEL;
use tracing_core::{Interest, Level, LevelFilter, Metadata};

use super::runner::Runner;
use crate::base::warn::warn;
use crate::record::Recorder;

const GLOBAL_FILTER: &str = "a global filter hides them (`fmt()` has one, and so does a registry \
    with `.with(filter)`: use `registry().with(timing).with(fmt::layer().with_filter(filter))`)";

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];

/// The spans that a layer's own filter asks for.
pub(crate) struct Wanted {
    /// As the user wrote them.
    pub directives: String,
    /// The most verbose level that they give to a whole target.
    pub level: LevelFilter,
}

/// What the layer has learnt of the reasons why spans may not reach it.
#[derive(Default)]
pub(crate) struct Missing {
    is_attached: AtomicBool,
    is_dropped: AtomicBool,
    has_global_filter: AtomicBool,
    /// A bit for each of the [`LEVELS`] that has had a span which the directives leave out.
    levels_left_out: AtomicU8,
}

impl Missing {
    /// Notes that the layer has been added to a subscriber.
    pub(crate) fn note_attached(&self) {
        self.is_attached.store(true, Relaxed);
    }

    /// Notes that the layer is gone, so that the process's level no longer says anything of it.
    pub(crate) fn note_dropped(&self) {
        self.is_dropped.store(true, Relaxed);
    }

    /// Notes that a global filter refuses some of the spans that are wanted.
    pub(crate) fn note_global_filter(&self) {
        self.has_global_filter.store(true, Relaxed);
    }

    /// Notes what the layer's own filter makes of a call site, and passes that on.
    pub(crate) fn note_interest(&self, metadata: &Metadata<'_>, interest: Interest) -> Interest {
        let level = LEVELS.iter().position(|level| level == metadata.level());
        if let Some(level) = level.filter(|_| metadata.is_span() && interest.is_never()) {
            self.levels_left_out.fetch_or(1 << level, Relaxed);
        }
        interest
    }

    /// Says what is missing from the report, if anything is.
    pub(super) fn explain(
        &self,
        recorder: &Recorder,
        wanted: Option<&Wanted>,
        runner: Option<&Runner>,
    ) {
        let shared = recorder.shared();
        let cause = wanted.and_then(|wanted| self.known_cause(wanted));
        if shared.rows().is_empty() {
            let cause = match cause {
                _ if !self.is_attached.load(Relaxed) => {
                    "the layer was never added to a subscriber".to_owned()
                }
                Some(cause) => cause,
                None => {
                    runner.and(self.level_to_try(wanted)).unwrap_or_else(|| likely_causes(wanted))
                }
            };
            return match runner {
                Some(runner) => runner.explain(&cause),
                None => warn(format_args!("no spans were timed: {cause}")),
            };
        }
        if let Some((Wanted { directives, .. }, cause)) = wanted.zip(cause) {
            warn(format_args!("some spans that match `{directives}` cannot be timed: {cause}"));
        }
        if let Some((span, field)) = shared.sites.splits.first_late.get() {
            warn(format_args!(
                "some calls of `{span}` were not split by `{field}`, since it was recorded too \
                 late: record it before the span's first child or `.await`"
            ));
        }
        if let Some((span, field)) = shared.sites.count_names.first_refused.get() {
            warn(format_args!(
                "some values of `{field}` in `{span}` were not counted: use a number that is not negative"
            ));
        }
        if shared.detail.calls.as_ref().is_some_and(|calls| !calls.has_any()) {
            warn(
                "no slowest calls were kept: no timed span matches TIMETREE_SLOWEST, which takes \
                 span names and perhaps a number, as in `request,10`",
            );
        }
        for field in shared.sites.splits.unmatched() {
            warn(format_args!("nothing was split by `{field}`: no timed span has that field"));
        }
    }

    /// Names the level that would time every span that is known to have been left out.
    fn level_to_try(&self, wanted: Option<&Wanted>) -> Option<String> {
        let level = LEVELS[self.levels_left_out.load(Relaxed).checked_ilog2()? as usize];
        let level = LevelFilter::from_level(level);
        Some(format!(
            "none match `{}`, but there are some at the level `{level}`: try TIMETREE={level}",
            wanted?.directives
        ))
    }

    fn known_cause(&self, wanted: &Wanted) -> Option<String> {
        let level = LevelFilter::current();
        if wanted.level > STATIC_MAX_LEVEL {
            Some(compiled_out())
        } else if self.has_global_filter.load(Relaxed) {
            Some(GLOBAL_FILTER.to_owned())
        } else if wanted.level > level && !self.is_dropped.load(Relaxed) {
            Some(format!(
                "another layer limits the whole subscriber to `{level}` (in place of \
                 `timing.and_then(logs)`, use `.with(timing).with(logs)`)"
            ))
        } else {
            None
        }
    }
}

fn likely_causes(wanted: Option<&Wanted>) -> String {
    let filter = match wanted {
        Some(Wanted { directives, level: LevelFilter::TRACE }) => {
            format!("none match `{directives}`")
        }
        Some(Wanted { directives, .. }) => {
            format!("none match `{directives}` (try TIMETREE=trace)")
        }
        None => "the layer's filter matches none".to_owned(),
    };
    match STATIC_MAX_LEVEL {
        LevelFilter::TRACE => format!("either {filter}, or {GLOBAL_FILTER}"),
        _ => format!("either {filter}, or {}, or {GLOBAL_FILTER}", compiled_out()),
    }
}

fn compiled_out() -> String {
    format!(
        "tracing's feature `max_level_{STATIC_MAX_LEVEL}` or `release_max_level_{STATIC_MAX_LEVEL}` \
         compiled them out (`cargo tree -e features -i tracing` shows which crate sets it)"
    )
}
