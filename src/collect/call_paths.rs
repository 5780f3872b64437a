//! Turns a sample's addresses into the functions from its span down to the one that was running.

use super::symbols::{Symbol, Symbols};
use crate::measure::CallStack;
use crate::profile::{Row, is_plumbing};

/// The functions of a sample, outermost first, and whether they reach up to its span or the start of
/// its thread. `row` is that of the span that the thread was in, if any.
pub(super) fn call_path<'a>(
    stack: &CallStack,
    symbols: &'a Symbols,
    row: Option<&Row>,
) -> (Vec<&'a Symbol>, bool) {
    let frames = || stack.code.iter().rev().map(|&code| symbols.at(code));
    let mut path: Vec<_> = frames().flatten().collect();
    let outer = frames().take(stack.outer.unwrap_or(0).into()).map(<[_]>::len).sum();
    let start = row.map_or(0, |row| start_of_span(&path[..outer], row));
    // What starts a thread, or polls a future, is the same in every sample.
    let plumbing = path[start..].iter().take_while(|symbol| is_plumbing(&symbol.name)).count();
    let is_whole = stack.outer.is_some();
    let start = if is_whole { start + plumbing } else { 0 };
    path.drain(..start.min(path.len().saturating_sub(1)));

    // A library that is known only by its symbols goes by the function that was called in it.
    path.dedup_by(|inner, outer| {
        let is_same_library =
            outer.bare_library.is_some() && outer.bare_library == inner.bare_library;
        if is_same_library && outer.name.starts_with('[') {
            *outer = inner;
        }
        is_same_library || outer.name == inner.name
    });
    (path, is_whole)
}

/// The index of the function that entered the span, among the `outer` ones that may have.
///
/// That is the one with the span's name, as `#[instrument]` gives it, or else the one in which
/// `tracing` polls a future. Failing those, it is the one whose line comes first after the span's.
fn start_of_span(outer: &[&Symbol], row: &Row) -> usize {
    let lines_after_span = |symbol: &Symbol| {
        let is_in_file = symbol.file.as_deref()?.ends_with(row.file.as_deref()?);
        symbol.line.filter(|_| is_in_file)?.checked_sub(row.line?)
    };
    let by_line =
        outer.iter().enumerate().filter_map(|(index, it)| Some((lines_after_span(it)?, index)));
    let name = row.span.as_ref().unwrap_or(&row.name);
    let by_name = || outer.iter().rposition(|it| it.name.rsplit("::").next() == Some(name));
    let polled = || outer.iter().rposition(|it| it.name.starts_with("tracing::instrument::"));
    by_name().or_else(polled).or(by_line.min().map(|(_, index)| index)).unwrap_or(0)
}
