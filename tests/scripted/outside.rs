//! CPU time outside spans: in the report, the diff, a merge and the files.

use expect_test::expect;
use serde_json::json;
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Diff, Format, Merger, Metric, Profile, Report};

use crate::stage::{MS, Stage, play};

/// A run in which each of the `rows` computes for so many milliseconds, as each of the `threads`
/// does in no span.
fn run(rows: &[(&str, u64)], threads: &[(&str, u64)], children: u64) -> Profile {
    let steps = rows.iter().map(|(name, time)| format!("; main run {name} {time}"));
    let mut profile = play(&format!("main computes{}", steps.collect::<String>()));
    let cpu: u64 = rows.iter().chain(threads).map(|each| each.1 * MS).sum();
    let process =
        json!({"cpu_ns": cpu, "children_cpu_ns": children * MS, "peak_rss_bytes": cpu / 10});
    let outside = threads.iter().map(|(name, time)| json!({"thread": name, "cpu_ns": time * MS}));
    profile.process = serde_json::from_value(process).unwrap();
    profile.outside = serde_json::from_value(outside.collect()).unwrap();
    (profile.program, profile.available_cores) = (Some("index".to_owned()), Some(2));
    profile
}

fn diff(base: Profile, new: Profile) -> Diff {
    Diff::new(&[base], &[new], Metric::Cpu).unwrap().with_limit(10.0)
}

fn regressions(base: Profile, new: Profile) -> Vec<String> {
    diff(base, new).regressions().map(|(path, _)| path).collect()
}

fn outside(profile: &Profile) -> Vec<(&str, u64)> {
    profile.outside.iter().map(|each| (&*each.thread, each.cpu_ns / MS)).collect()
}

