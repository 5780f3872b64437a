//! The runs of both sides of a diff.

use std::io;

use tracing_timetree::{Diff, Error, Metric, Profile};

use crate::args::DiffArgs;

/// The chosen part of each base run and each new run.
pub struct Sides<'a> {
    args: &'a DiffArgs,
    runs: [Vec<Profile>; 2],
    /// The whole path of the row to focus on, once a run has had it.
    found: Option<String>,
}

type NewDiff = fn(&[Profile], &[Profile], Metric) -> Result<Diff, Error>;

impl<'a> Sides<'a> {
    pub fn new(args: &'a DiffArgs) -> Self {
        Self { args, runs: Default::default(), found: None }
    }

    /// Adds a run to the base, which is side 0, or to the new side. If it lacks the row to focus on,
    /// it is empty.
    pub fn add(&mut self, side: usize, run: Profile) -> Result<(), Error> {
        let part = match &self.args.part.focus {
            Some(path) => self.focus(&run, path)?,
            None => Some(run),
        };
        self.runs[side].push(part.map(|part| self.args.part.to_depth(part)).unwrap_or_default());
        Ok(())
    }

    /// Takes the same row as in the earlier runs. Only if that is gone does it look for `path` again.
    fn focus(&mut self, run: &Profile, path: &str) -> Result<Option<Profile>, Error> {
        if self.found.is_none() {
            self.found = run.whole_path(path)?;
        }
        let same = self.found.as_ref().map(|found| run.focus_if_present(found)).transpose()?;
        same.flatten().map_or_else(|| run.focus_if_present(path), |part| Ok(Some(part)))
    }

    pub fn compare(&self, new_diff: NewDiff) -> io::Result<Diff> {
        let Self { args, runs: [base, new], found } = self;
        if found.is_none() {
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
