//! Folded stacks: for each row, its frames joined by `;`, a space, and its self time in nanoseconds.
//! Sampled stacks go on under their rows.

use std::io::{self, Write};

use crate::profile::{Profile, Step, Tree};
use crate::report::{Origins, text};

pub(super) fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let rows = profile.with_stacks();
    let first_function = profile.rows.len() + profile.outside_rows().count();
    let tree = Tree::new(&rows);
    let origins = Origins::in_tree(&rows, &tree);
    // The frames down to the present row, and the length of that text before each was added.
    let mut stack = String::new();
    let mut lengths = Vec::new();
    for step in tree.walk() {
        let Step::Enter(row) = step else {
            stack.truncate(lengths.pop().unwrap_or(0));
            continue;
        };
        let separator = if stack.is_empty() { "" } else { ";" };
        lengths.push(stack.len());
        stack.extend([separator, &frame(&origins.name(&rows, row))]);
        // A function that was only ever a caller is in the lines of those that it called.
        if row < first_function || rows[row].self_ns > 0 || tree.children(Some(row)).is_empty() {
            writeln!(out, "{stack} {}", rows[row].self_ns)?;
        }
    }
    Ok(())
}

/// The format has no escapes, so whatever a reader would take for syntax is replaced.
fn frame(name: &str) -> String {
    let mut frame = text::printable(name).trim().replace(';', "；");
    // A number before the count would be read as the count of a second profile.
    if let Some((words, last)) = frame.rsplit_once(char::is_whitespace)
        && last.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | '+' | '-'))
    {
        frame = format!("{words}_{last}");
    }
    // A line that starts so is a comment.
    if let Some(rest) = frame.strip_prefix('#') {
        frame = format!("＃{rest}");
    }
    // An ending such as `_[k]` is taken for an annotation, and dropped.
    if let [.., b'_', b'[', _, b']'] = frame.as_bytes() {
        frame.push('_');
    }
    if frame.is_empty() { "(unnamed)".to_owned() } else { frame }
}
