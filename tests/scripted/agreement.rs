//! What it takes for a profile to agree with the model.

use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use tracing_timetree::{Profile, Row};

use crate::model::{Figures, RowFigures};
use crate::program::{Program, Style};
use crate::stage::path;

/// How closely the times of a profile must follow the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Full,
    /// The threads have run for longer than the layer keeps every stretch of their work.
    LongRun,
}

/// Rule 2 of `docs/numbers.md`, and that no row is longer than the profile.
pub fn check_nesting(profile: &Profile) -> TestCaseResult {
    for (index, row) in profile.rows.iter().enumerate() {
        let parent = row.parent.filter(|_| !row.detached);
        let most = parent.map_or(profile.elapsed_ns, |parent| profile.rows[parent].wall_ns);
        prop_assert!(row.wall_ns <= most, "{:?} is longer than its parent", path(profile, index));
        let waits = row.self_blocked_ns.unwrap_or(0) + row.self_queued_ns.unwrap_or(0);
        prop_assert!(
            waits <= row.self_ns,
            "{:?} waits for over its self time",
            path(profile, index)
        );
    }
    Ok(())
}

/// Checks the sums for each call site, which are known even where the tree is not. The profiles
/// are the pieces of one run.
pub fn check_call_sites(program: &Program, profiles: &[Profile]) -> TestCaseResult {
    let totals = program.model.totals_by_name();
    for (name, expected) in &totals {
        let (mut calls, mut enters, mut self_ns, mut cpu) = (0, 0, 0, 0);
        for profile in profiles {
            for (index, row) in profile.rows.iter().enumerate().filter(|row| row.1.name == *name) {
                calls += row.calls;
                enters += row.enters;
                self_ns += row.self_ns;
                let children = profile.rows.iter().filter(|child| child.parent == Some(index));
                within(name, "wall", row.wall_ns, 0, program.model.time_in_name(name))?;
                cpu += cpu_of(row) - children.map(cpu_of).sum::<u64>();
            }
        }
        prop_assert_eq!((calls, enters), (expected.calls, expected.enters), "counts of {}", name);
        let slack = program.unchecked_time;
        within(name, "CPU", cpu, expected.cpu.saturating_sub(slack), expected.cpu + slack)?;
        within(name, "self", self_ns, expected.cpu.saturating_sub(slack), expected.innermost)?;
    }
    Ok(())
}

/// Checks that the profile has exactly the model's rows, and checks the figures of each.
pub fn check_rows(
    program: &Program,
    figures: &Figures,
    profile: &Profile,
    precision: Precision,
) -> TestCaseResult {
    let paths: Vec<_> = (0..profile.rows.len()).map(|index| path(profile, index)).collect();
    let mut sorted: Vec<_> = paths.iter().collect();
    sorted.sort();
    prop_assert_eq!(sorted, figures.rows.keys().collect::<Vec<_>>(), "the rows differ");

    for (row, path) in profile.rows.iter().zip(&paths) {
        let (name, expected) = (path.join("/"), &figures.rows[path]);
        let and_under =
            || figures.rows.iter().filter(|(other, _)| other.starts_with(path)).map(|(_, row)| row);
        prop_assert_eq!(
            (row.calls, row.enters, row.inferred),
            (expected.own.calls, expected.own.enters, expected.inferred),
            "calls, enters and the inferred mark of {}",
            name
        );
        if program.shape.style.is_fork_join() {
            prop_assert!(!row.detached, "{} is detached", name);
        }

        let cpu: u64 = and_under().map(|row| row.own.cpu).sum();
        let slack = program.unchecked_time;
        within(&name, "CPU", cpu_of(row), cpu.saturating_sub(slack), cpu + slack)?;

        let (least, most) = self_time(program, expected, precision);
        within(&name, "self", row.self_ns, least, most)?;
        let selves = and_under().map(|row| self_time(program, row, precision));
        let (least, most) = selves.fold((0, 0), |sum, row| (sum.0 + row.0, sum.1 + row.1));
        within(&name, "user", row.user_ns, least, most)?;

        let (least, most) = wall_time(program, expected, precision);
        let least = least.min(and_under().map(|row| row.own.innermost).sum());
        // The walls of rows that merge add up only as far as their new parent's.
        let parent = row.parent.filter(|_| expected.has_moved);
        let least = parent.map_or(least, |parent| least.min(profile.rows[parent].wall_ns));
        within(&name, "wall", row.wall_ns, least, most)?;
    }
    Ok(())
}

/// The least and the most self time. They are equal for a fork and join at full precision.
fn self_time(program: &Program, row: &RowFigures, precision: Precision) -> (u64, u64) {
    let (innermost, slack) = (row.own.innermost, program.unchecked_time);
    let least = match program.shape.style {
        Style::ForkJoin | Style::Pool => innermost - row.certain_waits,
        _ => innermost.saturating_sub(row.possible_waits + slack),
    };
    match precision {
        Precision::Full => (least, innermost - row.certain_waits.saturating_sub(slack)),
        Precision::LongRun => (least, innermost),
    }
}

/// The bounds of rule 1 in `docs/numbers.md`. Wall is also at least any one thread's time.
fn wall_time(program: &Program, row: &RowFigures, precision: Precision) -> (u64, u64) {
    let shared = row.by_thread.values().sum::<u64>() / program.model.most_threads().max(1);
    let least = row.by_thread.values().copied().fold(shared, u64::max);
    (if precision == Precision::LongRun { least - least / 32 } else { least }, row.union)
}

fn cpu_of(row: &Row) -> u64 {
    row.cpu_ns.expect("the stage has a CPU clock")
}

pub fn within(row: &str, figure: &str, found: u64, least: u64, most: u64) -> TestCaseResult {
    prop_assert!(
        (least..=most).contains(&found),
        "the {} time of {} is {} ns, and should be from {} to {}",
        figure,
        row,
        found,
        least,
        most
    );
    Ok(())
}
