//! Diffs that are made again after each round, until their verdict is clear.

use fastrand::Rng;
use tracing_timetree::{Diff, Metric, Profile};

use crate::stage::play;

/// `shape` with every time multiplied by `scale` and by a noise of its own, which now and then stalls.
fn noisy(shape: &Profile, scale: f64, noise: f64, random: &mut Rng) -> Profile {
    let mut run = shape.clone();
    for row in &mut run.rows {
        let stall = if random.u8(..20) == 0 { 3.0 } else { 1.0 };
        let factor = scale * (1.0 + noise * stall * (random.f64() + random.f64()));
        row.wall_ns = (row.wall_ns as f64 * factor) as u64;
        (row.user_ns, row.self_ns) = (row.wall_ns, row.wall_ns);
    }
    run.elapsed_ns = run.rows.iter().map(|row| row.wall_ns).sum();
    run
}

/// For each of some comparisons, its number of rounds and whether it found a regression.
fn compare(count: u64, scale: f64, noise: f64, limit: Option<f64>) -> Vec<(usize, bool)> {
    let shape =
        play("main run a 500; main run b 300; main run c 150; main run d 30; main run e 20");
    let one = |seed| {
        let random = &mut Rng::with_seed(seed);
        let (mut base, mut new) = (Vec::new(), Vec::new());
        loop {
            base.push(noisy(&shape, 1.0, noise, random));
            new.push(noisy(&shape, scale, noise, random));
            let diff = Diff::of_rounds(&base, &new, Metric::Wall).unwrap();
            let diff = limit.into_iter().fold(diff, Diff::with_limit);
            if diff.is_clear() || base.len() == 100 {
                return (base.len(), diff.regressions().next().is_some());
            }
        }
    };
    (0..count).map(one).collect()
}

fn alarms(outcomes: &[(usize, bool)]) -> usize {
    outcomes.iter().filter(|(_, has_failed)| *has_failed).count()
}

#[test]
fn steady_runs_are_clear_after_five_rounds() {
    assert_eq!(compare(1, 1.0, 0.0, Some(10.0)), [(5, false)]);
    assert_eq!(compare(1, 1.11, 0.0, Some(10.0)), [(5, true)]);
    assert_eq!(compare(1, 1.0, 0.0, None), [(5, false)]);
}

#[test]
fn looking_after_every_round_raises_no_false_alarms_even_at_the_limit() {
    assert_eq!(alarms(&compare(20, 1.0, 0.1, Some(10.0))), 0);
    assert_eq!(alarms(&compare(5, 1.1, 0.1, Some(10.0))), 0);
}

#[test]
fn a_slowdown_of_twice_the_limit_is_not_passed_early() {
    let outcomes = compare(20, 1.2, 0.1, Some(10.0));
    assert_eq!(alarms(&outcomes), 20);
    assert!(outcomes.iter().any(|&(rounds, _)| rounds > 5), "{outcomes:?}");
}

#[test]
fn a_machine_whose_speed_drifts_hides_no_slowdown_and_raises_no_alarm() {
    let shape = play("main run a 500; main run b 300");
    for (scale, has_failed) in [(1.0, false), (1.2, true)] {
        let random = &mut Rng::with_seed(1);
        let [base, new] = [1.0, scale].map(|scale| {
            [2.0, 1.9, 1.5, 1.1, 1.0, 1.3].map(|drift| noisy(&shape, scale * drift, 0.01, random))
        });
        let diff = Diff::of_rounds(&base, &new, Metric::Wall).unwrap().with_limit(10.0);
        assert!(diff.is_clear(), "{diff}");
        assert_eq!(diff.regressions().next().is_some(), has_failed, "{diff}");
    }
}
