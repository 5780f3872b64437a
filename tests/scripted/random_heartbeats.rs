//! Two phases hand jobs to a pool, while another thread's heartbeat begins and ends at random.
//!
//! On a busy machine a beat can be held up for any time. A job or a phase that begins meanwhile
//! guesses the beat as its parent, and the profile has to put that right.

use proptest::prelude::*;

use crate::clock::ManualClock;
use crate::program::config;
use crate::random_programs::count;
use crate::stage::{path, play_on};

const WORKERS: [&str; 3] = ["x", "y", "z"];
const ROUNDS: usize = 4;

/// The steps of thread `t` and its pool, with no heartbeat. The workers' jobs are staggered.
fn phases() -> Vec<String> {
    let mut steps = Vec::new();
    for phase in ["a", "b"] {
        steps.push(format!("+0.1; t enter {phase}"));
        for round in 0..=ROUNDS {
            for worker in WORKERS {
                if let Some(last) = round.checked_sub(1) {
                    steps.push(format!("+3; {worker} exit job#{phase}{worker}{last}"));
                    steps.push(format!("{worker} waits"));
                }
                if round < ROUNDS {
                    steps.push(format!("{worker} computes"));
                    steps.push(format!("+0.01; {worker} enter job#{phase}{worker}{round}"));
                }
            }
        }
        steps.push(format!("+0.1; t exit {phase}"));
    }
    steps
}

/// The heartbeat begins or ends before each step whose index is in `changes`.
fn script(changes: &[usize]) -> String {
    let mut script = String::from("h queues; h run tick#first 0.01; ");
    let beat = |change: usize| {
        let event = if change.is_multiple_of(2) { "enter" } else { "exit" };
        format!("+0.01; h {event} tick#{}; ", change / 2)
    };
    for (index, step) in phases().iter().enumerate() {
        let here = changes.iter().enumerate().filter(|(_, before)| **before == index);
        script.extend(here.map(|(change, _)| beat(change)));
        script += &format!("{step}; ");
    }
    script
}

/// Where each beat begins and ends. Most are over at once, and some last for a few jobs.
fn beats() -> impl Strategy<Value = Vec<usize>> {
    let length = prop::sample::select(vec![0, 0, 1, 2, 3, 6, 15]);
    prop::collection::vec((0..12_usize, length), 0..20).prop_map(|beats| {
        let mut step = 0;
        let beats = beats.into_iter().map(|(pause, length)| {
            step += pause + length;
            [step - length, step]
        });
        let steps = phases().len();
        beats.take_while(|[_, end]| *end < steps).flatten().collect()
    })
}

fn each_job_is_under_its_phase(changes: &[usize], counts_blocks: bool, is_under_home: bool) {
    let clock = if counts_blocks { ManualClock::default } else { ManualClock::without_blocks };
    let (script, above) = match script(changes) {
        script if is_under_home => {
            (format!("main enter run; +0.1; {script} main exit run"), "run/")
        }
        script => (script, ""),
    };
    let profile = play_on(clock, |builder| builder, &script);
    // A beat or two in a phase look like a helper's work for it, so they may go either way.
    let rows = profile.rows.iter().enumerate();
    let rows = rows.filter(|(_, row)| !["tick", "run"].contains(&&*row.name));
    let mut calls: Vec<_> =
        rows.map(|(index, row)| (path(&profile, index).join("/"), row.calls)).collect();
    calls.sort();
    let expected = [("a", 1), ("a/job", 12), ("b", 1), ("b/job", 12)];
    assert_eq!(calls, expected.map(|(path, calls)| (format!("{above}{path}"), calls)));
}

#[test]
fn a_phase_may_begin_in_a_beat_that_began_in_a_job() {
    each_job_is_under_its_phase(&[7, 7, 7, 8, 15, 21, 27, 33, 36, 51], false, false);
}

#[test]
fn a_beat_may_be_held_up_from_one_phase_into_the_next() {
    each_job_is_under_its_phase(&[6, 12, 21, 22, 32, 33, 42, 57], false, false);
}

#[test]
fn a_job_may_guess_a_beat_that_the_jobs_of_an_earlier_phase_passed_over() {
    each_job_is_under_its_phase(&[0, 3, 6, 6, 8, 11, 16, 31, 36, 51, 51, 53], false, false);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: count() as u32, ..config(0) })]

    #[test]
    fn beats_may_come_at_any_moment(
        changes in beats(),
        counts_blocks in any::<bool>(),
        is_under_home in any::<bool>(),
    ) {
        each_job_is_under_its_phase(&changes, counts_blocks, is_under_home);
    }
}
