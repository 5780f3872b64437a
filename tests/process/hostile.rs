//! Programs that call back into the layer, or take away what it would write to.

use std::cell::RefCell;
use std::{fmt, thread};

use tracing::span::EnteredSpan;
use tracing::{Span, info_span};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::prelude::*;
use tracing_timetree::init;

use crate::child::calls;
use crate::{Case, asserts, case};

/// Runs a function when it is formatted.
struct Formats(fn());

impl fmt::Debug for Formats {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0();
        formatter.write_str("value")
    }
}

struct SpanOnDrop;

impl Drop for SpanOnDrop {
    fn drop(&mut self) {
        info_span!("drop").in_scope(|| info_span!("inner").in_scope(|| ()));
    }
}

fn one_span() {
    let _guard = init();
    info_span!("work").in_scope(|| ());
}

pub(crate) const CASES: &[Case] = &[
    case(
        "a_field_may_open_spans_log_or_panic_while_it_is_formatted",
        || {
            let _guard = init();
            let nested = Formats(|| {
                info_span!("nested", timing.name = ?Formats(|| tracing::info!("log")))
                    .in_scope(|| ())
            });
            info_span!("outer")
                .in_scope(|| info_span!("span", timing.name = ?nested).in_scope(|| ()));
            info_span!("span", timing.name = ?Formats(|| panic!("on purpose"))).in_scope(|| ());
            info_span!("later").in_scope(|| ());
        },
        |child| {
            child
                .saving()
                .run()
                .has_one_report_of("(panicked) 1, later 1, outer 1, outer/value 1, outer/value 1")
        },
    ),
    asserts("a_writer_may_make_spans_and_take_profiles", || {
        struct Writer(tracing_timetree::Handle, u64);
        impl std::io::Write for Writer {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
                self.1 += 1;
                info_span!("write").in_scope(|| drop(self.0.snapshot()));
                Ok(bytes.len())
            }
            fn flush(&mut self) -> std::io::Result<()> {
                Ok(())
            }
        }
        let guard = init();
        let mut writer = Writer(guard.handle(), 0);
        tracing_timetree::report::pipeline(
            &guard.handle().snapshot(),
            &Default::default(),
            &mut writer,
        )
        .unwrap();
        assert_eq!(calls(&guard.handle().take()), format!("write {}", writer.1));
    }),
    case(
        "spans_in_thread_local_destructors_are_counted",
        || {
            thread_local! {
                static EARLY: SpanOnDrop = const { SpanOnDrop };
                static LATE: SpanOnDrop = const { SpanOnDrop };
                static HELD: RefCell<Option<EnteredSpan>> = const { RefCell::new(None) };
            }
            let (timing, _guard) = tracing_timetree::layer();
            let timing = timing.with_filter(LevelFilter::INFO);
            tracing_subscriber::registry().with(timing).with(Identity::new()).init();
            // One destructor runs before the layer's own, and one after. Both must come before
            // the registry's, which a span that the layer does not see sets up first.
            let around = || {
                tracing::debug_span!("unseen").in_scope(|| ());
                EARLY.with(|_| info_span!("body").in_scope(|| ()));
                LATE.with(|_| ());
            };
            let holding =
                || HELD.with(|held| held.replace(Some(info_span!("held").entered())).is_none());
            thread::spawn(around).join().unwrap();
            thread::spawn(holding).join().unwrap();
        },
        |child| child.saving().run().has_one_report_of("body 1, drop 2, drop/inner 2, held 1"),
    ),
    case(
        "spans_during_unwinding_are_counted",
        || {
            let _guard = init();
            let doomed = || {
                let (_span, _drops) = (info_span!("doomed").entered(), SpanOnDrop);
                panic!("on purpose");
            };
            assert!(std::panic::catch_unwind(doomed).is_err());
            info_span!("later").in_scope(|| ());
        },
        |child| {
            child
                .saving()
                .run()
                .has_one_report_of("doomed 1, doomed/drop 1, doomed/drop/inner 1, later 1")
        },
    ),
    case(
        "guards_may_be_misused_in_every_way",
        || {
            let _guard = init();
            let (a, b) = (info_span!("a").entered(), info_span!("b").entered());
            a.in_scope(|| b.in_scope(|| ()));
            drop((a, b));

            let moved = info_span!("moved");
            let entered = moved.enter();
            thread::scope(|scope| _ = scope.spawn(|| drop(entered)));
            drop(moved);

            let closed = info_span!("closed");
            std::mem::forget(closed.enter());
            drop(closed);

            (0..20_000).for_each(|_| info_span!("later").in_scope(|| ()));
            info_span!(parent: &Span::none(), "orphan").in_scope(|| ());
        },
        |child| {
            child
                .saving()
                .run()
                .has_one_report_of("a 1, a/b 1, closed 1, later 20000, moved 1, orphan 1")
        },
    ),
    case("a_broken_pipe_loses_only_that_copy", one_span, |child| {
        let broken = || std::io::pipe().unwrap().1;
        assert_eq!(
            calls(&child.saving().run_with(|command| _ = command.stderr(broken())).profile()),
            "work 1"
        );
        let outcome =
            child.env("TIMETREE_OUTPUT", "stdout").run_with(|command| _ = command.stdout(broken()));
        assert!(outcome.warnings()[0].contains("stdout") && outcome.reports() == 1);
    }),
    #[cfg(target_os = "linux")]
    case(
        "a_full_disk_sends_the_report_to_stderr",
        || {
            std::os::unix::fs::symlink("/dev/full", "run.json").unwrap();
            one_span();
        },
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "run.json").run();
            assert!(
                outcome.warnings()[0].contains("run.json: No space left") && outcome.reports() == 1
            );
        },
    ),
    case(
        "a_stderr_that_another_thread_has_locked_does_not_hang_the_exit",
        || {
            let (locked, wait) = std::sync::mpsc::channel();
            thread::spawn(move || {
                let _lock = std::io::stderr().lock();
                locked.send(()).unwrap();
                loop {
                    thread::park();
                }
            });
            wait.recv().unwrap();
            one_span();
        },
        |child| child.saving().run().has_one_report_of("work 1"),
    ),
    #[cfg(unix)]
    case("a_closed_stderr_loses_only_that_copy", unix::closed_stderr, |child| {
        assert_eq!(calls(&child.saving().run().profile()), "work 1");
    }),
    #[cfg(unix)]
    case("a_report_raises_no_fatal_signal", unix::fatal_signals, |child| {
        let outputs = child.env("TIMETREE_OUTPUT", "stdout,run.json");
        let outcome = outputs.run_with(|command| {
            command.stdout(std::io::pipe().unwrap().1).stderr(std::process::Stdio::null());
        });
        assert_eq!(std::fs::read_dir(&outcome.folder).unwrap().count(), 0);
    }),
    #[cfg(unix)]
    case("a_forked_child_neither_hangs_nor_reports", unix::forks, |child| {
        // The children let go of their state without freeing it.
        child.leaking().saving().run().has_one_report_of("parent 1");
    }),
];

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    pub fn closed_stderr() {
        // SAFETY: nothing owns this descriptor, and writing to a closed one is only an error.
        unsafe { libc::close(libc::STDERR_FILENO) };
        one_span();
    }

    /// As a command-line tool does with `SIGPIPE`, and a batch system with the size of files.
    pub fn fatal_signals() {
        // SAFETY: the default action is always valid, and the pointer is to a live value.
        unsafe {
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 10, rlim_max: 10 });
        }
        one_span();
    }

    /// Forks while another thread holds the layer's locks as often as it can.
    pub fn forks() {
        static DONE: AtomicBool = AtomicBool::new(false);
        let guard = init();
        let handle = guard.handle();
        let reader = thread::spawn(move || {
            while !DONE.load(Relaxed) {
                drop(handle.snapshot());
            }
        });
        let span = info_span!("parent").entered();
        for _ in 0..30 {
            // SAFETY: the child only makes spans and exits, and `status` is valid for a write.
            unsafe {
                let (child, mut status) = (libc::fork(), 0);
                if child == 0 {
                    info_span!("child").in_scope(|| drop(guard.handle().take()));
                    drop((span, guard));
                    std::process::exit(0);
                }
                assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
            }
        }
        assert!(!std::path::Path::new("run.json").exists());
        DONE.store(true, Relaxed);
        reader.join().unwrap();
    }
}
