//! The variables, and what is said about mistakes in them.

use std::fs;

use tracing::{Level, debug_span, enabled, info_span, span_enabled};
use tracing_subscriber::{EnvFilter, fmt, prelude::*, registry};
use tracing_timetree::report::View;

use crate::child::{Child, calls};
use crate::{Case, case};

fn work() {
    info_span!("outer", kind = "a")
        .in_scope(|| debug_span!(target: "parser", "inner").in_scope(|| ()));
}

fn alone() {
    let _guard = tracing_timetree::init();
    work();
}

fn shipped() {
    let (timing, _guard) = tracing_timetree::from_env();
    registry().with(timing).init();
    work();
}

/// Spans that are made only if their level is enabled, as some libraries do it.
fn guarded_work() {
    let _outer = enabled!(Level::INFO).then(|| info_span!("outer").entered());
    let _middle = enabled!(Level::DEBUG).then(|| debug_span!("middle").entered());
    let _inner = span_enabled!(Level::DEBUG).then(|| debug_span!("inner").entered());
}

fn has_the_guarded_rows(child: Child) {
    for (directives, rows) in [
        ("info", "outer 1"),
        ("debug", "outer 1, outer/middle 1, outer/middle/inner 1"),
        ("[middle]=debug", "middle 1, middle/inner 1"),
        ("[inner]=debug", "inner 1"),
    ] {
        child.saving().env("TIMETREE", directives).run().has_one_report_of(rows);
    }
}

