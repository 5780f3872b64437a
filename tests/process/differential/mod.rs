//! Runs the same programs with timing absent, off and on, under each way of composing the layer.
//!
//! The log must be the same each time. The rows must be the calls that the program has counted
//! for itself, which it does without regard to the log filter. Where `tracing` makes one of those
//! impossible, there must be one remark that says so.

mod program;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{env, fs};

use tracing::Subscriber;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Identity;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, Layer, fmt, prelude::*, registry};
use tracing_timetree::{Profile, from_env, layer};

use self::program::{Fields, Program};
use crate::child::{Child, Outcome};
use crate::{Case, case};

const SEEDS: u64 = 12;
const LOG_FILTERS: [&str; 4] = ["error", "info", "warn,app=debug", "trace"];
const TIMING_FILTERS: [&str; 4] = ["warn", "debug", "info,lib=trace", "trace"];
const FIELDS: [Fields; 3] = [Fields::None, Fields::OfEvents, Fields::OfSpans];

fn filter() -> EnvFilter {
    EnvFilter::from_default_env()
}

fn all_logs<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    fmt::layer().without_time().with_ansi(false)
}

fn logs<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> + Send + Sync {
    all_logs().with_filter(filter())
}

fn finished() -> impl Subscriber + for<'a> LookupSpan<'a> + Send + Sync {
    fmt().without_time().with_ansi(false).with_env_filter(filter()).finish()
}

fn timed() -> Targets {
    env::var("TIMETREE").map_or_else(|_| Targets::new(), |directives| directives.parse().unwrap())
}

/// Runs the programs, and saves the calls that they counted.
fn run_programs() {
    let fields = FIELDS[env::var("FIELDS").unwrap().parse::<usize>().unwrap()];
    let mut program = Program::new(fields, timed());
    (0..SEEDS).for_each(|seed| program.run(seed, 0));
    fs::write("calls.json", serde_json::to_string(&program.calls).unwrap()).unwrap();
}

/// A case that installs `$with` around the layer from `$start`, or `$without` if timing is absent.
macro_rules! composition {
    ($name:literal, $promise:expr, $start:ident, |$timing:ident| $with:expr, $without:expr) => {
        case(
            concat!("timing_leaves_logs_alone_", $name),
            || {
                if env::var_os("ABSENT").is_some() {
                    $without.init();
                    return run_programs();
                }
                let ($timing, _guard) = $start();
                $with.init();
                run_programs();
            },
            |child| check(&child, &$promise),
        )
    };
}

/// What a composition promises.
struct Promise {
    timing_filters: &'static [&'static str],
    can_be_off: bool,
    fields: &'static [Fields],
    /// If the log filter limits timing too, the words of the remark that says so.
    limit: Option<&'static str>,
    /// Whether the layer raises the subscriber's level even when it is off.
    always_raises_level: bool,
}

const FULL: Promise = Promise {
    timing_filters: &TIMING_FILTERS,
    can_be_off: true,
    fields: &FIELDS,
    limit: None,
    always_raises_level: false,
};
const GLOBAL: Promise = Promise { limit: Some("global filter"), ..FULL };
const SECOND: Promise = Promise { always_raises_level: true, ..FULL };
const FIRST: Promise = Promise { limit: Some("and_then"), ..SECOND };
/// Beside a layer that is `None`, a log filter loses lines by itself. Timing cures that while it is on.
const ALWAYS_ON: Promise = Promise { can_be_off: false, ..FULL };
const UNFILTERED: Promise = Promise { timing_filters: &["trace"], can_be_off: false, ..FULL };
/// The user's filter hides from the layer some of the questions that fields ask.
const OWN_FILTER: Promise = Promise { can_be_off: false, fields: &[Fields::None], ..FULL };

