//! Random programs, checked against the model and against what is always true.

use std::cell::Cell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::TestCaseError;
use tracing_timetree::{Profile, Row};

use crate::agreement::{Precision, check_call_sites, check_nesting, check_rows};
use crate::model::Figures;
use crate::program::{Program, Shape, Style, for_programs};
use crate::stage::path;

const WILD: Shape =
    Shape { threads: 4, style: Style::Wild, infers: false, snapshots: false, is_unlimited: false };
const NESTED: Shape = Shape { style: Style::Nested, infers: true, ..WILD };
const UNLINKED: Shape = Shape { style: Style::Unlinked, ..NESTED };
const FORK_JOIN: Shape = Shape { style: Style::ForkJoin, ..NESTED };

/// The number of programs for each test. `PROGRAMS=10000` looks harder.
pub fn count() -> u64 {
    std::env::var("PROGRAMS").map_or(100, |programs| programs.parse().unwrap())
}

pub fn seeds() -> std::ops::Range<u64> {
    0..count()
}

/// The profile of a program that does anything, on several threads.
pub fn random_profile(seed: u64) -> Profile {
    Program::from_seed(Shape { threads: 3, infers: true, is_unlimited: true, ..WILD }, seed).play()
}

/// Plays a program and checks all that the model knows of it. The model's figures are returned,
/// unless it does not know the tree.
fn check(program: &Program) -> Result<(Profile, Option<Figures>), TestCaseError> {
    let profile = program.play();
    check_whole(program, &profile)?;
    let figures = program.model.figures();
    if let Some(figures) = &figures {
        check_rows(program, figures, &profile, Precision::Full)?;
    }
    Ok((profile, figures))
}

/// The checks that need no knowledge of the tree.
fn check_whole(program: &Program, profile: &Profile) -> Result<(), TestCaseError> {
    let model = &program.model;
    prop_assert_eq!(profile.elapsed_ns, model.elapsed());
    prop_assert_eq!(profile.rest_ns, model.rest(), "the Rest");
    check_nesting(profile)?;
    check_call_sites(program, std::slice::from_ref(profile))
}

