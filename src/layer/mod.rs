//! The `tracing` callbacks. This is the only code that knows the registry.

mod fields;
mod filter;
mod timing;

pub(crate) use filter::{Hidden, SpanFilter};
pub use timing::TimingLayer;
