//! Living beside other layers and filters.

use std::panic::catch_unwind;
use std::thread;

use tracing::span::Id;
use tracing::{
    Instrument, Level, Subscriber, debug, debug_span, error, event_enabled, info, info_span,
};
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, fmt, prelude::*, registry, reload};
use tracing_timetree::{Guard, TimingLayer};

use crate::child::calls;
use crate::{Case, asserts, case};

fn quiet_layer() -> (TimingLayer, Guard) {
    tracing_timetree::builder().with_outputs(["none"]).layer()
}

fn info_logs<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    fmt::layer().without_time().with_ansi(false).with_target(false).with_filter(LevelFilter::INFO)
}

/// A task whose parent is a `debug` span, made inside `request` and polled outside it.
fn spawn_under_a_hidden_parent() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = info_span!("request").in_scope(|| {
        let hidden = debug_span!("hidden");
        runtime.spawn(async {}.instrument(info_span!(parent: &hidden, "task")))
    });
    runtime.block_on(task).unwrap();
}

/// Panics while it holds a span's extensions.
struct Poisoner;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Poisoner {
    fn on_record(&self, id: &Id, _: &tracing::span::Record<'_>, context: Context<'_, S>) {
        let span = context.span(id).unwrap();
        let _extensions = span.extensions_mut();
        panic!("on purpose");
    }
}

