//! Draws what goes in front of each name in a table, to show which lines are under which.

use crate::report::document::{Line, Nesting, Table};

/// Deeper rows are indented no further, and give their depth as a number.
const MOST_INDENTS: usize = 40;
/// The room that indenting leaves for a name and its marks, in a narrow terminal.
const NAME_ROOM: usize = 16;
/// Names would like this much, so a deep tree is drawn more tightly for it.
const COMFORTABLE_NAME_ROOM: usize = 24;

/// The text in front of each line's name. It shares `room` columns with the name.
pub(super) fn leads(table: &Table, room: usize) -> Vec<String> {
    let repeated = |text: &str, most: usize| {
        table.lines.iter().map(|line| text.repeat(line.depth.min(most))).collect()
    };
    match table.nesting {
        Nesting::Branches => branches(&table.lines, room),
        Nesting::Examples => repeated("  · ", 1),
        #[cfg(all(unix, feature = "signals"))]
        Nesting::Stacks => repeated("  ", MOST_INDENTS / 2),
    }
}

fn branches(lines: &[Line], room: usize) -> Vec<String> {
    let deepest = lines.iter().map(|line| line.depth).max().unwrap_or(0);
    let is_roomy = 3 * deepest + COMFORTABLE_NAME_ROOM <= room;
    let [bar, gap, fork, end] = if is_roomy {
        ["│  ", "   ", "├─ ", "└─ "]
    } else {
        ["│ ", "  ", "├ ", "└ "]
    };
    let mut most = (room.saturating_sub(NAME_ROOM) / gap.len()).clamp(1, MOST_INDENTS);
    if deepest > most {
        // Leaves room for the number.
        most = most.saturating_sub(3).max(1);
    }

    // For each level down to the present line, whether more siblings follow there.
    let mut continues = Vec::new();
    let mut leads = Vec::with_capacity(lines.len());
    for (&Line { depth, .. }, has_next) in lines.iter().zip(have_later_siblings(lines)) {
        continues.resize(depth, false);
        continues.push(has_next);
        let mut lead = String::new();
        if depth > 0 {
            let above = &continues[1 + depth.saturating_sub(most)..depth];
            lead.extend(above.iter().map(|&more| if more { bar } else { gap }));
            lead += if has_next { fork } else { end };
        }
        if depth > most {
            lead += &format!("[{depth}] ");
        }
        leads.push(lead);
    }
    leads
}

/// For each line, whether a later one has the same parent.
fn have_later_siblings(lines: &[Line]) -> Vec<bool> {
    // Going backwards: for each depth, whether a line was met there since the last shallower one.
    let mut was_met = Vec::new();
    let mut answers = vec![false; lines.len()];
    for (line, answer) in lines.iter().zip(&mut answers).rev() {
        was_met.resize(line.depth + 1, false);
        *answer = std::mem::replace(&mut was_met[line.depth], true);
    }
    answers
}
