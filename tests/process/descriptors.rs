//! Programs that close the layer's descriptors, or leave none for it.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsRawFd, IntoRawFd};
use std::thread;
use std::time::Duration;

use tracing::info_span;
use tracing_timetree::init;

use crate::child::Outcome;
use crate::{Case, case};

const FILES: usize = 8;

/// Closes every descriptor from `first` on, and opens files that get the numbers which were freed.
pub fn close_all_and_open_files(first: i32) -> Vec<File> {
    // SAFETY: nothing of this program's owns a descriptor, and that is what the layer has to survive.
    (first..256).for_each(|number| _ = unsafe { libc::close(number) });
    let open = |index| File::options().append(true).create(true).open(format!("own-{index}"));
    (0..FILES).map(|index| open(index).unwrap()).collect()
}

pub fn assert_files_are_empty(outcome: &Outcome) {
    for index in 0..FILES {
        let path = outcome.folder.path().join(format!("own-{index}"));
        assert_eq!(fs::read_to_string(path).unwrap(), "", "file {index}");
    }
}

fn assert_still_open(files: &[File]) {
    for (index, file) in files.iter().enumerate() {
        let length = file.metadata().map(|metadata| metadata.len());
        assert_eq!(length.ok(), Some(0), "file {index}");
    }
}

/// Does so again and again, while the layer's own threads are at work.
fn keeps_closing() {
    let _guard = init();
    let _run = info_span!("run").entered();
    for _ in 0..3_000 {
        let files = close_all_and_open_files(3);
        info_span!("work").in_scope(|| thread::sleep(Duration::from_micros(100)));
        assert_still_open(&files);
        files.into_iter().for_each(|file| _ = file.into_raw_fd());
    }
}

/// Whether a thread can have descriptors of its own, which takes Linux 5.9.
fn can_unshare() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: no descriptor has this number.
    return unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) } == 0;
    #[cfg(not(target_os = "linux"))]
    false
}

pub(crate) const CASES: &[Case] = &[
    case("the_layers_threads_leave_reopened_descriptors_alone", keeps_closing, |child| {
        let mut child = child.env("TIMETREE_OUTPUT", "run.json");
        if can_unshare() {
            child = child.env("TIMETREE_INTERVAL", "1ms");
            if cfg!(feature = "sample") {
                child = child.env("TIMETREE_SAMPLE", "on");
            }
        }
        let outcome = child.env("TIMETREE_SIGNALS", &cfg!(feature = "signals").to_string()).run();
        assert_files_are_empty(&outcome);
        assert_eq!(outcome.stderr, "");
        assert_eq!(outcome.profile().find(["run", "work"]).unwrap().calls, 3_000);
    }),
    case(
        "a_file_that_got_the_number_of_stderr_gets_no_report",
        || {
            let guard = init();
            info_span!("work").in_scope(|| ());
            let files = close_all_and_open_files(0);
            assert_eq!(files[2].as_raw_fd(), libc::STDERR_FILENO);
            drop(guard);
        },
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "stdout,stderr,run.json").run();
            assert_files_are_empty(&outcome);
            assert_eq!(outcome.profile().rows[0].name, "work");
        },
    ),
    case(
        "a_redirected_stderr_gets_the_report",
        || {
            let _guard = init();
            info_span!("work").in_scope(|| ());
            // SAFETY: both descriptors are open.
            unsafe { libc::dup2(File::create("log").unwrap().as_raw_fd(), libc::STDERR_FILENO) };
        },
        |child| {
            let log = fs::read_to_string(child.run().folder.path().join("log")).unwrap();
            assert!(log.starts_with("Timing: "), "{log}");
        },
    ),
    case(
        "a_daemon_gets_the_numbers_of_its_standard_streams_back",
        || {
            // SAFETY: nothing owns this descriptor.
            unsafe { libc::close(libc::STDIN_FILENO) };
            let _guard = init();
            info_span!("work").in_scope(|| ());
            assert_eq!(File::open("/dev/null").unwrap().into_raw_fd(), libc::STDIN_FILENO);
        },
        |child| child.saving().run().has_one_report_of("work 1"),
    ),
    case(
        "with_no_free_descriptor_the_report_is_on_stderr",
        || {
            let guard = init();
            info_span!("work").in_scope(|| ());
            // SAFETY: the pointer is to a live value.
            unsafe {
                libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 32, rlim_max: 32 })
            };
            let _all: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
            drop(guard);
        },
        |child| {
            let outcome = child.run();
            assert_eq!((outcome.reports(), outcome.warnings()), (1, vec![]));
            let outcome = child.env("TIMETREE_OUTPUT", "run.json").run();
            assert_eq!(outcome.reports(), 1);
            assert!(
                matches!(outcome.warnings()[..], [line] if line.contains("Too many open files"))
            );
        },
    ),
];