pub(crate) const CASES: &[Case] = &[
    case(
        "logs_are_the_same_with_timing_on_or_off",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry()
                .with(timing)
                .with(fmt::layer().without_time().with_filter(LevelFilter::INFO))
                .init();
            let _spans = [info_span!("shown").entered(), debug_span!("hidden").entered()];
            info!("logged");
            debug!(
                field = {
                    println!("evaluated");
                    1
                },
                "not logged"
            );
            println!("{} {}", event_enabled!(Level::DEBUG), tracing::enabled!(Level::INFO));
            info_span!("next").in_scope(|| info!("logged too"));
        },
        |child| {
            let (off, on) = (child.run(), child.saving().env("TIMETREE", "trace").run());
            assert_eq!((off.stdout.lines().count(), &off.stdout), (3, &on.stdout));
            on.has_one_report_of("shown 1, shown/hidden 1, shown/hidden/next 1");
            assert_eq!(child.env("TIMETREE", "error").run().stdout, off.stdout);
        },
    ),
    case(
        "a_scoped_subscriber_in_a_box_keeps_a_line_whose_field_asks_a_question",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            let _scope = Box::new(registry().with(timing).with(info_logs())).set_default();
            let ask = || {
                let _ = tracing::enabled!(Level::DEBUG);
                0
            };
            info!(answer = ask(), "before any span");
            info_span!("span").in_scope(|| info!(answer = ask(), "inside"));
            debug!(answer = ask(), "not logged");
        },
        |child| {
            let (off, on) = (child.run(), child.saving().env("TIMETREE", "debug").run());
            assert_eq!((off.stdout.lines().count(), &off.stdout), (2, &on.stdout));
            on.has_one_report_of("span 1");
        },
    ),
    case(
        "the_layer_can_be_added_to_a_finished_fmt_subscriber",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            fmt().with_env_filter(EnvFilter::new("info")).finish().with(timing).init();
            info_span!("outer").in_scope(|| debug_span!("inner").in_scope(|| ()));
        },
        |child| {
            child.saving().env("TIMETREE", "info").run().has_one_report_of("outer 1");
            let outcome = child.saving().env("TIMETREE", "debug").run();
            assert!(
                matches!(outcome.warnings()[..], [warning] if warning.contains("global filter"))
            );
            assert_eq!(calls(&outcome.profile()), "outer 1");
        },
    ),
    case(
        "a_log_probe_does_not_cost_the_next_span_or_event",
        || {
            let (timing, _guard) = tracing_timetree::layer();
            registry().with(timing.with_filter(LevelFilter::DEBUG)).with(info_logs()).init();
            let _ = log::log_enabled!(log::Level::Debug);
            let _span = info_span!("next").entered();
            let _ = log::log_enabled!(log::Level::Debug);
            error!("kept");
        },
        |child| assert_eq!(child.run().stdout, "ERROR next: kept\n"),
    ),
    case(
        "a_span_whose_fields_are_traced_gets_one_remark",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry().with(timing).with(info_logs()).init();
            let count = || info_span!("count").in_scope(|| 1);
            for _ in 0..2 {
                let early = std::env::var_os("EARLY").map(|_| count());
                debug_span!("step", n = early.unwrap_or_else(count)).in_scope(|| info!("done"));
            }
        },
        |child| {
            let on = child.saving().env("TIMETREE", "debug");
            assert!(matches!(on.run().warnings()[..], [warning] if warning.contains("`step`")));
            let remedied = on.env("EARLY", "1").run();
            remedied.has_one_report_of("count 2, step 2");
            assert_eq!(remedied.stdout, child.run().stdout);
        },
    ),
    case(
        "a_parent_that_no_layer_wants_is_no_parent",
        || {
            let _guard = tracing_timetree::init();
            spawn_under_a_hidden_parent();
        },
        |child| {
            child.saving().run().has_one_report_of("request 1, task 1");
            let timed = child.saving().env("TIMETREE", "debug").run();
            timed.has_one_report_of("request 1, request/hidden 0, request/hidden/task 1");
        },
    ),
    case(
        "a_parent_that_only_the_logs_want_passes_a_task_to_its_timed_ancestor",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry()
                .with(timing)
                .with(fmt::layer().with_filter(EnvFilter::from_default_env()))
                .init();
            spawn_under_a_hidden_parent();
        },
        |child| {
            let child = child.saving().env("TIMETREE", "info");
            child.env("RUST_LOG", "info").run().has_one_report_of("request 1, task 1");
            child.env("RUST_LOG", "debug").run().has_one_report_of("request 1, request/task 1");
        },
    ),
    asserts("two_layers_with_different_filters_each_get_their_own_tree", || {
        let ((coarse, coarse_guard), (fine, fine_guard)) = (quiet_layer(), quiet_layer());
        registry()
            .with(coarse.with_filter(LevelFilter::INFO))
            .with(fine.with_filter(LevelFilter::DEBUG))
            .init();
        info_span!("a").in_scope(|| debug_span!("b").in_scope(|| info_span!("c").in_scope(|| ())));
        assert_eq!(calls(&coarse_guard.handle().take()), "a 1, a/c 1");
        assert_eq!(calls(&fine_guard.handle().take()), "a 1, a/b 1, a/b/c 1");
    }),
    asserts("there_can_be_more_layers_than_the_registry_takes_filters", || {
        let (layers, guards): (Vec<_>, Vec<_>) = (0..65).map(|_| quiet_layer()).unzip();
        registry().with(layers).init();
        info_span!("a").in_scope(|| ());
        assert_eq!(calls(&guards[64].handle().take()), "a 1");
    }),
    asserts("a_hidden_parent_passes_its_children_to_the_nearest_visible_one", || {
        let (timing, guard) = quiet_layer();
        let (other, _other_guard) = quiet_layer();
        registry()
            .with(timing.with_filter(filter_fn(|span| span.name() != "hidden")))
            .with(other)
            .init();
        let hidden = info_span!("a").in_scope(|| info_span!("hidden"));
        let work = move || {
            info_span!(parent: &hidden, "explicit").in_scope(|| ());
            hidden.in_scope(|| info_span!("contextual").in_scope(|| ()));
        };
        thread::spawn(work).join().unwrap();
        assert_eq!(calls(&guard.handle().take()), "a 1, a/contextual 1, a/explicit 1");
    }),
    asserts("extensions_that_another_layer_poisoned_do_no_harm", || {
        let (timing, guard) = quiet_layer();
        registry().with(timing).with(Poisoner).init();
        let span = info_span!("poisoned", field = 0);
        assert!(
            catch_unwind(std::panic::AssertUnwindSafe(|| _ = span.record("field", 1))).is_err()
        );
        span.in_scope(|| info_span!("child").in_scope(|| ()));
        drop(span);
        assert_eq!(calls(&guard.handle().take()), "poisoned 1, poisoned/child 1");
    }),
    asserts("a_layer_can_be_swapped_in_and_out_inside_spans", || {
        let (slot, swap) = reload::Layer::new(None::<TimingLayer>);
        registry().with(slot).init();
        let (timing, guard) = quiet_layer();

        let before = info_span!("before").entered();
        swap.reload(Some(timing)).unwrap();
        info_span!("first").in_scope(|| ());
        info_span!(parent: &*before, "first_by_parent").in_scope(|| ());
        drop(before);
        let during = info_span!("during").entered();
        swap.reload(None).unwrap();
        let stopped = guard.handle().snapshot();
        info_span!("unseen").in_scope(|| ());
        drop(during);

        assert_eq!(calls(&stopped), "during 1*, first 1, first_by_parent 1");
        // The critical path is that of the whole run, which goes on.
        let [stopped, later] = [stopped, guard.handle().snapshot()].map(|mut profile| {
            profile.rows.iter_mut().for_each(|row| (row.critical_ns, row.gain_ns) = (None, None));
            profile.rows
        });
        assert_eq!(later, stopped);
    }),
    asserts("a_layer_that_is_taken_out_and_put_back_recovers_when_the_span_closes", || {
        let (timing, guard) = quiet_layer();
        let (slot, swap) = reload::Layer::new(Some(timing));
        registry().with(slot).init();
        let (span, mut taken) = (info_span!("missed_its_exit"), None);
        span.in_scope(|| swap.modify(|slot| taken = slot.take()).unwrap());
        swap.reload(taken).unwrap();
        drop(span);
        info_span!("later").in_scope(|| ());
        assert_eq!(calls(&guard.handle().take()), "later 1, missed_its_exit 1");
    }),
];
