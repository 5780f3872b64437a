//! Walks a profile's flat rows as a tree, without recursion.

use super::row::Row;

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
        self.walk_under(None)
    }

    /// Every row under `parent`, depth first.
    pub(crate) fn walk_under(&self, parent: Option<usize>) -> impl Iterator<Item = Step> {
        let enter = |parent| self.children(parent).iter().rev().map(|&row| Step::Enter(row));
        let mut pending: Vec<_> = enter(parent).collect();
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

/// A row, and then each row above it.
pub(crate) fn lineage(rows: &[Row], index: usize) -> impl Iterator<Item = usize> {
    let above = |&index: &usize| rows[index].parent.filter(|&parent| parent < index);
    std::iter::successors(Some(index), above)
}

/// The names from the top level down to a row, joined by `/`.
pub(crate) fn path_of(rows: &[Row], index: usize) -> String {
    let mut names: Vec<_> = lineage(rows, index).map(|row| rows[row].name.as_str()).collect();
    names.reverse();
    names.join("/")
}

/// For each row, its `own` amount plus those of all the rows under it.
pub(crate) fn summed_upwards(rows: &[Row], own: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut sums = Vec::from_iter(own);
    for (index, row) in rows.iter().enumerate().rev() {
        if let Some(parent) = row.parent.filter(|&parent| parent < index) {
            sums[parent] = sums[parent].saturating_add(sums[index]);
        }
    }
    sums
}

/// Extends `picked`, which has a flag for each row, to all the rows above a picked one.
pub(crate) fn with_ancestors_of(rows: &[Row], mut picked: Vec<bool>) -> Vec<bool> {
    for (index, row) in rows.iter().enumerate().rev() {
        if let Some(parent) = row.parent.filter(|&parent| parent < index && picked[index]) {
            picked[parent] = true;
        }
    }
    picked
}
