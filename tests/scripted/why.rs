//! The why view, and what is made of sampled functions and allocations.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use expect_test::expect;
use serde_json::{Value, json};
use tracing_timetree::profile::Function;
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Diff, Format, Profile, Report};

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
        1. `read` (src/app.rs:4) is off CPU for 75.00 ms of its 100.0 ms.
    "#]]
    .assert_eq(&(show(WHY, &profile, &Options::default()) + &findings(&profile)));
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
fn nothing_is_said_of_a_run_of_a_few_milliseconds() {
    for script in ["main computes; main run a 3; main run b 4", "main run a 3"] {
        assert_eq!(show(FINDINGS, &play(script), &Options::default()), "Findings: none\n");
    }
}

/// A row of one second, with these stacks, whose functions are joined by `;`.
fn with_stacks(stacks: &[(&str, u64)]) -> Profile {
    let mut frames: Vec<Value> = Vec::new();
    let mut functions = BTreeMap::<&str, [u64; 2]>::new();
    for &(stack, samples) in stacks {
        let names: Vec<_> = stack.split(';').collect();
        for (depth, name) in names.iter().enumerate() {
            let own = if depth + 1 == names.len() { samples } else { 0 };
            let parent = (depth > 0).then(|| frames.len() - 1);
            frames.push(json!({ "name": name, "parent": parent, "samples": own }));
            let sums = functions.entry(name).or_default();
            *sums =
                [sums[0] + own, sums[1] + if names[..depth].contains(name) { 0 } else { samples }];
        }
    }
    let function = |(name, [own, total]): (_, [u64; 2])| {
        serde_json::from_value(json!({ "name": name, "samples": own, "total_samples": total }))
            .unwrap()
    };
    let mut profile = play("main computes; main run optimise 1000");
    (profile.program, profile.available_cores) = (Some("png".to_owned()), Some(2));
    profile.rows[0].stacks = serde_json::from_value(frames.into()).unwrap();
    profile.rows[0].functions = functions.into_iter().map(function).collect();
    profile.rows[0].functions.sort_by_key(|function| Reverse(function.samples));
    profile
}

fn png() -> Profile {
    let best =
        "app::optimise;rayon::join;app::best_candidate;deflate::a;deflate::b;deflate::c;deflate::d";
    with_stacks(&[
        (&format!("{best};deflate::find_match"), 35),
        (&format!("{best};deflate::flush"), 22),
        ("app::optimise;app::filter;app::row;app::filter;app::row", 27),
        ("app::optimise;app::a;memcpy [libc.so.6]", 4),
        ("app::optimise;app::b;memcpy [libc.so.6]", 4),
        ("app::optimise;app::c;memcpy [libc.so.6]", 4),
        ("app::optimise", 4),
    ])
}

