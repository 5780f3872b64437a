//! Settings, from code and from the environment.

mod builder;
mod choices;
mod directives;
mod env;

pub use builder::Builder;
