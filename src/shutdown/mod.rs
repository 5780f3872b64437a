//! When and where the report is written.

mod destination;
mod exit;
mod guard;
mod session;

pub(crate) use destination::{Destination, warn};
pub use guard::{Guard, Handle};
pub(crate) use session::{Plan, Session};
