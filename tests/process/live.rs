//! Reports while the program runs.

use std::fs;

use tracing::info_span;
use tracing_timetree::{Profile, init};

use crate::child::{calls, own_stderr, wait_until};
use crate::{Case, case};

/// Runs three steps, each once the file shows the one before and `is_shown` says so too.
fn steps(is_shown: fn(u64) -> bool) {
    let _guard = init();
    let _serve = info_span!("serve").entered();
    for step in 1..=3 {
        info_span!("step").in_scope(|| ());
        let expected = format!("serve 1*, serve/step {step}");
        wait_until(|| match fs::read("run.json") {
            Ok(json) => calls(&Profile::read_json(&json[..]).expect("half a file")) == expected,
            Err(_) => false,
        });
        wait_until(|| is_shown(step));
    }
}

/// The calls on each line of the pipelines that names `step`.
fn steps_reported(stderr: &str) -> impl Iterator<Item = u64> {
    let lines = stderr.lines().filter_map(|line| line.strip_suffix("  └─ step"));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap_or(0))
}

/// Has a report too long for a pipe, and waits for the file to show each of two more steps.
fn full_stderr() {
    let _guard = tracing_timetree::builder().with_max_values(2_000).init();
    let _serve = info_span!("serve").entered();
    (0..2_000).for_each(|name| info_span!("row", timing.name = name).in_scope(|| ()));
    for step in 1..=2 {
        info_span!("step").in_scope(|| ());
        let calls = |run: Profile| Some(run.find(["serve", "step"])?.calls);
        wait_until(|| Profile::load("run.json").ok().and_then(calls) == Some(step));
    }
    info_span!("last").in_scope(|| ());
}

/// A stream that is still busy with one live report skips the next, so the file can be ahead of it.
fn steps_shown_on_stderr() {
    steps(|step| steps_reported(&own_stderr()).any(|calls| calls == step));
}

fn steps_shown_in_the_file() {
    steps(|_| true);
}

/// The threads of this process, which include an emulator's own.
#[cfg(target_os = "linux")]
fn threads() -> usize {
    fs::read_dir("/proc/self/task").unwrap().count()
}

fn one_span() {
    let _guard = init();
    info_span!("work").in_scope(|| ());
}

