//! What the page shows of a selected row, besides its cells.

use serde::Serialize;

use crate::profile::{Call, Distribution, Function, Row};
use crate::report::analysis::Analysis;
use crate::report::comparison::Comparison;
use crate::report::named_tree::location;
use crate::report::text::{self, printable};
use crate::report::{callers, memory, waits, why};

const MOST_BINS: f64 = 32.0;
/// Finer bins would show the edges of the distribution's own buckets.
const BINS_PER_DOUBLING: f64 = 8.0;

#[derive(Default, Serialize)]
pub(super) struct RowDetail {
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// Each as `name=value`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    facts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    histograms: Vec<Histogram>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Sampled>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    frames: Vec<Frame>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    slowest: Vec<SlowCall>,
}

#[derive(Serialize)]
struct Histogram {
    title: String,
    /// The counts of bins that run from `min` to `max` on a logarithmic scale.
    bins: Vec<u64>,
    min: u64,
    p50: u64,
    p99: u64,
    max: u64,
}

#[derive(Serialize)]
struct Sampled {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    /// With those of the functions that it called.
    samples: u64,
    /// Those in which it was running itself.
    running: u64,
}

/// A function in the tree of a row's stacks.
#[derive(Serialize)]
struct Frame {
    name: String,
    parent: Option<usize>,
    /// With those of the frames under it.
    samples: u64,
}

fn frames(row: &Row) -> Vec<Frame> {
    let tree = row.stack_tree();
    let frames = tree.nodes.iter().zip(tree.totals());
    frames
        .map(|(node, samples)| Frame {
            name: printable(node.name).into(),
            parent: node.parent,
            samples,
        })
        .collect()
}

#[derive(Serialize)]
struct SlowCall {
    /// How it differs from the mean call, with names in backticks.
    explanation: String,
    /// Each as `name=value`.
    fields: Vec<String>,
}

impl RowDetail {
    /// Only where the row's span is written.
    pub(super) fn of_source(row: &Row) -> Self {
        Self { source: location(row).map(|place| printable(&place).into()), ..Self::default() }
    }

    pub(super) fn of_row(analysis: &Analysis<'_>, index: usize) -> Self {
        let row = &analysis.rows[index];
        let slow_call =
            |call| SlowCall::new(call, &Comparison::new(&analysis.tree, index, call).sentence());
        let own = analysis.self_time(index);
        let time = own.filter(|_| row.self_ns > 0).map(|own| why::time(row, Some(own)));
        let facts = [
            gain(analysis, index),
            time,
            waits::listed(row),
            mean_call(row),
            why::allocations(row),
            memory::held(row),
        ]
        .into_iter()
        .flatten();
        Self {
            fields: row.fields.iter().map(|(name, value)| field(name, value)).collect(),
            facts: facts.chain(why::counts(row)).collect(),
            histograms: histograms(row),
            functions: row.functions.iter().map(Sampled::new).collect(),
            frames: frames(row),
            slowest: row.slowest.iter().map(slow_call).collect(),
            ..Self::of_source(row)
        }
    }
}

fn field(name: &str, value: &str) -> String {
    printable(&format!("{name}={value}")).into_owned()
}

fn gain(analysis: &Analysis<'_>, index: usize) -> Option<String> {
    let whole = analysis.path.as_ref()?.whole_of(analysis.profile, index);
    let gain = analysis.rows[index].gain_ns?;
    let each = if analysis.request_of(index).is_some() { " a request" } else { "" };
    let time = text::duration(gain / analysis.calls_of_path(index));
    Some(format!("twice as fast, it would save {time}{each} ({})", text::percent(gain, whole)))
}

fn mean_call(row: &Row) -> Option<String> {
    let (busy, waiting) = row.mean_call_ns();
    let [busy, waiting] = [busy, waiting].map(text::duration);
    row.is_async().then(|| format!("a mean call is busy for {busy} and waits for {waiting}"))
}

fn histograms(row: &Row) -> Vec<Histogram> {
    let calls = row.call_durations();
    let has_polls = *calls != row.durations;
    let all = [
        Histogram::new(if has_polls { "Latency" } else { "Duration" }, "calls", &calls),
        Histogram::new("Duration", "entries", &row.durations).filter(|_| has_polls),
        row.gpu.as_ref().and_then(|gpu| Histogram::new("Device time", "entries", &gpu.durations)),
    ];
    all.into_iter().flatten().collect()
}

impl Histogram {
    /// There is none of fewer than two durations.
    fn new(what: &str, of: &str, durations: &Distribution) -> Option<Self> {
        let count = Some(durations.count()).filter(|&count| count > 1)?;
        let min = durations.min_ns()?;
        let max = durations.max_ns()?;
        let start = min.max(1) as f64;
        let ratio = (max as f64 / start).max(1.0);
        let bins = (BINS_PER_DOUBLING * ratio.log2()).ceil().clamp(1.0, MOST_BINS) as u32;
        let ends = (1..bins).map(|bin| start * ratio.powf(f64::from(bin) / f64::from(bins)));
        let running = ends.map(|end| durations.up_to(end as u64)).chain([count]);
        let bins = running.scan(0, |before, sum| Some(sum - std::mem::replace(before, sum)));
        Some(Self {
            title: format!("{what} of {} {of}", text::count(count)),
            bins: bins.collect(),
            min,
            p50: durations.quantile_ns(0.5)?,
            p99: durations.quantile_ns(0.99)?,
            max,
        })
    }
}

impl SlowCall {
    fn new(call: &Call, explanation: &str) -> Self {
        let fields = call.fields.iter().map(|(name, value)| field(name, value)).collect();
        Self { explanation: printable(explanation).into(), fields }
    }
}

impl Sampled {
    fn new(function: &Function) -> Self {
        Self {
            name: printable(&function.name).into(),
            source: callers::place(function).map(|place| printable(&place).into()),
            samples: function.total(),
            running: function.samples,
        }
    }
}
