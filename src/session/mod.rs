//! When and where the report is written.

mod destination;
mod exit;
mod guard;
mod identity;
mod live;
mod session;
#[cfg(all(unix, feature = "signals"))]
mod signals;

pub(crate) use destination::{Destination, warn};
pub use guard::{Guard, Handle};
pub(crate) use identity::Identity;
pub(crate) use session::{Plan, Session};
