//! Real signals, which each program sends to itself through `kill`.

#![allow(unsafe_code)]

use std::process::Command;
use std::{fs, io, mem, ptr, thread};

use tokio::signal::unix::{SignalKind, signal};
use tracing::info_span;
use tracing_timetree::{builder, init};

use crate::child::{calls, wait_until};
use crate::descriptors::{assert_files_are_empty, close_all_and_open_files};
use crate::{Case, asserts, case};

fn send(signal: &str) {
    let kill = format!("kill -s {signal} {}", std::process::id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Hangs in a span, after sending the signal that the check chose.
fn hangs() {
    // SAFETY: this sets no handler. A shell has a job in the background ignore this signal.
    unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
    let _guard = init();
    let _stuck = info_span!("stuck").entered();
    send(&std::env::var("SIGNAL").unwrap());
    loop {
        thread::park();
    }
}

/// Shuts down gracefully, with a handler that is installed before the layer's or after it.
fn shuts_down() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _context = runtime.enter();
    let listen = || signal(SignalKind::interrupt()).unwrap();
    let early = std::env::var_os("EARLY").map(|_| listen());
    let _guard = builder().with_signals(true).init();
    let mut interrupt = early.unwrap_or_else(listen);

    info_span!("serve").in_scope(|| send("INT"));
    runtime.block_on(interrupt.recv());
    info_span!("drain").in_scope(|| thread::sleep(std::time::Duration::from_millis(100)));
}

/// Blocks SIGTERM, before the layer is built or after, and takes it with `sigwait`.
fn waits_for_sigterm() {
    // SAFETY: all zeroes is a valid set, and only this thread's mask changes.
    let block = || unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        set
    };
    let early = std::env::var_os("EARLY").map(|_| block());
    let _guard = init();
    let set = early.unwrap_or_else(block);

    info_span!("serve").in_scope(|| wait_until(|| fs::exists("run.json").unwrap()));
    // Nothing waits for it yet, so any thread that has not blocked it would get it.
    send("TERM");
    let mut signal = 0;
    // SAFETY: both pointers are to live values.
    unsafe { libc::sigwait(&set, &mut signal) };
    assert_eq!(signal, libc::SIGTERM);
    info_span!("drain").in_scope(|| ());
}

/// Raises signals faster than they are served, so that the handler meets the thread in every state.
fn floods_itself() {
    let _guard = builder().with_signals(true).with_outputs(["none"]).init();
    let errno = fs::metadata("missing").unwrap_err().raw_os_error();
    for _ in 0..100_000 {
        // SAFETY: this only sends a signal to this thread, which has a handler for it.
        unsafe { libc::raise(libc::SIGUSR1) };
        assert_eq!(io::Error::last_os_error().raw_os_error(), errno);
    }
}

/// Gets SIGTERM just before its end, while the report is held up.
fn is_terminated_at_the_end() {
    let guard = builder().with_signals(true).init();
    (0..2_000).for_each(|row| info_span!("work", timing.name = row % 200).in_scope(|| ()));
    // SAFETY: this only sends a signal to this thread, which has a handler for it.
    unsafe { libc::raise(libc::SIGTERM) };
    match std::env::var("END").unwrap().as_str() {
        "exit" => std::process::exit(0),
        "forget" => mem::forget(guard),
        _ => drop(guard),
    }
}

pub(crate) const CASES: &[Case] = &[
    case("sigterm_just_before_the_end_still_ends_the_process", is_terminated_at_the_end, |child| {
        for end in ["return", "exit", "forget"] {
            let outcome = child.saving().env("END", end).ending_with("(SIGTERM)").run();
            assert_eq!((outcome.reports(), outcome.profile().rows.len()), (1, 200));
        }
    }),
    case(
        "sigterm_ends_a_program_that_has_closed_every_descriptor",
        || {
            let _guard = builder().with_signals(true).init();
            let _stuck = info_span!("stuck").entered();
            let _files = close_all_and_open_files(3);
            send("TERM");
            loop {
                thread::park();
            }
        },
        |child| {
            let outcome = child.saving().ending_with("(SIGTERM)").run();
            outcome.has_one_report_of("stuck 1*");
            assert_files_are_empty(&outcome);
        },
    ),
    asserts("the_handler_keeps_errno", floods_itself),
    case("a_program_that_uses_sigwait_gets_its_signal", waits_for_sigterm, |child| {
        let child = child.saving().env("TIMETREE_INTERVAL", "100ms");
        for child in [child.env("TIMETREE_SIGNALS", "on"), child] {
            for child in [child.env("EARLY", "1"), child] {
                assert_eq!(calls(&child.run().profile()), "drain 1, serve 1");
            }
        }
    }),
    case("sigint_and_sigterm_report_and_then_end_the_process", hangs, |child| {
        for signal in ["INT", "TERM"] {
            let child = child.saving().env("SIGNAL", signal).ending_with(&format!("(SIG{signal})"));
            child.env("TIMETREE_SIGNALS", " On ").run().has_one_report_of("stuck 1*");
        }
    }),
    case("signals_are_left_alone_unless_they_are_asked_for", hangs, |child| {
        for signal in ["TERM", "USR1"] {
            let child = child.env("SIGNAL", signal).ending_with(&format!("(SIG{signal})"));
            assert_eq!(child.run().stderr, "");
        }
    }),
    case(
        "sigusr1_shows_the_open_spans_and_the_program_carries_on",
        || {
            let _guard = builder().with_signals(true).init();
            let waiting = info_span!("waiting");
            waiting.in_scope(|| ());
            let (_outer, _inner) = (info_span!("outer").entered(), info_span!("inner").entered());
            send("USR1");
            wait_until(|| fs::read_to_string("stderr").unwrap().contains("1 idle"));
            print!("{}", fs::read_to_string("stderr").unwrap());
        },
        |child| {
            let outcome = child.saving().run_with(|command| {
                let stderr = command.get_current_dir().unwrap().join("stderr");
                command.stderr(fs::File::create(stderr).unwrap());
            });
            let (report, open) = outcome.stdout.split_once("Open spans:").unwrap();
            let open: Vec<_> = open.lines().skip(3).map(|line| line.rsplit_once("s  ")).collect();
            let open: Vec<_> = open.iter().map(|line| line.unwrap().1.trim()).collect();
            assert_eq!(open, ["main  outer", "main    inner", "1 idle  waiting"]);
            assert!(report.contains("inner (open)"), "{report}");
            assert_eq!(calls(&outcome.profile()), "outer 1, outer/inner 1, waiting 1");
        },
    ),
    case("an_app_with_its_own_handler_keeps_its_graceful_shutdown", shuts_down, |child| {
        for child in [child.env("EARLY", "1"), child] {
            child.saving().run().has_one_report_of("drain 1, serve 1");
        }
    }),
];
