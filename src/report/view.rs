//! The table of views, and a choice of them.

use std::fmt;
use std::str::FromStr;

use super::analysis::Analysis;
use super::document::Document;
use super::findings::waits::overload;
use super::options::Options;
use super::{
    category, critical, findings, latency, layers, list, pipeline, ranks, slowest, threads, tuning,
    why,
};
use crate::base::error::{Error, choose};
use crate::base::sorting::Sorting;
use crate::profile::{Merged, Profile};

/// Makes [`View`] from a table. A line has a variant, and the module that makes its `document` and
/// says whether it `applies` to a profile. The module's name is also the one that users type.
macro_rules! views {
    ($($view:ident $module:ident,)*) => {
        /// One of the views, for choosing what a report shows. It parses from and prints as the
        /// name of its function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum View {
            $(
                #[doc = concat!("See [`", stringify!($module), "`](fn@super::", stringify!($module), ").")]
                $view,
            )*
        }

        impl View {
            /// The name of each view, in the order of the variants.
            pub const NAMES: &[&str] = &[$(stringify!($module),)*];
            const ALL: &[Self] = &[$(Self::$view,)*];

            pub(crate) fn document(self, analysis: &Analysis<'_>, options: &Options) -> Document {
                match self {
                    $(Self::$view => $module::document(analysis, options),)*
                }
            }

            /// Whether it has something to show of the profile.
            fn applies(self, analysis: &Analysis<'_>) -> bool {
                match self {
                    $(Self::$view => $module::applies(analysis),)*
                }
            }
        }
    };
}

// This is the order of a report's views, and of the HTML page's tabs.
views! {
    Pipeline pipeline,
    Critical critical,
    Slowest slowest,
    Tuning tuning,
    Ranks ranks,
    Why why,
    List list,
    Latency latency,
    Threads threads,
    Layers layers,
    Category category,
    Findings findings,
}

impl View {
    /// The views that have something to show. A service's latency comes before all others.
    pub(crate) fn applying(analysis: &Analysis<'_>) -> Vec<Self> {
        let mut views = Self::ALL.to_vec();
        views.retain(|view| view.applies(analysis));
        views.order_by_key(|&view| !(analysis.is_service && view == Self::Latency));
        views
    }

    /// Whether a report has it, where it applies, if no views were chosen.
    fn is_usual(self, analysis: &Analysis<'_>) -> bool {
        match self {
            Self::Pipeline | Self::Slowest | Self::Findings => true,
            Self::Ranks => !analysis.profile.merged.as_ref().is_some_and(Merged::are_unlike),
            Self::Latency => analysis.has_many_requests,
            Self::Why => why::is_usual(analysis.profile),
            _ => false,
        }
    }
}

impl FromStr for View {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let choices: Vec<_> = Self::NAMES.iter().copied().zip(Self::ALL.iter().copied()).collect();
        choose("view", name, &choices)
    }
}

impl fmt::Display for View {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(Self::NAMES[*self as usize])
    }
}

const USUAL_WIDTH: usize = 100;

/// What a report consists of.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    /// With none chosen, it has those that are [usual](View::is_usual) for the profile.
    pub views: Option<Vec<View>>,
    pub options: Options,
}

impl Layout {
    /// The options to write it with as text. The usual views are kept narrow enough to read, even
    /// where nothing limits their width.
    pub(crate) fn text_options(&self, options: &Options) -> Options {
        Options { preferred_width: self.views.is_none().then_some(USUAL_WIDTH), ..options.clone() }
    }

    pub(crate) fn document(&self, profile: &Profile) -> Document {
        let analysis = Analysis::new(profile);
        let views = self.views.clone().unwrap_or_else(|| {
            View::applying(&analysis).into_iter().filter(|view| view.is_usual(&analysis)).collect()
        });
        let mut document = Document::default();
        for view in &views {
            document.gap();
            document.append(match view {
                View::Pipeline if self.views.is_none() => pipeline::usual(&analysis, &self.options),
                View::Why if self.views.is_none() => why::usual(&analysis, &self.options),
                _ => view.document(&analysis, &self.options),
            });
        }
        // The findings say this too, and once is enough.
        if !views.contains(&View::Findings) {
            document.notes(overload(profile));
        }
        document
    }
}
