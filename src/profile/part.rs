//! Parts of a profile: one subtree, or the upper levels.

use super::critical::PathOf;
use super::flat::stand_in;
use super::gpu::GpuTime;
use super::remainder::DEEPER;
use super::row::Row;
use super::run::Profile;
use super::spread::{Merged, Spread};
use super::tree::{Tree, lineage, path_of};
use crate::base::error::{Error, excerpt};

/// An error lists at most this many of the paths that fit.
const MOST_CHOICES: usize = 8;

impl Profile {
    /// The subtree at `path`, as if the run had consisted of nothing else.
    ///
    /// `path` is names joined by `/`. Its start can be left out, and its case is ignored, as far
    /// as that leaves no doubt.
    ///
    /// ```
    /// use tracing_subscriber::prelude::*;
    ///
    /// let (timing, guard) = tracing_timetree::layer();
    /// let _scope = tracing_subscriber::registry().with(timing).set_default();
    /// tracing::info_span!("compile").in_scope(|| tracing::info_span!("parse").in_scope(|| ()));
    ///
    /// let parse = guard.handle().take().focus("compile/parse")?;
    /// assert_eq!(parse.elapsed_ns, parse.rows[0].wall_ns);
    /// # Ok::<(), tracing_timetree::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If no row has such a path, or rows in different places do.
    pub fn focus(&self, path: &str) -> Result<Self, Error> {
        self.focus_if_present(path)?
            .ok_or_else(|| Error(format!("no row has the path `{}`", excerpt(path))))
    }

