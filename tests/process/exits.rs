//! A report at every ordinary end, and never the same one twice.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tracing::info_span;
use tracing_subscriber::prelude::*;
use tracing_timetree::{Clock, Guard, init};

use crate::child::calls;
use crate::{Case, case};

fn work() {
    info_span!("outer").in_scope(|| info_span!("inner").in_scope(|| ()));
}

/// Starts a thread that stays in a span for good.
fn start_worker() {
    let (entered, wait) = mpsc::channel();
    thread::spawn(move || {
        let _span = info_span!("worker").entered();
        entered.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    wait.recv().unwrap();
}

/// A clock that ends the process once it is told to, as a signal handler might at any moment.
struct Exiting(&'static AtomicBool);

impl Clock for Exiting {
    fn now(&self) -> Duration {
        if self.0.swap(false, Relaxed) {
            std::process::exit(130);
        }
        Duration::ZERO
    }
}

pub(crate) const CASES: &[Case] = &[
    case(
        "an_exit_in_the_middle_of_the_report_ends_the_process",
        || {
            static IS_DUE: AtomicBool = AtomicBool::new(false);
            let _guard = tracing_timetree::builder().with_clock(Exiting(&IS_DUE)).init();
            work();
            IS_DUE.store(true, Relaxed);
        },
        |child| _ = child.exiting_with(130).run(),
    ),
    case(
        "the_guard_reports_when_it_is_dropped",
        || {
            let guard = init();
            work();
            drop(guard);
            eprintln!("dropped");
        },
        |child| {
            let outcome = child.saving().run();
            outcome.has_one_report_of("outer 1, outer/inner 1");
            assert!(outcome.stderr.ends_with("dropped\n") && outcome.stdout.is_empty());
        },
    ),
    case(
        "a_forgotten_guard_reports_when_main_returns",
        || {
            std::mem::forget(init());
            work();
        },
        |child| child.saving().run().has_one_report_of("outer 1, outer/inner 1"),
    ),
    case(
        "a_guard_that_was_never_kept_reports_the_whole_run",
        || {
            let _ = init();
            work();
            work();
        },
        |child| child.saving().run().has_one_report_of("outer 2, outer/inner 2"),
    ),
    case(
        "a_panic_reports_as_it_unwinds",
        || {
            let _guard = init();
            info_span!("doomed").in_scope(|| panic!("on purpose"));
        },
        |child| child.saving().exiting_with(101).run().has_one_report_of("doomed 1"),
    ),
    case(
        "process_exit_reports_once_the_other_threads_have_ended",
        || {
            let _guard = init();
            thread::spawn(work).join().unwrap();
            let _phase = info_span!("phase").entered();
            std::process::exit(3);
        },
        |child| {
            let outcome = child.saving().exiting_with(3).run();
            outcome.has_one_report_of("outer 1, outer/inner 1, phase 1*");
        },
    ),
    case(
        "process_exit_adds_nothing_once_the_guard_has_reported",
        || {
            let guard = init();
            start_worker();
            drop(guard);
            std::process::exit(3);
        },
        |child| child.saving().exiting_with(3).run().has_one_report_of("worker 1*"),
    ),
    #[cfg(windows)]
    case(
        "process_exit_says_why_there_is_no_report_if_it_kills_a_thread",
        || {
            let guard = init();
            let handle = guard.handle();
            work();
            start_worker();
            // This thread is nearly always killed while it holds one of the layer's locks.
            thread::spawn(move || {
                loop {
                    drop(handle.snapshot());
                }
            });
            thread::sleep(std::time::Duration::from_millis(20));
            std::process::exit(3);
        },
        |child| {
            let outcome = child.saving().exiting_with(3).run();
            let says_why =
                matches!(outcome.warnings()[..], [line] if line.contains("drop the guard before"));
            assert!(says_why && outcome.reports() == 0, "{}", outcome.stderr);
            assert_eq!(child.env("TIMETREE_OUTPUT", "none").exiting_with(3).run().stderr, "");
        },
    ),
    // On Windows, `process::exit` kills the other threads before any handler can run.
    #[cfg(not(windows))]
    case(
        "process_exit_reports_the_open_spans_with_their_workers",
        || {
            let _guard = init();
            let _phase = info_span!("phase").entered();
            start_worker();
            thread::sleep(std::time::Duration::from_millis(20));
            std::process::exit(3);
        },
        |child| {
            let outcome = child.saving().exiting_with(3).run();
            outcome.has_one_report_of("phase 1*, phase/worker 1*");
            assert!(outcome.profile().rows.iter().all(|row| row.wall_ns >= 19_000_000));
        },
    ),
    #[cfg(not(windows))]
    case(
        "process_exit_on_another_thread_reports_too",
        || {
            let _guard = init();
            let _phase = info_span!("phase").entered();
            thread::spawn(|| info_span!("quitter").in_scope(|| std::process::exit(0)))
                .join()
                .unwrap();
        },
        |child| child.saving().run().has_one_report_of("phase 1*, phase/quitter 1*"),
    ),
    case(
        "work_after_the_guard_is_reported_by_itself_and_the_file_has_it_all",
        || {
            let guard = init();
            info_span!("early").in_scope(|| ());
            drop(guard);
            info_span!("late").in_scope(|| ());
        },
        |child| {
            let outcome = child.saving().run();
            assert_eq!(
                ["Timing: ", " early\n", " late\n"]
                    .map(|text| outcome.stderr.matches(text).count()),
                [2, 1, 1]
            );
            assert_eq!(calls(&outcome.profile()), "early 1, late 1");
        },
    ),
    case(
        "a_thread_that_outlives_the_guard_causes_no_second_report",
        || {
            let guard = init();
            work();
            drop(guard);
            start_worker();
        },
        |child| child.saving().run().has_one_report_of("outer 1, outer/inner 1"),
    ),
    case(
        "a_guard_in_a_thread_local_reports_as_its_thread_ends",
        || {
            thread_local!(static GUARD: Cell<Option<Guard>> = const { Cell::new(None) });
            let keep_guard = || {
                GUARD.set(Some(init()));
                work();
                thread::sleep(std::time::Duration::from_millis(20));
            };
            thread::spawn(keep_guard).join().unwrap();
        },
        |child| {
            // Live reports have threads of their own, which the last report would wait for.
            for interval in ["1h", "1ms"] {
                let outcome = child.saving().env("TIMETREE_INTERVAL", interval).run();
                assert_eq!(calls(&outcome.profile()), "outer 1, outer/inner 1");
            }
        },
    ),
    case(
        "what_was_taken_is_not_reported",
        || {
            let guard = init();
            work();
            guard.handle().take();
        },
        |child| assert_eq!(child.run().stderr, ""),
    ),
    case(
        "a_scoped_layer_has_a_report_of_its_own",
        || {
            for _ in 0..2 {
                let (timing, _guard) = tracing_timetree::layer();
                tracing::subscriber::with_default(
                    tracing_subscriber::registry().with(timing),
                    work,
                );
            }
        },
        |child| {
            let outcome = child.saving().run();
            assert_eq!(
                (outcome.reports(), calls(&outcome.profile()).as_str()),
                (2, "outer 1, outer/inner 1")
            );
        },
    ),
];