pub(crate) const CASES: &[Case] = &[
    case(
        "counts_that_are_not_amounts_get_one_remark",
        || {
            let _guard = tracing_timetree::init();
            (-5..5).for_each(|bytes| {
                tracing::info_span!("read", timing.count.bytes = bytes).in_scope(|| ())
            });
            tracing::info_span!("parse", timing.count.lines = "many").in_scope(|| ());
        },
        |child| {
            let outcome = child.saving().run();
            assert!(
                matches!(outcome.warnings()[..], [line] if line.contains("`timing.count.bytes` in `read`"))
            );
            assert_eq!(outcome.profile().rows[0].counts["bytes"], 10);
        },
    ),
    #[cfg(not(feature = "sample"))]
    case(
        "sampling_without_its_feature_gets_one_remark",
        || {
            let _guard = tracing_timetree::init();
            tracing::info_span!("work").in_scope(|| ());
        },
        |child| {
            let outcome = child.env("TIMETREE_SAMPLE", " On").run();
            assert!(matches!(outcome.warnings()[..], [line] if line.contains("`sample` feature")));
        },
    ),
    case(
        "a_split_value_that_comes_after_a_child_gets_one_remark",
        || {
            let _guard = tracing_timetree::init();
            for kind in ["a", "b"] {
                let span = info_span!("job", kind = tracing::field::Empty).entered();
                info_span!("step").in_scope(|| ());
                span.record("kind", kind);
            }
        },
        |child| {
            let outcome = child.env("TIMETREE_SPLIT", "kind").run();
            let is_named = matches!(outcome.warnings()[..], [remark] if remark.contains("`job` were not split by `kind`"));
            assert!(is_named && child.run().warnings().is_empty(), "{}", outcome.stderr);
        },
    ),
    case("init_times_info_unless_told_otherwise", alone, |child| {
        child.saving().run().has_one_report_of("outer 1");
        child.saving().env("TIMETREE", " ").run().has_one_report_of("outer 1");
        for directives in
            ["debug", "DEBUG\r\n", " info , parser = Trace ,", "[outer]=debug", "[outer{kind=a}]"]
        {
            child
                .saving()
                .env("TIMETREE", directives)
                .run()
                .has_one_report_of("outer 1, outer/inner 1");
        }
        assert_eq!(child.env("TIMETREE", "Off").run().stderr, "");
    }),
    case("from_env_is_silent_until_it_is_switched_on", shipped, |child| {
        assert_eq!(child.run().stderr, "");
        for off in ["off", "0", "False"].map(|off| child.env("TIMETREE", off)) {
            let outcome = off.saving().env("TIMETREE_REPORT", "nonsense").run();
            assert_eq!(
                (outcome.stderr.as_str(), fs::read_dir(&outcome.folder).unwrap().count()),
                ("", 0)
            );
        }
        for on in ["1", "On", "true "] {
            child.saving().env("TIMETREE", on).run().has_one_report_of("outer 1");
        }
        child.saving().env("TIMETREE", "1,[other]=off").run().has_one_report_of("outer 1");
        child.saving().env("TIMETREE", "parser=debug").run().has_one_report_of("inner 1");
        child
            .saving()
            .env("TIMETREE", "[outer]=debug")
            .run()
            .has_one_report_of("outer 1, outer/inner 1");
    }),
    case("a_span_can_be_switched_off_by_name", shipped, |child| {
        let child = child.saving();
        child.env("TIMETREE", "debug,[outer]=off").run().has_one_report_of("inner 1");
        child.env("TIMETREE", "debug,parser[inner] = OFF").run().has_one_report_of("outer 1");
    }),
    case("a_span_that_cannot_be_switched_off_is_named", alone, |child| {
        for directive in ["[outer{kind=a}]=off", "[outer{kind}]=0", "process[{kind=a}]=OFF"] {
            let outcome = child.saving().env("TIMETREE", &format!("info,{directive}")).run();
            assert!(matches!(outcome.warnings()[..], [warning] if warning.contains(directive)));
            assert_eq!(calls(&outcome.profile()), "outer 1");
        }
        child.saving().env("TIMETREE", "debug,[outer]=0").run().has_one_report_of("inner 1");
    }),
    case("other_variables_without_timetree_get_one_remark", shipped, |child| {
        for unset in [child.clone(), child.env("TIMETREE", "")] {
            let outcome = unset.saving().env("TIMETREE_REPORT", "nonsense").run();
            assert_eq!(
                outcome.stderr,
                "timetree: timing is off in spite of TIMETREE_OUTPUT and TIMETREE_REPORT, since \
                 TIMETREE is not set: try TIMETREE=info\n"
            );
            assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 0);
        }
    }),
    case(
        "init_times_guarded_spans",
        || {
            let _guard = tracing_timetree::init();
            guarded_work();
        },
        has_the_guarded_rows,
    ),
    case(
        "from_env_times_guarded_spans",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry().with(timing).with(fmt::layer().with_filter(EnvFilter::new("warn"))).init();
            guarded_work();
        },
        has_the_guarded_rows,
    ),
    case("views_are_chosen_in_any_case_and_spacing", alone, |child| {
        let outcome =
            child.env("TIMETREE_REPORT", "Pipeline, LIST,list, Sort = Self ,threshold=2%,").run();
        assert_eq!((outcome.reports(), outcome.warnings()), (1, vec![]));
        assert_eq!(outcome.stderr.matches("List: 1 name, sorted by self").count(), 1);
    }),
    case("an_unknown_view_names_the_valid_ones", alone, |child| {
        let outcome = child.env("TIMETREE_REPORT", "tree\x1b,threshold=lots").run();
        let [view, threshold] = outcome.warnings()[..] else { panic!("{}", outcome.stderr) };
        assert!(
            view.contains(r"`tree\u{1b}`: use one of pipeline, critical, slowest, tuning, ranks"),
            "{view}"
        );
        assert!(threshold.contains("`lots`") && outcome.reports() == 1);
    }),
    case("a_bad_directive_is_named_and_the_rest_apply", alone, |child| {
        for (directives, rows) in
            [("debug,parser=loud", "outer 1, outer/inner 1"), ("parser=loud", "outer 1")]
        {
            let outcome = child.saving().env("TIMETREE", directives).run();
            assert!(
                matches!(outcome.warnings()[..], [warning] if warning.contains("`parser=loud`"))
            );
            assert_eq!(calls(&outcome.profile()), rows);
        }
    }),
    case("outputs_are_streams_or_files_by_extension", alone, |child| {
        let outcome = child.env("TIMETREE_OUTPUT", " StdOut , Run Report.TXT, run.json").run();
        let text = fs::read_to_string(outcome.folder.path().join("Run Report.TXT")).unwrap();
        assert_eq!((outcome.stderr.as_str(), &outcome.stdout), ("", &text));
        assert!(
            text.contains("outer")
                && !text.contains('\x1b')
                && calls(&outcome.profile()) == "outer 1"
        );
        assert_eq!(child.env("TIMETREE_OUTPUT", "none").run().stderr, "");
    }),
    case("a_bad_output_is_named_and_the_report_goes_to_stderr_once", alone, |child| {
        let mistakes = [
            ("run.xml", ".json, .txt"),
            ("missing/run.json", "missing"),
            ("stderr,missing/run.txt", "missing"),
        ];
        for (outputs, named) in mistakes {
            let outcome = child.env("TIMETREE_OUTPUT", outputs).run();
            assert!(
                matches!(outcome.warnings()[..], [warning] if warning.contains(named)),
                "{}",
                outcome.stderr
            );
            assert_eq!(outcome.reports(), 1);
        }
    }),
    case(
        "a_file_is_relative_to_where_the_program_started",
        || {
            let _guard = tracing_timetree::init();
            fs::create_dir("elsewhere").unwrap();
            std::env::set_current_dir("elsewhere").unwrap();
            work();
        },
        |child| child.saving().run().has_one_report_of("outer 1"),
    ),
    case("a_split_that_matches_nothing_is_named", alone, |child| {
        let outcome = child.saving().env("TIMETREE_SPLIT", "Outer.Kind, knd").run();
        assert!(matches!(outcome.warnings()[..], [warning] if warning.contains("`knd`")));
        assert_eq!(calls(&outcome.profile()), "outer{kind=a} 1");
    }),
    case(
        "variables_win_over_the_builder_unless_it_refuses_them",
        || {
            let builder =
                tracing_timetree::builder().with_env(std::env::var_os("REFUSE").is_none());
            let _guard = builder.with_directives("debug").with_views([View::List]).init();
            work();
        },
        |child| {
            let child = child.env("TIMETREE", "info").env("TIMETREE_REPORT", "pipeline");
            child.saving().run().has_one_report_of("outer 1");
            assert!(child.env("REFUSE", "1").run().stderr.starts_with("List: 2 names"));
        },
    ),
    case(
        "a_layer_that_saw_no_span_names_the_likely_cause",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry().with(timing).with(EnvFilter::from_default_env()).with(fmt::layer()).init();
            work();
        },
        |child| {
            let outcome = child.env("TIMETREE", "info").run();
            assert!(
                outcome.stderr.lines().count() == 1
                    && outcome.warnings()[0].contains("global filter")
            );
        },
    ),
    case(
        "so_does_one_that_was_never_added",
        || _ = tracing_timetree::layer(),
        |child| assert!(child.run().warnings()[0].contains("never added to a subscriber")),
    ),
    case(
        "init_yields_to_a_subscriber_that_is_already_set",
        || {
            registry().init();
            let guard = tracing_timetree::init();
            work();
            assert_eq!(guard.handle().snapshot().rows, []);
        },
        |child| {
            let outcome = child.saving().run();
            assert!(
                outcome.stderr.lines().count() == 1
                    && outcome.warnings()[0].contains("already set")
            );
            assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 0);
        },
    ),
];
