//! Run-time names, split fields, categories, and the limits on all of them.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tracing::field::Empty;
use tracing::{Span, info_span};
use tracing_timetree::{Builder, Profile};

use crate::stage::{Stage, outline, play};

/// Runs each span for a millisecond.
fn run(configure: impl FnOnce(Builder) -> Builder, spans: fn() -> Vec<Span>) -> Profile {
    let mut stage = Stage::new(configure);
    stage.on("main", move |clock| {
        spans().iter().for_each(|span| span.in_scope(|| clock.advance(Duration::from_millis(1))));
    });
    stage.take()
}

fn names(profile: &Profile) -> Vec<(&str, u64)> {
    profile.rows.iter().map(|row| (row.name.as_str(), row.calls)).collect()
}

fn limits(profile: &Profile) -> Vec<(&str, u64)> {
    profile.limits_met.iter().map(|(name, most)| (name.as_str(), *most)).collect()
}

#[test]
fn a_run_time_name_replaces_the_spans_own() {
    let profile = run(
        |builder| builder,
        || {
            let mut spans = Vec::from(
                ["inline", "fold", "inline"].map(|pass| info_span!("pass", timing.name = %pass)),
            );
            spans.push(info_span!("http", otel.name = "GET /"));
            spans.push(info_span!("both", otel.name = "otel", timing.name = "ours"));
            spans.push(info_span!("unset", timing.name = Empty));
            spans
        },
    );
    assert_eq!(
        names(&profile),
        [("inline", 2), ("fold", 1), ("GET /", 1), ("ours", 1), ("unset", 1)]
    );
}

#[test]
fn a_split_names_a_field_or_a_span_and_its_field() {
    let profile = run(
        |builder| builder.with_splits(["name", "Request.Method", "http.route", "type"]),
        || {
            vec![
                info_span!("system", name = "physics", id = 1),
                info_span!("request", method = ?Some(1), http.route = "/"),
                info_span!("call", method = "kept whole"),
                info_span!("raw", r#type = 2.5),
            ]
        },
    );
    let expected =
        ["system{name=physics}", "request{method=Some(1),http.route=/}", "call", "raw{type=2.5}"];
    assert_eq!(names(&profile), expected.map(|name| (name, 1)));
}

#[test]
fn a_value_counts_if_it_is_recorded_before_the_first_entry() {
    let profile = run(
        |builder| builder.with_splits(["a", "b"]),
        || {
            let [forwards, backwards, late] =
                [(); 3].map(|()| info_span!("s", a = Empty, b = Empty));
            forwards.record("a", 1).record("b", 2);
            backwards.record("b", 2).record("a", 0).record("a", 1);
            late.in_scope(|| ());
            late.in_scope(|| late.record("a", 1));
            vec![forwards, backwards, late]
        },
    );
    assert_eq!(names(&profile), [("s", 1), ("s{a=1,b=2}", 2)]);
}

#[test]
fn a_value_that_is_recorded_inside_the_span_splits_it_until_a_child_has_run() {
    let mut stage = Stage::new(|builder| builder.with_splits(["kind", "size"]));
    stage.play("main enter p");
    for thread in ["main", "a"] {
        stage.on(thread, |clock| {
            let pass = |ms| clock.advance(Duration::from_millis(ms));
            for (kind, is_late) in [("get", false), ("put", false), ("get", true)] {
                let span = info_span!("call", kind = Empty, size = Empty).entered();
                let child = || info_span!("child").in_scope(|| pass(2));
                pass(1);
                is_late.then(child);
                span.record("kind", kind).record("size", 1);
                (!is_late).then(child);
            }
        });
    }
    expect_test::expect![[r#"
        p: wall 18, self 0
        p/call: wall 6, self 2, calls 2, inferred
        p/call{kind=get,size=1}: wall 6, self 2, calls 2, inferred
        p/call{kind=get,size=1}/child: wall 4, calls 2
        p/call{kind=put,size=1}: wall 6, self 2, calls 2, inferred
        p/call{kind=put,size=1}/child: wall 4, calls 2
        p/call/child: wall 4, calls 2
    "#]]
    .assert_eq(&crate::stage::outline(&stage.play("main exit p").take()));
}

#[test]
fn fields_that_label_nothing_are_never_formatted() {
    struct Loud;
    impl std::fmt::Debug for Loud {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            info_span!("formatted").in_scope(|| Ok(()))
        }
    }
    let profile =
        run(|builder| builder, || vec![info_span!("s", timing.name = "quiet", other = ?Loud)]);
    assert_eq!(names(&profile), [("quiet", 1)]);
}

#[test]
fn a_category_covers_descendants_that_name_none() {
    let profile = play(
        "main enter p category=io; main run inherits 1; main run own 1 category=cpu; a run worker 1
         main exit p; main run plain 1",
    );
    let categories: Vec<_> = profile.rows.iter().map(|row| row.category.as_str()).collect();
    assert_eq!(categories, ["io", "io", "cpu", "io", "app"]);
}

#[test]
fn values_past_the_limit_share_one_row() {
    let profile = run(
        |builder| builder.with_splits(["id"]).with_max_values(2),
        || {
            [1, 2, 3, 4, 1]
                .into_iter()
                .flat_map(|id| [info_span!("s", id), info_span!("n", timing.name = id)])
                .collect()
        },
    );
    let expected =
        [("s{id=1}", 2), ("1", 2), ("s{id=2}", 1), ("2", 1), ("s{id=(other)}", 2), ("(other)", 2)];
    assert_eq!((names(&profile), limits(&profile)), (expected.to_vec(), vec![("values", 2)]));
}

#[test]
fn a_long_label_is_cut_between_characters() {
    let profile = run(
        |builder| builder.with_max_label_bytes(8),
        || ["12345678", "ééééé", "éééééé"].map(|name| info_span!("s", timing.name = %name)).into(),
    );
    assert_eq!(
        (names(&profile), limits(&profile)),
        (vec![("12345678", 1), ("éé…", 2)], vec![("label_bytes", 8)])
    );
}

/// Prints a million digits, and counts how many it got to.
struct Digits {
    printed: &'static AtomicUsize,
    unwraps: bool,
}

impl fmt::Display for Digits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..1_000_000).try_for_each(|_| {
            let result = formatter.write_str("7");
            assert!(result.is_ok() || !self.unwraps, "on purpose");
            self.printed.fetch_add(1, Relaxed);
            result
        })
    }
}

