//! The manual, with one page for each chapter.
//!
//! The [front page](crate#manual) says which chapter to read for what. This module holds only
//! documentation, and is absent from a normal build.

/// Makes a module of each file in `docs/`.
///
/// A chapter ends by defining its links, as paths to other Markdown files. `rustdoc-links.txt`
/// defines the same links as paths to these modules. It is included first, since the first
/// definition wins. `tests/manual.rs` writes both sets of definitions.
macro_rules! chapters {
    ($($module:ident: $file:literal,)*) => {$(
        // Doc tests do without the links, so that they report the chapter's own name and lines.
        #[cfg_attr(not(doctest), doc = include_str!("../docs/rustdoc-links.txt"), doc = "")]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $module {}
    )*};
}

chapters! {
    architecture: "architecture.md",
    async_code: "async.md",
    clusters: "clusters.md",
    command: "command.md",
    comparing: "comparing.md",
    critical_path: "critical-path.md",
    formats: "formats.md",
    gpu: "gpu.md",
    limits: "limits.md",
    numbers: "numbers.md",
    performance: "performance.md",
    process: "process.md",
    profile: "profile.md",
    reports: "reports.md",
    settings: "settings.md",
    slow_calls: "slow-calls.md",
    threads: "threads.md",
    tutorial: "tutorial.md",
    why: "why.md",
}

/// A file of `examples/`, as a block of code under its path.
#[cfg(not(doctest))]
macro_rules! listing {
    ($file:literal) => {
        concat!(
            "`examples/",
            $file,
            "`:\n\n````no_run\n",
            include_str!(concat!("../examples/", $file)),
            "````"
        )
    };
}

// Cargo builds these as examples, so they are not doc tests.
#[cfg(not(doctest))]
#[doc = "# The examples that the manual refers to"]
#[doc = "## visits"]
#[doc = listing!("visits.rs")]
#[doc = "## indexer"]
#[doc = listing!("indexer.rs")]
#[doc = "## server"]
#[doc = listing!("server/main.rs")]
#[doc = listing!("server/service.rs")]
#[doc = listing!("server/load.rs")]
#[doc = "## wgpu"]
#[doc = "`examples/wgpu` is a crate of its own, so it is in the repository but not in the package."]
#[doc = "All of its timing is in `examples/wgpu/src/pass_timer.rs`."]
pub mod examples {}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
