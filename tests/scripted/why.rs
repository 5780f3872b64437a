//! The why view, and what is made of sampled functions and allocations.

use expect_test::expect;
use serde_json::json;
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Format, Function, Profile, Report};

use crate::findings::{check, findings, parallel};
use crate::merging::merge;
use crate::stage::play;
use crate::views::{FINDINGS, View, show, written};

const WHY: View = |profile, options, out| report::why(profile, options, out);

fn functions(samples: &[(&str, u64)]) -> Vec<Function> {
    let function = |&(name, samples)| json!({ "name": name, "samples": samples });
    samples.iter().map(|it| serde_json::from_value(function(it)).unwrap()).collect()
}

/// Scripted times, with made-up samples, allocations and counts.
pub fn indexer() -> Profile {
    let mut profile = play(
        "main computes; main enter ingest; main enter commit; +970; main queues; +30; main exit commit
         main computes; main enter store; +60; main waits; +440; main exit store
         main computes; main run parse#1 190; main run parse#2 190; main run tiny 1; main exit ingest",
    );
    let [_, commit, store, parse, _] = &mut profile.rows[..] else { panic!("five rows") };
    commit.functions = functions(&[("hash::permute", 150), ("mds::multiply", 98), ("rare", 2)]);
    (commit.functions[0].file, commit.functions[0].line) =
        (Some("src/hash.rs".to_owned()), Some(9));
    (store.self_blocks, store.functions) = (Some(19_400), functions(&[("write [libc.so.6]", 15)]));
    (parse.self_allocs, parse.self_alloc_bytes) = (Some(9_200_000), Some(1 << 30));
    parse.counts.insert("bytes".to_owned(), 456_000_000);
    profile
}

