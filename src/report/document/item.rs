//! A name with a few lines about it, for what does not fit into columns.

use super::table::Name;

/// All of its text may be the user's, so backticks in it mean nothing.
pub(crate) struct Item {
    /// The row of the tree that it is about.
    #[cfg_attr(not(feature = "html"), expect(dead_code, reason = "only the HTML page has links"))]
    pub row: Option<usize>,
    pub name: Name,
    /// A short note beside the name, such as where the span is written.
    pub aside: String,
    pub details: Vec<Detail>,
}

/// One line under an item's name.
pub(crate) enum Detail {
    Fact(String),
    /// A sampled function.
    Function {
        name: String,
        /// How many of the lines above it are its callers.
        depth: usize,
        /// As `file:line`.
        place: Option<String>,
        samples: u64,
        /// Its percentage of the samples, if there are enough of them to say.
        share: Option<f64>,
    },
}

impl Detail {
    /// The detail as one line of text.
    pub(crate) fn text(&self) -> String {
        match self {
            Self::Fact(fact) => fact.clone(),
            Self::Function { name, depth, place, samples, share } => {
                let name = "  ".repeat(*depth) + name;
                let amount = match share {
                    Some(share) => format!("{share:3.0}%"),
                    None => format!("{samples:4}"),
                };
                match place {
                    Some(place) => format!("{amount} {name}  {place}"),
                    None => format!("{amount} {name}"),
                }
            }
        }
    }
}
