//! The values of options, as people type them.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, TypedValueParser};
use tracing_timetree::report::{Sort, View};
use tracing_timetree::{Error, Metric};

pub const VIEWS: &[&str] = View::NAMES;
pub const COLUMNS: &[&str] = Sort::NAMES;
pub const METRICS: &[&str] = Metric::NAMES;
/// The first three can hold a diff.
pub const FORMATS: &[&str] =
    &["text", "markdown", "html", "json", "csv", "folded", "pprof", "prometheus"];

/// Leaves parsing to the library, and lists the names for help and completions.
#[derive(Clone)]
pub struct Named<T>(&'static [&'static str], PhantomData<T>);

impl<T> Named<T> {
    pub fn new(names: &'static [&'static str]) -> Self {
        Self(names, PhantomData)
    }
}

impl<T: FromStr<Err = Error> + Clone + Send + Sync + 'static> TypedValueParser for Named<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        T::from_str.parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}

/// `10%` or `10`.
pub fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("use a percentage, such as 10%")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    percentage(text).ok().filter(|&share| share <= 100.0).ok_or("use a percentage from 0 to 100")
}

pub fn levels(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&levels| levels > 0).ok_or("use a whole number from 1")
}

pub fn runs(text: &str) -> Result<u64, &'static str> {
    let runs = text.trim().parse().ok().filter(|runs| (1..=1_000_000).contains(runs));
    runs.ok_or("use a whole number from 1 to 1000000")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(&text.trim().to_lowercase()).or(Err("use a time, such as 90s or 10m"))
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    use tracing_timetree::report::{Sort, View};
    use tracing_timetree::{Format, Metric};

    use super::*;

    fn known<T: FromStr<Err = Error> + Debug>() -> Vec<String> {
        let error = T::from_str("?").unwrap_err().to_string();
        let mut names: Vec<_> =
            error.split_once("one of ").unwrap().1.split(", ").map(str::to_owned).collect();
        names.sort();
        names
    }

    #[test]
    fn the_listed_names_are_the_librarys() {
        let known = [known::<View>(), known::<Sort>(), known::<Metric>(), known::<Format>()];
        for (mut listed, known) in
            [VIEWS, COLUMNS, METRICS, FORMATS].map(Vec::from).into_iter().zip(known)
        {
            listed.sort_unstable();
            assert_eq!(listed, known);
        }
    }
}
