//! What each protocol promises.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use loom::thread;

use crate::base::thread::Thread;
use crate::free_slots::{BLOCK, FreeSlots};
use crate::handoff::{Answer, Reader, Writer, handoff, synchronise};
use crate::keyed::KeyedSpans;
use crate::presence::SharedPresence;
use crate::stack::{OpenEntry, PublicStack};
use crate::tree::{RowId, Rows};
use crate::wall_counter::WallCounter;

/// A number that fails the test if a write to it can overlap any other use of it.
#[derive(Default)]
pub(crate) struct Count(UnsafeCell<u64>);

// SAFETY: loom checks every access.
unsafe impl Sync for Count {}

impl Count {
    pub(crate) fn get(&self) -> u64 {
        // SAFETY: loom panics before this runs if a write may be under way.
        self.0.with(|count| unsafe { *count })
    }

    pub(crate) fn set(&self, value: u64) {
        // SAFETY: loom panics before this runs if any other access may be under way.
        self.0.with_mut(|count| unsafe { *count = value });
    }
}

/// Runs `model` in every interleaving that has up to three preemptions, on a stack that has room
/// for a [`PublicStack`].
pub(crate) fn check(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        thread::Builder::new().stack_size(1 << 17).spawn(model).unwrap().join().unwrap();
    });
}

pub(crate) fn spawn<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 14).spawn(work).unwrap()
}

fn add_one(writer: &mut Writer<Count>) {
    let count = writer.write(|taken, next| _ = (taken.get(), next.get()));
    count.set(count.get() + 1);
}

/// Tries once to get what has been written since the last time.
fn collect(reader: &mut Reader<Count>, has_asked: &mut bool) -> u64 {
    *has_asked = *has_asked || reader.ask(|spare| spare.set(0)) == Answer::Granted;
    if !*has_asked || !reader.take() {
        return 0;
    }
    *has_asked = false;
    reader.taken().unwrap().get()
}

#[test]
fn every_write_is_collected_exactly_once() {
    check(|| {
        let ((mut writer, mut reader), mut has_asked) =
            (handoff(Count::default(), Count::default()), false);
        let recording = spawn(move || {
            for _ in 0..2 {
                add_one(&mut writer);
                assert!(writer.peek().get() > 0);
            }
        });
        let mut twice =
            || collect(&mut reader, &mut has_asked) + collect(&mut reader, &mut has_asked);
        let early = twice();
        recording.join().unwrap();
        assert_eq!(early + twice(), 2);
    });
}

#[test]
fn a_writer_that_was_found_unchanged_sees_what_the_reader_did_before() {
    check(|| {
        let (mut writer, mut reader) = handoff(Count::default(), Count::default());
        collect(&mut reader, &mut false);
        let clock = Arc::new(AtomicU64::new(0));
        let writers_clock = Arc::clone(&clock);
        let recording = spawn(move || {
            let mut began = 0;
            writer.write(|_, _| began = writers_clock.load(Relaxed));
            began
        });
        clock.store(1, Relaxed);
        synchronise([&mut reader]);
        let was_unchanged = reader.ask(|_| ()) == Answer::Unchanged;
        let began = recording.join().unwrap();
        assert!(began == 1 || !was_unchanged);
    });
}

#[test]
fn a_shared_span_is_called_once_and_entered_while_any_thread_is_inside() {
    check(|| {
        let presence = Arc::new(SharedPresence::default());
        let visit = |presence: &SharedPresence, thread| {
            let is_first = !presence.arrive(thread).was_ever_entered();
            assert!(presence.load().is_entered());
            presence.leave(thread);
            u32::from(is_first)
        };
        let other = Arc::clone(&presence);
        let other = spawn(move || visit(&other, 2));
        let calls = visit(&presence, 1) + other.join().unwrap();
        assert_eq!((calls, presence.load().is_entered()), (1, false));
        assert!((1..=2).contains(&presence.load().period()));
    });
}

