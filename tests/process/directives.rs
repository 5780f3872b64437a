//! Directives that name spans and fields.

use std::fmt::{self, Debug};
use std::sync::{Arc, Mutex};
use std::thread;

use tracing::span::{Attributes, Id};
use tracing::{Span, Subscriber, debug_span, field, info_span, trace_span};
use tracing_subscriber::layer::Context;
use tracing_subscriber::{EnvFilter, Layer, prelude::*, registry};
use tracing_timetree::{Profile, builder, init};

use crate::{Case, asserts, case};

/// Runs a function in place of being formatted.
struct Formats(fn(&mut fmt::Formatter<'_>) -> fmt::Result);

impl Debug for Formats {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(formatter)
    }
}

/// Each span has a name of its own, and each `request` has one child to show what it has enabled.
fn program() {
    macro_rules! request {
        ($child:literal, $($field:tt)*) => {
            info_span!(target: "app::web", "request", $($field)*)
                .in_scope(|| debug_span!(target: "lib", $child).in_scope(|| ()))
        };
    }
    request!("of_bob", user = "bob");
    request!("of_jim_bob", user = "jim-bob");
    request!("of_bobby", user = "bobby");
    request!("of_shown_bob", user = %"bob");
    request!("of_quoted_bob", user = ?"bob");
    request!("of_seven", user = 7);
    request!("of_unsigned_seven", user = 7_u64);
    request!("of_minus_seven", user = -7);
    request!("of_half", user = 0.5);
    request!("of_true", user = true);
    request!("of_nobody", other = "bob");

    let late = info_span!(target: "app", "late", user = field::Empty);
    late.in_scope(|| debug_span!("before_the_value").in_scope(|| ()));
    late.record("user", "bob");
    late.in_scope(|| debug_span!("after_the_value").in_scope(|| ()));

    let quiet = debug_span!(target: "app", "quiet");
    let made_inside = quiet.in_scope(|| {
        info_span!("middle").in_scope(|| trace_span!("deep").in_scope(|| ()));
        debug_span!("made_inside")
    });
    made_inside.in_scope(|| debug_span!("entered_outside").in_scope(|| ()));
}

#[derive(Clone, Default)]
struct Names(Arc<Mutex<Vec<String>>>);

impl<S: Subscriber> Layer<S> for Names {
    fn on_new_span(&self, attributes: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.0.lock().unwrap().push(attributes.metadata().name().to_owned());
    }
}

fn names(profile: Profile) -> Vec<String> {
    let calls = profile.rows.iter().flat_map(|row| vec![row.name.clone(); row.calls as usize]);
    sorted(calls.collect())
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

pub(crate) const CASES: &[Case] = &[
    asserts("directives_time_the_spans_that_env_filter_enables", || {
        let all = [
            "app=info,lib=debug",
            "warn,app::web=",
            "app",
            "[request]=debug",
            "app::web[request]",
            "lib[request]=debug,app=info",
            "info,[quiet]=debug",
            "[quiet]=trace",
            "info,[quiet]=info",
            "[request{user}]=debug",
            "[{user=bob}]=debug",
            "[{user=b.*y}]=debug,[{user=7}]=trace",
            "app[{user=-7}]=debug",
            "[request{user=0.5}]=debug",
            "[{user=true}]=debug",
            "[{user=\"bob\"}]=debug",
            "[{user=bob}]=info",
        ];
        for directives in all {
            let seen = Names::default();
            let oracle = registry().with(seen.clone()).with(EnvFilter::new(directives));
            tracing::subscriber::with_default(oracle, program);
            let expected = sorted(seen.0.lock().unwrap().clone());
            assert!(!expected.is_empty(), "{directives}");

            let builder = builder().with_directives(directives).with_outputs(["none"]);
            let (subscriber, guard) = builder.clone().subscriber();
            tracing::subscriber::with_default(subscriber, program);
            assert_eq!(names(guard.handle().take()), expected, "{directives}");

            let (layer, guard) = builder.filtered_layer();
            tracing::subscriber::with_default(registry().with(layer), program);
            assert_eq!(names(guard.handle().take()), expected, "{directives}, as a layer");
        }
    }),
    case(
        "a_value_counts_as_soon_as_it_is_recorded",
        || {
            let _guard = init();
            let _request = info_span!("request", user = field::Empty).entered();
            debug_span!("before").in_scope(|| ());
            Span::current().record("user", "bob");
            debug_span!("after").in_scope(|| ());
        },
        |child| {
            let outcome = child.saving().env("TIMETREE", "[{user=bob}]=debug").run();
            outcome.has_one_report_of("request 1, request/after 1");
        },
    ),
    case(
        "a_named_span_is_counted_in_a_thread_local_destructor",
        || {
            struct SpanOnDrop;
            impl Drop for SpanOnDrop {
                fn drop(&mut self) {
                    debug_span!("outside").in_scope(|| ());
                    info_span!("body").in_scope(|| debug_span!("inner").in_scope(|| ()));
                }
            }
            thread_local!(static LOCAL: SpanOnDrop = const { SpanOnDrop });
            let _guard = init();
            let work = || LOCAL.with(|_| drop(SpanOnDrop));
            thread::spawn(work).join().unwrap();
        },
        |child| {
            let outcome = child.saving().env("TIMETREE", "[body]=debug").run();
            outcome.has_one_report_of("body 2, body/inner 2");
        },
    ),
    case(
        "a_field_that_a_directive_reads_may_open_spans_fail_or_panic",
        || {
            let (timing, _guard) = tracing_timetree::from_env();
            registry().with(timing).init();
            let opens_a_span = Formats(|formatter| {
                info_span!("nested", user = "ann").in_scope(|| formatter.write_str("bob"))
            });
            let values =
                [opens_a_span, Formats(|_| Err(fmt::Error)), Formats(|_| panic!("on purpose"))];
            for user in &values {
                let request = info_span!("request", ?user);
                request.record("user", field::debug(user));
                request.in_scope(|| debug_span!("inner").in_scope(|| ()));
            }
        },
        |child| {
            let outcome = child.saving().env("TIMETREE", "[{user=bob}]=debug").run();
            outcome.has_one_report_of("nested 2, request 3, request/inner 1");
        },
    ),
];
