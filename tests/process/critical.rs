//! The critical path of real threads, as the watcher sees it. They sleep, so that the figures do not
//! depend on how busy the machine is.

use std::io::Read;
use std::process::Command;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tracing::info_span;
use tracing_timetree::profile::WaitCause;
use tracing_timetree::{Guard, Profile, Row};

use crate::{Case, asserts};

fn init() -> Guard {
    tracing_timetree::builder().with_outputs(["none"]).init()
}

/// Sleeps for so many steps. They are long enough that a thread which is stalled for a tenth of a
/// second, be it the watcher, moves no gain by five points.
fn sleep(steps: u64) {
    thread::sleep(Duration::from_millis(3 * steps));
}

fn row<'a>(profile: &'a Profile, name: &str) -> &'a Row {
    profile.rows.iter().find(|row| row.name == name).unwrap()
}

/// Checks that a gain is this percentage of the run, to within five points.
#[track_caller]
fn assert_gain(profile: &Profile, gain: Option<u64>, percent: u64) {
    let found = gain.map(|gain| 100 * gain / profile.elapsed_ns);
    assert!(found.is_some_and(|it| it.abs_diff(percent) <= 5), "{found:?}\n{profile}");
}

pub(crate) const CASES: &[Case] = &[
    asserts("the_path_goes_through_the_longer_thread_and_adds_up_to_the_run", || {
        let guard = init();
        info_span!("load").in_scope(|| sleep(500));
        thread::spawn(|| {
            (0..1_000).for_each(|_| info_span!(parent: None, "beat").in_scope(|| sleep(30)))
        });
        info_span!("phase").in_scope(|| {
            thread::scope(|scope| {
                scope.spawn(|| info_span!("long").in_scope(|| sleep(1_500)));
                scope.spawn(|| info_span!("short").in_scope(|| sleep(1_100)));
            });
        });
        let profile = guard.handle().take();
        for (name, percent) in
            [("load", 12), ("phase", 37), ("long", 20), ("short", 0), ("beat", 0)]
        {
            assert_gain(&profile, row(&profile, name).gain_ns, percent);
        }
        let outside = profile.outside.iter().map(|each| each.critical_ns);
        let all: u64 =
            profile.rows.iter().map(|row| row.critical_ns).chain(outside).flatten().sum();
        assert!(all.abs_diff(profile.elapsed_ns) < 1_000, "{all}\n{profile}");
    }),
    asserts("a_thread_with_no_spans_has_the_gain_and_its_feeder_says_that_it_waits", || {
        let guard = init();
        let (sender, items) = mpsc::sync_channel(2);
        let indexer = thread::Builder::new().name("indexer".to_owned());
        let indexer = indexer.spawn(move || items.iter().for_each(|()| sleep(40))).unwrap();
        (0..50).for_each(move |_| {
            info_span!("prepare").in_scope(|| (sleep(5), sender.send(()).unwrap()).1)
        });
        indexer.join().unwrap();
        let profile = guard.handle().take();
        let indexer = profile.outside.iter().find(|each| each.thread == "indexer").unwrap();
        assert_gain(&profile, indexer.gain_ns, 50);
        assert_gain(&profile, profile.rows[0].gain_ns, 0);
        assert_eq!(profile.rows[0].waits[0].thread.as_deref(), Some("indexer"));
    }),
    asserts("a_blocked_row_says_what_it_waits_for", || {
        let guard = tracing_timetree::builder().with_outputs(["none"]).with_watcher(true).init();
        info_span!("nap").in_scope(|| sleep(500));
        let (mut reader, writer) = std::io::pipe().unwrap();
        thread::spawn(move || (sleep(500), drop(writer)));
        info_span!("read").in_scope(|| reader.read(&mut [0]).unwrap());
        info_span!("build").in_scope(|| Command::new("sleep").arg("1.5").output().unwrap());
        let (_sender, never) = mpsc::channel::<()>();
        info_span!("poll")
            .in_scope(|| never.recv_timeout(Duration::from_millis(1_500)).unwrap_err());
        let causes: Vec<_> =
            guard.handle().take().rows.iter().map(|row| row.waits[0].cause).collect();
        assert_eq!(
            causes,
            [WaitCause::Timer, WaitCause::Io, WaitCause::ChildProcess, WaitCause::Event]
        );
    }),
    asserts("threads_that_overlap_for_a_moment_get_no_number", || {
        let guard = init();
        thread::scope(|scope| {
            (0..2).for_each(|_| _ = scope.spawn(|| info_span!("job").in_scope(|| sleep(2))));
        });
        assert_eq!(guard.handle().take().rows[0].gain_ns, None);
    }),
];
