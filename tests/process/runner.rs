//! Real programs under `timetree run` and `timetree diff --run`.

use std::os::unix::fs::PermissionsExt;
use std::thread::sleep;
use std::time::Duration;
use std::{env, fs};

use serde_json::Value;
use tracing::{debug_span, info_span};
use tracing_subscriber::prelude::*;

use crate::child::{Child, Outcome, calls};
use crate::{Case, case};

/// Runs a shell script, in which `$0` is the case's program and `timetree` is on the path. Checks
/// that the command has left no temporary files, except a page.
fn shell(child: &Child, script: &'static str) -> Outcome {
    let temporary = tempfile::tempdir().unwrap();
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_timetree")).parent().unwrap();
    let path = format!(".:{}:{}", folder.display(), env::var("PATH").unwrap());
    let child = child.env("PATH", &path).env("TMPDIR", temporary.path().to_str().unwrap());
    let outcome = child.under(vec!["sh", "-c", script].leak()).run();
    for file in fs::read_dir(&temporary).unwrap() {
        assert_eq!(file.unwrap().path().extension().unwrap_or_default(), "html");
    }
    outcome
}

fn variable(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap())
}

/// A program as it is shipped: timing is off unless something switches it on.
fn shipped() {
    let (timing, guard) = tracing_timetree::from_env();
    tracing_subscriber::registry().with(timing).init();
    info_span!("work").in_scope(|| {
        (0..variable("STEPS").unwrap_or(1)).for_each(|_| info_span!("step").in_scope(|| ()));
        sleep(Duration::from_millis(variable("SLEEP").unwrap_or(0)));
        debug_span!("detail")
            .in_scope(|| print!("{}", std::io::read_to_string(std::io::stdin()).unwrap()));
    });
    drop(guard);
    std::process::exit(variable("STATUS").unwrap_or(0) as i32);
}

fn only_warning(outcome: &Outcome) -> &str {
    assert_eq!((outcome.reports(), outcome.warnings().len()), (0, 1), "{}", outcome.stderr);
    outcome.warnings()[0]
}

fn read(outcome: &Outcome, file: &str) -> String {
    fs::read_to_string(outcome.folder.path().join(file)).unwrap()
}

