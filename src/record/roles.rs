//! Which fields of a call site mean something to the layer.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing_core::{Field, Metadata};

use super::span::Mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// `timing.name`
    Name,
    /// `otel.name`
    OtelName,
    /// `timing.category`
    Category,
    /// `timing.parallel` or `timing.gpu`
    Switch(Mark),
    /// `timing.tune`, whose value is the problem. Every other field then splits the row.
    Problem,
    /// `timing.pick` or `timing.feasible`
    Remark,
    /// A field whose values split the row.
    Split,
}

/// The role of each field of one call site. Empty if none has one.
#[derive(Debug)]
pub(crate) struct Roles(Box<[Option<Role>]>);

impl Roles {
    pub(crate) fn new(metadata: &Metadata<'_>, splits: &Splits) -> Self {
        let is_candidate = metadata.fields().field("timing.tune").is_some();
        let roles = metadata.fields().iter().map(|field| {
            let splits = splits.matches(metadata.name(), field.name());
            match field.name() {
                "timing.name" => Some(Role::Name),
                "otel.name" => Some(Role::OtelName),
                "timing.category" => Some(Role::Category),
                "timing.parallel" => Some(Role::Switch(Mark::Parallel)),
                "timing.gpu" => Some(Role::Switch(Mark::Gpu)),
                "timing.tune" => Some(Role::Problem),
                "timing.pick" | "timing.feasible" => Some(Role::Remark),
                _ => (splits || is_candidate).then_some(Role::Split),
            }
        });
        let roles: Box<[_]> = roles.collect();
        Self(if roles.iter().any(Option::is_some) { roles } else { Box::default() })
    }

    /// Whether the spans are candidates for a tuning table.
    pub(crate) fn is_candidate(&self) -> bool {
        self.0.contains(&Some(Role::Problem))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn of(&self, field: &Field) -> Option<Role> {
        *self.0.get(field.index())?
    }
}

/// The fields that the user asked to split rows by, each `field` or `span.field`, and whether
/// each has matched anything.
#[derive(Debug, Default)]
pub(crate) struct Splits(Vec<(String, AtomicBool)>);

impl Splits {
    pub(crate) fn new(patterns: Vec<String>) -> Self {
        Self(patterns.into_iter().map(|pattern| (pattern, AtomicBool::new(false))).collect())
    }

    /// Both span and field names may hold dots, so a pattern is tried both ways.
    fn matches(&self, span: &str, field: &str) -> bool {
        let field = field.strip_prefix("r#").unwrap_or(field);
        let mut found = false;
        for (pattern, matched) in &self.0 {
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
        let unmatched = self.0.iter().filter(|(_, matched)| !matched.load(Relaxed));
        unmatched.map(|(pattern, _)| pattern.as_str())
    }
}
