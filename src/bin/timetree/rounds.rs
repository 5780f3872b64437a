//! `timetree diff --run`: runs two commands in turns, until the verdict is clear.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracing_timetree::{Diff, Profile};

use crate::args::DiffArgs;
use crate::files::check_folders;
use crate::interrupt::{self, Place};
use crate::launch::{Run, Wishes};
use crate::messages::{quote, say};
use crate::sides::Sides;

const SIDES: [&str; 2] = ["base", "new"];
/// The budget in rounds, which ends a comparison of quick commands before the one in time does.
const MOST_ROUNDS: u64 = 200;
/// The usual budget in time. It never ends a comparison before the rounds that a verdict takes.
const USUAL_BUDGET: Duration = Duration::from_secs(300);
const ROUNDS_FOR_A_VERDICT: u64 = 5;
/// How much of a failed command's output is shown.
const TAIL_BYTES: u64 = 8 << 10;
const TAIL_LINES: usize = 20;

pub fn compare(args: &DiffArgs, commands: [&str; 2]) -> io::Result<Diff> {
    check_folders(&args.outputs)?;
    interrupt::hold_back();
    let template = match args.runs {
        Some(_) => "{msg} {wide_bar} {pos}/{len}, {eta} left",
        None => "{msg}: {pos} rounds in {elapsed}",
    };
    let rounds = args.runs.unwrap_or(MOST_ROUNDS);
    let progress = ProgressBar::new(rounds)
        .with_style(ProgressStyle::with_template(template).map_err(io::Error::other)?)
        .with_finish(ProgressFinish::AndClear);
    // One round has no margin of noise, so the gate would judge its figures as they are.
    let (budget, fewest_rounds) =
        args.budget.map_or((USUAL_BUDGET, ROUNDS_FOR_A_VERDICT), |budget| (budget, 2));
    let start = Instant::now();

    progress.set_message("Warming up");
    run_round(commands, [0, 1], &progress)?;
    progress.set_message("Comparing");
    let mut sides = Sides::new(args);
    let mut latest = None;
    for round in 0..rounds {
        // Each side goes first in every other round, in case that makes a difference.
        let order = if round % 2 == 0 { [1, 0] } else { [0, 1] };
        let Some(runs) = run_round(commands, order, &progress)? else { break };
        for (side, run) in order.into_iter().zip(runs) {
            sides.add(side, run)?;
        }
        progress.inc(1);
        let diff = sides.compare(if args.runs.is_some() { Diff::new } else { Diff::of_rounds })?;
        let diff = latest.insert(diff);
        let is_spent = round + 1 >= fewest_rounds && start.elapsed() >= budget;
        if args.runs.is_none() && (diff.is_clear() || is_spent) {
            break;
        }
    }
    let rounds = progress.position();
    progress.finish_and_clear();

    let diff =
        latest.ok_or_else(|| io::Error::other("stopped before the first round had ended"))?;
    if args.runs.is_none() && !diff.is_clear() && !interrupt::has_happened() {
        let budget = match rounds {
            MOST_ROUNDS => format!("{MOST_ROUNDS} rounds"),
            _ => format!("{} (--budget)", humantime::format_duration(budget)),
        };
        say(format_args!("the budget of {budget} was spent before the verdict was clear"));
    }
    Ok(diff)
}

/// Runs each side once, in this order. It gives nothing if the user has stopped the comparison.
fn run_round(
    commands: [&str; 2],
    order: [usize; 2],
    progress: &ProgressBar,
) -> io::Result<Option<Vec<Profile>>> {
    order.into_iter().map(|side| run_once(SIDES[side], commands[side], progress)).collect()
}

fn run_once(side: &str, line: &str, progress: &ProgressBar) -> io::Result<Option<Profile>> {
    if interrupt::has_happened() {
        return Ok(None);
    }
    let mut output = tempfile::tempfile()?;
    let mut command = in_shell(line);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
    let run = Run::of(&mut command, Wishes::default(), Place::Background)?;
    if interrupt::has_happened() {
        return Ok(None);
    }
    let failure = |cause| io::Error::other(format!("the {side} command `{line}` {cause}"));
    if !run.status.success() {
        progress.finish_and_clear();
        quote(&tail(&mut output)?);
        return Err(failure(format!("failed ({})", run.status)));
    }
    let profile = run.profile()?.map_err(|reason| failure(format!("gave no profile: {reason}")))?;
    // What is left would pass for a faster run.
    run.lack().map_or(Ok(Some(profile)), |lack| Err(failure(format!("was cut short: {lack}"))))
}

#[cfg(unix)]
fn in_shell(line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", line]);
    command
}

#[cfg(windows)]
fn in_shell(line: &str) -> Command {
    let mut command = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(command.arg("/C"), format!("\"{line}\""));
    command
}

/// The last lines of a command's output.
fn tail(output: &mut File) -> io::Result<Vec<String>> {
    output.seek(SeekFrom::Start(output.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    output.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let mut lines: Vec<_> = String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect();
    Ok(lines.split_off(lines.len().saturating_sub(TAIL_LINES)))
}
