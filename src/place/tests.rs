//! The rules by themselves: no thread is started, and no clock is read.

use std::sync::Arc;

use super::{
    Evidence, GivenParent, Link, Moves, NothingHidden, Observed, PlacementState, Placer, Relation,
    note_origin,
};
use crate::base::thread::Thread;
use crate::span::{SpanId, SpanTable};
use crate::tree::{Limits, RowId, SiteId, SpanFlag};

const HOME: usize = 0;
const A: usize = 1;
const B: usize = 2;

/// Three pretended threads. Each event comes one step after the last.
struct Program {
    state: PlacementState,
    placers: Vec<Placer>,
    step: u64,
}

#[derive(Clone, Copy)]
struct Entered {
    thread: usize,
    id: SpanId,
    row: RowId,
    start: u64,
    link: Option<Link>,
}

impl Program {
    fn new() -> Self {
        let thread = |number| Arc::new(Thread::new(number, None));
        let state = PlacementState::new(thread(1), &Limits::default(), true, SpanTable::new(false));
        let placers = (1..=3).map(|number| Placer::new(&state, thread(number))).collect();
        Self { state, placers, step: 0 }
    }

    /// The call site is the letter.
    fn create(&mut self, thread: usize, site: char, parent: GivenParent) -> SpanId {
        self.step += 1;
        let span = self.state.spans.keyed().unwrap().claim(self.step).unwrap();
        let placer = &self.placers[thread];
        span.init(SiteId(site.into()), 0, placer.thread());
        note_origin(&self.state.spans, span, parent, placer.stack(), &NothingHidden);
        self.step
    }

    fn enter(&mut self, thread: usize, id: SpanId) -> Entered {
        self.step += 1;
        let state = &self.state;
        let placer = &mut self.placers[thread];
        let span = state.spans.get(id).unwrap();
        let (row, link) = placer.place(state, span);
        let before = span.presence.arrive(placer.thread());
        placer.entered(state, super::OpenEntry { span: id, row, start: self.step }, span, before);
        Entered { thread, id, row, start: self.step, link }
    }

    fn run(&mut self, thread: usize, site: char) -> Entered {
        let id = self.create(thread, site, GivenParent::Current);
        self.enter(thread, id)
    }

    /// Ends an entry, and returns what it has shown of its row.
    fn exit(&mut self, entered: Entered) -> Evidence {
        self.step += 1;
        let state = &self.state;
        let placer = &mut self.placers[entered.thread];
        let mut evidence = Evidence::default();
        if let Some(mut link) = entered.link {
            link.check(state, placer.thread(), entered.row, entered.start);
            evidence.note_outcome(&state.rows, &link);
        }
        let span = state.spans.get(entered.id).unwrap();
        let level = placer.stack().find(entered.id).unwrap().0 as usize;
        placer.exited(state, entered.id, span, level, self.step);
        evidence
    }

    /// The letters from the top level down, with `~` before each that is inferred.
    fn path(&self, row: RowId) -> String {
        let keys = self.state.rows.upwards(row).map(|row| self.state.rows.get(row).key);
        let letters = keys.filter_map(|key| Some((key.inferred, char::from_u32(key.site.0)?)));
        letters.fold(String::new(), |below, (inferred, letter)| {
            format!("{}{letter}{below}", if inferred { "~" } else { "" })
        })
    }

    fn shown_under(&self, row: RowId, evidence: Evidence) -> (String, bool) {
        let seen = Observed { evidence, calls: 1, enters: 1, wall: 1, ..Observed::default() };
        let placement = Moves::new(&self.state.rows, [(row, seen)].into_iter()).placement(row);
        (self.path(placement.parent), placement.detached)
    }
}

#[test]
fn a_span_nests_without_a_link_and_recursion_keeps_its_row() {
    let mut program = Program::new();
    let [_, child, again] = ['p', 'c', 'c'].map(|site| program.run(HOME, site));
    assert_eq!((program.path(child.row).as_str(), again.row), ("pc", child.row));
    assert!(child.link.is_none());
}

#[test]
fn a_thread_in_no_span_joins_the_row_that_another_has_entered() {
    let mut program = Program::new();
    let owner = program.run(HOME, 'p');
    let joiner = program.enter(A, owner.id);
    assert_eq!((joiner.row, joiner.link.unwrap().relation), (owner.row, Relation::Joiner));
}

#[test]
fn an_explicit_parent_wins_over_the_span_that_the_thread_is_in() {
    let mut program = Program::new();
    let [parent, _] = ['p', 'q'].map(|site| program.run(HOME, site));
    let stolen = program.create(HOME, 's', GivenParent::Span(parent.id));
    let stolen = program.enter(HOME, stolen);
    assert_eq!(
        (program.path(stolen.row).as_str(), stolen.link.unwrap().relation),
        ("ps", Relation::Owner)
    );
}

#[test]
fn a_span_that_outlasts_the_one_it_was_created_in_is_detached_there() {
    let mut program = Program::new();
    let parent = program.run(HOME, 'p');
    let task = program.create(HOME, 't', GivenParent::Current);
    let task = program.enter(A, task);
    program.exit(parent);
    let evidence = program.exit(task);
    assert_eq!(program.shown_under(task.row, evidence), ("p".to_owned(), true));
}

#[test]
fn a_worker_goes_under_the_home_threads_span_or_beside_its_own_site() {
    let mut program = Program::new();
    let _ = ['p', 'w', 'x'].map(|site| program.run(HOME, site));
    let other = program.run(A, 'v');
    let same = program.run(B, 'w');
    assert_eq!([other, same].map(|worker| program.path(worker.row)), ["pwx~v", "p~w"]);
}

#[test]
fn a_parallel_span_comes_before_the_home_thread() {
    let mut program = Program::new();
    let parallel = program.create(A, 'q', GivenParent::None);
    program.state.spans.get(parallel).unwrap().set(SpanFlag::Parallel, true);
    program.enter(A, parallel);
    program.run(HOME, 'p');
    let worker = program.run(B, 'w');
    assert_eq!(program.path(worker.row), "q~w");
}

#[test]
fn a_worker_that_outlasts_its_inferred_parent_moves_up() {
    let mut program = Program::new();
    let [_, inner] = ['p', 'q'].map(|site| program.run(HOME, site));
    let worker = program.run(A, 'w');
    program.exit(inner);
    // A later entry of the same row does not count as the one that the worker began in.
    program.run(HOME, 'q');
    let evidence = program.exit(worker);
    assert_eq!(program.shown_under(worker.row, evidence), ("p".to_owned(), false));
}