#[test]
fn it_says_what_the_largest_rows_did() {
    expect![[r#"
        Why: the 3 rows with the most self time

        commit ‹ ingest                                    src/app.rs:6
          self 1.000 s: 97% computing, 3% queued for a core
          250 samples:
           60% hash::permute  src/hash.rs:9
           39% mds::multiply
        store ‹ ingest                                     src/app.rs:5
          self 500.0 ms: 12% computing, 88% blocked (19,400 times)
          15 samples, too few for shares:
            15 write [libc.so.6]
        parse ‹ ingest                                     src/app.rs:5
          self 380.0 ms: 100% computing
          9,200,000 allocations of 1.000 GiB in all, 4,600,000 a call
          456.0 MB at 1.200 GB/s
    "#]]
    .assert_eq(&show(WHY, &indexer(), &Options::default()));
}

#[test]
fn it_says_off_cpu_where_the_system_cannot_tell_why() {
    let mut profile = play("main enter read; +75; main computes; +25; main exit read");
    (profile.rows[0].self_blocked_ns, profile.rows[0].self_queued_ns) = (None, None);
    expect![[r#"
        Why: the row with the most self time

        read                                               src/app.rs:4
          self 100.0 ms: 25% computing, 75% off CPU

        For the functions that ran, build with the `sample` feature and set TIMETREE_SAMPLE=on.
        For allocations, make `tracing_timetree::Allocator` the global allocator.
        1. `read` (src/app.rs:4) is off CPU for 75.00 ms of its 100.0 ms: it is blocked, asleep or queued for a core.
    "#]].assert_eq(&(show(WHY, &profile, &Options::default()) + &findings(&profile)));
}

#[test]
fn names_stay_text_and_lines_fit() {
    let mut profile = indexer();
    profile.rows[1].functions[0].name = "<img src=x> \x1b[2J `a`".repeat(9);
    let report = || Report::new(&profile).with_views([report::View::Why]);
    let text = written(&report().with_options(Options::default().with_width(50)), Format::Text);
    assert!(
        text.lines().all(|line| line.chars().count() <= 50) && !text.contains('\x1b'),
        "{text}"
    );
    let markdown = written(&report(), Format::Markdown);
    let is_html = |event| matches!(event, pulldown_cmark::Event::InlineHtml(_));
    assert!(markdown.contains("<img") && !pulldown_cmark::Parser::new(&markdown).any(is_html));
    #[cfg(feature = "html")]
    assert!(!written(&report(), Format::Html).contains("<img"));
}

#[test]
fn functions_are_leaves_that_share_the_time_that_was_not_spent_waiting() {
    expect![[r#"
        ingest 0
        ingest;commit 30000000
        ingest;commit;hash::permute 582000000
        ingest;commit;mds::multiply 380240000
        ingest;commit;rare 7760000
        ingest;store 440000000
        ingest;store;write [libc.so.6] 60000000
        ingest;parse 380000000
        ingest;tiny 1000000
    "#]]
    .assert_eq(&written(&Report::new(&indexer()), Format::Folded));
}

#[test]
fn a_merge_adds_up_samples_by_name() {
    let mut other = indexer();
    other.rows[1].functions = functions(&[("mds::multiply", 60), ("new", 5)]);
    let merged = merge(&[indexer(), other]);
    let samples: Vec<_> =
        merged.rows[1].functions.iter().map(|it| (&*it.name, it.samples)).collect();
    assert_eq!(samples, [("mds::multiply", 158), ("hash::permute", 150), ("new", 5), ("rare", 2)]);
}

#[test]
fn a_row_lists_a_hundred_functions_and_keeps_every_sample() {
    let names: Vec<_> = (0..300).map(|index| format!("f{index}")).collect();
    let mut profile = play("main run work 1");
    profile.rows[0].functions =
        functions(&names.iter().map(|name| (&**name, 2)).collect::<Vec<_>>());
    let listed = &merge(&[profile]).rows[0].functions;
    assert_eq!((listed.len(), &*listed[100].name, listed[100].samples), (101, "(other)", 400));
}

#[test]
fn a_hot_function_with_no_span() {
    let run = |samples: &[(&str, u64)]| {
        let mut profile = play(&parallel(400));
        profile.rows[0].functions = functions(samples);
        profile
    };
    let misses: Vec<&[_]> = vec![
        &[("app::crc", 30), ("app::read", 10)],
        &[("app::crc", 35), ("app::read", 35), ("app::write", 30)],
        &[("app::parallel", 100)],
        &[("memcmp [libc.so.6]", 70), ("app::sort", 30)],
        &[("<core::iter::Map<I, F> as Iterator>::fold", 100)],
    ];
    check(
        run,
        &[("app::crc", 70), ("app::read", 30)],
        misses,
        expect![[r#"
            1. `parallel` (src/app.rs:8) spends about 280.0 ms in the function `app::crc`: 70% of its 100 samples.
        "#]],
    );
}

#[test]
fn an_allocation_storm() {
    let run = |allocations| {
        let mut profile = play(&parallel(400));
        (profile.rows[0].self_allocs, profile.rows[0].self_alloc_bytes) =
            (Some(allocations), Some(1 << 28));
        profile
    };
    check(
        run,
        8_000_000,
        vec![1_000_000, 0],
        expect![[r#"
        1. `parallel` (src/app.rs:8) makes 8,000,000 allocations of 256.0 MiB in all, one for every 50 ns of the 400.0 ms that it computes; reuse its buffers.
    "#]],
    );
}

#[test]
fn samples_that_are_not_in_the_allocator_overrule_the_count() {
    let blames_allocations = |second| {
        let mut profile = play(&parallel(400));
        profile.rows[0].self_allocs = Some(8_000_000);
        profile.rows[0].functions = functions(&[("app::crc", 70), (second, 30)]);
        findings(&profile).contains("allocations")
    };
    assert_eq!(["malloc [libc.so.6]", "app::read"].map(blames_allocations), [true, false]);
}

#[test]
fn serial_phases_share_one_finding() {
    expect![[r#"
        1. `b` (src/app.rs:1) uses 1.00 of 2 cores for 400.0 ms (40.0% of the run); using all of them could save at most 200.0 ms. The same goes for `c`, and for `a`.
    "#]].assert_eq(&findings(&play(
        "main computes; main run a 300; main run b 400; main run c 300",
    )));
}

#[test]
fn with_nothing_else_to_say_the_largest_row_is_named() {
    let text = |script| show(FINDINGS, &play(script), &Options::default());
    expect![[r#"
        Findings:

        1. `b` (src/app.rs:1) has the most self time, 4.000 ms; TIMETREE_SAMPLE=on, with the `sample` feature, names the functions that ran in it.
        Findings:

        1. `a` (src/app.rs:1) has the most self time, 3.000 ms; TIMETREE_REPORT=why shows what it did.
    "#]]
        .assert_eq(&(text("main computes; main run a 3; main run b 4") + &text("main run a 3")));
}
