//! Checks the lock-free protocols in every interleaving: the hand-off between a recording thread
//! and the collector, and the count of the threads inside a span.
//!
//! The handed value is in a loom cell, which fails the test if a read and a write can overlap.

#![allow(unsafe_code)]

#[path = "../src/record/handoff.rs"]
mod handoff;
#[path = "../src/record/presence.rs"]
mod presence;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};
use loom::thread;

use crate::handoff::{Reader, Take, Writer, handoff};

use crate::presence::Entries;

type ThreadNumber = u32;

struct Count(UnsafeCell<u32>);

impl Count {
    fn new() -> Self {
        Self(UnsafeCell::new(0))
    }

    fn get(&self) -> u32 {
        // SAFETY: loom panics before this runs if a write may be under way.
        self.0.with(|count| unsafe { *count })
    }
}

fn add_one(writer: &mut Writer<Count>) {
    let successor = |taken: &Count| {
        taken.get();
        Count::new()
    };
    // SAFETY: loom panics before this runs if any other access may be under way.
    writer.write(successor).0.with_mut(|count| unsafe { *count += 1 });
}

fn take(reader: &Reader<Count>) -> u32 {
    match reader.take() {
        Take::Fresh(count) => count.get(),
        Take::Unchanged | Take::Writing => 0,
    }
}

#[test]
fn every_write_is_taken_exactly_once() {
    loom::model(|| {
        let (mut writer, reader) = handoff(Count::new());
        let recording = thread::spawn(move || {
            for _ in 0..3 {
                add_one(&mut writer);
                assert!(writer.peek().get() > 0);
            }
        });
        let early = take(&reader) + take(&reader);
        recording.join().unwrap();
        assert_eq!(early + take(&reader), 3);
    });
}

#[test]
fn a_value_is_unchanged_from_a_take_until_the_next_write() {
    loom::model(|| {
        let (mut writer, reader) = handoff(Count::new());
        let recording = thread::spawn(move || add_one(&mut writer));
        let taken = take(&reader);
        recording.join().unwrap();
        assert_eq!(reader.is_unchanged(), taken == 1);
    });
}

#[test]
fn a_shared_span_is_called_once_and_entered_while_any_thread_is_inside() {
    loom::model(|| {
        let entries = Arc::new(Entries::default());
        entries.reset();
        let visit = |entries: &Entries, thread| {
            let is_first = !entries.arrive(thread).was_ever_entered();
            assert!(entries.presence().is_entered());
            entries.leave(Some(thread));
            u32::from(is_first)
        };
        let other = Arc::clone(&entries);
        let other = thread::spawn(move || visit(&other, 2));
        let calls = visit(&entries, 1) + other.join().unwrap();
        assert_eq!((calls, entries.presence().is_entered()), (1, false));
        assert!((1..=2).contains(&entries.presence().stint()));
    });
}
