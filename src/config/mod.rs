//! Settings, from code and from the environment.

mod builder;
mod directives;
mod env;

pub use builder::Builder;