#[test]
fn the_formatting_of_a_long_value_stops_soon_after_the_limit() {
    static PRINTED: AtomicUsize = AtomicUsize::new(0);
    let profile = run(
        |builder| builder.with_max_label_bytes(8),
        || vec![info_span!("s", timing.name = %Digits { printed: &PRINTED, unwraps: false })],
    );
    assert_eq!((names(&profile), PRINTED.load(Relaxed)), (vec![("77777…", 1)], 8 + 2_048 + 2));
}

#[test]
fn a_long_value_that_unwraps_keeps_its_text_and_is_stopped_only_once() {
    static PRINTED: AtomicUsize = AtomicUsize::new(0);
    static DIGITS: Digits = Digits { printed: &PRINTED, unwraps: true };
    let profile = run(
        |builder| builder.with_max_label_bytes(8),
        || (0..2).map(|_| info_span!("s", timing.name = %DIGITS)).collect(),
    );
    assert_eq!(names(&profile), [("77777…", 2)]);
    assert_eq!(PRINTED.load(Relaxed), 8 + 2_048 + 1 + 1_000_000);
}

#[test]
fn rows_past_the_limit_leave_the_totals_right() {
    let mut stage = Stage::new(|builder| builder.with_max_rows(2));
    stage.play("main enter p; main run a 1; main enter b; main run c 2; main exit b; main run d 4; main run a#2 8; main exit p");
    let profile = stage.take();
    assert_eq!(
        outline(&profile),
        "p: wall 15, self 0\np/a: wall 9, calls 2\np/(other): wall 6, calls 3\n"
    );
    assert_eq!(limits(&profile), [("rows", 2)]);
}

#[test]
fn rows_past_the_depth_leave_the_totals_right() {
    let mut stage = Stage::new(|builder| builder.with_max_depth(2));
    stage.play("main enter a; main enter b; main enter c; +1; main run d 2; main exit c; main exit b; main exit a");
    let profile = stage.take();
    assert_eq!(
        outline(&profile),
        "a: wall 3, self 0\na/b: wall 3, self 0\na/b/(other): wall 3, calls 2\n"
    );
    assert_eq!(limits(&profile), [("depth", 2)]);
}

#[test]
fn a_very_deep_tree_overflows_no_stack() {
    const DEPTH: usize = 20_000;
    let mut stage = Stage::new(|builder| builder.with_max_depth(usize::MAX).with_max_values(DEPTH));
    stage.on("main", |clock| {
        let mut chain = vec![info_span!("first")];
        for link in 1..DEPTH {
            chain.push(info_span!(parent: &chain[link - 1], "link", timing.name = link));
        }
        chain[DEPTH - 1].in_scope(|| clock.advance(Duration::from_millis(1)));
        // Children first, since the registry closes a chain by recursion.
        while chain.pop().is_some() {}
    });
    let profile = stage.take();
    assert!(profile.rows.len() == DEPTH && profile.rows.iter().all(|row| row.wall_ns == 1_000_000));
    assert!(crate::views::all(&profile, &Default::default()).lines().count() > DEPTH);
}
