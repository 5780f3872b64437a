//! When and where the report is written.

mod background;
mod claim;
mod destination;
mod exit;
mod guard;
mod lifecycle;
mod missing;
mod outputs;
mod runner;
#[cfg(all(unix, feature = "signals"))]
mod signals;
mod slow_calls;
mod ticker;

pub(crate) use destination::Destination;
pub use guard::{Guard, Handle};
pub(crate) use lifecycle::{Plan, Session};
pub(crate) use missing::Wanted;
pub(crate) use outputs::Outputs;
pub(crate) use runner::Runner;
