//! Whether the samples of a thread with no spans go to a row, or stay under the thread's name.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tracing::info_span;
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Profile, Row};

use crate::sampling::{copy, hash, init, share, sort};
use crate::{Case, asserts};

const WAIT: Duration = Duration::from_millis(400);

/// Runs `work` while a thread called `indexer` sorts. That thread ends once `work` has set the flag.
fn beside_an_indexer(work: impl FnOnce(&AtomicBool, thread::ScopedJoinHandle<'_, ()>)) -> Profile {
    let (guard, is_done) = (init(), AtomicBool::new(false));
    let index = || {
        while !is_done.load(Relaxed) {
            sort(10);
        }
        sort(300);
    };
    thread::scope(|scope| {
        let indexer = thread::Builder::new().name("indexer".to_owned()).spawn_scoped(scope, index);
        work(&is_done, indexer.unwrap());
    });
    guard.handle().take()
}

fn has_sorted(row: &Row) -> bool {
    row.functions.iter().any(|function| function.name.ends_with("::sort"))
}

/// Waits for another thread, but not for the indexer.
fn wait_for_a_timer_thread() {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || (thread::sleep(WAIT), sender.send(())));
    receiver.recv().unwrap();
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_pool_with_no_spans_is_charged_to_the_span_that_waits_for_it", || {
        let guard = init();
        let phases = || {
            info_span!("first").in_scope(|| rayon::broadcast(|_| hash(200)));
            info_span!("second").in_scope(|| rayon::broadcast(|_| sort(200)));
        };
        phases();
        let from_home = guard.handle().take();
        thread::spawn(phases).join().unwrap();
        for profile in [from_home, guard.handle().take()] {
            let [first, second] = ["first", "second"].map(|name| profile.find([name]).unwrap());
            assert!(share(first, "hash") > 85 && share(second, "sort") > 85, "{profile:?}");
        }
    }),
    asserts("a_background_thread_is_not_charged_to_a_span_that_does_other_work", || {
        let (guard, is_done) = (init(), AtomicBool::new(false));
        thread::scope(|scope| {
            // Even unrelated threads have a function or two in common.
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    sort(140);
                    copy(10);
                }
            });
            info_span!("work").in_scope(|| (hash(380), copy(20)));
            is_done.store(true, Relaxed);
        });
        assert_eq!(share(&guard.handle().take().rows[0], "sort"), 0);
    }),
    asserts("it_is_listed_by_its_name_beside_spans_that_sleep_or_wait_for_others", || {
        let profile = beside_an_indexer(|is_done, _| {
            info_span!("read_file").in_scope(|| thread::sleep(WAIT));
            (0..200).for_each(|_| info_span!("poll").in_scope(|| thread::sleep(WAIT / 200)));
            info_span!("receive").in_scope(wait_for_a_timer_thread);
            info_span!("parse").in_scope(|| hash(200));
            is_done.store(true, Relaxed);
        });
        assert!(!profile.rows.iter().any(has_sorted), "{profile:?}");
        let indexer = profile.outside.iter().find(|each| each.thread == "indexer").unwrap();
        assert!(indexer.functions[0].name.ends_with("::sort") && indexer.worker_samples == 0);

        let mut text = Vec::new();
        report::why(&profile, &Options::default(), &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.split_once("thread indexer").unwrap().1.contains("::sort"), "{text}");
    }),
    asserts("only_the_span_that_joins_it_is_charged", || {
        let profile = beside_an_indexer(|is_done, indexer| {
            info_span!("read_file").in_scope(|| thread::sleep(2 * WAIT));
            info_span!("commit")
                .in_scope(|| (is_done.store(true, Relaxed), indexer.join().unwrap()));
        });
        assert!(!has_sorted(profile.find(["read_file"]).unwrap()), "{profile:?}");
        assert!(share(profile.find(["commit"]).unwrap(), "sort") > 85, "{profile:?}");
    }),
    asserts("a_pool_stays_with_its_spans_beside_another_thread_with_no_name", || {
        // A thread gets no samples until the watcher has seen it, and the pool's work is brief.
        rayon::broadcast(|_| ());
        let (guard, is_done) = (init(), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    sort(10);
                }
            });
            info_span!("serial").in_scope(|| copy(400));
            info_span!("parallel").in_scope(|| rayon::broadcast(|_| hash(100)));
            info_span!("serial").in_scope(|| copy(100));
            is_done.store(true, Relaxed);
        });
        let profile = guard.handle().take();
        assert!(share(profile.find(["parallel"]).unwrap(), "hash") > 85, "{profile:?}");
        assert!(!profile.rows.iter().any(has_sorted), "{profile:?}");
    }),
];
