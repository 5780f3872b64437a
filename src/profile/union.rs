//! Lays the trees of several profiles over each other, by their paths of names.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::row::{CallSite, Row};
use crate::base::sorting::Sorting;

/// Siblings with one name. There is nearly always just one.
type Namesakes = SmallVec<[usize; 1]>;

/// Every row that any of the trees has, in first-seen order.
#[derive(Clone, Debug, Default)]
pub(super) struct Union {
    /// Each starts with the labels of the first row that was laid on it, and no numbers.
    pub rows: Vec<Row>,
    children: FxHashMap<Option<usize>, FxHashMap<String, Namesakes>>,
}

impl Union {
    /// Adds a tree, and returns the index of each of its rows in the union. No two rows get the same
    /// index, and a row that matches nothing gets a new one.
    pub(super) fn lay(&mut self, rows: &[Row]) -> Vec<usize> {
        let parent_of = |index: usize| rows[index].parent.filter(|&parent| parent < index);
        let mut groups = FxHashMap::<_, Namesakes>::default();
        for (index, row) in rows.iter().enumerate() {
            groups.entry((parent_of(index), &row.name)).or_default().push(index);
        }

        let mut partners = vec![None; rows.len()];
        let mut places: Vec<usize> = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            let parent = parent_of(index).map(|parent| places[parent]);
            if let Some(group) = groups.remove(&(parent_of(index), &row.name))
                && let Some(known) = self.children.get(&parent).and_then(|all| all.get(&row.name))
            {
                self.pair(known.clone(), rows, group, |row, place| partners[row] = Some(place));
            }
            places.push(partners[index].unwrap_or_else(|| self.add(row, parent)));
        }
        places
    }

    /// Edits move call sites but seldom swap them, so namesakes pair off in source order. If one
    /// side has more, those whose call site is on both sides pair off first.
    fn pair(
        &self,
        mut known: Namesakes,
        rows: &[Row],
        mut group: Namesakes,
        mut join: impl FnMut(usize, usize),
    ) {
        known.order_by_key(|&place| site(&self.rows[place]));
        group.order_by_key(|&row| site(&rows[row]));
        if known.len() != group.len() {
            let mut free = FxHashMap::<_, VecDeque<_>>::default();
            for &place in &known {
                free.entry(site(&self.rows[place])).or_default().push_back(place);
            }
            group.retain(|&mut row| {
                let place = free.get_mut(&site(&rows[row])).and_then(VecDeque::pop_front);
                if let Some(place) = place {
                    join(row, place);
                }
                place.is_none()
            });
            known = free.into_values().flatten().collect();
            known.order_by_key(|&place| (site(&self.rows[place]), place));
        }
        for (row, place) in group.into_iter().zip(known) {
            join(row, place);
        }
    }

    fn add(&mut self, row: &Row, parent: Option<usize>) -> usize {
        let place = self.rows.len();
        self.children.entry(parent).or_default().entry(row.name.clone()).or_default().push(place);
        self.rows.push(Row { parent, ..row.labels() });
        place
    }
}

fn site(row: &Row) -> (CallSite<'_>, &str) {
    (row.call_site(), &row.category)
}
