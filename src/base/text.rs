//! Text that is safe to show on a terminal.

use std::borrow::Cow;

/// The user's text with everything escaped that could drive a terminal or reorder a line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let escape =
        |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect()
}

/// A source file's path, without the folders above the crate if it is in Cargo's registry.
pub(crate) fn short_path(path: &str) -> &str {
    let in_registry = path.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    in_registry.map_or(path, |(_, from_crate)| from_crate)
}
