//! The stacks of samples, from the span's own function down to the one that was running.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use cpu_time::ThreadTime;
use tracing::{Instrument, info_span, instrument};
use tracing_timetree::Row;

use crate::sampling::{hash, init};
use crate::{Case, asserts, case};

/// Defines functions that only call `hash`.
macro_rules! callers {
    ($($name:ident $mark:literal),*) => {$(
        #[inline(never)]
        fn $name(millis: u64) {
            hash(millis);
            black_box($mark);
        }
    )*};
}

callers!(read 1, write 2);

#[instrument]
#[inline(never)]
fn work() {
    read(700);
    write(300);
    black_box(());
}

/// The percentage of the row's samples that are in this function, or in any that it called.
fn total(row: &Row, name: &str) -> u64 {
    let function = row.functions.iter().find(|it| it.name.ends_with(name));
    let all: u64 = row.functions.iter().map(|function| function.samples).sum();
    100 * function.map_or(0, |function| function.total_samples) / all
}

/// The row's commonest stack, without the paths of this program's modules.
fn commonest(row: &Row) -> String {
    let leaf = (0..row.stacks.len()).max_by_key(|&frame| row.stacks[frame].samples);
    let frames = std::iter::successors(leaf, |&frame| row.stacks[frame].parent);
    let mut names: Vec<_> = frames.map(|frame| row.stacks[frame].name.as_str()).collect();
    names.reverse();
    names.join(" > ").replace("process::callers::", "").replace("process::sampling::", "")
}

pub(crate) const CASES: &[Case] = &[
    case(
        "a_leaf_with_two_callers_is_shared_between_them",
        || {
            let _guard = init();
            thread::spawn(work).join().unwrap();
        },
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "stderr,run.json,run.folded").run();
            let row = &outcome.profile().rows[0];
            let [read, write] = ["::read", "::write"].map(|name| total(row, name));
            assert!(read.abs_diff(70) <= 5 && write.abs_diff(30) <= 5, "{row:?}");
            assert_eq!(commonest(row), "work > read > hash");
            // The default report shows them, and so do the files.
            assert!(outcome.stderr.contains("%   process::callers::write"), "{}", outcome.stderr);
            let folded = std::fs::read_to_string(outcome.folder.path().join("run.folded")).unwrap();
            let stack =
                "work;process::callers::work;process::callers::write;process::sampling::hash ";
            assert!(folded.contains(stack), "{folded}");
        },
    ),
    asserts("the_stack_of_a_future_begins_at_its_poll", || {
        async fn handle() {
            read(300);
        }
        let guard = init();
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        runtime.block_on(runtime.spawn(handle().instrument(info_span!("request")))).unwrap();
        assert_eq!(commonest(&guard.handle().take().rows[0]), "CASES::handle > read > hash");
    }),
    asserts("a_stack_that_is_too_large_to_copy_costs_only_its_outer_callers", || {
        #[inline(never)]
        fn with_a_large_frame() {
            let buffer = black_box([0_u8; 200_000]);
            read(300);
            black_box(&buffer);
        }
        let guard = init();
        info_span!("work").in_scope(with_a_large_frame);
        let stack = commonest(&guard.handle().take().rows[0]);
        assert_eq!(stack, "(unknown callers) > CASES::with_a_large_frame > read > hash");
    }),
    asserts("the_c_library_goes_by_the_functions_that_were_called_in_it", || {
        let guard = init();
        let repeat = |work: &mut dyn FnMut()| {
            let start = ThreadTime::now();
            while start.elapsed() < Duration::from_millis(300) {
                work();
            }
        };
        let (from, mut to) = (vec![1_u8; 1 << 20], vec![2_u8; 1 << 20]);
        info_span!("copy").in_scope(|| repeat(&mut || black_box(&mut to).copy_from_slice(&from)));
        let profile = guard.handle().take();
        let names = ["memcpy [libc.so.6]", "memmove [libc.so.6]"];
        assert!(names.contains(&&*profile.rows[0].functions[0].name), "{profile}");
    }),
];
