//! The placement rules, written as plainly as possible, with a log of every interval.
//!
//! It has no inference, so a row is just its path and never moves.

use std::collections::{BTreeMap, BTreeSet};

pub type Path = Vec<&'static str>;

#[derive(Default)]
pub struct Model {
    pub spans: Vec<Span>,
    pub stacks: Vec<Vec<Frame>>,
    pub rows: BTreeMap<Path, Log>,
    /// The most threads that were in spans at once.
    pub most_threads: u64,
    pub in_any_span: u64,
    /// The time in which some thread was in a row with this name, or in anything under one.
    pub in_name: BTreeMap<&'static str, u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Contextual,
    Explicit(usize),
    Root,
}

pub struct Span {
    pub name: &'static str,
    parent: Parent,
    /// The span that the creating thread was in, and its row.
    made_in: Option<(usize, Path)>,
    row: Option<Path>,
    nested: bool,
    called: bool,
}

pub struct Frame {
    pub span: usize,
    row: Path,
}

#[derive(Debug, Default)]
pub struct Log {
    pub calls: u64,
    pub enters: u64,
    /// The time in which some thread was in the row, or in anything under it.
    pub union: u64,
    /// The time in which it was some thread's innermost row, summed over threads.
    pub innermost: u64,
    /// The time in which it was innermost on each thread.
    pub by_thread: BTreeMap<usize, u64>,
}

impl Model {
    pub fn new(threads: usize) -> Self {
        Self { stacks: (0..threads).map(|_| Vec::new()).collect(), ..Self::default() }
    }

    pub fn create(&mut self, thread: usize, name: &'static str, parent: Parent) -> usize {
        let made_in = self.stacks[thread].last().map(|top| (top.span, top.row.clone()));
        self.spans.push(Span { name, parent, made_in, row: None, nested: false, called: false });
        self.spans.len() - 1
    }

    pub fn is_entered(&self, span: usize) -> bool {
        self.stacks.iter().flatten().any(|frame| frame.span == span)
    }

    pub fn enter(&mut self, thread: usize, id: usize) {
        let top = self.stacks[thread].last().map(|top| top.row.clone());
        let Span { name, parent, nested, .. } = self.spans[id];
        let made_in = self.spans[id].made_in.as_ref().map(|made_in| made_in.0);
        let (row, nested) = match (top, parent, made_in) {
            (None, ..) if self.is_entered(id) => (self.row_of(thread, id), nested),
            (_, Parent::Explicit(parent), _) => (child(self.row_of(thread, parent), name), true),
            (Some(top), ..) => (child(top, name), true),
            (None, Parent::Contextual, _) if nested => (self.row_of(thread, id), true),
            (None, Parent::Contextual, Some(parent)) => {
                (child(self.row_of(thread, parent), name), false)
            }
            _ => (vec![name], false),
        };
        let (span, log) = (&mut self.spans[id], self.rows.entry(row.clone()).or_default());
        log.enters += 1;
        log.calls += u64::from(!span.called);
        (span.row, span.nested, span.called) = (Some(row.clone()), nested, true);
        self.stacks[thread].push(Frame { span: id, row });
    }

    fn row_of(&mut self, thread: usize, id: usize) -> Path {
        if let Some(frame) = self.stacks[thread].iter().find(|frame| frame.span == id) {
            return frame.row.clone();
        }
        if self.spans[id].row.is_none() {
            let above = match self.spans[id].parent {
                Parent::Explicit(parent) => {
                    self.spans[parent].row.clone().unwrap_or_else(|| self.row_of(thread, parent))
                }
                _ => self.spans[id]
                    .made_in
                    .as_ref()
                    .map(|made_in| made_in.1.clone())
                    .unwrap_or_default(),
            };
            self.spans[id].row = Some(child(above, self.spans[id].name));
        }
        self.spans[id].row.clone().unwrap()
    }

    pub fn advance(&mut self, time: u64) {
        let frames = self.stacks.iter().flatten();
        let names: BTreeSet<_> = frames.clone().flat_map(|frame| &frame.row).collect();
        names.into_iter().for_each(|name| *self.in_name.entry(name).or_default() += time);
        let entered: BTreeSet<_> = frames
            .flat_map(|frame| (1..=frame.row.len()).map(|depth| &frame.row[..depth]))
            .collect();
        entered
            .into_iter()
            .for_each(|row| self.rows.entry(row.to_vec()).or_default().union += time);

        let tops = self
            .stacks
            .iter()
            .enumerate()
            .filter_map(|(thread, stack)| Some((thread, stack.last()?)));
        for (thread, top) in tops.clone() {
            let log = self.rows.entry(top.row.clone()).or_default();
            log.innermost += time;
            *log.by_thread.entry(thread).or_default() += time;
        }
        let threads = tops.count() as u64;
        self.most_threads = self.most_threads.max(threads);
        self.in_any_span += time * threads.min(1);
    }
}

/// Recursion folds into its parent.
fn child(mut parent: Path, name: &'static str) -> Path {
    if parent.last() != Some(&name) {
        parent.push(name);
    }
    parent
}
