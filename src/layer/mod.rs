//! The `tracing` callbacks. This is the only code that knows the registry.

mod fields;
mod filter;
mod global_filter;
mod neighbours;
mod switched;
mod timing;
mod votes;

pub(crate) use filter::SpanFilter;
pub(crate) use switched::SwitchedLayer;
pub use timing::TimingLayer;
