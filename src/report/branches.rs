//! Draws the lines of a tree in front of its names.

use super::table::content::Line;

/// Deeper rows are indented no further, and give their depth as a number.
const MOST_INDENTS: usize = 40;
/// The room that indenting leaves for a name and its marks, in a narrow terminal.
const NAME_ROOM: usize = 16;
/// Names would like this much, so a deep tree is drawn more tightly for it.
const COMFORTABLE_NAME_ROOM: usize = 24;

/// Where a line hangs in a tree that is listed depth first.
#[derive(Clone, Copy)]
pub(super) struct Branch {
    pub depth: usize,
    pub is_last: bool,
}

/// Sets the lead of each line, within `room` columns for leads and names.
pub(super) fn draw(branches: &[Branch], room: Option<usize>, lines: &mut [Line]) {
    let room = room.unwrap_or(usize::MAX);
    let deepest = branches.iter().map(|branch| branch.depth).max().unwrap_or(0);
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
    for (&Branch { depth, is_last }, line) in branches.iter().zip(lines) {
        continues.truncate(depth);
        continues.push(!is_last);
        if depth > 0 {
            let above = continues[1 + depth.saturating_sub(most)..depth].iter();
            line.lead = above.map(|&more| if more { bar } else { gap }).collect();
            line.lead += if is_last { end } else { fork };
            if depth > most {
                line.lead += &format!("[{depth}] ");
            }
        }
    }
}
