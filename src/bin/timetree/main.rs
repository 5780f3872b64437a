//! The `timetree` command. The library does the arithmetic and the writing.

mod args;
mod messages;
mod values;

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use tracing_timetree::{Diff, Format, Merger, Profile, Report};

use crate::args::{Arguments, Command, DiffArgs, MergeArgs, ReportArgs};
use crate::messages::{say, shortened};

const REGRESSION: u8 = 1;
const ERROR: u8 = 2;

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| shortened(error).exit());
    let outcome = match arguments.command {
        Command::Report(args) => report(&args),
        Command::Diff(args) => diff(&args),
        Command::Merge(args) => merge(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "timetree", &mut script);
            unless_cut_short(io::stdout().write_all(&script)).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        say(error);
        ExitCode::from(ERROR)
    })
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

fn diff(args: &DiffArgs) -> io::Result<ExitCode> {
    for format in check(&args.outputs, args.sides().into_iter().flatten())? {
        if !matches!(format, Format::Text | Format::Markdown | Format::Html) {
            return Err(io::Error::other("the --output of a diff must end in .txt, .md or .html"));
        }
    }
    warn_of_repeats(args.sides().into_iter().flatten());
    let [base, new] = load_sides(args)?;
    // Runs that timed nothing were refused as they were loaded. Any that is empty now only lacks
    // the row to focus on.
    let diff = Diff::new(&base, &new, args.metric)?
        .with_empty_runs_allowed()
        .with_min_share(args.min_share);
    let diff = args.fail_over.into_iter().fold(diff, Diff::with_limit);

    let report = Report::of_diff(&diff).with_options(args.part.options());
    unless_cut_short(report.print(args.format))?;
    save(&report, &args.outputs)?;
    Ok(diff.regressions().next().map_or(ExitCode::SUCCESS, |_| REGRESSION.into()))
}

/// The chosen part of each base run and each new run. A run that lacks the row to focus on is
/// empty, but some run must have it.
fn load_sides(args: &DiffArgs) -> io::Result<[Vec<Profile>; 2]> {
    let (mut sides, mut is_found) = ([Vec::new(), Vec::new()], false);
    let must_have_spans = [false, args.fail_over.is_some()];
    for ((runs, files), must_have_spans) in sides.iter_mut().zip(args.sides()).zip(must_have_spans)
    {
        for file in files {
            let run = load(file)?;
            // A gate that nothing was measured for must not pass.
            if must_have_spans && run.rows.is_empty() {
                return Err(naming(file, "no spans were timed in this run"));
            }
            let part = args.part.if_present_in(run).map_err(|error| naming(file, error))?;
            is_found |= part.is_some();
            runs.push(part.unwrap_or_default());
        }
    }
    if !is_found {
        // This fails with the library's words for a path that no row has.
        args.part
            .of(Profile::default())
            .map_err(|error| io::Error::other(format!("on both sides, {error}")))?;
    }
    Ok(sides)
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

/// The format of each output. An output that is also an input is refused: the profile would be
/// lost, or a second `merge *.json` would count everything twice.
fn check<'a>(
    outputs: &[PathBuf],
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> io::Result<Vec<Format>> {
    let existing: Vec<_> = outputs.iter().flat_map(fs::canonicalize).collect();
    let is_output =
        |input: &&PathBuf| fs::canonicalize(input).is_ok_and(|input| existing.contains(&input));
    if let Some(input) = inputs.into_iter().find(is_output) {
        return Err(naming(input, "this is both an input and an output: write to another file"));
    }
    Ok(outputs.iter().map(Format::of_path).collect::<Result<_, _>>()?)
}

/// Warns once of each file that is given more than once, by any path. Its copies would pass for
/// runs that agree exactly.
fn warn_of_repeats<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) {
    let mut counts = HashMap::<_, usize>::new();
    for input in inputs {
        let Ok(file) = fs::canonicalize(input) else { continue };
        let count = counts.entry(file).or_default();
        *count += 1;
        if *count == 2 {
            say(format_args!(
                "warning: {} is given more than once, and counts as another run each time",
                name(input)
            ));
        }
    }
}

fn save(report: &Report<'_>, outputs: &[PathBuf]) -> io::Result<()> {
    outputs.iter().try_for_each(|output| report.save(output))
}

fn load(file: &Path) -> io::Result<Profile> {
    if file.as_os_str() != "-" {
        return Profile::load(file);
    }
    Profile::read_json(io::stdin().lock()).map_err(|error| naming(file, error))
}

fn name(file: &Path) -> String {
    if file.as_os_str() == "-" { "standard input".to_owned() } else { file.display().to_string() }
}

fn naming(file: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {cause}", name(file)))
}

/// A reader that has seen enough, such as `head`, is no error.
fn unless_cut_short(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}
