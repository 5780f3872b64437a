//! A directive such as `my_crate[request{user=bob}]=debug`, which times all that runs inside a span.
//!
//! It means what it does to `EnvFilter`, which cannot be used for it. That formats fields while it
//! holds a lock, panics if their `Debug` fails, and panics in a late thread-local destructor. Its
//! regular expressions also take long to build.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use regex_lite::Regex;
use tracing_core::field::{Field, Visit};
use tracing_core::{LevelFilter, Metadata};

use crate::measure::Uncounted;

#[derive(Debug)]
pub(crate) struct SpanDirective {
    /// The start of the span's target.
    target: String,
    name: Option<String>,
    /// A field that the span must have.
    field: Option<String>,
    /// What that field must hold.
    value: Option<Value>,
    /// The most verbose level that is timed inside the span.
    pub level: LevelFilter,
}

#[derive(Debug)]
enum Value {
    Bool(bool),
    Integer(i128),
    Float(f64),
    /// A regular expression for a string, or for the `Debug` output of any other value. Its first
    /// match must end where the text does.
    Text(Regex),
}

impl SpanDirective {
    pub(crate) const MALFORMED: &str = "it is not of the form target[span{field=value}]=level";

    /// `span` is what stood between the square brackets. The error says what is wrong with it.
    pub(crate) fn new(target: &str, span: &str, level: LevelFilter) -> Result<Self, String> {
        let (name, field) = match span.split_once('{') {
            Some((name, field)) => {
                let field =
                    field.strip_suffix('}').filter(|it| !it.is_empty() && !it.contains('}'));
                (Some(name).filter(|it| !it.is_empty()), Some(field.ok_or(Self::MALFORMED)?))
            }
            None if span.contains(']') => return Err(Self::MALFORMED.to_owned()),
            None => (Some(span), None),
        };
        let mut field_parts = field.into_iter().flat_map(|field| field.split('='));
        Ok(Self {
            target: target.to_owned(),
            name: name.map(str::to_owned),
            field: field_parts.next().map(str::to_owned),
            value: field_parts.next().map(Value::parse).transpose()?,
            level,
        })
    }

    /// Whether this is about the spans of a call site, whatever their fields turn out to hold.
    pub(crate) fn is_about(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span()
            && metadata.target().starts_with(&self.target)
            && self.name.as_ref().is_none_or(|name| name == metadata.name())
            && self.field.as_ref().is_none_or(|field| metadata.fields().field(field).is_some())
    }

    pub(crate) fn has_field(&self) -> bool {
        self.field.is_some()
    }

    pub(crate) fn has_value(&self) -> bool {
        self.value.is_some()
    }

    /// Whether such a span has the value that this asks for. `record` visits the span's values.
    pub(super) fn accepts(&self, record: &dyn Fn(&mut dyn Visit)) -> bool {
        let (Some(field), Some(wanted)) = (&self.field, &self.value) else { return true };
        let mut search = Search { field, wanted, is_found: false };
        record(&mut search);
        search.is_found
    }
}

impl Value {
    fn parse(text: &str) -> Result<Self, String> {
        let boolean = text.parse().map(Self::Bool);
        boolean
            .or_else(|_| text.parse().map(Self::Integer))
            .or_else(|_| text.parse().map(Self::Float))
            .or_else(|_| Regex::new(text).map(Self::Text).map_err(|error| error.to_string()))
    }
}

/// Looks through a span's fields for one value.
struct Search<'a> {
    field: &'a str,
    wanted: &'a Value,
    is_found: bool,
}

impl Search<'_> {
    fn check(&mut self, field: &Field, is_wanted: impl FnOnce(&Value) -> bool) {
        self.is_found |= field.name() == self.field && is_wanted(self.wanted);
    }
}

impl Visit for Search<'_> {
    fn record_bool(&mut self, field: &Field, value: bool) {
        self.check(field, |wanted| matches!(*wanted, Value::Bool(wanted) if wanted == value));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.record_i128(field, value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.record_i128(field, value.into());
    }

    fn record_i128(&mut self, field: &Field, value: i128) {
        self.check(field, |wanted| matches!(*wanted, Value::Integer(wanted) if wanted == value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        let is_same = |wanted: f64| {
            (wanted - value).abs() < f64::EPSILON || (wanted.is_nan() && value.is_nan())
        };
        self.check(field, |wanted| matches!(*wanted, Value::Float(wanted) if is_same(wanted)));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.check(field, |wanted| {
            let Value::Text(pattern) = wanted else { return false };
            let _uncounted = Uncounted::begin();
            let mut text = String::new();
            // This runs the user's code, which would not have run but for this layer. So if it
            // fails or panics, the value simply does not match.
            let written = catch_unwind(AssertUnwindSafe(|| write!(text, "{value:?}")));
            matches!(written, Ok(Ok(())))
                && pattern.find(&text).is_some_and(|it| it.end() == text.len())
        });
    }
}
