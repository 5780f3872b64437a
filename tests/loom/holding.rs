//! What the reference counts of a span's slot promise: the slot is freed exactly once, and only
//! after everyone who held it has stopped using it.

use std::sync::Arc;

use crate::cases::{Count, check, spawn};
use crate::holders::Holders;
use crate::state::SpanId;

const PARENT: SpanId = 1;
const CHILD: SpanId = 2;
const OTHER_CHILD: SpanId = 3;

#[derive(Default)]
struct Slot {
    holders: Holders,
    /// Holders read this, and freeing the slot writes it. So loom fails if the two can overlap.
    times_freed: Count,
}

/// Slots, with the steps that `NumberedSpans` and the recorder take on them. Each span starts with
/// one handle.
#[derive(Default)]
struct Spans([Slot; 3]);

impl Spans {
    fn slot(&self, id: SpanId) -> &Slot {
        &self.0[id as usize - 1]
    }

    fn read(&self, id: SpanId) {
        assert_eq!(self.slot(id).times_freed.get(), 0, "span {id} is held, but was freed");
    }

    fn add_handle(&self, id: SpanId) {
        self.slot(id).holders.add_handle();
    }

    fn pin(&self, child: SpanId, parent: SpanId) {
        self.slot(child).holders.pin(&self.slot(parent).holders, parent);
    }

    /// Uses a handle for the last time, and drops it. The short cut is tried first.
    fn drop_handle(&self, id: SpanId) {
        self.read(id);
        if self.slot(id).holders.is_held_once() {
            self.free(id);
        } else if self.slot(id).holders.drop_handle() {
            self.let_go(id);
        }
    }

    fn let_go(&self, id: SpanId) {
        let Some(unheld) = self.slot(id).holders.let_go() else { return };
        self.free(id);
        if let Some(parent) = unheld.parent {
            self.let_go(parent);
        }
    }

    fn free(&self, id: SpanId) {
        let times_freed = &self.slot(id).times_freed;
        times_freed.set(times_freed.get() + 1);
    }

    /// Checks that these slots have been freed once, and are ready for a new span.
    fn assert_freed(&self, ids: &[SpanId]) {
        for &id in ids {
            assert_eq!(self.slot(id).times_freed.get(), 1, "span {id}");
            assert!(self.slot(id).holders.is_held_once(), "span {id}");
        }
    }
}

/// Runs each step on a thread of its own, and returns when all are done.
fn race(spans: &Arc<Spans>, steps: &[fn(&Spans)]) {
    let start = |&step: &fn(&Spans)| {
        let spans = Arc::clone(spans);
        spawn(move || step(&spans))
    };
    let threads: Vec<_> = steps[1..].iter().map(start).collect();
    steps[0](spans);
    for thread in threads {
        thread.join().unwrap();
    }
}

#[test]
fn the_last_handle_frees_the_slot_while_others_are_cloned_and_dropped() {
    check(|| {
        let spans = Arc::new(Spans::default());
        spans.add_handle(PARENT);
        let clone_and_drop_both = |spans: &Spans| {
            spans.add_handle(PARENT);
            spans.drop_handle(PARENT);
            spans.drop_handle(PARENT);
        };
        race(&spans, &[clone_and_drop_both, clone_and_drop_both]);
        spans.assert_freed(&[PARENT]);
    });
}

#[test]
fn a_parent_is_freed_after_the_last_of_the_children_that_pin_it() {
    check(|| {
        let spans = Arc::new(Spans::default());
        spans.pin(CHILD, PARENT);
        spans.pin(OTHER_CHILD, PARENT);
        fn end(spans: &Spans, child: SpanId) {
            spans.read(PARENT);
            spans.drop_handle(child);
        }
        let close_parent = |spans: &Spans| spans.drop_handle(PARENT);
        race(&spans, &[close_parent, |spans| end(spans, CHILD), |spans| end(spans, OTHER_CHILD)]);
        spans.assert_freed(&[PARENT, CHILD, OTHER_CHILD]);
    });
}

#[test]
fn a_child_pins_a_parent_whose_other_handle_is_dropped_at_that_moment() {
    check(|| {
        let spans = Arc::new(Spans::default());
        spans.add_handle(PARENT);
        let add_child = |spans: &Spans| {
            spans.pin(CHILD, PARENT);
            spans.drop_handle(PARENT);
            spans.read(PARENT);
            spans.drop_handle(CHILD);
        };
        race(&spans, &[|spans| spans.drop_handle(PARENT), add_child]);
        spans.assert_freed(&[PARENT, CHILD]);
    });
}

#[test]
fn a_chain_is_freed_whole_in_whatever_order_its_spans_close() {
    const GRANDCHILD: SpanId = OTHER_CHILD;
    check(|| {
        let spans = Arc::new(Spans::default());
        spans.pin(CHILD, PARENT);
        spans.pin(GRANDCHILD, CHILD);
        let end_grandchild = |spans: &Spans| {
            spans.read(CHILD);
            spans.read(PARENT);
            spans.drop_handle(GRANDCHILD);
        };
        let close_parent = |spans: &Spans| spans.drop_handle(PARENT);
        race(&spans, &[close_parent, |spans| spans.drop_handle(CHILD), end_grandchild]);
        spans.assert_freed(&[PARENT, CHILD, GRANDCHILD]);
    });
}
