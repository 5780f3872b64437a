//! Real signals, which each program sends to itself through `kill`.

use std::process::Command;
use std::{fs, thread};

use tokio::signal::unix::{SignalKind, signal};
use tracing::info_span;
use tracing_timetree::{builder, init};

use crate::child::{calls, wait_until};
use crate::{Case, case};

fn send(signal: &str) {
    let kill = format!("kill -s {signal} {}", std::process::id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Hangs in a span, after sending the signal that the check chose.
fn hangs() {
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

pub(crate) const CASES: &[Case] = &[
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
