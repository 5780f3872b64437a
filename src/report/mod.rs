//! Views: functions from a [`Profile`](crate::Profile) to a writer.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//! use tracing_timetree::report::{self, Options, Sort};
//!
//! let (timing, guard) = tracing_timetree::layer();
//! let _scope = tracing_subscriber::registry().with(timing).set_default();
//! tracing::info_span!("parse").in_scope(|| ());
//!
//! let profile = guard.handle().take();
//! let options = Options::default().with_sort(Sort::SelfTime);
//! report::list(&profile, &options, std::io::stdout())?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod analysis;
mod callers;
mod category;
mod comparison;
mod critical;
mod critical_path;
mod device_notes;
mod diff;
mod display;
mod document;
mod findings;
#[cfg(feature = "html")]
pub(crate) mod grid;
mod latency;
mod layers;
mod list;
mod memory;
mod metric;
mod named_tree;
mod notes;
#[cfg(all(unix, feature = "signals"))]
mod open;
mod options;
mod origins;
mod outline;
pub(crate) mod outside;
mod per_call;
mod pipeline;
mod ranks;
pub(crate) mod render;
mod self_time;
pub(crate) mod slow_call;
mod slowest;
mod sort;
pub(crate) mod text;
mod threads;
mod throughput;
mod tokio_tasks;
mod tuning;
mod view;
mod waits;
mod why;
mod workload;

#[cfg(feature = "html")]
pub(crate) use analysis::Analysis;
pub use category::category;
pub use critical::critical;
pub(crate) use diff::DiffView;
pub(crate) use document::Document;
pub use findings::findings;
pub use latency::latency;
pub use layers::layers;
pub use list::list;
pub use metric::{MetricEntry, MetricTable, MetricTables};
pub(crate) use notes::dropped_slices;
#[cfg(all(unix, feature = "signals"))]
pub(crate) use open::open_spans;
pub use options::{Options, Order};
pub(crate) use origins::Origins;
pub use pipeline::pipeline;
pub use ranks::ranks;
pub use slowest::slowest;
pub use sort::Sort;
pub use threads::threads;
pub use tuning::tuning;
pub(crate) use view::Layout;
pub use view::View;
pub use why::why;
