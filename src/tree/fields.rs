//! Which fields of a call site mean something to the layer.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::{Field, Metadata};

/// A property of one span that its call site or a field sets. Most spans have none, and take a
/// shorter path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpanFlag {
    /// `timing.parallel`: it is the inferred parent of other threads' spans while it is entered.
    Parallel = 1,
    /// It was parallel when it was entered, even if the field has changed since.
    EnteredAsParallel = 2,
    /// `timing.gpu`: it is timed on the device too.
    Gpu = 4,
    /// Device work has been attached to it, so the GPU code must hear of its exits.
    HasDeviceWork = 8,
    /// `timing.tune`: it belongs in a tuning table, even if it is never entered.
    Candidate = 16,
    /// A `timing.count` field has been given a value, which is added to the row when the span closes.
    HasCounts = 32,
    /// `TIMETREE_SLOWEST` names it. Its fields and steps are followed, in case it is among the slowest.
    Followed = 64,
    /// It is part of a call whose critical path is wanted, so the tracer must hear of its close.
    Traced = 128,
}

/// What a field means to the layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldRole {
    /// `timing.name`
    Name,
    /// `otel.name`
    OtelName,
    /// `timing.category`
    Category,
    /// `timing.parallel` or `timing.gpu`
    Flag(SpanFlag),
    /// `timing.tune`, whose value is the problem. Every other field then splits the row.
    TuningProblem,
    /// `timing.pick` or `timing.feasible`
    TuningNote,
    /// `timing.count.NAME`, with how many such fields come before it at its call site.
    Count(u16),
    /// A field whose values split the row.
    Split,
}

/// The `NAME` of a field that is called `timing.count.NAME`.
pub(super) fn count_name(field: &str) -> Option<&str> {
    let name = field.strip_prefix("timing.count.")?;
    Some(name.strip_prefix("r#").unwrap_or(name))
}

/// The role of each field of one call site. Empty if none has one.
#[derive(Debug)]
pub(crate) struct FieldRoles(Box<[Option<FieldRole>]>);

impl FieldRoles {
    pub(crate) fn new(metadata: &Metadata<'_>, splits: &Splits) -> Self {
        let is_candidate = metadata.fields().field("timing.tune").is_some();
        let mut counts = 0..;
        let roles = metadata.fields().iter().map(|field| {
            let splits = splits.matches(metadata.name(), field.name());
            match field.name() {
                "timing.name" => Some(FieldRole::Name),
                "otel.name" => Some(FieldRole::OtelName),
                "timing.category" => Some(FieldRole::Category),
                "timing.parallel" => Some(FieldRole::Flag(SpanFlag::Parallel)),
                "timing.gpu" => Some(FieldRole::Flag(SpanFlag::Gpu)),
                "timing.tune" => Some(FieldRole::TuningProblem),
                "timing.pick" | "timing.feasible" => Some(FieldRole::TuningNote),
                name if count_name(name).is_some() => counts.next().map(FieldRole::Count),
                _ => (splits || is_candidate).then_some(FieldRole::Split),
            }
        });
        let roles: Box<[_]> = roles.collect();
        Self(if roles.iter().any(Option::is_some) { roles } else { Box::default() })
    }

    /// Whether the spans are candidates for a tuning table.
    pub(crate) fn is_candidate(&self) -> bool {
        self.0.contains(&Some(FieldRole::TuningProblem))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn of(&self, field: &Field) -> Option<FieldRole> {
        *self.0.get(field.index())?
    }
}

/// The fields that the user asked to split rows by.
#[derive(Debug, Default)]
pub(crate) struct Splits {
    /// Each is `field` or `span.field`, with whether it has matched anything.
    patterns: Vec<(String, AtomicBool)>,
    /// The first span and field whose value came too late to split by.
    pub first_late: OnceLock<(&'static str, &'static str)>,
}

impl Splits {
    pub(crate) fn new(patterns: Vec<String>) -> Self {
        let patterns = patterns.into_iter().map(|pattern| (pattern, AtomicBool::new(false)));
        Self { patterns: patterns.collect(), first_late: OnceLock::new() }
    }

    /// Both span and field names may hold dots, so a pattern is tried both ways.
    fn matches(&self, span: &str, field: &str) -> bool {
        let field = field.strip_prefix("r#").unwrap_or(field);
        let mut found = false;
        for (pattern, matched) in &self.patterns {
            if pattern.eq_ignore_ascii_case(field)
                || pattern.eq_ignore_ascii_case(&format!("{span}.{field}"))
            {
                matched.store(true, Relaxed);
                found = true;
            }
        }
        found
    }

    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &str> {
        let unmatched = self.patterns.iter().filter(|(_, matched)| !matched.load(Relaxed));
        unmatched.map(|(pattern, _)| pattern.as_str())
    }
}
