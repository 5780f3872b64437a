//! CPU time outside spans and in child processes, against what the kernel says of the process.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cpu_time::{ProcessTime, ThreadTime};
use tracing::info_span;
use tracing_timetree::{Diff, Metric, Profile, init};

use crate::{Case, asserts, case};

const MS: u64 = 1_000_000;

fn compute(millis: u64) {
    let start = ThreadTime::now();
    while start.elapsed() < Duration::from_millis(millis) {
        (0..1_000).for_each(|step| _ = black_box(step));
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    thread::Builder::new().name(name.to_owned()).spawn(work).unwrap()
}

/// Runs a shell that computes for about a millisecond for each thousand `steps`.
fn run_child(steps: u64) {
    let script = format!("i=0; while [ $i -lt {steps} ]; do i=$((i+1)); done");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn children_cpu() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`, and the pointer is valid for a write.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let times = [usage.ru_utime, usage.ru_stime];
    times.iter().map(|time| time.tv_sec as u64 * 1_000 * MS + time.tv_usec as u64 * 1_000).sum()
}

fn outside(profile: &Profile, thread: &str) -> u64 {
    profile.outside.iter().find(|each| each.thread == thread).map_or(0, |each| each.cpu_ns)
}

#[track_caller]
fn assert_near(profile: &Profile, nanos: u64, millis: u64) {
    assert!(nanos.abs_diff(millis * MS) <= millis * MS / 10, "{nanos}: {:?}", profile.outside);
}

/// How much the `work` of a run is, from 1.
fn size() -> u64 {
    std::env::var("SIZE").unwrap().parse().unwrap()
}

/// The regressions in CPU time when that size triples, and the first run's report.
fn when_tripled(child: &crate::child::Child) -> (Vec<String>, String) {
    // An emulator takes CPU time to translate the code, which must be a small share of the run.
    let is_emulated = std::env::var_os("TEST_EMULATOR").is_some();
    let sizes = if is_emulated { ["4", "12"] } else { ["1", "3"] };
    let [base, new] = sizes.map(|size| child.saving().env("SIZE", size).run());
    let diff = Diff::new(&[base.profile()], &[new.profile()], Metric::Cpu).unwrap();
    let regressions = diff.with_limit(10.0).with_min_share(10.0);
    (regressions.regressions().map(|(path, _)| path).collect(), base.stderr)
}

pub(crate) const CASES: &[Case] = &[
    asserts("rows_threads_and_children_add_up_to_what_the_kernel_says", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        let start = ProcessTime::now();
        let in_and_out = || (info_span!("job").in_scope(|| compute(100)), compute(100)).1;
        let mut threads =
            vec![spawn("indexer", || compute(400)), spawn("a-long-name-for-a-worker", in_and_out)];
        threads.extend((0..3).map(|number| spawn(&format!("pool-{number}"), || compute(200))));
        threads.push(thread::spawn(|| compute(100)));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        // This makes the layer look, so that the time of the next threads cannot pass for theirs.
        drop(guard.handle().snapshot());
        // These end too soon to be seen.
        (0..100).for_each(|_| thread::spawn(|| compute(1)).join().unwrap());
        info_span!("build").in_scope(|| run_child(100_000));
        in_and_out();

        let (before, profile, after) = (start.elapsed(), guard.handle().take(), start.elapsed());
        let process = profile.process.unwrap();
        let top_level = profile.rows.iter().filter(|row| row.parent.is_none());
        let in_rows: u64 = top_level.map(|row| row.cpu_ns.unwrap()).sum();
        let all = in_rows + profile.outside.iter().map(|each| each.cpu_ns).sum::<u64>();
        let kernels = before.as_nanos() as u64 * 99 / 100..after.as_nanos() as u64 * 101 / 100;
        assert!(kernels.contains(&all) && kernels.contains(&process.cpu_ns), "{all} {kernels:?}");
        assert_eq!(process.children_cpu_ns, Some(children_cpu()));
        assert_near(&profile, outside(&profile, "indexer"), 400);
        assert_near(&profile, outside(&profile, "pool-*"), 600);
        assert_near(&profile, outside(&profile, "a-long-name-for-a-worker"), 100);
        assert!(profile.outside.is_sorted_by(|a, b| a.cpu_ns >= b.cpu_ns));
    }),
    asserts("threads_that_reuse_a_buffer_keep_their_own_time_outside_spans", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        // Far more than keep a buffer of their own once they have ended.
        for _ in 0..100 {
            spawn("inside", || info_span!("job").in_scope(|| compute(10))).join().unwrap();
            spawn("outside", || (compute(10), info_span!("job").in_scope(|| ())).1).join().unwrap();
        }
        let profile = guard.handle().take();
        let [inside, outside] = ["inside", "outside"].map(|name| outside(&profile, name));
        // Both kinds also take some time to start and to end.
        assert_near(&profile, outside.saturating_sub(inside), 1_000);
    }),
    case(
        "a_thread_with_no_spans_is_reported_and_gated_by_name",
        || {
            let _guard = init();
            info_span!("ingest").in_scope(|| compute(100));
            let indexer = spawn("indexer", || compute(300 * size()));
            info_span!("commit").in_scope(|| indexer.join().unwrap());
        },
        |child| {
            let (regressions, report) = when_tripled(&child);
            assert_eq!(regressions, ["(thread indexer)", "Total"]);
            assert!(report.contains("%  thread indexer\n"), "{report}");
            let title = report.split_once("\n\n").unwrap().0.replace("\n  ", " ");
            assert!(title.contains(" of CPU on ") && title.ends_with("iB at the peak"), "{title}");
        },
    ),
    case(
        "a_first_thread_that_lives_inside_one_span_is_gated_and_can_be_named",
        || {
            let _guard = init();
            info_span!("ingest").in_scope(|| compute(100));
            info_span!("commit")
                .in_scope(|| spawn("indexer", || compute(300 * size())).join().unwrap());
        },
        |child| {
            assert_eq!(when_tripled(&child).0, ["(other threads)", "Total"]);
            let watched = child.env("TIMETREE_WATCH", "on");
            assert_eq!(when_tripled(&watched).0, ["(thread indexer)", "Total"]);
        },
    ),
    case(
        "a_child_process_is_gated_and_its_row_says_that_it_waits_for_one",
        || {
            let _guard = init();
            info_span!("compile").in_scope(|| run_child(300_000 * size()));
        },
        |child| {
            let (regressions, report) = when_tripled(&child);
            assert_eq!(regressions, ["(child processes)", "Total"]);
            let finding = report.split_once("Findings:").unwrap().1.replace("\n  ", " ");
            assert!(finding.contains(" for a child process, which uses "), "{report}");
        },
    ),
    asserts("only_the_row_that_waited_for_a_child_gets_its_time", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        // It computes after its child has ended, so the other thread's spans come first.
        let parent = spawn("parent", || {
            info_span!(parent: None, "build").in_scope(|| (run_child(300_000), compute(50)).1);
        });
        while !parent.is_finished() {
            info_span!("nap").in_scope(|| thread::sleep(Duration::from_millis(1)));
        }
        let profile = guard.handle().take();
        let child_cpu = |name| profile.find([name]).unwrap().self_child_cpu_ns;
        assert_eq!([child_cpu("build"), child_cpu("nap")], [Some(children_cpu()), Some(0)]);
    }),
    asserts("the_peak_is_of_memory_that_has_since_been_freed", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).init();
        let peak = || guard.handle().take().process.unwrap().peak_rss_bytes.unwrap() >> 20;
        let before = peak();
        info_span!("load").in_scope(|| drop(black_box(vec![1_u8; 200 << 20])));
        assert!((190..260).contains(&(peak() - before)), "{before} {}", peak());
    }),
    case(
        "without_the_watcher_no_thread_is_started_and_the_remainder_is_one_line",
        || {
            let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
            let (before, guard) = (threads(), init());
            info_span!("work").in_scope(|| ());
            assert_eq!(threads(), before);
            spawn("indexer", || compute(300)).join().unwrap();
            let profile = guard.handle().take();
            assert_near(&profile, outside(&profile, "(other)"), 300);
        },
        |child| _ = child.env("TIMETREE_WATCH", " Off ").run(),
    ),
];
