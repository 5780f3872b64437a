//! Reads the `TIMETREE*` variables, as people type them.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;

use super::choices::Choices;
use crate::base::clock::nanos;
use crate::base::error::choose;
use crate::base::platform;
use crate::base::sorting::Sorting;
use crate::base::warn::warn;
use crate::report::{Options, View};
use crate::{Error, Report};

/// The variable that says which spans to time. It is read first, since the others are not read
/// while timing is off.
pub(super) const MAIN: &str = "TIMETREE";
const REPORT: &str = "TIMETREE_REPORT";
/// The variable by which the `timetree` command tells a program where to leave its profile.
const RUN: &str = "TIMETREE_RUN";
/// How the name of every other variable begins.
const PREFIX: &str = "TIMETREE_";

/// Changes the choices as a variable's value says.
type Apply = fn(&Value, &mut Choices);

/// Every other variable. A test compares this table with the one in `docs/settings.md`.
const VARIABLES: &[(&str, Apply)] = &[
    (REPORT, apply_report),
    ("TIMETREE_OUTPUT", |value, to| to.outputs = value.items().map(PathBuf::from).collect()),
    ("TIMETREE_SPLIT", |value, to| to.settings.splits = value.items().map(String::from).collect()),
    ("TIMETREE_SLOWEST", apply_slowest),
    ("TIMETREE_TIMELINE", |value, to| to.timeline_bytes = Some(size(&value.text))),
    ("TIMETREE_PARALLEL", |value, to| to.parallel_directives = Some(value.text.clone())),
    ("TIMETREE_SAMPLE", apply_sample),
    ("TIMETREE_GPU", |value, to| to.gpu_directives = Some(value.text.clone())),
    ("TIMETREE_INTERVAL", apply_interval),
    ("TIMETREE_SIGNALS", |value, to| value.if_switch(|is_on| to.signals = is_on)),
    ("TIMETREE_WATCH", |value, to| value.if_switch(|is_on| to.settings.watches = Some(is_on))),
];

/// Applies each of the [`VARIABLES`] that is set, and warns of names that look misspelt.
pub(super) fn apply_all(choices: &mut Choices) {
    for name in names_with_prefix() {
        if let Some(meant) = near_miss(&name) {
            warn(format_args!("ignoring {name}: did you mean {meant}?"));
        }
    }
    for &(name, apply) in VARIABLES {
        if let Some(text) = var(name) {
            apply(&Value { name, text }, choices);
        }
    }
}

impl Report<'_> {
    /// Takes the views and their options from `TIMETREE_REPORT`, as far as that gives any.
    pub fn with_env(mut self) -> Self {
        if let Some(text) = var(REPORT) {
            let mut choices = Choices { layout: self.layout, ..Choices::default() };
            apply_report(&Value { name: REPORT, text }, &mut choices);
            self.layout = choices.layout;
        }
        self
    }
}

pub(super) fn runners_folder() -> Option<PathBuf> {
    std::env::var_os(RUN).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// The value of a variable, unless it is unset or blank.
pub(super) fn var(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().into_owned();
    let is_blank = items(&value).next().is_none();
    (!is_blank).then_some(value)
}

/// The sorted names of the variables that are set and begin with [`PREFIX`], known or not.
pub(super) fn names_with_prefix() -> Vec<String> {
    let names = platform::variable_names().filter_map(|name| name.into_string().ok());
    let mut names: Vec<_> =
        names.filter(|name| name.starts_with(PREFIX) && var(name).is_some()).collect();
    names.order();
    names
}

/// The items of a list that is separated by commas.
pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Reads a value that is on or off.
pub(super) fn switch(value: &str) -> Result<bool, Error> {
    let on = ["on", "1", "true", "yes"].map(|word| (word, true));
    let off = ["off", "0", "false", "no"].map(|word| (word, false));
    choose("value", value, &[on, off].concat())
}

/// The variable that was probably meant, if `typed` is its name cut short or with more at its end.
fn near_miss(typed: &str) -> Option<&'static str> {
    let names = || VARIABLES.iter().map(|&(name, _)| name);
    if names().any(|name| name == typed) {
        return None;
    }
    names().find(|name| name.starts_with(typed) || typed.starts_with(name))
}

/// The value of a variable, with the variable's name for warnings.
struct Value {
    name: &'static str,
    text: String,
}

impl Value {
    fn items(&self) -> impl Iterator<Item = &str> {
        items(&self.text)
    }

    /// Calls `set` if the value is on or off, and warns if it is neither.
    fn if_switch(&self, set: impl FnOnce(bool)) {
        match switch(&self.text) {
            Ok(is_on) => set(is_on),
            Err(problem) => self.warn(problem),
        }
    }

