//! The table of metrics, which describes each figure of a row once.
//!
//! To add a counter, add one line under `counters`. `Row` then has a field for it, and `Metric`
//! and `Sort` have a variant. Sorting, the views, the file formats, the diff, the merge and the
//! command all take it from there.

/// Calls the macro `$define` with the table, followed by any other tokens that are given.
///
/// A line is a variant's name and, in brackets:
///
/// 1. The key in files, which is also the field of `Row` if the figure has one.
/// 2. The name that users type.
/// 3. The title of its column.
/// 4. Its noun in a sentence.
/// 5. Its `Unit`.
/// 6. Its `Scope`, which says whether it includes the row's children.
/// 7. Its `Merge` rule.
///
/// The lines are in the order of the list view's columns. The counters are also in the order of
/// their columns in CSV.
macro_rules! metric_table {
    ($define:ident $($other:tt)*) => {
        $define! {
            // The figures that `Row` declares a field for, or that come from its histograms.
            metrics {
                Wall     (wall_ns, "wall",   "Wall",   "wall time",     Nanoseconds, Inclusive, Elapsed)
                User     (user_ns, "user",   "User",   "user time",     Nanoseconds, Inclusive, Sum)
                SelfTime (self_ns, "self",   "Self",   "self time",     Nanoseconds, Own,       Sum)
                Cpu      (cpu_ns,  "cpu",    "CPU",    "CPU time",      Nanoseconds, Inclusive, Sum)
                Gpu      (gpu_ns,  "gpu",    "GPU",    "device time",   Nanoseconds, Inclusive, Sum)
                Calls    (calls,   "calls",  "Calls",  "calls",         Count,       Own,       Sum)
                Enters   (enters,  "enters", "Enters", "entries",       Count,       Own,       Sum)
                Min      (min_ns,  "min",    "Min",    "shortest call", Nanoseconds, Inclusive,
                          Histogram(Distribution::min_ns))
                Mean     (mean_ns, "mean",   "Mean",   "mean call",     Nanoseconds, Inclusive,
                          Histogram(Distribution::mean_ns))
                P50      (p50_ns,  "p50",    "p50",    "median call",   Nanoseconds, Inclusive,
                          Histogram(|calls| calls.quantile_ns(0.5)))
                P99      (p99_ns,  "p99",    "p99",    "p99 call",      Nanoseconds, Inclusive,
                          Histogram(|calls| calls.quantile_ns(0.99)))
                Max      (max_ns,  "max",    "Max",    "longest call",  Nanoseconds, Inclusive,
                          Histogram(Distribution::max_ns))
                Gain     (gain_ns, "gain",   "Gain",   "gain",          Nanoseconds, Inclusive, Sum)
            }
            // Metrics that are charged to a thread's innermost row, and are absent where they were
            // not measured. Their lines end at the unit, because they are all `Own` and `Sum`.
            counters {
                Blocked    (self_blocked_ns,  "blocked",     "Blocked",   "time blocked",    Nanoseconds)
                Queued     (self_queued_ns,   "queued",      "Queued",    "time queued for a core", Nanoseconds)
                Blocks     (self_blocks,      "blocks",      "Blocks",    "waits", Count)
                Allocs     (self_allocs,      "allocs",      "Allocs",    "allocations",     Count)
                AllocBytes (self_alloc_bytes, "alloc_bytes", "Allocated", "allocated bytes", Bytes)
                ChildCpu   (self_child_cpu_ns, "child_cpu",  "Child CPU", "CPU time of child processes", Nanoseconds)
                Critical   (critical_ns,      "critical",    "Critical",  "critical time",   Nanoseconds)
                PeakBytes  (self_peak_bytes,  "peak_bytes",  "At peak",   "memory at the peak", Bytes)
                RetainedBytes (self_retained_bytes, "retained_bytes", "Retained", "retained memory", Bytes)
            }
            $($other)*
        }
    };
}

/// The documentation of the public variant or field that a line of the table stands for.
macro_rules! line_doc {
    ($key:ident, $name:literal, $title:literal, $noun:literal, $unit:ident) => {
        concat!("The row's ", $noun, " (`", $name, "`), leaving out its children's.")
    };
    ($key:ident, $name:literal, $title:literal, $noun:literal, $($rest:tt)*) => {
        concat!("The row's ", $noun, " (`", $name, "`).")
    };
}

pub(crate) use {line_doc, metric_table};
