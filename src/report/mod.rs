//! Views: functions from a [`Profile`] to a writer.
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

mod branches;
mod category;
mod findings;
mod latency;
mod layers;
mod list;
mod metric;
mod names;
mod notes;
#[cfg(all(unix, feature = "signals"))]
mod open;
mod options;
mod pipeline;
mod table;
pub(crate) mod text;
mod threads;
mod tuning;

use std::fmt;
use std::io::{self, Write};

pub use category::category;
pub use findings::findings;
pub use latency::latency;
pub use layers::layers;
pub use list::list;
pub use metric::{MetricEntry, MetricTable, MetricTables};
#[cfg(all(unix, feature = "signals"))]
pub(crate) use open::{OpenSpan, open_spans};
pub use options::{Options, Order, Sort};
pub use pipeline::pipeline;
pub use threads::threads;
pub use tuning::tuning;

use crate::Profile;

/// One of the views, for choosing what the final report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// See [`pipeline()`].
    Pipeline,
    /// See [`list()`].
    List,
    /// See [`category()`].
    Category,
    /// See [`threads()`].
    Threads,
    /// See [`layers()`].
    Layers,
    /// See [`tuning()`].
    Tuning,
    /// See [`latency()`].
    Latency,
    /// See [`findings()`].
    Findings,
}

impl View {
    pub(crate) const NAMES: [(&str, Self); 8] = [
        ("pipeline", Self::Pipeline),
        ("list", Self::List),
        ("category", Self::Category),
        ("threads", Self::Threads),
        ("layers", Self::Layers),
        ("tuning", Self::Tuning),
        ("latency", Self::Latency),
        ("findings", Self::Findings),
    ];

    fn write(self, profile: &Profile, options: &Options, out: impl Write) -> io::Result<()> {
        match self {
            Self::Pipeline => pipeline(profile, options, out),
            Self::List => list(profile, options, out),
            Self::Category => category(profile, options, out),
            Self::Threads => threads(profile, options, out),
            Self::Layers => layers(profile, options, out),
            Self::Tuning => tuning(profile, options, out),
            Self::Latency => latency(profile, options, out),
            Self::Findings => findings(profile, options, out),
        }
    }
}

/// What a report consists of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// With none chosen, it is the pipeline, and the findings if there are any.
    pub views: Option<Vec<View>>,
    pub options: Options,
}

impl Layout {
    /// Writes the views, with an empty line between them. `options` are this layout's, as
    /// adapted to the destination.
    pub(crate) fn write(
        &self,
        profile: &Profile,
        options: &Options,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let views = match &self.views {
            Some(views) => &views[..],
            None if findings::has_findings(profile) => &[View::Pipeline, View::Findings],
            None => &[View::Pipeline],
        };
        for (index, view) in views.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            view.write(profile, options, &mut *out)?;
        }
        Ok(())
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        pipeline(self, &Options::default(), &mut text).map_err(|_| fmt::Error)?;
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}
