//! Slow calls that are printed as they end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use expect_test::expect;
use tracing::{Span, info_span};
use tracing_timetree::{Clock, Guard};

use crate::child::{own_stderr, wait_until};
use crate::{Case, case};

/// Moves only when the program says so, in microseconds.
#[derive(Clone, Default)]
struct Manual(Arc<AtomicU64>);

impl Clock for Manual {
    fn now(&self) -> Duration {
        Duration::from_micros(self.0.load(Relaxed))
    }
}

impl Manual {
    fn init() -> (Self, Guard) {
        let clock = Self::default();
        let guard =
            tracing_timetree::builder().with_clock(clock.clone()).with_outputs(["none"]).init();
        (clock, guard)
    }

    fn run(&self, span: Span, micros: u64) {
        span.in_scope(|| self.0.fetch_add(micros, Relaxed));
    }
}

fn requests() {
    let (clock, _guard) = Manual::init();
    for (id, query) in [(1, 1_000), (2, 20_000)] {
        info_span!("request", id).in_scope(|| {
            (0..3).for_each(|_| clock.run(info_span!("query"), query));
            clock.run(info_span!("check"), 10);
            clock.run(info_span!("log"), 10);
            let render = || clock.run(info_span!("render", page = 1), query * 3);
            thread::scope(|scope| scope.spawn(render).join().unwrap());
        });
    }
    wait_until(|| own_stderr().contains("more"));
    // Nothing of the layer's runs after this, as in a crash.
    #[cfg(unix)]
    #[allow(unsafe_code)]
    // SAFETY: the call only ends the process.
    unsafe {
        libc::_exit(0)
    }
}

pub(crate) const CASES: &[Case] = &[
    case("a_slow_call_is_printed_while_the_program_runs", requests, |child| {
        let expected = expect![[r#"
            Slow call: `request` took 120.0 ms
               `id=2`, begun 6.020 ms into the run on `main`

                Time       %  Calls  Name
            120.0 ms  100.0%      1  request
            60.00 ms   50.0%      3  ├─ query
            60.00 ms   50.0%      1  ├─ render
            20.00 µs    0.0%      2  └─ … 2 more

        "#]];
        // With no name, the worker's span has no parent at first, and yet is no top-level call.
        for setting in ["request,over=50ms", " Over = 50 MS ", "0,request,over=120ms"] {
            expected.assert_eq(&child.env("TIMETREE_SLOWEST", setting).run().stderr);
        }
    }),
    case(
        "a_printed_call_says_if_it_was_cancelled",
        || {
            let (clock, _guard) = Manual::init();
            // Each item is a wait in microseconds and then an entry. A future's last entry drops it.
            let enter_after = |span: Span, entries: &[(u64, u64)]| {
                for &(wait, work) in entries {
                    clock.0.fetch_add(wait, Relaxed);
                    clock.run(span.clone(), work);
                }
            };
            let request = || info_span!("request");
            for wait in [1_000, 1_000, 1_000, 59_000] {
                enter_after(request(), &[(0, 500), (wait, 500), (0, 0)]);
            }
            enter_after(request(), &[(0, 500), (299_500, 0)]);
            enter_after(info_span!("entered_twice"), &[(0, 500), (299_500, 0)]);
        },
        |child| {
            let stderr = child.env("TIMETREE_SLOWEST", "over=50ms").run().stderr;
            let titles: Vec<_> =
                stderr.lines().filter_map(|line| line.strip_prefix("Slow call: ")).collect();
            let expected = [
                "`request` took 60.00 ms",
                "`request` was cancelled after 300.0 ms",
                "`entered_twice` took 300.0 ms",
            ];
            assert_eq!(titles, expected);
        },
    ),
    case(
        "a_flood_of_slow_calls_is_limited_and_the_rest_are_counted",
        || {
            let (clock, _guard) = Manual::init();
            let work = || (0..500).for_each(|_| clock.run(info_span!("request"), 100));
            thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(work)));
        },
        |child| {
            let outcome = child.env("TIMETREE_SLOWEST", "request,over=1us").run();
            let printed = outcome.stderr.matches("Slow call:").count();
            let skipped = outcome.warnings().into_iter().map(|line| {
                line.split(' ').nth(1).unwrap().replace(',', "").parse::<usize>().unwrap()
            });
            assert_eq!(printed + skipped.sum::<usize>(), 8_000, "{:?}", outcome.warnings());
            assert!((100..1_000).contains(&printed), "{printed}");
            let outcome = child.env("TIMETREE_SLOWEST", "over=soon").run();
            assert!(
                matches!(outcome.warnings()[..], [line] if line.contains("`soon` is not a time"))
            );
        },
    ),
    #[cfg(unix)]
    case(
        "a_stream_that_nobody_reads_holds_up_neither_spans_nor_the_exit",
        || {
            let (clock, _guard) = Manual::init();
            let long = "x".repeat(200);
            // With one round, the calls are left for the guard to print.
            for round in 0..std::env::var("ROUNDS").unwrap().parse().unwrap() {
                thread::sleep(Duration::from_millis(if round > 0 { 50 } else { 0 }));
                let span =
                    || info_span!("request", a = long, b = long, c = long, d = long, e = long);
                (0..100).for_each(|_| clock.run(span(), 100));
            }
        },
        |child| {
            for rounds in ["1", "40"] {
                let (_unread, pipe) = std::io::pipe().unwrap();
                let child = child.env("TIMETREE_SLOWEST", "over=1us").env("ROUNDS", rounds);
                child.run_with(|command| _ = command.stderr(pipe));
            }
        },
    ),
];
