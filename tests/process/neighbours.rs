//! Living beside other layers and filters.

use std::panic::catch_unwind;
use std::thread;

use tracing::span::Id;
use tracing::{Level, Subscriber, debug, debug_span, info, info_span};
use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, fmt, prelude::*, registry, reload};
use tracing_timetree::{Guard, TimingLayer};

use crate::child::calls;
use crate::{Case, asserts, case};

fn quiet_layer() -> (TimingLayer, Guard) {
    tracing_timetree::builder().with_outputs(["none"]).layer()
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
            println!("{} {}", tracing::enabled!(Level::DEBUG), tracing::enabled!(Level::INFO));
            info_span!("next").in_scope(|| info!("logged too"));
        },
        |child| {
            let (off, on) = (child.run(), child.saving().env("TIMETREE", "trace").run());
            assert_eq!((off.stdout.lines().count(), &off.stdout), (3, &on.stdout));
            on.has_one_report_of("shown 1, shown/hidden 1, shown/hidden/next 1");
            assert_eq!(child.env("TIMETREE", "error").run().stdout, off.stdout);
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
        assert_eq!(guard.handle().snapshot().rows, stopped.rows);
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