pub(crate) const CASES: &[Case] = &[
    case("run_leaves_the_program_its_streams_and_its_status", shipped, |child| {
        let child = child.env("STATUS", "7").exiting_with(7);
        let outcome = shell(&child, r#"echo hello | timetree run -o run.json -- "$0""#);
        outcome.has_one_report_of("work 1, work/step 1");
        assert_eq!((&*outcome.stdout, outcome.profile().merged), ("hello\n", None));
        assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 1);
    }),
    case("run_heeds_the_users_variables", shipped, |child| {
        let child = child.env("TIMETREE", "debug").env("TIMETREE_REPORT", "list");
        let outcome = shell(&child.env("TIMETREE_OUTPUT", "run.json"), r#"timetree run "$0""#);
        assert_eq!(calls(&outcome.profile()), "work 1, work/detail 1, work/step 1");
        assert!(outcome.stderr.starts_with("List"), "{}", outcome.stderr);
    }),
    case("run_merges_processes_by_whether_they_overlapped", shipped, |child| {
        let child = child.env("SLEEP", "600");
        let script =
            r#"timetree run -o run.json -o run.trace -- sh -c '"$0" & "$0"; wait; "$0"' "$0""#;
        let outcome = shell(&child, script);
        outcome.has_one_report_of("work 3, work/step 3");
        assert!(outcome.stderr.contains("3 processes side by side"), "{}", outcome.stderr);
        let work = &outcome.profile().rows[0];
        assert!(
            work.wall_ns >= 1_190_000_000 && work.wall_ns < work.user_ns - 200_000_000,
            "{work:?}"
        );
        let timeline: Value = serde_json::from_str(&read(&outcome, "run.trace")).unwrap();
        let events = timeline["traceEvents"].as_array().unwrap().iter();
        assert_eq!(events.filter(|event| event["name"] == "work").count(), 3);

        let script = r#"timetree run -o run.json --runs 2 -- sh -c '"$0"; "$0"' "$0""#;
        let outcome = shell(&child.env("SLEEP", "20"), script);
        let profile = outcome.profile();
        assert_eq!(profile.rows[0].wall_ns, profile.rows[0].user_ns);
        assert!(outcome.stderr.contains("4 processes in 2 runs"), "{}", outcome.stderr);
    }),
    case(
        "run_counts_the_cpu_time_of_a_timed_child_once",
        || {
            let _guard = tracing_timetree::init();
            if variable("IS_CHILD").is_some() {
                let start = cpu_time::ThreadTime::now();
                let _work = info_span!("work").entered();
                while start.elapsed() < Duration::from_millis(300) {}
            } else {
                // The shell stays between the two, since it has another command to run.
                let mut shell = std::process::Command::new("sh");
                shell.args(["-c", r#"IS_CHILD=1 "$0"; true"#]).arg(env::current_exe().unwrap());
                info_span!("build").in_scope(|| shell.status().unwrap());
            }
        },
        |child| {
            let profile = shell(&child, r#"timetree run -o run.json "$0""#).profile();
            let process = profile.process.unwrap();
            let waited_for = profile.find(["build"]).unwrap().self_child_cpu_ns.unwrap();
            let work = profile.find(["work"]).unwrap().cpu_ns.unwrap();
            assert!((200_000_000..process.cpu_ns).contains(&work), "{profile}");
            // What is left is the shell, and the child's start and report.
            assert!(process.children_cpu_ns.unwrap() <= waited_for - work, "{profile}");
        },
    ),
    case("repeated_runs_stop_at_one_that_fails", shipped, |child| {
        let script = r#"timetree run --runs 5 -o run.json -- sh -c '"$0"; mkdir once 2>&-' "$0""#;
        let outcome = shell(&child.exiting_with(1), script);
        assert_eq!(outcome.warnings(), ["stopped after run 2 of 5"]);
        assert_eq!(calls(&outcome.profile()), "work 2, work/step 2");
    }),
    case("run_opens_the_page", shipped, |child| {
        let folder = tempfile::tempdir().unwrap();
        let browser = folder.path().join("browser");
        fs::write(&browser, "#!/bin/sh\ncp \"$1\" draft && mv draft seen.html\n").unwrap();
        fs::set_permissions(&browser, fs::Permissions::from_mode(0o755)).unwrap();
        let script = r#"timetree run --open "$0" && until [ -e seen.html ]; do sleep 0.05; done"#;
        let outcome = shell(&child.env("BROWSER", browser.to_str().unwrap()), script);
        assert!(read(&outcome, "seen.html").contains(r#""name":"work""#));
    }),
    case(
        "run_says_in_one_line_why_there_is_no_profile",
        || {
            let _guard = tracing_timetree::init();
            tracing::trace_span!("op").in_scope(|| tracing::debug!("an event is no span"));
            if variable("ABORT").is_some() {
                std::process::abort();
            }
        },
        |child| {
            let says = |child: &Child, script, words: &str| {
                let outcome = shell(child, script);
                assert!(only_warning(&outcome).contains(words), "{}", outcome.stderr);
            };
            let script = r#"ulimit -c 0; timetree run "$0""#;
            says(&child, script, "at the level `trace`: try TIMETREE=trace");
            says(&child.env("TIMETREE", "off"), script, "switched off");
            says(&child.env("ABORT", "1").exiting_with(134), script, "crashed");
            says(&child, "timetree run true", "no timing layer");
            says(&child.exiting_with(2), "timetree run ./missing", "cannot run ./missing");
            says(&child.exiting_with(2), "timetree run -o no/run.json true", "does not exist");
        },
    ),
    case(
        "run_has_the_spans_of_tests_that_outlast_the_first_guard",
        || {
            let test = || {
                let _guard = tracing_timetree::init();
                info_span!("test").in_scope(|| ());
            };
            (0..3).for_each(|_| std::thread::spawn(test).join().unwrap());
        },
        |child| {
            let outcome = shell(&child, r#"timetree run -o run.json "$0""#);
            assert_eq!(calls(&outcome.profile()), "test 3");
            assert!(!outcome.stderr.contains("left no profile"), "{}", outcome.stderr);
        },
    ),
    #[cfg(feature = "signals")]
    case(
        "run_reports_on_what_ran_before_it_was_stopped",
        || {
            let _guard = tracing_timetree::init();
            let _serve = info_span!("serve").entered();
            fs::write("ready", "").unwrap();
            sleep(Duration::from_secs(200));
        },
        |child| {
            let script = r#"timetree run -o run.json "$0" &
                until [ -e ready ]; do sleep 0.05; done; kill -TERM $!; wait $!"#;
            shell(&child.exiting_with(143), script).has_one_report_of("serve 1*");
            // As with Ctrl-C, the whole group gets this one, and the shell between the two dies first.
            let script = r#"setsid timetree run -o run.json -- sh -c '"$0"; true' "$0" &
                until [ -e ready ]; do sleep 0.05; done; kill -TERM -$!; wait $!"#;
            shell(&child.exiting_with(143), script).has_one_report_of("serve 1*");
        },
    ),
    case("run_passes_on_no_signal_that_the_program_has_had", shipped, |child| {
        let script = r#"setsid timetree run -- sh -c 'trap "printf x" TERM; touch ready
            for second in 1 2 3; do sleep 1; done 2>&-' &
            until [ -e ready ]; do sleep 0.05; done; kill -TERM -$!; wait $!"#;
        assert_eq!(shell(&child, script).stdout, "x");
    }),
    case("an_output_that_fails_does_not_cost_the_others", shipped, |child| {
        let script = r#"mkdir taken.json; timetree run -o taken.json -o run.json "$0""#;
        let outcome = shell(&child.exiting_with(2), script);
        assert_eq!((outcome.reports(), outcome.profile().rows.len()), (1, 2));
    }),
    Case {
        is_ignored: true,
        ..case("run_gathers_the_ranks_of_mpirun", shipped, |child| {
            let script = r#"TMPDIR=/tmp timetree run -o run.json -- \
                mpirun --allow-run-as-root --oversubscribe -np 3 "$0""#;
            let outcome = shell(&child.env("SLEEP", "1000"), script);
            outcome.has_one_report_of("work 3, work/step 3");
            assert!(outcome.stderr.contains("3 ranks side by side"), "{}", outcome.stderr);
            assert!(outcome.profile().rows[0].wall_ns < 2_000_000_000);
        })
    },
    case("diff_runs_both_commands_until_the_verdict_is_clear", shipped, |child| {
        let script = r#"timetree diff -m calls --min-share 0 --fail-over 10% -o diff.md \
            --run "printf b >>turns; STEPS=10 $0" "printf n >>turns; STEPS=$NEW $0""#;
        let outcome = shell(&child.env("NEW", "10"), script);
        assert_eq!(read(&outcome, "turns"), "bnnbbnnbbnnb");
        assert!(read(&outcome, "diff.md").contains("The verdict is clear after 5 rounds."));
        let outcome = shell(&child.env("NEW", "12").exiting_with(1), script);
        assert!(outcome.stdout.contains("step (regression)"), "{}", outcome.stdout);
    }),
    case("diff_keeps_to_its_runs_or_its_budget", shipped, |child| {
        let outcome = shell(&child, r#"timetree diff --runs 2 --run "$0" "$0""#);
        assert!(outcome.stdout.contains("(2 runs a side)"), "{}", outcome.stdout);
        let outcome = shell(&child, r#"timetree diff --budget 1ms --run "$0" "$0""#);
        assert!(outcome.stdout.contains("not clear after 2 rounds:"), "{}", outcome.stdout);
        assert!(only_warning(&outcome).contains("the budget of 1ms (--budget) was spent"));
    }),
    case("diff_runs_its_commands_in_a_session_of_their_own", shipped, |child| {
        // The sixth field is the session, which has no terminal that could stop them.
        let script = r#"command='[ "$(cut -d " " -f 6 /proc/$$/stat)" = $$ ] && '$0
            timetree diff --runs 1 --run "$command" "$command""#;
        assert!(shell(&child, script).stdout.starts_with("Diff: "));
    }),
    case("diff_stops_at_a_command_that_fails", shipped, |child| {
        let child = child.exiting_with(2);
        let outcome = shell(&child, r#"timetree diff --run "$0" 'seq 100; echo oops >&2; exit 3'"#);
        assert!(only_warning(&outcome).ends_with("exit 3` failed (exit status: 3)"));
        assert!(outcome.stderr.starts_with("| 82\n") && outcome.stderr.contains("| 100\n| oops\n"));
        let script = r#"timetree diff --run "$0" "$0; touch \$TIMETREE_RUN/1-0.started""#;
        assert!(
            only_warning(&shell(&child, script)).contains("1 of the 2 timed processes left no")
        );
        let outcome = shell(&child, r#"timetree diff --run true "$0""#);
        assert!(only_warning(&outcome).starts_with("the base command `true` gave no profile"));
    }),
];