/// Something that a test is about, and how to tell that a program had it.
type Case = (&'static str, fn(&Figures) -> bool);

const KNOWN_TREE: Case = ("a tree that the model knows", |_| true);
const WAITS: Case =
    ("a wait for workers", |all| all.rows.values().any(|row| row.certain_waits > 0));
const INFERRED: Case = ("an inferred row", |all| all.rows.values().any(|row| row.inferred));
const MOVED_UP: Case = ("a row that moved up", |all| all.moved > all.joined);
const JOINED: Case = ("a row that joined a larger one", |all| all.joined > 0);
const FOLLOWED: Case = ("a row that followed its thread", |all| all.followed > 0);

/// Checks programs of one shape, and that at least the given percentage of them had each case.
fn check_all(shape: Shape, cases: &[(Case, u64)]) {
    let seen = vec![Cell::new(0); cases.len()];
    for_programs(shape, count(), |program| {
        let (_, figures) = check(program)?;
        for (((_, occurs), _), seen) in cases.iter().zip(&seen) {
            seen.update(|seen| seen + u64::from(figures.as_ref().is_some_and(occurs)));
        }
        Ok(())
    });
    for (((case, _), percent), seen) in cases.iter().zip(seen.iter().map(Cell::get)) {
        println!("{seen} of {} programs had {case}", count());
        // A handful of programs can miss a case by chance.
        assert!(count() < 100 || seen * 100 >= percent * count(), "too few programs had {case}");
    }
}

#[test]
fn in_a_fork_and_join_self_and_cpu_time_are_exact() {
    check_all(FORK_JOIN, &[(KNOWN_TREE, 90), (WAITS, 40), (INFERRED, 50)]);
}

#[test]
fn jobs_of_several_kinds_never_end_up_under_each_other() {
    check_all(Shape { style: Style::Pool, ..FORK_JOIN }, &[(KNOWN_TREE, 70), (INFERRED, 50)]);
}

#[test]
fn they_stay_exact_if_snapshots_are_taken_on_the_way() {
    check_all(Shape { snapshots: true, ..FORK_JOIN }, &[(KNOWN_TREE, 90), (WAITS, 40)]);
}

#[test]
fn inferred_rows_are_placed_and_moved_as_the_manual_says() {
    check_all(UNLINKED, &[(KNOWN_TREE, 80), (INFERRED, 30), (MOVED_UP, 20), (JOINED, 5)]);
}

#[test]
fn so_are_those_of_a_thread_that_has_its_call_sites_to_itself() {
    let shape = Shape { threads: 2, style: Style::Lone, snapshots: true, ..UNLINKED };
    check_all(shape, &[(KNOWN_TREE, 70), (MOVED_UP, 20), (FOLLOWED, 10)]);
}

#[test]
fn they_still_are_among_explicit_parents_and_snapshots() {
    let shape = Shape { snapshots: true, ..NESTED };
    check_all(shape, &[(KNOWN_TREE, 80), (WAITS, 15), (INFERRED, 15), (MOVED_UP, 5)]);
}

#[test]
fn wild_programs_agree_with_the_model() {
    check_all(WILD, &[(KNOWN_TREE, 100), (WAITS, 15)]);
}

#[test]
fn they_still_agree_if_snapshots_are_taken_on_the_way() {
    check_all(Shape { threads: 3, snapshots: true, ..WILD }, &[(KNOWN_TREE, 100), (WAITS, 10)]);
}

/// The manual does not settle the tree here: it does not say where a span that is never entered
/// is inferred to be, nor which entries of a shared span can outlast an inferred parent.
#[test]
fn inference_in_wild_programs_loses_nothing() {
    for_programs(Shape { infers: true, is_unlimited: true, ..WILD }, count(), |program| {
        check_whole(program, &program.play())
    });
}

/// The model cannot tell which thread a worker is guessed to work for, but it can rule parents out.
#[test]
fn a_parent_on_any_thread_has_held_its_children_and_may_have_handed_them_out() {
    let tight = Cell::new(0);
    for_programs(Shape { is_unlimited: true, snapshots: true, ..UNLINKED }, count(), |program| {
        let profile = program.play();
        check_whole(program, &profile)?;
        let mut entries = BTreeMap::<_, u64>::new();
        for (index, row) in profile.rows.iter().enumerate() {
            // Recursion goes back to a row above, which has another parent.
            let Some(parent) = row.parent.filter(|_| !program.model.recurses(&row.name)) else {
                continue;
            };
            *entries.entry((&profile.rows[parent].name, &row.name)).or_default() += row.enters;
            prop_assert!(!row.detached, "{:?} is detached", path(&profile, index));
        }
        for ((parent, child), entries) in entries {
            let most = program.model.most_entries_under(parent, child);
            prop_assert!(entries <= most, "{} has {} entries of {}", parent, entries, child);
            tight.update(|tight| tight + u64::from(entries == most));
        }
        Ok(())
    });
    println!("{} rows had all the entries that they could", tight.get());
    assert!(tight.get() >= count() / 4, "the bounds are too loose to find anything");
}

#[test]
fn on_one_thread_self_time_is_exact_and_user_equals_wall_unless_detached() {
    check_one_thread(WILD);
}

#[test]
fn that_holds_for_functions_that_call_each_other() {
    check_one_thread(UNLINKED);
}

fn check_one_thread(shape: Shape) {
    for_programs(Shape { threads: 1, ..shape }, count(), |program| {
        let (profile, figures) = check(program)?;
        let figures = figures.expect("with no workers there is only one tree");
        let mut holds_detached = vec![false; profile.rows.len()];
        for (index, row) in profile.rows.iter().enumerate().rev() {
            let path = path(&profile, index);
            prop_assert_eq!(row.self_ns, figures.rows[&path].own.innermost, "self of {:?}", path);
            holds_detached[index] |= row.detached;
            prop_assert!(holds_detached[index] || row.user_ns == row.wall_ns, "user of {:?}", path);
            row.parent.inspect(|&parent| holds_detached[parent] |= holds_detached[index]);
        }
        Ok(())
    });
}

#[test]
fn the_pieces_from_take_add_up_to_the_whole() {
    fn sum(profile: &Profile, figure: fn(&Row) -> u64) -> u64 {
        profile.rows.iter().map(figure).sum()
    }
    let totals: [fn(&Profile) -> u64; 5] = [
        |profile| profile.elapsed_ns,
        |profile| profile.rest_ns,
        |profile| sum(profile, |row| row.idle_ns),
        |profile| sum(profile, |row| row.durations.count()),
        |profile| sum(profile, |row| row.cpu_ns.filter(|_| row.parent.is_none()).unwrap_or(0)),
    ];
    for_programs(Shape { threads: 3, snapshots: true, ..WILD }, count(), |program| {
        // Each `snapshot` step of the script stands for a `take()` here.
        let (script, mut stage) = (program.script(), program.stage());
        let pieces: Vec<_> = script.split("snapshot").map(|part| stage.play(part).take()).collect();
        pieces.iter().try_for_each(check_nesting)?;
        check_call_sites(program, &pieces)?;

        let whole = program.stage().play(&script.replace("snapshot", "")).take();
        let summed = totals.map(|total| pieces.iter().map(total).sum::<u64>());
        prop_assert_eq!(summed, totals.map(|total| total(&whole)));
        Ok(())
    });
}
