//! The `tracing` callbacks: a layer and a subscriber, over one recorder. This is the only code
//! that knows the registry.

mod fields;
mod filter;
mod global_filter;
mod layer;
mod neighbours;
mod short_cuts;
mod subscriber;
mod switched;
mod timing;
mod votes;

pub(crate) use filter::SpanFilter;
pub use layer::TimingLayer;
pub(crate) use subscriber::subscriber;
pub(crate) use switched::SwitchedLayer;