    /// As [`focus`](Self::focus), but gives nothing if no row has the path.
    ///
    /// # Errors
    ///
    /// If rows in different places have the path.
    pub fn focus_if_present(&self, path: &str) -> Result<Option<Self>, Error> {
        let roots = self.rows_at(path)?;
        if roots.is_empty() {
            return Ok(None);
        }
        let mut places = vec![None; self.rows.len()];
        let mut rows = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let parent = row.parent.and_then(|parent| *places.get(parent)?);
            if parent.is_some() {
                places[index] = Some(rows.len());
                rows.push(Row { parent, ..row.clone() });
            } else if roots.binary_search(&index).is_ok() {
                places[index] = Some(rows.len());
                rows.push(Row { parent, inferred: false, detached: false, ..row.clone() });
            }
        }
        let whole = stand_in(self, &Tree::new(&self.rows), &roots);
        let merged = self.merged.as_ref().zip(whole.spread).map(|(merged, spread)| Merged {
            elapsed: merged.counting_all(&spread),
            rest: merged.counting_all(&Spread::default()),
            ..merged.clone()
        });
        // A step's figures are parts of its request, and those of work that overlaps with other rows
        // are parts of the whole run.
        let critical = whole.critical_ns.unwrap_or(0);
        let keeps_path = match self.path_of() {
            Some(PathOf::Run) => critical.abs_diff(whole.wall_ns) <= whole.wall_ns / 10,
            _ => rows.iter().any(|row| row.request_ns.is_some()),
        };
        let mut part = Self {
            elapsed_ns: whole.wall_ns,
            rest_ns: 0,
            process: None,
            heap: None,
            outside: Vec::new(),
            threads: Vec::new(),
            overhead_ns: None,
            merged,
            ..self.with_rows(rows)
        };
        if !keeps_path {
            part.forget_path();
        }
        Ok(Some(part))
    }

    /// The whole path of the row that [`focus`](Self::focus) would take for `path`, if there is one.
    /// It finds the same row in another profile, where a shorter path might fit a different one.
    ///
    /// # Errors
    ///
    /// If rows in different places have the path.
    pub fn whole_path(&self, path: &str) -> Result<Option<String>, Error> {
        Ok(self.rows_at(path)?.first().map(|&row| path_of(&self.rows, row)))
    }

    /// The top `levels` levels of the tree. What lies below a row of the last level becomes one
    /// row, `(deeper)`, so every number stays as it was and still adds up.
    #[must_use = "this returns a new profile"]
    pub fn to_depth(&self, levels: usize) -> Self {
        let tree = Tree::new(&self.rows);
        let deeper = |original, parent| {
            let children = tree.children(original);
            (!children.is_empty()).then(|| {
                let sum = stand_in(self, &tree, children);
                let gpu =
                    sum.gpu_ns.map(|self_ns| Box::new(GpuTime { self_ns, ..Default::default() }));
                Row { name: DEEPER.to_owned(), parent, calls: 0, enters: 0, gpu, ..sum }
            })
        };
        let mut rows = Vec::new();
        if levels == 0 {
            rows.extend(deeper(None, None));
        }
        // Each row's level from 1, and its new index if it is kept.
        let mut seen: Vec<(usize, usize)> = Vec::with_capacity(self.rows.len());
        for (index, row) in self.rows.iter().enumerate() {
            let above = row.parent.and_then(|parent| seen.get(parent).copied());
            let level = above.map_or(1, |(level, _)| level + 1);
            let place = rows.len();
            seen.push((level, place));
            if level <= levels {
                rows.push(Row { parent: above.map(|(_, place)| place), ..row.clone() });
            }
            if level == levels {
                rows.extend(deeper(Some(index), Some(place)));
            }
        }
        Self { overhead_ns: None, ..self.with_rows(rows) }
    }

    fn with_rows(&self, rows: Vec<Row>) -> Self {
        Self {
            program: self.program.clone(),
            host: self.host.clone(),
            started_at: self.started_at.clone(),
            limits_met: self.limits_met.clone(),
            gpu_gaps: self.gpu_gaps.clone(),
            outside: self.outside.clone(),
            heap: self.heap.clone(),
            threads: self.threads.clone(),
            merged: self.merged.clone(),
            rows,
            ..*self
        }
    }

    /// The outermost rows that fit `path`, in order. If there are several, they all have the same path.
    fn rows_at(&self, path: &str) -> Result<Vec<usize>, Error> {
        // The strictest search comes first: exact case before any case, and whole paths before endings.
        let folds: [fn(&str) -> String; 2] = [str::to_owned, str::to_lowercase];
        let searches = folds.into_iter().flat_map(|fold| [(fold, true), (fold, false)]);
        let found = searches
            .map(|(fold, from_top)| self.outermost(&fold(path), fold, from_top))
            .find(|found| !found.is_empty())
            .unwrap_or_default();

        let mut paths = Vec::new();
        for &row in &found {
            let path = path_of(&self.rows, row);
            if let Err(place) = paths.binary_search(&path) {
                paths.insert(place, path);
                paths.truncate(MOST_CHOICES + 1);
            }
        }
        if paths.len() <= 1 {
            return Ok(found);
        }
        let more = if paths.len() > MOST_CHOICES { ", …" } else { "" };
        let choices: Vec<_> = paths.iter().take(MOST_CHOICES).map(|path| excerpt(path)).collect();
        Err(Error(format!(
            "`{}` fits several rows: use one of `{}`{more}",
            excerpt(path),
            choices.join("`, `")
        )))
    }

    fn outermost(&self, path: &str, fold: fn(&str) -> String, from_top: bool) -> Vec<usize> {
        let fits = |index: usize| {
            let mut rest = path.trim();
            for row in lineage(&self.rows, index).map(|row| &self.rows[row]) {
                // A name may be copied from a report, with its mark.
                rest = rest.strip_suffix(fold(&row.name).trim())?.trim_end_matches(['~', ' ']);
                if rest.is_empty() {
                    return Some(!from_top || row.parent.is_none());
                }
                rest = rest.strip_suffix('/')?.trim_end();
            }
            Some(rest.is_empty())
        };
        let mut is_covered: Vec<bool> = Vec::with_capacity(self.rows.len());
        let mut found = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let is_inside = row.parent.is_some_and(|parent| is_covered.get(parent) == Some(&true));
            let is_found = !is_inside && fits(index) == Some(true);
            if is_found {
                found.push(index);
            }
            is_covered.push(is_inside || is_found);
        }
        found
    }
}