fn written(profile: &Profile, format: Format) -> String {
    let mut out = Vec::new();
    Report::new(profile).write(format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_threads_time_is_in_a_row_or_under_its_name_and_the_rest_is_one_line() {
    let profile = play(
        "main computes; +3; main run a 10; main waits
         w1 run b 0; w2 run b 0; w1 computes; w2 computes; w1 run b 20; +1; w1 run b 0; w1 ends; w2 waits
         library computes; +50",
    );
    assert_eq!(outside(&profile), [("(other)", 50), ("w*", 22), ("main", 3)]);
    assert_eq!(profile.process.unwrap().cpu_ns, 105 * MS);
}

#[test]
fn each_profile_that_is_taken_has_its_own_part() {
    let mut stage = Stage::new(|builder| builder);
    let first = stage.play("main computes; +3; main enter a; +10; snapshot; +5").take();
    let second = stage.play("+7; main exit a; +2").take();
    assert_eq!([outside(&first), outside(&second)], [[("main", 3)], [("main", 2)]]);
    assert_eq!([first, second].map(|it| it.process.unwrap().cpu_ns / MS), [18, 9]);
}

#[test]
fn the_report_names_the_threads_that_matter() {
    let threads = [("indexer", 710), ("merge-*", 60), ("(other)", 30), ("main", 1)];
    let mut text = Vec::new();
    report::pipeline(&run(&[("ingest", 100)], &threads, 99), &Options::default(), &mut text)
        .unwrap();
    expect![[r#"
        Timing: index, 100.0 ms elapsed, 901.0 ms of CPU on 2 cores, 99.00 ms in child processes, 85.93 MiB at the peak

            Wall       %  Cores  Calls  Name
        100.0 ms  100.0%   1.00      1  ingest
            0 ns    0.0%                Rest
        100.0 ms  100.0%                Total

             CPU  % of CPU  Outside spans
        710.0 ms     71.0%  thread indexer
        99.00 ms      9.9%  child processes
        60.00 ms      6.0%  threads merge-*
        30.00 ms      3.0%  other threads
    "#]].assert_eq(&String::from_utf8(text).unwrap());
    let quiet = run(&[("ingest", 870)], &[("timetree", 100), ("main", 30)], 0);
    assert!(!quiet.to_string().contains("Outside spans"));
}

#[test]
fn a_thread_or_a_child_that_takes_longer_is_a_regression() {
    let side =
        |indexer, children| run(&[("commit", 100)], &[("indexer", indexer), ("main", 5)], children);
    expect![[r#"
        Diff: CPU time from 355.0 ms to 755.0 ms, +112.7% (1 run a side)
        The process: peak memory from 29.09 MiB to 67.23 MiB.
        With one run on a side, a change cannot be told from noise: give several.
        Regression: the Total and 1 of the 4 rows with at least 1% of the run grew by over 10%.

        Largest changes in own CPU time:

            Base       New     Change        %  Name
        200.0 ms  600.0 ms  +400.0 ms  +200.0%  (thread indexer)

        Each row's CPU time:

            Base       New     Change        %  Name
        100.0 ms  100.0 ms       0 ns     0.0%  commit
        200.0 ms  600.0 ms  +400.0 ms  +200.0%  (thread indexer) (regression)
        5.000 ms  5.000 ms       0 ns     0.0%  (thread main)
        50.00 ms  50.00 ms       0 ns     0.0%  (child processes)
        355.0 ms  755.0 ms  +400.0 ms  +112.7%  Total (regression)
    "#]]
    .assert_eq(&diff(side(200, 50), side(600, 50)).to_string());
    assert_eq!(regressions(side(200, 50), side(200, 150)), ["(child processes)", "Total"]);
    assert_eq!(regressions(side(200, 0), side(200, 20)), ["(child processes)"]);
}

#[test]
fn time_that_only_moves_between_names_or_into_a_span_passes() {
    let base = || run(&[("a", 100), ("b", 100)], &[("w-1", 100), ("(other)", 100)], 0);
    let rows = [("a", 100), ("b", 100)];
    let moves = [
        run(&rows, &[("w-*", 160), ("(other)", 40)], 0),
        run(&rows, &[("renamed", 100), ("(other)", 100)], 0),
        run(&[("a", 100), ("b", 100), ("c", 100)], &[("(other)", 100)], 0),
        run(&[("a", 100)], &[("w-1", 200), ("(other)", 100)], 0),
        run(&rows, &[("w-1", 100), ("(other)", 100), ("timetree", 90)], 0),
    ];
    for new in moves {
        assert_eq!(regressions(base(), new.clone()), [""; 0], "{new}");
    }
    let more = run(&rows, &[("w-*", 100), ("(other)", 100), ("new", 20)], 0);
    assert_eq!(regressions(base(), more), ["(thread new)"]);
}

#[test]
fn spans_that_are_put_around_the_jobs_of_workers_pass_unless_the_jobs_take_longer() {
    let phase = |start: &str, millis: u32, end: &str| {
        play(&format!(
            "a run warm_up 0; b run warm_up 0
            main enter phase; main computes; main run plan 50; main waits
            a computes; b computes; {start}; +{millis}; {end}; a waits; b waits; main exit phase"
        ))
    };
    let with_spans =
        |millis| phase("a enter left; b enter right", millis, "a exit left; b exit right");
    let failing = |new: Profile, metric| {
        let diff = Diff::new(&[phase("", 100, "")], &[new], metric).unwrap().with_limit(10.0);
        Vec::from_iter(diff.regressions().map(|(path, _)| path)).join(", ")
    };
    for metric in [Metric::Wall, Metric::Cpu] {
        assert_eq!(failing(with_spans(100), metric), "");
        assert_eq!(failing(with_spans(150), metric), "phase, phase/left, phase/right, Total");
    }
}

#[test]
fn rows_that_ran_side_by_side_do_not_excuse_those_that_replace_or_follow_them() {
    let phase = |[one, other]: [&str; 2], millis: u32, afterwards: &str| {
        play(&format!(
            "main enter phase; main computes; +900; main waits
            a enter {one}; b enter {other}; +{millis}; a exit {one}; b exit {other}
            main computes; {afterwards}; main exit phase"
        ))
    };
    let failing = |new: Profile| {
        let base = phase(["left", "right"], 100, "main run sort 40");
        let diff = Diff::new(&[base], &[new], Metric::Wall).unwrap().with_limit(10.0);
        Vec::from_iter(diff.regressions().map(|(path, _)| path)).join(", ")
    };
    let renamed = |millis| phase(["up", "down"], millis, "main run sort 40");
    assert_eq!(failing(renamed(100)), "");
    assert_eq!(failing(renamed(150)), "phase/up, phase/down");
    let two_steps = phase(["left", "right"], 100, "main run split 40; main run merge 40");
    assert_eq!(failing(two_steps), "phase/split, phase/merge");
}

#[test]
fn a_baseline_without_the_process_is_compared_by_its_spans_and_the_diff_says_so() {
    let mut old = run(&[("commit", 100)], &[], 0);
    old.process = None;
    let diff = diff(old, run(&[("commit", 100)], &[("indexer", 500)], 500));
    assert_eq!((diff.regressions().count(), diff.total().new), (0, Some(100 * MS)));
    assert!(diff.to_string().contains("so only that in spans is compared"), "{diff}");
}

#[test]
fn a_merge_adds_times_and_keeps_the_highest_peak_unless_a_process_lacks_them() {
    let mut merger = Merger::default();
    merger.add("a", &run(&[("a", 10)], &[("w-1", 30), ("main", 20)], 5)).unwrap();
    merger.add("b", &run(&[("a", 10)], &[("main", 40), ("w-2", 40)], 6)).unwrap();
    let merged = merger.clone().finish();
    assert_eq!(outside(&merged), [("w-*", 70), ("main", 60)]);
    let process = json!({"cpu_ns": 150 * MS, "children_cpu_ns": 11 * MS, "peak_rss_bytes": 9 * MS});
    assert_eq!(json!(merged.process), process);

    merger.add("old", &Profile::default()).unwrap();
    let merged = merger.finish();
    assert_eq!((merged.process, merged.outside), (None, Vec::new()));
}

#[test]
fn a_subtree_has_nothing_outside_it() {
    let profile = run(&[("a", 10)], &[("indexer", 30)], 5);
    let part = profile.focus("a").unwrap();
    assert_eq!((part.process, part.outside), (None, Vec::new()));
    assert_eq!(profile.to_depth(1).outside, profile.outside);
}

#[test]
fn the_files_have_it_too() {
    let mut profile = run(&[("a", 10)], &[("index;er", 40), ("w-*", 30)], 5);
    let functions = json!([{"name": "stem", "samples": 3}]);
    profile.outside[0].functions = serde_json::from_value(functions).unwrap();
    profile.outside[0].worker_samples = 1;
    expect![[r#"
        a 10000000
        (thread index；er) 0
        (thread index；er);stem 30000000
        (threads w-*) 30000000
        (child processes) 5000000
    "#]]
    .assert_eq(&written(&profile, Format::Folded));
    let series = written(&profile, Format::Prometheus);
    let series = series.lines().filter(|line| line.contains("cpu_") || line.contains("rss"));
    expect![[r#"
        timetree_cpu_seconds_total{program="index"} 0.08
        timetree_children_cpu_seconds_total{program="index"} 0.005
        timetree_peak_rss_bytes{program="index"} 8000000
        timetree_outside_cpu_seconds{program="index",thread="index;er"} 0.04
        timetree_outside_cpu_seconds{program="index",thread="w-*"} 0.03"#]]
    .assert_eq(&series.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"));
    assert_eq!(Profile::read_json(written(&profile, Format::Json).as_bytes()).unwrap(), profile);
    #[cfg(feature = "csv")]
    expect![[r#"
        "path","index","parent","name","calls","enters","wall_ns","user_ns","self_ns","cpu_ns","gpu_ns","idle_ns","cores","min_ns","mean_ns","p50_ns","p99_ns","max_ns","inferred","detached","open","target","category","file","line","self_blocked_ns","self_queued_ns","self_blocks","critical_ns","gain_ns","peak_rss_bytes"
        "a",0,"","a",1,1,10000000,10000000,10000000,10000000,"",0,1,10000000,10000000,10000000,10000000,10000000,"false","false","false","app","app","src/app.rs",1,0,0,0,10000000,5000000,""
        "(thread index;er)","","","(thread index;er)","","","","","",40000000,"","","","","","","","","","","","(outside spans)","","","","","","","","",""
        "(threads w-*)","","","(threads w-*)","","","","","",30000000,"","","","","","","","","","","","(outside spans)","","","","","","","","",""
        "(child processes)","","","(child processes)","","","","","",5000000,"","","","","","","","","","","","(outside spans)","","","","","","","","",""
        "(process)","","","(process)","","","","","","","","","","","","","","","","","","","","","","","","","","",8000000
    "#]].assert_eq(&written(&profile, Format::Csv));
    #[cfg(feature = "html")]
    assert!(
        written(&profile, Format::Html)
            .contains("<bdi>threads w-*</bdi></div><td data-value='30000000'>30.00 ms")
    );
}

#[test]
fn a_row_says_that_it_waits_for_a_child_process_only_if_it_does() {
    let finding = |row_ms: Option<u64>, process_ms: u64| {
        let mut profile = play("main run build 400");
        profile.rows[0].self_child_cpu_ns = row_ms.map(|time| time * MS);
        profile.process.as_mut().unwrap().children_cpu_ns = Some(process_ms * MS);
        let mut text = Vec::new();
        report::findings(&profile, &Options::default(), &mut text).unwrap();
        String::from_utf8(text).unwrap().rsplit_once(". ").unwrap().1.to_owned()
    };
    let cases =
        [finding(Some(390), 390), finding(Some(2), 2), finding(None, 390), finding(None, 0)];
    expect![[r#"
        It is blocked for 400.0 ms of its 400.0 ms: it waits for a child process, which uses 390.0 ms of CPU time.
        It is blocked for 400.0 ms of its 400.0 ms: it waits at least in part for a child process, which uses 2.000 ms of CPU time.
        It is blocked for 400.0 ms of its 400.0 ms.
        It is blocked for 400.0 ms of its 400.0 ms.
    "#]]
    .assert_eq(&cases.concat());
}
