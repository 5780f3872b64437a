//! Real threads, pools and tasks. Times are only checked from below, since the machine may be busy.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use tracing::{Instrument, Span, info_span};
use tracing_timetree::{Profile, init};

use crate::child::calls;
use crate::{Case, asserts, case};

const MS: u64 = 1_000_000;

fn sleep(ms: u64) {
    thread::sleep(Duration::from_millis(ms));
}

/// Makes spans of every kind at random, and counts them.
fn mill_about(seed: u64, spans: &AtomicU64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let counted = |span: Span| (spans.fetch_add(1, Relaxed), span).1;
    for _ in 0..300 {
        let outer = counted(info_span!("outer", timing.parallel = random.u8(..16) == 0));
        let entered = outer.enter();
        let child = || counted(info_span!(parent: &outer, "child")).in_scope(|| ());
        match random.u8(..16) {
            0 => thread::scope(|scope| _ = scope.spawn(child)),
            1 => thread::scope(|scope| _ = scope.spawn(|| drop(entered))),
            2 => thread::sleep(Duration::from_micros(50)),
            _ => counted(info_span!("inner")).in_scope(child),
        }
    }
}

pub(crate) const CASES: &[Case] = &[
    asserts("scoped_threads_and_rayon_land_under_the_phase_that_waits", || {
        let guard = init();
        let job = || info_span!("job").in_scope(|| sleep(10));
        info_span!("scoped")
            .in_scope(|| thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(job))));
        info_span!("pooled").in_scope(|| (0..8).into_par_iter().for_each(|_| job()));

        let profile = guard.handle().take();
        assert_eq!(calls(&profile), "pooled 1, pooled/job 8, scoped 1, scoped/job 3");
        let jobs = profile.find(["scoped", "job"]).unwrap();
        assert!(jobs.wall_ns >= 9 * MS && jobs.user_ns >= 29 * MS && jobs.inferred, "{jobs:?}");
    }),
    case(
        "a_setting_marks_the_span_that_fans_out_from_another_thread",
        || {
            let _guard = init();
            let encode = || {
                info_span!("encode").in_scope(|| {
                    (0..8).into_par_iter().for_each(|_| info_span!("job").in_scope(|| sleep(1)))
                })
            };
            thread::spawn(encode).join().unwrap();
        },
        |child| {
            child
                .saving()
                .env("TIMETREE_PARALLEL", " encode ")
                .run()
                .has_one_report_of("encode 1, encode/job 8")
        },
    ),
    asserts("a_background_thread_is_not_claimed_by_the_phases", || {
        let (guard, (ticked, ticks)) = (init(), std::sync::mpsc::sync_channel(0));
        thread::spawn(move || {
            while ticked.send(()).is_ok() {
                info_span!("tick").in_scope(|| ());
                sleep(5);
            }
        });
        info_span!("first").in_scope(|| ticks.iter().take(8).count());
        info_span!("second").in_scope(|| ticks.iter().take(8).count());
        let profile = guard.handle().take();
        assert!(
            profile.rows.len() == 3 && profile.rows.iter().all(|row| row.parent.is_none()),
            "{profile}"
        );
    }),
    asserts("the_real_clocks_tell_computing_from_sleeping", || {
        let guard = init();
        let start = std::time::Instant::now();
        info_span!("sleep").in_scope(|| sleep(100));
        let slept = start.elapsed().as_nanos() as u64;
        info_span!("spin").in_scope(|| {
            let start = cpu_time::ThreadTime::now();
            while start.elapsed() < Duration::from_millis(100) {}
        });
        let profile = guard.handle().take();
        let [sleep, spin] = &profile.rows[..] else { panic!("{profile}") };
        assert!((99 * MS..slept + slept / 100).contains(&sleep.wall_ns), "{sleep:?}");
        assert!(sleep.cpu_ns < Some(20 * MS) && spin.cpu_ns > Some(80 * MS), "{profile:?}");
    }),
    asserts("tasks_that_move_between_threads_stay_under_their_parent", || {
        let guard = init();
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
        let task = || async {
            tokio::time::sleep(Duration::from_millis(10)).await;
            info_span!("step").in_scope(|| ());
        };
        info_span!("batch").in_scope(|| {
            let tasks: Vec<_> =
                (0..20).map(|_| runtime.spawn(task().instrument(info_span!("task")))).collect();
            tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
            drop(runtime);
        });
        let profile = guard.handle().take();
        assert_eq!(calls(&profile), "batch 1, batch/task 20, batch/task/step 20");
        assert!(profile.rows[1].idle_ns + profile.rows[1].user_ns >= 20 * 9 * MS);
    }),
    asserts("pieces_taken_while_threads_record_add_up_to_the_whole", || {
        const SPANS: u64 = 50_000;
        let (guard, done) = (init(), AtomicBool::new(false));
        let record = || {
            let _root = info_span!("root").entered();
            (0..SPANS)
                .for_each(|_| info_span!("outer").in_scope(|| info_span!("inner").in_scope(|| ())));
        };
        let read = || {
            let pieces =
                std::iter::repeat_with(|| (guard.handle().snapshot(), guard.handle().take()).1);
            let mut pieces = pieces.map(|piece| (piece, done.load(Relaxed)));
            let mut taken = Vec::new();
            while pieces.next().is_some_and(|(piece, done)| (taken.push(piece), !done).1) {}
            taken
        };
        let mut pieces: Vec<Profile> = thread::scope(|scope| {
            let readers = [scope.spawn(read), scope.spawn(read)];
            [(); 3]
                .map(|()| scope.spawn(record))
                .into_iter()
                .for_each(|thread| thread.join().unwrap());
            done.store(true, Relaxed);
            readers.into_iter().flat_map(|reader| reader.join().unwrap()).collect()
        });
        pieces.push(guard.handle().take());

        for (name, spans) in [("root", 3), ("outer", 3 * SPANS), ("inner", 3 * SPANS)] {
            let rows =
                || pieces.iter().flat_map(|piece| &piece.rows).filter(|row| row.name == name);
            assert_eq!(rows().map(|row| row.calls).sum::<u64>(), spans);
            assert_eq!(rows().map(|row| row.durations.count()).sum::<u64>(), spans);
            // An entry's duration is measured whole, and its user time piece by piece.
            let whole: u64 = rows()
                .filter_map(|row| Some(row.durations.mean_ns()? * row.durations.count()))
                .sum();
            let pieced: u64 = rows().map(|row| row.user_ns).sum();
            assert!(
                pieced.abs_diff(whole) <= spans + whole / 1_000,
                "{name}: {pieced} in pieces, {whole} whole"
            );
        }
    }),
    asserts("a_crowd_of_threads_loses_nothing_while_profiles_are_taken", || {
        let (guard, done, spans) = (init(), AtomicBool::new(false), AtomicU64::new(0));
        let _phase = info_span!("phase").entered();
        let mut pieces = thread::scope(|scope| {
            let crowd: Vec<_> = (0..32)
                .map(|seed| (seed, &spans))
                .map(|(seed, spans)| scope.spawn(move || mill_about(seed, spans)))
                .collect();
            let reader = scope.spawn(|| {
                let mut pieces = Vec::new();
                while !done.load(Relaxed) {
                    pieces.push(guard.handle().take());
                    sleep(2);
                }
                pieces
            });
            crowd.into_iter().for_each(|thread| thread.join().unwrap());
            done.store(true, Relaxed);
            reader.join().unwrap()
        });
        pieces.push(guard.handle().take());
        let rows = || pieces.iter().flat_map(|piece| &piece.rows).filter(|row| row.name != "phase");
        let calls: u64 = rows().map(|row| row.calls).sum();
        let ended: u64 = rows().map(|row| row.durations.count()).sum();
        assert_eq!([calls, ended], [spans.load(Relaxed); 2]);
        let last = guard.handle().take();
        assert_eq!(last.rows.iter().filter(|row| row.open).count(), 1, "{last}");
    }),
    asserts("many_live_spans_and_short_threads_keep_exact_counts", || {
        let guard = init();
        let live: Vec<_> = (0..20_000).map(|_| info_span!("live")).collect();
        for spans in live.chunks(40) {
            thread::scope(|scope| {
                _ = scope.spawn(|| spans.iter().for_each(|span| span.in_scope(|| ())))
            });
        }
        assert_eq!(calls(&guard.handle().take()), "live 20000");
    }),
];
