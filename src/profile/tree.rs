//! Walks a profile's flat rows as a tree, without recursion.

use super::Row;

/// The children of each row, in order.
pub(crate) struct Tree {
    /// The top-level rows come last.
    children: Vec<Vec<usize>>,
}

/// One step of a walk.
pub(crate) enum Step {
    Enter(usize),
    /// Leaves the row that was entered last and has not been left.
    Leave,
}

impl Tree {
    /// A row whose parent does not come before it is taken to be top-level.
    pub(crate) fn new(rows: &[Row]) -> Self {
        let mut children = vec![Vec::new(); rows.len() + 1];
        for (index, row) in rows.iter().enumerate() {
            children[row.parent.filter(|&parent| parent < index).unwrap_or(rows.len())].push(index);
        }
        Self { children }
    }

    /// The children of a row, or the top-level rows.
    pub(crate) fn children(&self, parent: Option<usize>) -> &[usize] {
        &self.children[parent.unwrap_or(self.children.len() - 1)]
    }

    /// Every row, depth first.
    pub(crate) fn walk(&self) -> impl Iterator<Item = Step> {
        let enter = |parent| self.children(parent).iter().rev().map(|&row| Step::Enter(row));
        let mut pending: Vec<_> = enter(None).collect();
        std::iter::from_fn(move || {
            let step = pending.pop()?;
            if let Step::Enter(row) = step {
                pending.push(Step::Leave);
                pending.extend(enter(Some(row)));
            }
            Some(step)
        })
    }
}
