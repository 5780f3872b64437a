//! What still holds when a run is too long for the layer to keep every stretch of work.
//!
//! Between two profiles, a thread keeps at most 1,024 stretches of work in rows that several
//! threads run. After that, wall time and the waits that self time leaves out are estimates.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use tracing_timetree::Profile;

use crate::agreement::{Precision, check_nesting, check_rows, within};
use crate::program::{Program, Shape, Style, THREADS, for_programs};
use crate::random_programs::count;
use crate::stage::Stage;

const FILLERS_PER_THREAD: u64 = 1_100;
/// The length of a filler span and of the rest after it. A rest of over 10 µs ends a stretch.
const FILLER_NS: u64 = 20_000;

#[test]
fn counts_and_cpu_time_stay_exact_and_the_other_times_stay_within_their_bounds() {
    for (style, infers) in [(Style::ForkJoin, true), (Style::Nested, true), (Style::Wild, false)] {
        for_programs(
            Shape { threads: 3, style, infers, snapshots: false, is_unlimited: false },
            count() / 16 + 1,
            check,
        );
    }
}

fn check(program: &Program) -> TestCaseResult {
    // With estimated walls, a row may or may not join a top-level row that is larger.
    let Some(figures) = program.model.figures().filter(|figures| !figures.compared_walls) else {
        return Err(TestCaseError::reject("the tree is not settled"));
    };
    let mut stage = program.stage();
    fill(&mut stage, &THREADS[..program.shape.threads]);
    let mut profile = stage.play(&program.script()).take();
    check_nesting(&profile)?;

    let fillers = FILLERS_PER_THREAD * program.shape.threads as u64;
    let time = fillers * FILLER_NS;
    let filler = remove_first_row(&mut profile);
    prop_assert_eq!(
        (&*filler.name, filler.calls, filler.enters, filler.self_ns, filler.cpu_ns),
        ("filler", fillers, fillers, time, Some(0))
    );
    let least = time / program.model.most_threads().max(1);
    within("filler", "wall", filler.wall_ns, least - least / 32, time)?;

    prop_assert_eq!(profile.elapsed_ns, 2 * time + program.model.elapsed());
    let longest = profile.rows.iter().map(|row| row.wall_ns).fold(filler.wall_ns, u64::max);
    let rest = time + program.model.rest();
    within("the run", "Rest", profile.rest_ns, rest, profile.elapsed_ns - longest)?;
    check_rows(program, &figures, &profile, Precision::LongRun)
}

/// Gives each thread in turn more stretches of work than it can keep.
fn fill(stage: &mut Stage, threads: &[&str]) {
    for thread in threads {
        stage.on(thread, |clock| {
            let time = Duration::from_nanos(FILLER_NS);
            for _ in 0..FILLERS_PER_THREAD {
                tracing::info_span!("filler").in_scope(|| clock.advance(time));
                clock.advance(time);
            }
        });
    }
}

/// Takes out the first row, which must have no children.
fn remove_first_row(profile: &mut Profile) -> tracing_timetree::Row {
    profile.rows.iter_mut().flat_map(|row| &mut row.parent).for_each(|parent| *parent -= 1);
    profile.rows.remove(0)
}
