//! The `timetree` command. The library does the arithmetic and the writing.

mod args;
mod diff;
mod files;
mod interrupt;
mod launch;
mod messages;
mod processes;
mod rounds;
mod run;
mod sides;
mod timelines;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use tracing_timetree::{Merger, Report};

use crate::args::{Arguments, Command, MergeArgs, ReportArgs};
use crate::files::{check, load, name, naming, save, unless_cut_short, warn_of_repeats};
use crate::messages::{say, shortened};

const ERROR: u8 = 2;

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| shortened(error).exit());
    let outcome = match arguments.command {
        Command::Run(args) => run::run(&args),
        Command::Report(args) => report(&args),
        Command::Diff(args) => diff::diff(&args),
        Command::Merge(args) => merge(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "timetree", &mut script);
            unless_cut_short(io::stdout().write_all(&script)).map(|()| ExitCode::SUCCESS)
        }
    };
    let status = outcome.unwrap_or_else(|error| {
        say(error);
        ExitCode::from(ERROR)
    });
    interrupt::die_if_due();
    status
}

fn report(args: &ReportArgs) -> io::Result<ExitCode> {
    check(&args.outputs, [&args.file])?;
    let profile = args.part.of(load(&args.file)?).map_err(|error| naming(&args.file, error))?;
    let mut report = Report::new(&profile).with_options(args.options());
    if !args.views.is_empty() {
        report = report.with_views(args.views.iter().copied());
    }
    if args.outputs.is_empty() {
        unless_cut_short(report.print(args.format))?;
    }
    save(&report, &args.outputs)?;
    Ok(ExitCode::SUCCESS)
}

fn merge(args: &MergeArgs) -> io::Result<ExitCode> {
    check(&args.outputs, &args.files)?;
    warn_of_repeats(&args.files);
    let style = ProgressStyle::with_template("Merging {wide_bar} {pos}/{len}, {eta} left");
    let progress = ProgressBar::new(args.files.len() as u64)
        .with_style(style.map_err(io::Error::other)?)
        .with_finish(ProgressFinish::AndClear);
    let mut merger = Merger::default();
    for file in args.files.iter().progress_with(progress) {
        merger.add(&name(file), &load(file)?).map_err(|error| naming(file, error))?;
    }
    save(&Report::new(&merger.finish()), &args.outputs)?;
    Ok(ExitCode::SUCCESS)
}