#[test]
fn threads_that_worked_at_the_same_time_are_not_added_up_however_late_they_say_so() {
    check(|| {
        let counter = Arc::new(WallCounter::default());
        let work = |counter: &WallCounter, end| counter.raise(counter.at(100) + (end - 100), end);
        let other = Arc::clone(&counter);
        let other = spawn(move || work(&other, 110));
        let counted = work(&counter, 130) + other.join().unwrap();
        assert_eq!((counted, counter.read().0), (30, 30));
    });
}

#[test]
fn a_slot_holds_one_span_at_a_time() {
    check(|| {
        let table = Arc::new(KeyedSpans::new());
        let live = |table: &KeyedSpans, id| {
            table.claim(id).unwrap().set(id);
            table.release(id, |span| assert_eq!(span.get(), id));
        };
        // Ids that differ only in their top bits want the same slot.
        let other = Arc::clone(&table);
        let other = spawn(move || live(&other, 1 | 1 << 60));
        live(&table, 1);
        other.join().unwrap();
        assert!(table.get(1).is_none());
    });
}

#[test]
fn a_free_slot_is_never_lost_nor_discarded_while_it_is_in_use() {
    check(|| {
        let shared = Arc::new((FreeSlots::new(1), Count::default()));
        let (free, content) = &*shared;
        assert_eq!(free.take(1).unwrap().collect::<Vec<_>>(), [0]);
        let other = Arc::clone(&shared);
        let other = spawn(move || other.0.give(0, Some(|_| other.1.set(0))));
        // This finds nothing while the block is being discarded.
        let taken: Vec<_> = free.take(BLOCK).into_iter().flatten().collect();
        if !taken.is_empty() {
            content.set(1);
        }
        other.join().unwrap();
        assert_eq!(taken.len() + free.take(BLOCK).into_iter().flatten().count(), BLOCK);
    });
}

fn stack_of(entries: &[(u64, u32, u64)]) -> Arc<PublicStack> {
    let stack = Arc::new(PublicStack::new(0, Arc::new(Thread { number: 1 })));
    entries
        .iter()
        .for_each(|&(span, row, start)| stack.push(OpenEntry { span, row: RowId(row), start }));
    stack
}

#[test]
fn a_row_that_was_entered_later_never_seems_to_have_enclosed_a_worker() {
    check(|| {
        let stack = stack_of(&[(1, 1, 10)]);
        let owner = Arc::clone(&stack);
        let owner = spawn(move || {
            owner.remove(0);
            owner.push(OpenEntry { span: 2, row: RowId(2), start: 30 });
        });
        assert_eq!(stack.enclosing(&Rows, RowId(2), 20), RowId::ROOT);
        owner.join().unwrap();
    });
}

#[test]
fn an_entry_is_ended_from_another_thread_even_while_its_owner_moves_it() {
    check(|| {
        let stack = stack_of(&[(1, 1, 10), (2, 2, 20), (3, 3, 25)]);
        let owner = Arc::clone(&stack);
        let owner = spawn(move || owner.remove(0));
        assert!(stack.end_entry(2, 30).is_some());
        owner.join().unwrap();
        let exits = stack.take_foreign_exits(None);
        let expected = OpenEntry { span: 2, row: RowId(2), start: 20 };
        assert!(matches!(exits[..], [exit] if exit.entry == expected), "{exits:?}");
    });
}

#[test]
fn an_exit_for_a_thread_that_is_ending_is_recorded_by_one_of_the_two() {
    check(|| {
        let stack = stack_of(&[(1, 1, 10)]);
        let owner = Arc::clone(&stack);
        let owner = spawn(move || owner.take_foreign_exits(Some(20)).len());
        let (.., stopped_at) = stack.end_entry(1, 30).unwrap();
        assert_eq!(owner.join().unwrap() + usize::from(stopped_at.is_some()), 1);
    });
}
