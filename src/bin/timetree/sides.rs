//! The runs of both sides of a diff.

use std::io;

use tracing_timetree::{Diff, Error, Metric, Profile};

use crate::args::DiffArgs;

/// The chosen part of each base run and each new run.
pub struct Sides<'a> {
    args: &'a DiffArgs,
    runs: [Vec<Profile>; 2],
    /// Whether any run has the row to focus on.
    is_found: bool,
}

type NewDiff = fn(&[Profile], &[Profile], Metric) -> Result<Diff, Error>;

impl<'a> Sides<'a> {
    pub fn new(args: &'a DiffArgs) -> Self {
        Self { args, runs: Default::default(), is_found: false }
    }

    /// Adds a run to the base, which is side 0, or to the new side. If it lacks the row to focus on,
    /// it is empty.
    pub fn add(&mut self, side: usize, run: Profile) -> Result<(), Error> {
        let part = self.args.part.if_present_in(run)?;
        self.is_found |= part.is_some();
        self.runs[side].push(part.unwrap_or_default());
        Ok(())
    }

    pub fn compare(&self, new_diff: NewDiff) -> io::Result<Diff> {
        let Self { args, runs: [base, new], is_found } = self;
        if !is_found {
            // This fails with the library's words for a path that no row has.
            args.part
                .of(Profile::default())
                .map_err(|error| io::Error::other(format!("on both sides, {error}")))?;
        }
        // Runs that timed nothing were refused as they came. Any that is empty now only lacks the
        // row to focus on.
        let diff = new_diff(base, new, args.metric)?.with_empty_runs_allowed();
        Ok(args.fail_over.into_iter().fold(diff.with_min_share(args.min_share), Diff::with_limit))
    }
}
