//! The gate, when the new runs had another amount of work to do.

use expect_test::expect;
use tracing_timetree::{Diff, Metric, Profile};

use crate::stage::play;

/// Plays `script` on a thread that computes, and gives the row called `counted` so many bytes.
fn run(script: &str, (counted, bytes): (&str, u64)) -> Profile {
    let mut profile = play(&format!("main computes; {script}"));
    for row in profile.rows.iter_mut().filter(|row| row.name == counted) {
        row.counts.insert("bytes".to_owned(), bytes);
    }
    profile
}

/// So many calls of a span, each of so many milliseconds.
fn calls(name: &str, count: u32, each: f64) -> String {
    (0..count).map(|call| format!("main run {name}#{call} {each};")).collect()
}

fn within(name: &str, script: &str) -> String {
    format!("main enter {name}; {script}; main exit {name};")
}

fn diff(base: &Profile, new: &Profile, metric: Metric) -> Diff {
    Diff::new(std::slice::from_ref(base), std::slice::from_ref(new), metric)
        .unwrap()
        .with_limit(10.0)
}

/// The regressions, which must be the same in wall time as in CPU time.
fn regressions(base: &Profile, new: &Profile) -> String {
    let [wall, cpu] = [Metric::Wall, Metric::Cpu].map(|metric| {
        Vec::from_iter(diff(base, new, metric).regressions().map(|(path, _)| path)).join(", ")
    });
    assert_eq!(wall, cpu);
    wall
}

fn decoding(count: u32, each: f64, bytes: u64) -> Profile {
    run(
        &within("all", &format!("{} main run write 20", calls("decode", count, each))),
        ("decode", bytes),
    )
}

#[test]
fn twice_the_bytes_in_less_than_twice_the_time_pass_and_the_report_says_why() {
    let (base, new) = (decoding(4, 20.0, 1_000_000), decoding(4, 30.0, 2_000_000));
    assert_eq!(regressions(&base, &new), "");
    assert_eq!(diff(&base, &new, Metric::P50).regressions().count(), 0);
    expect![[r#"
        Diff: wall time from 100.0 ms to 140.0 ms, +40.0% (1 run a side)
        The process: CPU time from 100.0 ms to 140.0 ms.
        With one run on a side, a change cannot be told from noise: give several.
        The amount of work differs: `decode` under `all` went from 1.000 MB to 2.000 MB, so the cost of each unit is what counts.
        Pass: the Total and the 3 rows with at least 1% of the run did not grow by over 10%, for the same work.

        For the same work:

            Base       New     Change       %  Name
        80.00 ms  60.00 ms  -20.00 ms  -25.0%  1.000 MB in decode ‹ all

        Largest changes in self time:

            Base       New     Change       %  Name
        80.00 ms  120.0 ms  +40.00 ms  +50.0%  decode ‹ all

        Each row's wall time:

            Base       New     Change       %  Name
        100.0 ms  140.0 ms  +40.00 ms  +40.0%  all
        80.00 ms  120.0 ms  +40.00 ms  +50.0%  ├─ decode
        20.00 ms  20.00 ms       0 ns    0.0%  └─ write
        100.0 ms  140.0 ms  +40.00 ms  +40.0%  Total
    "#]].assert_eq(&diff(&base, &new, Metric::Wall).to_string());
}

#[test]
fn a_byte_that_costs_more_fails_whether_there_are_more_or_fewer() {
    let base = decoding(4, 20.0, 1_000);
    assert_eq!(regressions(&base, &decoding(4, 50.0, 2_000)), "all, all/decode, Total");
    assert_eq!(regressions(&base, &decoding(4, 15.0, 500)), "all/decode");
    assert_eq!(regressions(&base, &decoding(4, 10.0, 500)), "");
}

#[test]
fn more_work_in_one_row_does_not_excuse_the_row_beside_it() {
    let new = run(
        &within("all", &format!("{} main run write 40", calls("decode", 4, 40.0))),
        ("decode", 2_000),
    );
    assert_eq!(regressions(&decoding(4, 20.0, 1_000), &new), "all, all/write, Total");
}

#[test]
fn the_same_bytes_may_come_in_calls_of_any_size() {
    let base = decoding(4, 20.0, 1_000);
    assert_eq!(regressions(&base, &decoding(2, 40.0, 1_000)), "");
    assert_eq!(regressions(&base, &decoding(8, 10.0, 1_000)), "");
}

#[test]
fn a_step_that_is_called_twice_as_often_fails_even_if_it_counts_its_bytes() {
    assert_eq!(
        regressions(&decoding(4, 20.0, 1_000), &decoding(8, 20.0, 2_000)),
        "all, all/decode, Total"
    );
}

#[test]
fn it_also_fails_if_the_step_is_below_the_depth_that_is_compared() {
    let (base, new) = (decoding(4, 20.0, 1_000_000), decoding(8, 20.0, 2_000_000));
    assert_eq!(regressions(&base.to_depth(1), &new.to_depth(1)), "all, all/(deeper), Total");
}

#[test]
fn the_steps_of_a_row_with_more_bytes_may_be_called_more_often_but_not_get_slower() {
    let file =
        |chunks, each, bytes| run(&within("file", &calls("chunk", chunks, each)), ("file", bytes));
    assert_eq!(regressions(&file(4, 10.0, 1_000), &file(8, 10.0, 2_000)), "");
    assert_eq!(
        regressions(&file(4, 10.0, 1_000), &file(8, 15.0, 2_000)),
        "file, file/chunk, Total"
    );
}

/// A service that has 400 ms for its requests, and rests for what is left.
fn serving(requests: u32, steps: u32, each: f64) -> Profile {
    let request = |call| {
        let steps: String =
            (0..steps).map(|step| format!("main run step#{call}.{step} {each};")).collect();
        within(&format!("request#{call}"), &steps)
    };
    let rest = 400.0 - f64::from(requests * steps) * each;
    run(&format!("{} main waits; +{rest}", (0..requests).map(request).collect::<String>()), ("", 0))
}

#[test]
fn more_calls_in_a_run_that_is_no_longer_are_judged_one_by_one() {
    let base = serving(5, 1, 10.0);
    let gate = |new| {
        Vec::from_iter(diff(&base, &new, Metric::Cpu).regressions().map(|it| it.0)).join(", ")
    };
    assert_eq!(gate(serving(10, 1, 10.0)), "");
    assert_eq!(gate(serving(10, 1, 12.0)), "request, request/step, Total");
    assert_eq!(gate(serving(10, 2, 10.0)), "request, request/step, Total");
    assert_eq!(diff(&base, &serving(10, 1, 10.0), Metric::Calls).regressions().count(), 3);
}

#[test]
fn more_calls_in_a_run_that_takes_longer_for_them_fail() {
    let batch = |count| run(&format!("{} main run other 900", calls("step", count, 10.0)), ("", 0));
    assert_eq!(regressions(&batch(4), &batch(8)), "step");
}
