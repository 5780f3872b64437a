//! The `timetree` command. The library does the arithmetic and the writing.

mod args;
mod values;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use tracing_timetree::{Diff, Format, Merger, Profile, Report};

use crate::args::{Arguments, Command, DiffArgs, MergeArgs, Part, ReportArgs};

const REGRESSION: u8 = 1;
const ERROR: u8 = 2;

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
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
        // The message may quote a file or a row, whose name must not drive the terminal.
        let escape =
            |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
        let message: String = error.to_string().chars().map(escape).collect();
        let _ = writeln!(io::stderr(), "timetree: {message}");
        ExitCode::from(ERROR)
    })
}

fn report(args: &ReportArgs) -> io::Result<ExitCode> {
    check(&args.outputs, [&args.file])?;
    let profile = load_part(&args.file, &args.part)?;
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
    let [base, new] = args.sides().map(|files| {
        files.iter().map(|file| load_part(file, &args.part)).collect::<io::Result<Vec<_>>>()
    });
    let (base, new) = (base?, new?);
    // A gate that nothing was measured for must not pass.
    if args.fail_over.is_some()
        && base.iter().any(|run| !run.rows.is_empty())
        && let Some(empty) = new.iter().position(|run| run.rows.is_empty())
    {
        return Err(naming(&args.sides()[1][empty], "no spans were timed in this run"));
    }
    let diff = Diff::new(&base, &new, args.metric)?.with_min_share(args.min_share);
    let diff = args.fail_over.into_iter().fold(diff, Diff::with_limit);

    let report = Report::of_diff(&diff).with_options(args.part.options());
    unless_cut_short(report.print(args.format))?;
    save(&report, &args.outputs)?;
    Ok(diff.regressions().next().map_or(ExitCode::SUCCESS, |_| REGRESSION.into()))
}

fn merge(args: &MergeArgs) -> io::Result<ExitCode> {
    check(&args.outputs, &args.files)?;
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

fn save(report: &Report<'_>, outputs: &[PathBuf]) -> io::Result<()> {
    outputs.iter().try_for_each(|output| report.save(output))
}

fn load(file: &Path) -> io::Result<Profile> {
    if file.as_os_str() != "-" {
        return Profile::load(file);
    }
    Profile::read_json(io::stdin().lock()).map_err(|error| naming(file, error))
}

fn load_part(file: &Path, part: &Part) -> io::Result<Profile> {
    part.of(load(file)?).map_err(|error| naming(file, error))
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
