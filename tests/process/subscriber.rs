//! Programs that `init()` can run, although the registry cannot.

use std::sync::{Arc, Barrier};
use std::task::{Context, Poll, Waker};
use std::thread;

use tracing::{Span, info_span};
use tracing_timetree::{Guard, builder};

use crate::child::calls;
use crate::{Case, asserts};

fn init() -> Guard {
    builder().with_outputs(["none"]).with_inference(false).init()
}

fn on_new_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_span_may_come_after_every_other_thread_local_is_gone", || {
        struct Last;
        impl Drop for Last {
            fn drop(&mut self) {
                let _span = info_span!("last").entered();
                info_span!(parent: Span::current(), "inner").in_scope(|| ());
            }
        }
        thread_local!(static LAST: Last = const { Last });
        let guard = init();
        on_new_thread(|| LAST.with(|_| info_span!("body").in_scope(|| ())));
        assert_eq!(calls(&guard.handle().take()), "body 1, last 1, last/inner 1");
    }),
    asserts("a_guard_may_be_held_across_an_await_that_changes_thread", || {
        let guard = init();
        let mut is_ready = false;
        let mut task = Box::pin(async {
            let span = info_span!("task");
            let _entered = span.enter();
            std::future::poll_fn(|_| match std::mem::replace(&mut is_ready, true) {
                true => Poll::Ready(()),
                false => Poll::Pending,
            })
            .await;
        });
        let mut poll = || task.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert!(poll().is_pending() && on_new_thread(poll).is_ready());
        assert!(Span::current().is_none());
        info_span!("later").in_scope(|| ());
        assert_eq!(calls(&guard.handle().take()), "later 1, task 1");
    }),
    asserts("ten_thousand_threads_may_be_in_spans_at_once", || {
        const THREADS: usize = 10_000;
        let (guard, all_in) = (init(), Arc::new(Barrier::new(THREADS)));
        let start = |_| {
            let all_in = Arc::clone(&all_in);
            let job = move || info_span!("job").in_scope(|| all_in.wait());
            thread::Builder::new().stack_size(128 << 10).spawn(job).unwrap()
        };
        let threads: Vec<_> = (0..THREADS).map(start).collect();
        threads.into_iter().for_each(|thread| _ = thread.join().unwrap());
        assert_eq!(calls(&guard.handle().take()), "job 10000");
    }),
    asserts("a_chain_of_a_million_parents_may_be_dropped_from_the_root", || {
        let guard = init();
        let mut chain = vec![info_span!("link")];
        (0..1_000_000).for_each(|last| chain.push(info_span!(parent: &chain[last], "link")));
        info_span!(parent: &chain[1_000_000], "end").in_scope(|| ());
        drop(chain);
        assert_eq!(calls(&guard.handle().take()), "link 0, link/link 0, link/link/end 1");
    }),
    asserts("three_threads_may_create_enter_and_close_one_span", || {
        let guard = init();
        let _phase = info_span!("phase").entered();
        let phase = Span::current();
        let create = || (0..1_000).map(|_| info_span!(parent: &phase, "job")).collect();
        for _ in 0..3 {
            let jobs: Vec<Span> = on_new_thread(create);
            let is_current = |job: &Span| job.in_scope(|| Span::current() == *job);
            assert!(on_new_thread(|| jobs.iter().all(is_current)));
            on_new_thread(|| drop(jobs));
        }
        assert_eq!(calls(&guard.handle().take()), "phase 1*, phase/job 3000");
    }),
    #[cfg(target_os = "linux")]
    asserts("memory_comes_back_after_a_million_live_spans", || {
        let resident_mib = || {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let kib = status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap();
            kib.parse::<u64>().unwrap() / 1024
        };
        let (_guard, before) = (init(), resident_mib());
        let spans: Vec<_> = (0..1_000_000).map(|_| info_span!("waiting")).collect();
        let during = resident_mib() - before;
        on_new_thread(|| drop(spans));
        let after = resident_mib() - before;
        assert!(during > 100 && after < 10, "{during} MiB, and then {after}");
    }),
];
