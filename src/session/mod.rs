//! When and where the report is written.

mod background;
mod destination;
mod exit;
mod guard;
mod lifecycle;
pub(crate) mod log_feature;
mod missing;
mod outputs;
#[cfg(all(unix, feature = "signals"))]
mod signals;
mod ticker;

pub(crate) use destination::Destination;
pub use guard::{Guard, Handle};
pub(crate) use lifecycle::{Plan, Session};
pub(crate) use missing::Wanted;
pub(crate) use outputs::Outputs;
