//! The `tracing` callbacks: a layer and a subscriber, over one recorder. This is the only code
//! that knows the registry.

mod fields;
mod filter;
mod global_filter;
mod layer;
mod log_bridge;
mod neighbours;
mod span_directive;
mod subscriber;
mod switched;
mod timing;
mod votes;

pub(crate) use filter::SpanFilter;
pub use layer::TimingLayer;
pub(crate) use span_directive::SpanDirective;
pub(crate) use subscriber::TimingSubscriber;
pub(crate) use switched::SwitchedLayer;
