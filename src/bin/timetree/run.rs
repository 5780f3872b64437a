//! `timetree run`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Instant;

use indicatif::HumanDuration;
use tracing_timetree::{Format, Merger, Profile, Report};

use crate::args::RunArgs;
use crate::files::{check, check_folders, first_failure, naming, save, unless_cut_short};
use crate::interrupt::Place;
use crate::launch::{Run, Wishes};
use crate::messages::say;
use crate::{ERROR, interrupt, timelines};

const BAR_WIDTH: u64 = 30;

pub fn run(args: &RunArgs) -> io::Result<ExitCode> {
    let (traces, outputs): (Vec<_>, Vec<_>) =
        args.outputs.iter().cloned().partition(|output| timelines::is_timeline(output));
    check(&outputs, [])?;
    check_folders(&args.outputs)?;

    interrupt::hold_back();
    let (runs, profile) = repeat(args, Wishes { samples: true, timeline: !traces.is_empty() })?;
    let status = runs.last().map(|run| run.status).unwrap_or_default();
    if status.code().is_some() && runs.len() as u64 == args.runs {
        interrupt::note_handled();
    }
    let Some(profile) = profile else { return Ok(exit_code(status)) };

    let timelines: Vec<_> = runs.iter().flat_map(Run::timelines).collect();
    let join = |trace: &PathBuf| timelines::join(&timelines, trace).map_err(|it| naming(trace, it));
    let written = first_failure(traces.iter().map(join).chain([report(args, &profile, &outputs)]));
    Ok(match written.inspect_err(|error| say(error)) {
        Err(_) if status.success() => ERROR.into(),
        _ => exit_code(status),
    })
}

/// Runs the program as often as was asked, or until a run fails or has no profile. Returns the runs,
/// and the sum of their profiles.
fn repeat(args: &RunArgs, wishes: Wishes) -> io::Result<(Vec<Run>, Option<Profile>)> {
    let start = Instant::now();
    let mut runs = Vec::new();
    let mut merger = Merger::default();
    let mut profiles = 0;
    let mut latest = None;
    for number in 1..=args.runs {
        show_progress(number, args.runs, start);
        let mut command = Command::new(&args.command[0]);
        let run = Run::of(command.args(&args.command[1..]), wishes, Place::Foreground)?;
        let profile = run.profile()?.inspect_err(|reason| say(reason)).ok();
        run.lack().filter(|_| profile.is_some()).into_iter().for_each(say);
        let goes_on = profile.is_some() && run.status.success() && !interrupt::has_happened();
        runs.push(run);
        if let Some(profile) = profile {
            merger.add(&format!("run {number}"), latest.insert(profile))?;
            profiles += 1;
        }
        if !goes_on {
            if number < args.runs && profiles > 0 {
                say(format_args!("stopped after run {number} of {}", args.runs));
            }
            break;
        }
    }
    Ok((runs, if profiles > 1 { Some(merger.finish()) } else { latest }))
}

/// The program has the terminal, so a bar that was redrawn in place would erase its output. Each run
/// gets a line instead.
fn show_progress(number: u64, runs: u64, start: Instant) {
    if runs == 1 || !io::stderr().is_terminal() {
        return;
    }
    let done = number - 1;
    let filled = (BAR_WIDTH * done / runs) as usize;
    let bar = "█".repeat(filled) + &"░".repeat(BAR_WIDTH as usize - filled);
    let left = (done > 0).then(|| start.elapsed().mul_f64((runs - done) as f64 / done as f64));
    let left = left.map(|left| format!(", {} left", HumanDuration(left))).unwrap_or_default();
    let _ = writeln!(io::stderr(), "{bar} run {number} of {runs}{left}");
}

fn report(args: &RunArgs, profile: &Profile, outputs: &[PathBuf]) -> io::Result<()> {
    let mut report = Report::new(profile).with_env();
    if !args.views.is_empty() {
        report = report.with_views(args.views.iter().copied());
    }
    first_failure([save(&report, outputs), unless_cut_short(report.eprint(Format::Text))])?;
    if !args.open {
        return Ok(());
    }
    let is_page = |output: &&PathBuf| Format::of_path(output) == Ok(Format::Html);
    let page = match outputs.iter().find(is_page) {
        Some(page) => std::path::absolute(page)?,
        // The browser reads the page after this command has ended, so the file has to stay.
        None => {
            let page = tempfile::Builder::new().prefix("timetree-").suffix(".html").tempfile()?;
            let page = page.into_temp_path().keep()?;
            report.save(&page)?;
            say(format_args!("the page is {}", page.display()));
            page
        }
    };
    opener::open_browser(&page).map_err(|error| naming(&page, format!("cannot open it: {error}")))
}

/// The program's status, as a shell gives it.
fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    // A status on Windows can have 32 bits, and a failure must not be cut down to zero.
    u8::try_from(status.code().unwrap_or(1)).unwrap_or(u8::MAX).into()
}
