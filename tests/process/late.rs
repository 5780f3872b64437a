//! Code that runs after the standard library has cleaned up its thread.
//!
//! On macOS every exit handler does. Here, the destructor of a `pthread` key stands in for that.
//! The C library leaks a few bytes for each thread-local that is first used so late.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use tracing::info_span;
use tracing_timetree::init;

use crate::allocation::LIVE_BYTES;
use crate::{Case, case};

struct Late {
    key: libc::pthread_key_t,
    /// The standard library waits for the second round of these destructors, so this takes the third.
    rounds_to_wait: u32,
    work: fn(),
}

/// Has `work` run as late in the end of the calling thread as any code can.
fn at_the_very_end(work: fn()) {
    unsafe extern "C" fn destroy(value: *mut c_void) {
        // SAFETY: the value is the leaked box below, which only this thread uses.
        let late = unsafe { &mut *value.cast::<Late>() };
        if late.rounds_to_wait == 0 {
            return (late.work)();
        }
        late.rounds_to_wait -= 1;
        // SAFETY: the key exists.
        unsafe { libc::pthread_setspecific(late.key, value) };
    }
    let late = Box::leak(Box::new(Late { key: 0, rounds_to_wait: 2, work }));
    // SAFETY: the pointers are to a value that is never freed.
    unsafe {
        libc::pthread_key_create(&mut late.key, Some(destroy));
        libc::pthread_setspecific(late.key, std::ptr::from_mut(late).cast());
    }
}

/// Runs `last` at the very end of a thread. The check chooses whether that has made spans before.
fn on_a_thread(last: fn()) {
    let work = move || {
        if std::env::var_os("BEFORE").is_some() {
            info_span!("before").in_scope(|| ());
        }
        at_the_very_end(last);
    };
    let mut builder = thread::Builder::new();
    if let Ok(name) = std::env::var("NAME") {
        builder = builder.name(name);
    }
    builder.spawn(work).unwrap().join().unwrap();
}

fn check_each_kind_of_thread(child: crate::Child, rows: &str) {
    let child = child.leaking().env("TIMETREE_OUTPUT", "stderr,run.json,run.trace");
    for child in [child.env("NAME", "worker"), child.env("TIMETREE_INTERVAL", "1h"), child] {
        let outcome = child.run();
        outcome.has_one_report_of(rows);
        assert!(!outcome.stderr.contains("panicked"), "{}", outcome.stderr);
        child.env("BEFORE", "1").run().has_one_report_of(&format!("before 1, {rows}"));
    }
}

pub(crate) const CASES: &[Case] = &[
    case(
        "an_exit_after_the_threads_clean_up_reports",
        || {
            let _guard = init();
            info_span!("work").in_scope(|| ());
            // SAFETY: the other thread only waits for this one.
            on_a_thread(|| unsafe { libc::exit(3) });
        },
        |child| check_each_kind_of_thread(child.exiting_with(3), "work 1"),
    ),
    case(
        "a_span_after_the_threads_clean_up_is_counted",
        || {
            let _guard = init();
            on_a_thread(|| info_span!("late").in_scope(|| info_span!("inner").in_scope(|| ())));
        },
        |child| check_each_kind_of_thread(child, "late 1, late/inner 1"),
    ),
    case(
        "threads_whose_first_span_comes_that_late_leave_no_state_behind",
        || {
            let _guard = tracing_timetree::builder().with_outputs(["none"]).init();
            let run = |threads| {
                (0..threads).for_each(|_| on_a_thread(|| info_span!("late").in_scope(|| ())));
                LIVE_BYTES.load(Relaxed)
            };
            let (before, after) = (run(400), run(400));
            // This test and the standard library leak a few bytes for each. Our state has thousands.
            assert!(after - before < 400 * 200, "{before} and then {after}");
        },
        |child| _ = child.leaking().run(),
    ),
    case(
        "a_layer_can_be_built_after_the_threads_clean_up",
        || {
            on_a_thread(|| {
                let _guard = init();
                info_span!("late").in_scope(|| ());
            })
        },
        |child| child.leaking().saving().env("NAME", "worker").run().has_one_report_of("late 1"),
    ),
];