    /// Reads one item as a duration, and warns if it is none.
    fn duration(&self, item: &str) -> Option<Duration> {
        let parsed = humantime::parse_duration(&item.to_lowercase());
        let warn = |error: &_| {
            self.warn(format_args!("`{item}` is not a time such as 10s or 500ms: {error}"));
        };
        parsed.inspect_err(warn).ok()
    }

    fn warn(&self, problem: impl Display) {
        warn(format_args!("{}: {problem}", self.name));
    }
}

/// Reads names of views, and options such as `sort=self`.
fn apply_report(value: &Value, choices: &mut Choices) {
    let mut views = Vec::new();
    for item in value.items() {
        let result = match item.split_once('=') {
            Some((key, text)) => apply_option(key.trim(), text.trim(), &mut choices.layout.options),
            None => add_view(item, &mut views),
        };
        if let Err(problem) = result {
            value.warn(problem);
        }
    }
    if !views.is_empty() {
        choices.layout.views = Some(views);
    }
}

fn add_view(name: &str, views: &mut Vec<View>) -> Result<(), Error> {
    let view = name.parse()?;
    if !views.contains(&view) {
        views.push(view);
    }
    Ok(())
}

fn apply_option(key: &str, value: &str, options: &mut Options) -> Result<(), Error> {
    match key.to_ascii_lowercase().as_str() {
        "sort" => options.sort = Some(value.parse()?),
        "count" => options.count = Some(value.to_owned()),
        "order" => options.order = value.into(),
        "threshold" => {
            let percent = value
                .trim_end_matches('%')
                .trim()
                .parse()
                .ok()
                .filter(|percent| (0.0..=100.0).contains(percent));
            options.threshold = percent.ok_or_else(|| {
                Error(format!("the threshold `{value}` is not a percentage from 0 to 100"))
            })?;
        }
        _ => {
            return Err(Error(format!(
                "unknown option `{key}`: use sort, order, count or threshold"
            )));
        }
    }
    Ok(())
}

fn apply_sample(value: &Value, choices: &mut Choices) {
    value.if_switch(|is_on| {
        choices.settings.samples = is_on;
        choices.settings.samples_if_possible = false;
    });
}

/// Reads names of spans or directives, and perhaps how many calls to keep and which to print.
fn apply_slowest(value: &Value, choices: &mut Choices) {
    let most = &mut choices.settings.limits.slowest;
    let over = &mut choices.settings.prints_calls_over;
    let mut spans = Vec::new();
    let mut has_asked_to_print = false;
    for item in value.items() {
        if let Some((key, time)) = item.split_once('=')
            && key.trim().eq_ignore_ascii_case("over")
        {
            has_asked_to_print = true;
            *over = value.duration(time.trim()).map(nanos).or(*over);
        } else if let Ok(number) = item.parse() {
            *most = number;
        } else if switch(item) == Ok(false) {
            (*most, *over) = (0, None);
        } else if humantime::parse_duration(item).is_ok() {
            value.warn(format_args!("ignoring `{item}`: did you mean over={item}?"));
        } else {
            spans.push(item);
        }
    }
    if !spans.is_empty() {
        choices.slowest_directives = Some(spans.join(","));
    } else if choices.slowest_directives.is_none()
        && *most > 0
        && over.is_none()
        && !has_asked_to_print
    {
        let name = value.name;
        warn(format_args!("{name} names no span: try {name}=request,{most}"));
    }
}

/// Reads a number of bytes, such as `256MiB`.
fn size(text: &str) -> Result<usize, Error> {
    let text = text.trim();
    // A bare number would mean bytes, which is seldom what is meant, so it is refused.
    let has_unit = text.contains(char::is_alphabetic);
    match text.parse::<ByteSize>() {
        Ok(size) if has_unit => Ok(size.as_u64().try_into().unwrap_or(usize::MAX)),
        _ => Err(Error(format!("`{text}` is not a size such as 256MiB"))),
    }
}

/// Reads a duration, and perhaps `window`.
fn apply_interval(value: &Value, choices: &mut Choices) {
    for item in value.items() {
        match item.to_lowercase().as_str() {
            "window" | "windows" => choices.windows = true,
            "off" => choices.interval = None,
            _ => choices.interval = value.duration(item).or(choices.interval),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_the_same_variables() {
        let manual = include_str!("../../docs/settings.md");
        let first_cells =
            manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        let listed: Vec<_> = first_cells.filter(|cell| cell.starts_with(MAIN)).collect();
        let known: Vec<_> =
            [MAIN].into_iter().chain(VARIABLES.iter().map(|&(name, _)| name)).collect();
        assert_eq!(listed, known);
    }

    #[test]
    fn every_variable_is_suggested_for_its_near_misses() {
        for &(name, _) in VARIABLES {
            assert_eq!(near_miss(name), None);
            assert_eq!(near_miss(&name[..name.len() - 1]), Some(name));
            assert_eq!(near_miss(&format!("{name}S")), Some(name));
        }
        assert_eq!(near_miss("TIMETREE_HOME"), None);
    }
}
