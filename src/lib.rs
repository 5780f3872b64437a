//! A [`tracing`] layer that shows where the time went: one tree of nested timers, with worker
//! threads under the span that they worked for.
//!
//! ```
//! use rayon::prelude::*;
//! use tracing::instrument;
//!
//! #[instrument(skip_all)]
//! fn compile(functions: &[&str]) {
//!     functions.par_iter().for_each(|function| optimise(function));
//! }
//!
//! #[instrument(skip_all)]
//! fn optimise(function: &str) {}
//!
//! let _guard = tracing_timetree::init(); // Reports on stderr when dropped.
//! compile(&["main", "helper"]);
//! ```
//!
//! # Starting
//!
//! | Function | Use |
//! |---|---|
//! | [`init()`] | Alone: installs itself, and times spans at `info` and above |
//! | [`from_env()`] | Beside other layers, in a shipped program: off unless `TIMETREE` is set |
//! | [`layer()`] | Beside other layers, with a filter of your own |
//! | [`builder()`] | Any of those, with settings in code |
//!
//! Each gives a [`Guard`], which writes the report, and whose [`Handle`] takes a [`Profile`] at
//! any time. The [`report`] module has the views of a profile, and a [`Report`] writes them in
//! any [`Format`]. A [`Diff`] compares profiles, and a [`Merger`] adds them up. With
//! [`Allocator`] as the global allocator, rows have their allocations and memory too.
//!
//! The settings chapter lists the [variables](manual::settings#variables), the
//! [span fields](manual::settings#span-fields) and the [features](manual::settings#features). It also
//! shows how to [time code in a test](manual::settings#in-a-test).
//!
//! The layer does not panic, deadlock or abort the program. A mistake in a setting, or a
//! destination that cannot be written, costs one line on stderr. But the spans that timing enables
//! are real, so [the program can notice them](manual::settings#what-the-program-can-notice).
//!
//! # Manual
//!
//! | To | Read |
//! |---|---|
//! | Start | [Tutorial](manual::tutorial), [Settings](manual::settings) |
//! | Read a report | [Reports](manual::reports), [Numbers](manual::numbers) |
//! | See what a fix would save | [The critical path](manual::critical_path) |
//! | Find out why a row is slow | [Why](manual::why), [Time outside spans](manual::process) |
//! | Time rayon and other threads | [Threads](manual::threads) |
//! | Time a service | [Async](manual::async_code), [Slow calls and the timeline](manual::slow_calls) |
//! | Compare runs, or gate a CI job | [Comparing](manual::comparing) |
//! | Share or export a profile | [Command](manual::command), [Formats](manual::formats), [The profile file](manual::profile) |
//! | Time a GPU, or many processes | [GPU](manual::gpu), [Clusters](manual::clusters) |
//! | Ship it in production | [Limits](manual::limits), [Performance](manual::performance) |
//! | Work on the crate | [Architecture](manual::architecture) |

// On docs.rs, this marks each item that needs a feature.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod adapter;
mod base;
mod collect;
mod config;
mod export;
pub mod gpu;
#[cfg(doc)]
pub mod manual;
mod measure;
mod path;
mod place;
pub mod profile;
mod record;
pub mod report;
mod session;
mod span;
mod tree;

use tracing_core::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::registry::LookupSpan;

pub use crate::adapter::TimingLayer;
pub use crate::base::clock::Clock;
pub use crate::base::error::Error;
pub use crate::config::Builder;
pub use crate::export::{Format, Report};
pub use crate::measure::Allocator;
pub use crate::profile::diff::Diff;
pub use crate::profile::merge::Merger;
pub use crate::profile::metric::Metric;
pub use crate::profile::row::Row;
pub use crate::profile::run::Profile;
pub use crate::session::{Guard, Handle};

/// Installs a global subscriber that times spans at `info` and above, unless `TIMETREE` says
/// otherwise. It needs no registry, and so is the cheapest way to time a span.
///
/// If there is a global subscriber already, this says so on stderr and the guard does nothing.
///
/// It prints no events. If the program logs through `tracing`'s `log` feature, its events still
/// reach its logger.
///
/// ```
/// let _guard = tracing_timetree::init();
/// tracing::info_span!("work").in_scope(|| ());
/// ```
pub fn init() -> Guard {
    builder().init()
}

/// A layer to ship: it times what `TIMETREE` asks for, and is off while that is unset.
///
/// The filter is this layer's alone. Give the other layers theirs with `with_filter` too, since
/// a global filter hides spans from every layer. On a subscriber that has one, such as
/// `fmt().finish()`, this layer times the spans that pass both, and the report says so.
///
/// ```
/// use tracing_subscriber::{EnvFilter, fmt, prelude::*};
///
/// let (timing, _guard) = tracing_timetree::from_env();
/// let logs = fmt::layer().with_filter(EnvFilter::from_default_env());
/// tracing_subscriber::registry().with(timing).with(logs).init();
/// ```
pub fn from_env<S>() -> (impl Layer<S> + Send + Sync + use<S>, Guard)
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    builder().filtered_layer()
}

/// A layer that times every span, to which you add a filter. `TIMETREE` does not apply to it,
/// and the other variables do.
///
/// A filter such as `LevelFilter::DEBUG` enables events too, so the program builds some that
/// nothing prints. Beside logs, prefer [`Builder::filtered_layer`], which enables only spans.
///
/// ```
/// use tracing_subscriber::{filter::LevelFilter, prelude::*};
///
/// let (timing, _guard) = tracing_timetree::layer();
/// tracing_subscriber::registry().with(timing.with_filter(LevelFilter::DEBUG)).init();
/// tracing::debug_span!("work").in_scope(|| ());
/// ```
pub fn layer() -> (TimingLayer, Guard) {
    builder().layer()
}

/// Starts from the default settings. See [`Builder`].
pub fn builder() -> Builder {
    Builder::default()
}
