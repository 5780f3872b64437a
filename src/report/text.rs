//! Numbers and names as they appear in reports.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

pub(crate) use crate::base::text::printable;
use crate::profile::Unit;

/// An amount in the form that suits its unit.
pub(crate) fn amount(unit: Unit, amount: u64) -> String {
    match unit {
        Unit::Nanoseconds => duration(amount),
        Unit::Count => count(amount),
        Unit::Bytes => size(amount),
    }
}

/// A duration with four figures and a unit.
pub(crate) fn duration(nanos: u64) -> String {
    const UNITS: [(f64, &str, f64); 3] =
        [(1e3, "µs", 999.95), (1e6, "ms", 999.95), (1e9, "s", 9999.5)];
    if nanos < 1_000 {
        return format!("{nanos} ns");
    }
    let fitting = UNITS.into_iter().find(|(scale, _, most)| nanos as f64 / scale < *most);
    let (scale, unit, _) = fitting.unwrap_or((3600e9, "h", f64::MAX));
    four_figures(nanos as f64 / scale, unit)
}

/// A number of bytes with four figures and a binary unit.
pub(crate) fn size(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes} B");
    }
    let mut value = bytes as f64 / 1024.0;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        if value.round() < 1024.0 {
            return four_figures(value, unit);
        }
        value /= 1024.0;
    }
    four_figures(value, "EiB")
}

/// So many of something, with a decimal prefix. Bytes are `B`, and anything else keeps its name.
pub(crate) fn quantity(value: f64, name: &str) -> String {
    let mut value = value;
    let mut prefix = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        if value >= 999.95 {
            (value, prefix) = (value / 1e3, larger);
        }
    }
    let unit = match name {
        "bytes" => format!("{prefix}B"),
        name => format!("{prefix} {}", printable(name)).trim().to_owned(),
    };
    let is_exact = prefix.is_empty() && value.fract() == 0.0;
    if is_exact { format!("{value} {unit}") } else { four_figures(value, &unit) }
}

fn four_figures(value: f64, unit: &str) -> String {
    let decimals = [999.95, 99.995, 9.9995].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$} {unit}")
}

/// Whether two durations would be printed differently.
pub(crate) fn differ(a: u64, b: u64) -> bool {
    a != b && duration(a) != duration(b)
}

/// `part` as a percentage of `whole`, which is nothing if `whole` is zero.
pub(crate) fn share(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { 100.0 * part / whole }
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", share(part as f64, whole as f64))
}

/// A whole number with thousands separators.
pub(crate) fn count(number: u64) -> String {
    separate(&number.to_string())
}

/// A number with thousands separators, and no sign if it rounds to zero.
pub(crate) fn number(value: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let is_negative = value < 0.0 && digits.contains(|digit| matches!(digit, '1'..='9'));
    format!("{}{}{fraction}", if is_negative { "-" } else { "" }, separate(whole))
}

fn separate(digits: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev();
    groups.map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// `1 core`, `2 cores`.
pub(crate) fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

/// The end of a clause on one row, if as many `others` did the same.
pub(super) fn and_so_did(others: usize) -> String {
    match others {
        0 => String::new(),
        others => format!(", and so did {}", counted(others as u64, "other row", "other rows")),
    }
}

/// The name of a line that stands for `rows` others.
pub(crate) fn more(rows: usize) -> String {
    format!("… {} more", count(rows as u64))
}

/// As much of the start of `text` as fits in `width` columns, with `…` if that is not all.
pub(crate) fn fit(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let starts = text.char_indices().map(|(end, _)| &text[..end]);
    format!("{}…", starts.take_while(|start| start.width() < width).last().unwrap_or("")).into()
}

/// As [`fit`], but keeps the end.
pub(crate) fn fit_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let ends = text.char_indices().rev().map(|(start, _)| &text[start..]);
    format!("…{}", ends.take_while(|end| end.width() < width).last().unwrap_or(""))
}

/// Breaks `text` at spaces into lines of at most `width` columns, where its words allow. A number
/// stays with its unit.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    const UNITS: [&str; 8] = ["ns", "µs", "ms", "s", "B", "KiB", "MiB", "GiB"];
    let words: Vec<_> = text.split(' ').collect();
    let has_unit = |number: &&str, next: &&str| {
        number.ends_with(|it: char| it.is_ascii_digit())
            && UNITS.contains(&next.trim_end_matches([',', '.', ':', ';']))
    };
    let mut lines: Vec<String> = Vec::new();
    for word in words.chunk_by(has_unit).map(|words| words.join(" ")) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", &word]),
            Some(_) => lines.push(format!("  {word}")),
            None => lines.push(word),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_four_figures_when_they_round_up() {
        let nanos = [
            0,
            999,
            1_000,
            9_999_600,
            99_996_000,
            999_960_000,
            1_867_000_000,
            1_234_000_000_000,
            u64::MAX,
        ];
        let expected = [
            "0 ns",
            "999 ns",
            "1.000 µs",
            "10.00 ms",
            "100.0 ms",
            "1.000 s",
            "1.867 s",
            "1234 s",
            "5124096 h",
        ];
        assert_eq!(nanos.map(duration), expected);
    }

    #[test]
    fn an_amount_is_printed_in_its_unit() {
        let units = [Unit::Nanoseconds, Unit::Count, Unit::Bytes];
        assert_eq!(units.map(|unit| amount(unit, 1536)), ["1.536 µs", "1,536", "1.500 KiB"]);
    }

    #[test]
    fn sizes_take_the_next_unit_when_they_round_up() {
        assert_eq!(
            [1023, 1024, 1023 << 10, (1 << 20) - 1, 25 << 30, u64::MAX].map(size),
            ["1023 B", "1.000 KiB", "1023 KiB", "1.000 MiB", "25.00 GiB", "16.00 EiB"]
        );
    }

    #[test]
    fn numbers_are_grouped_and_never_minus_zero() {
        assert_eq!(
            [number(-1234567.891, 2), number(-0.001, 2), number(999.6, 0)],
            ["-1,234,567.89", "0.00", "1,000"]
        );
    }

    #[test]
    fn wide_text_is_cut_by_columns() {
        assert_eq!(
            [fit("解析する", 8), fit("解析する", 6), fit("abc", 0)],
            ["解析する", "解析…", "…"]
        );
    }
}