pub(crate) const CASES: &[Case] = &[
    case("live_reports_cover_the_run_so_far_with_its_open_spans", steps_shown_on_stderr, |child| {
        let outcome = child.saving().env("TIMETREE_INTERVAL", "5ms").run();
        let mut reported: Vec<_> = steps_reported(&outcome.stderr).collect();
        reported.dedup();
        reported.retain(|&calls| calls > 0);
        assert_eq!(reported, [1, 2, 3], "{}", outcome.stderr);
        assert_eq!(calls(&outcome.profile()), "serve 1, serve/step 3");
    }),
    case("windows_add_up_to_the_whole_and_the_file_has_it_all", steps_shown_in_the_file, |child| {
        let outcome = child.saving().env("TIMETREE_INTERVAL", " 5 MS , Window\r\n").run();
        assert_eq!(steps_reported(&outcome.stderr).sum::<u64>(), 3, "{}", outcome.stderr);
        assert_eq!(calls(&outcome.profile()), "serve 1, serve/step 3");
    }),
    case("intervals_are_read_as_people_type_them", one_span, |child| {
        for interval in ["10s", "10 s", "50000ms", "2m", "1.5h", "1m 30s", "OFF"] {
            child.saving().env("TIMETREE_INTERVAL", interval).run().has_one_report_of("work 1");
        }
    }),
    case("a_bad_interval_is_named_and_the_final_report_comes", one_span, |child| {
        for (interval, named) in
            [("0s", "zero"), ("10", "`10`"), ("soon", "`soon`"), ("-1s", "-1s")]
        {
            let outcome = child.env("TIMETREE_INTERVAL", interval).run();
            let is_named = matches!(outcome.warnings()[..], [warning] if warning.contains(named));
            assert!(is_named && outcome.reports() == 1, "{}", outcome.stderr);
        }
    }),
    #[cfg(target_os = "linux")]
    case(
        "a_program_with_one_thread_gets_no_other_unless_one_is_asked_for",
        || {
            let before = threads();
            let _guard = init();
            info_span!("work").in_scope(|| ());
            print!("{}", threads() - before);
        },
        |child| {
            assert_eq!(child.run().stdout, "0");
            assert_eq!(child.env("TIMETREE_WATCH", "on").run().stdout, "1");
            assert_eq!(child.env("TIMETREE", "off").run().stdout, "0");
            let child = child.env("TIMETREE_WATCH", "off");
            assert_eq!(child.run().stdout, "0");
            assert_eq!(child.env("TIMETREE_INTERVAL", "1h").run().stdout, "1");
        },
    ),
    #[cfg(unix)]
    case(
        "a_stuck_destination_stalls_neither_spans_nor_snapshots",
        || {
            assert!(
                std::process::Command::new("mkfifo").arg("stuck.txt").status().unwrap().success()
            );
            let guard = init();
            // `run.json` is written first, so the reporter is now at the pipe, which nobody reads.
            wait_until(|| fs::exists("run.json").unwrap());
            (0..100_000).for_each(|_| info_span!("step").in_scope(|| ()));
            assert_eq!(calls(&guard.handle().snapshot()), "step 100000");
            std::thread::spawn(|| while fs::read("stuck.txt").is_ok() {});
        },
        |child| {
            let child = child.env("TIMETREE_OUTPUT", "run.json,stuck.txt");
            let outcome = child.env("TIMETREE_INTERVAL", "1ms").run();
            assert_eq!(calls(&outcome.profile()), "step 100000");
        },
    ),
    case(
        "files_do_not_wait_behind_a_full_stream_which_still_gets_the_report",
        full_stderr,
        |child| {
            let (mut pager, stderr) = std::io::pipe().unwrap();
            let child = child
                .saving()
                .env("TIMETREE_INTERVAL", "1ms")
                .env("TIMETREE_REPORT", "threshold=0");
            let mut reader = None;
            child.run_with(|command| {
                let file = command.stderr(stderr).get_current_dir().unwrap().join("run.json");
                reader = Some(std::thread::spawn(move || {
                    // Nothing is read until the final report, with `serve` closed, is in the file.
                    wait_until(|| {
                        Profile::load(&file).is_ok_and(|run| {
                            run.rows.iter().any(|row| row.name == "last") && !run.rows[0].open
                        })
                    });
                    std::io::read_to_string(&mut pager).unwrap()
                }));
            });
            let text = reader.unwrap().join().unwrap();
            let last = text.rsplit("Timing: ").next().unwrap();
            assert!(
                last.contains("└─ last") && !last.contains("(open)") && last.contains("Total"),
                "{last}"
            );
        },
    ),
    #[cfg(target_os = "linux")]
    crate::asserts("a_layer_takes_its_threads_with_it", || {
        use tracing_subscriber::prelude::*;
        let before = threads();
        for has_spans in [true, false] {
            let builder = tracing_timetree::builder().with_outputs(["none"]).with_watcher(true);
            let (timing, guard) =
                builder.with_interval(std::time::Duration::from_secs(3_600)).layer();
            let scope = tracing_subscriber::registry().with(timing).set_default();
            has_spans.then(|| info_span!("work").in_scope(|| ()));
            assert_eq!(threads(), before + 2);
            drop((guard, scope));
            wait_until(|| threads() == before);
        }
    }),
    case(
        "the_default_report_ends_with_its_findings",
        || {
            let _guard = init();
            info_span!("nap")
                .in_scope(|| std::thread::sleep(std::time::Duration::from_millis(200)));
        },
        |child| {
            let stderr = child.run().stderr;
            // Only Linux tells being blocked from waiting for a core.
            let finding = if cfg!(target_os = "linux") { "It is blocked" } else { "It is off CPU" };
            let findings = stderr.split_once("Findings:").unwrap().1.replace("\n  ", " ");
            assert!(findings.contains("Twice as fast") && findings.contains(finding), "{stderr}");
            assert!(!child.env("TIMETREE_REPORT", "pipeline").run().stderr.contains("Findings"));
        },
    ),
];
