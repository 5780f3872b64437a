//! `timetree diff`.

use std::io;
use std::process::ExitCode;

use tracing_timetree::{Diff, Format, Report};

use crate::args::DiffArgs;
use crate::files::{check, first_failure, load, naming, save, unless_cut_short, warn_of_repeats};
use crate::rounds;
use crate::sides::Sides;

const REGRESSION: u8 = 1;

pub fn diff(args: &DiffArgs) -> io::Result<ExitCode> {
    for format in check(&args.outputs, args.sides().into_iter().flatten())? {
        if !matches!(format, Format::Text | Format::Markdown | Format::Html) {
            return Err(io::Error::other("the --output of a diff must end in .txt, .md or .html"));
        }
    }
    let diff = match &args.commands[..] {
        [base, new] => rounds::compare(args, [base, new])?,
        _ => of_files(args)?,
    };
    let report = Report::of_diff(&diff).with_options(args.part.options());
    first_failure([unless_cut_short(report.print(args.format)), save(&report, &args.outputs)])?;
    Ok(diff.regressions().next().map_or(ExitCode::SUCCESS, |_| REGRESSION.into()))
}

fn of_files(args: &DiffArgs) -> io::Result<Diff> {
    warn_of_repeats(args.sides().into_iter().flatten());
    let mut sides = Sides::new(args);
    let must_have_spans = [false, args.fail_over.is_some()];
    for (side, files) in args.sides().into_iter().enumerate() {
        for file in files {
            let run = load(file)?;
            // A gate that nothing was measured for must not pass.
            if must_have_spans[side] && run.rows.is_empty() {
                return Err(naming(file, "no spans were timed in this run"));
            }
            sides.add(side, run).map_err(|error| naming(file, error))?;
        }
    }
    sides.compare(Diff::new)
}
