//! Checks the hand-off between a recording thread and the collector, in every interleaving.
//!
//! The value is in a loom cell, which fails the test if a read and a write can overlap.

#![allow(unsafe_code)]

#[path = "../src/record/handoff.rs"]
mod handoff;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicPtr;
use loom::thread;

use crate::handoff::{Reader, Take, Writer, handoff};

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
    writer.write(successor, |count| count.0.with_mut(|count| unsafe { *count += 1 }));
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
