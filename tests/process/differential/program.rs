//! Seeded programs of spans, events, probes and fields that call instrumented code.

use std::collections::BTreeMap;

use fastrand::Rng;
use tracing::{Level, Span, enabled, event, event_enabled, span, span_enabled};
use tracing_subscriber::filter::Targets;

const LEVELS: [Level; 5] = [Level::ERROR, Level::WARN, Level::INFO, Level::DEBUG, Level::TRACE];
const TARGETS: [&str; 2] = ["app", "lib"];
const DEPTH: usize = 4;

/// Expands `$body` for each level and target, which tracing's macros need as constants.
macro_rules! at {
    ($site:expr, $body:expr) => {
        at!($site, $body, ERROR WARN INFO DEBUG TRACE)
    };
    ($site:expr, $body:expr, $($level:ident)*) => {
        match $site {
            $((Level::$level, "app") => {
                const LEVEL: Level = Level::$level;
                const TARGET: &str = "app";
                $body
            }
            (Level::$level, _) => {
                const LEVEL: Level = Level::$level;
                const TARGET: &str = "lib";
                $body
            })*
        }
    };
}

type Site = (Level, &'static str);

/// Which fields call instrumented code. Each choice includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Fields {
    None,
    OfEvents,
    OfSpans,
}

pub struct Program {
    fields: Fields,
    /// The spans that should be timed.
    timed: Targets,
    /// The calls that the program has made of each such span, by its level and target.
    pub calls: BTreeMap<String, u64>,
    /// The timed spans that the program is in.
    path: Vec<String>,
    /// Whether a field is being evaluated. Such code logs nothing, since whether it runs at all
    /// depends on who wants the span.
    is_in_field: bool,
}

impl Program {
    pub fn new(fields: Fields, timed: Targets) -> Self {
        Self { fields, timed, calls: BTreeMap::new(), path: Vec::new(), is_in_field: false }
    }

    /// Each step has a seed of its own, so a field that is not evaluated changes no other step.
    pub fn run(&mut self, seed: u64, depth: usize) {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..if depth < DEPTH { rng.usize(2..6) } else { 0 } {
            self.step(&mut Rng::with_seed(rng.u64(..)), depth);
        }
    }

    fn step(&mut self, rng: &mut Rng, depth: usize) {
        let site = (rng.choice(LEVELS).unwrap(), rng.choice(TARGETS).unwrap());
        let (id, body, field) = (rng.u16(..), rng.u64(..), rng.u64(..));
        let log_level = site.0.as_str().parse().unwrap();
        match rng.u8(..12) {
            0 | 1 => self.run_in(site, new_span(site, depth, || id), body, depth),
            2 => {
                let is_wanted = match rng.bool() {
                    true => at!(site, enabled!(target: TARGET, LEVEL)),
                    false => at!(site, span_enabled!(target: TARGET, LEVEL)),
                };
                let span = if is_wanted { new_span(site, depth, || id) } else { Span::none() };
                self.run_in(site, span, body, depth);
            }
            3 if self.fields >= Fields::OfSpans => {
                let span = new_span(site, depth, || self.field(field, depth));
                self.run_in(site, span, body, depth);
            }
            4 => _ = at!(site, enabled!(target: TARGET, LEVEL)),
            5 => _ = at!(site, event_enabled!(target: TARGET, LEVEL)),
            // A log filter that refuses this below its own highest level loses lines even with
            // no timing layer. So it asks about `app`, to which every filter gives that level.
            6 | 7 => _ = log::log_enabled!(target: "app", log_level),
            _ if self.is_in_field => {}
            8 => log::log!(target: site.1, log_level, "record {id}"),
            9 if self.fields >= Fields::OfEvents => {
                at!(site, event!(target: TARGET, LEVEL, id, field = self.field(field, depth)));
            }
            _ => at!(site, event!(target: TARGET, LEVEL, id)),
        }
    }

    fn field(&mut self, seed: u64, depth: usize) -> u16 {
        let was_in_field = std::mem::replace(&mut self.is_in_field, true);
        self.run(seed, depth + 1);
        self.is_in_field = was_in_field;
        0
    }

    fn run_in(&mut self, (level, target): Site, span: Span, seed: u64, depth: usize) {
        let outside = self.path.len();
        if self.timed.would_enable(target, &level) {
            self.path.push(row_name((level, target), depth));
            *self.calls.entry(self.path.join("/")).or_default() += 1;
        }
        span.in_scope(|| self.run(seed, depth + 1));
        self.path.truncate(outside);
    }
}

/// The depth is in the name so that no span counts as recursion.
fn row_name((level, target): Site, depth: usize) -> String {
    format!("{target}-{level}-{depth}")
}

fn new_span(site: Site, depth: usize, id: impl FnOnce() -> u16) -> Span {
    at!(site, span!(target: TARGET, LEVEL, "span", timing.name = row_name(site, depth), id = id()))
}