#[test]
fn callers_come_first_with_the_librarys_leaves_beneath_them() {
    expect![[r#"
        Timing: png, 1.000 s elapsed, 1.000 s of CPU on 2 cores

           Wall       %  Cores  Calls  Name
        1.000 s  100.0%   1.00      1  optimise
           0 ns    0.0%                Rest
        1.000 s  100.0%                Total

        Why: the row with the most self time

        optimise                                           src/app.rs:8
          self 1.000 s: 100% computing
          100 samples:
          100% app::optimise
           57%   app::best_candidate
           57%     deflate::a
           57%       deflate::d
           35%         deflate::find_match
           22%         deflate::flush
           27%   app::filter
           27%     app::row
          running, under any caller:
           12% memcpy [libc.so.6]
          by crate: 57% deflate, 31% app, 12% libc.so.6

        Findings:

        1. `optimise` (src/app.rs:8) takes 100% of the run. Twice as fast, it would save about 500.0 ms
          (50.0%). It spends about 570.0 ms in the function `app::best_candidate`: 57% of its 100 samples,
          and 35% in `deflate::find_match` under it.
    "#]].assert_eq(&written(&Report::new(&png()), Format::Text));
}

#[test]
fn stacks_are_whole_in_a_flame_graph_and_add_up_in_a_merge() {
    let merged = merge([&png(), &with_stacks(&[("app::optimise;app::a;memcpy [libc.so.6]", 100)])]);
    expect![[r#"
        optimise 0
        optimise;app::optimise 40000000
        optimise;app::optimise;app::a;memcpy [libc.so.6] 1040000000
        optimise;app::optimise;rayon::join;app::best_candidate;deflate::a;deflate::b;deflate::c;deflate::d;deflate::find_match 350000000
        optimise;app::optimise;rayon::join;app::best_candidate;deflate::a;deflate::b;deflate::c;deflate::d;deflate::flush 220000000
        optimise;app::optimise;app::filter;app::row;app::filter;app::row 270000000
        optimise;app::optimise;app::b;memcpy [libc.so.6] 40000000
        optimise;app::optimise;app::c;memcpy [libc.so.6] 40000000
    "#]].assert_eq(&written(&Report::new(&merged), Format::Folded));
    let caller =
        merged.rows[0].functions.iter().find(|function| function.name == "app::a").unwrap();
    assert_eq!((caller.samples, caller.total_samples), (0, 104));
}

#[test]
fn a_merge_keeps_the_largest_stacks_and_every_sample() {
    let stacks: Vec<_> =
        (1..=1_500).map(|size| (format!("app::main;app::f{size}"), size)).collect();
    let stacks: Vec<_> = stacks.iter().map(|(stack, samples)| (stack.as_str(), *samples)).collect();
    let row = &merge([&with_stacks(&stacks)]).rows[0];
    assert_eq!((row.stacks.len(), &*row.stacks[1].name), (1_001, "app::f1500"));
    assert_eq!(row.stacks.iter().map(|frame| frame.samples).sum::<u64>(), 1_500 * 1_501 / 2);
    assert!(row.functions.len() == 102 && row.functions.iter().any(|it| it.name == "app::main"));
}

/// Made-up figures for the heap.
fn with_heap(resident: u64) -> Profile {
    let mut profile =
        play("main enter build; main run load 10; main run index 10; main exit build");
    let mib = |count: u64| count << 20;
    let heap = json!({
        "peak_bytes": mib(250), "retained_bytes": mib(40), "unseen_bytes": mib(resident - 250),
        "outside": [{ "thread": "pool-*", "peak_bytes": mib(15) }],
    });
    let process = json!({ "cpu_ns": 0, "peak_rss_bytes": mib(resident) });
    profile.heap = serde_json::from_value(heap).unwrap();
    profile.process = serde_json::from_value(process).unwrap();
    let [_, load, index] = &mut profile.rows[..] else { panic!("three rows") };
    load.self_peak_bytes = Some(mib(200));
    (index.self_peak_bytes, index.self_retained_bytes) = (Some(mib(30)), Some(mib(40)));
    index.heap_error_bytes = mib(1);
    profile
}

#[test]
fn it_says_who_held_the_heap() {
    let why = show(WHY, &with_heap(280), &Options::default());
    expect![[r#"
        Memory: who held the heap at its peak, and who still does

          At peak       %   Retained       Error  Allocated by
        200.0 MiB   80.0%                         load ‹ build
        30.00 MiB   12.0%  40.00 MiB  ±2.000 MiB  index ‹ build
        15.00 MiB    6.0%                         (threads pool-*)
        5.000 MiB    2.0%                         Smaller holders
        250.0 MiB  100.0%  40.00 MiB              Heap

        The heap's peak was about 250.0 MiB. The allocator did not see 30.00 MiB of the process's 280.0 MiB, such as code, stacks, spare pages and what C libraries allocate.

        For the functions that ran, build with the `sample` feature and set TIMETREE_SAMPLE=on.
        For allocations, make `tracing_timetree::Allocator` the global allocator.
    "#]].assert_eq(&why[why.find("Memory").unwrap()..]);
    expect![[r#"
        Findings:

        1. `load` under `build` (src/app.rs:4) holds about 200.0 MiB when the heap is at its peak of 250.0 MiB (80%).
    "#]].assert_eq(&show(FINDINGS, &with_heap(280), &Options::default()));
    // Here most of the memory is a C library's, so halving `load` would hardly lower the peak.
    assert!(!show(FINDINGS, &with_heap(2_000), &Options::default()).contains("holds"));
    let metrics = written(&Report::new(&with_heap(280)), Format::Prometheus);
    assert!(metrics.contains("# TYPE timetree_retained_bytes gauge"));
    assert!(metrics.contains("span=\"index\",target=\"app\"} 41943040\n"), "{metrics}");
}

#[test]
fn the_gate_has_the_peak_of_a_process_that_has_no_allocator() {
    let without = |resident| {
        let mut profile = play("main run load 10");
        profile.process = with_heap(resident).process;
        profile
    };
    let regressions = |base, new| {
        let diff =
            Diff::new(&[base], &[new], "peak_bytes".parse().unwrap()).unwrap().with_limit(10.0);
        diff.regressions().map(|(path, _)| path).collect::<Vec<_>>()
    };
    assert_eq!(regressions(without(280), without(320)), ["Total"]);
    assert_eq!(regressions(without(280), without(290)), [""; 0]);
    // Rows that only one side has measured are no growth.
    assert_eq!(regressions(without(280), with_heap(280)), [""; 0]);
}