#[rustfmt::skip]
pub(crate) const CASES: &[Case] = &[
    composition!("before_them", FULL, from_env,
        |timing| registry().with(timing).with(logs()), registry().with(logs())),
    composition!("after_them", FULL, from_env,
        |timing| registry().with(logs()).with(timing), registry().with(logs())),
    // These are never told of their dispatcher, and so cannot count the registry's filters either.
    composition!("in_a_box", FULL, from_env,
        |timing| Box::new(registry().with(timing).with(logs())), registry().with(logs())),
    composition!("in_an_arc", FULL, from_env,
        |timing| Arc::new(registry().with(logs()).with(timing)), registry().with(logs())),
    composition!("in_a_box_between_two_log_layers", FULL, from_env,
        |timing| Box::new(registry().with(logs()).with(timing).with(logs())),
        registry().with(logs()).with(logs())),
    composition!("after_an_absent_layer", ALWAYS_ON, from_env,
        |timing| registry().with(None::<Identity>).with(timing).with(logs()),
        registry().with(logs())),
    composition!("in_a_box_after_an_absent_layer", ALWAYS_ON, from_env,
        |timing| Box::new(registry().with(None::<Identity>).with(timing).with(logs())),
        registry().with(logs())),
    composition!("in_a_vector", FULL, from_env,
        |timing| registry().with(vec![timing.boxed(), logs().boxed()]), registry().with(logs())),
    composition!("second_of_a_pair", SECOND, from_env,
        |timing| registry().with(logs().and_then(timing)), registry().with(logs())),
    composition!("first_of_a_pair", FIRST, from_env,
        |timing| registry().with(timing.and_then(logs())), registry().with(logs())),
    composition!("between_two_log_layers", FULL, from_env,
        |timing| registry().with(logs()).with(timing).with(logs()),
        registry().with(logs()).with(logs())),
    composition!("before_unfiltered_logs", FULL, from_env,
        |timing| registry().with(timing).with(all_logs()), registry().with(all_logs())),
    composition!("after_unfiltered_logs", FULL, from_env,
        |timing| registry().with(all_logs()).with(timing), registry().with(all_logs())),
    composition!("paired_with_unfiltered_logs", FULL, from_env,
        |timing| registry().with(all_logs().and_then(timing)), registry().with(all_logs())),
    composition!("before_a_global_filter", GLOBAL, from_env,
        |timing| registry().with(timing).with(filter()).with(all_logs()),
        registry().with(filter()).with(all_logs())),
    composition!("after_a_global_filter", GLOBAL, from_env,
        |timing| registry().with(filter()).with(all_logs()).with(timing),
        registry().with(filter()).with(all_logs())),
    composition!("on_a_finished_subscriber", GLOBAL, from_env,
        |timing| finished().with(timing), finished()),
    composition!("with_no_filter", UNFILTERED, layer,
        |timing| registry().with(timing).with(logs()), registry().with(logs())),
    composition!("with_its_own_filter_before_them", OWN_FILTER, layer,
        |timing| registry().with(timing.with_filter(timed())).with(logs()), registry().with(logs())),
    composition!("with_its_own_filter_after_them", OWN_FILTER, layer,
        |timing| registry().with(logs()).with(timing.with_filter(timed())), registry().with(logs())),
];

fn check(child: &Child, promise: &Promise) {
    for (&fields, log_filter) in
        promise.fields.iter().flat_map(|it| LOG_FILTERS.map(|log| (it, log)))
    {
        let child = child.env("FIELDS", &(fields as usize).to_string()).env("RUST_LOG", log_filter);
        let absent = child.env("ABSENT", "1").run();
        assert!(absent.stdout.lines().count() > 10);
        if promise.can_be_off {
            let off = child.run();
            let is_excused = promise.always_raises_level
                && fields == Fields::OfSpans
                && matches!(off.warnings()[..], [remark] if remark.contains("its fields"));
            if !is_excused {
                assert_same_log(&absent, &off, &format!("{fields:?}, RUST_LOG={log_filter}, off"));
                assert_eq!(off.stderr, "");
            }
        }
        for timing_filter in promise.timing_filters {
            let setting = format!("{fields:?}, RUST_LOG={log_filter} TIMETREE={timing_filter}");
            let on = child.env("TIMETREE", timing_filter).env("TIMETREE_OUTPUT", "run.json").run();
            let remarks = |words| on.warnings().iter().filter(|it| it.contains(words)).count();
            let (of_fields, of_limit) = (remarks("its fields"), promise.limit.map_or(0, remarks));
            assert!(of_fields <= usize::from(fields == Fields::OfSpans), "{setting}");
            assert!(of_limit <= usize::from(log_filter != "trace"), "{setting}");
            assert_eq!(on.warnings().len(), of_fields + of_limit, "{setting}: {}", on.stderr);
            if of_fields == 0 {
                assert_same_log(&absent, &on, &setting);
            }
            if of_limit == 0 {
                let counted = fs::read(on.folder.path().join("calls.json")).unwrap();
                let counted: BTreeMap<String, u64> = serde_json::from_slice(&counted).unwrap();
                assert!(calls_by_path(&on.profile()) == counted, "{setting}: the rows differ");
            }
        }
    }
}

fn assert_same_log(expected: &Outcome, actual: &Outcome, setting: &str) {
    let difference = expected.stdout.lines().zip(actual.stdout.lines()).find(|(a, b)| a != b);
    assert!(expected.stdout == actual.stdout, "{setting}: the logs differ: {difference:#?}");
}

fn calls_by_path(profile: &Profile) -> BTreeMap<String, u64> {
    let rows = crate::child::calls(profile);
    let rows = rows.split(", ").filter_map(|row| row.split_once(' '));
    rows.map(|(path, calls)| (path.to_owned(), calls.parse().unwrap())).collect()
}
