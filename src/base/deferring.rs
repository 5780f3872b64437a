//! A shared value that a thread can change without waiting for the thread that has it locked.
//!
//! On a busy machine, a thread that holds a lock may lose its core for a tenth of a second. A span
//! must not wait that long. So if the value is locked, the change is put in a queue, and whoever
//! gets the lock later makes it. Changes are always made in the order in which they were asked for.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::thread;
use std::time::Duration;

use crossbeam_queue::SegQueue;

use super::sync::lock;

/// How many queued changes a thread makes when it adds one. With two, the queue shrinks, and yet
/// no thread does much work for others. Once the queue is half full, a thread makes them all.
const CATCH_UP: usize = 2;

/// A thread that finds the queue full sleeps, for twice as long each time, until there is room.
const FIRST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(10);

type Change<T> = Box<dyn FnOnce(&mut T) + Send>;

pub(crate) struct Deferring<T> {
    value: Mutex<T>,
    queue: SegQueue<Change<T>>,
    /// Once this many changes are queued, a thread waits after all. That keeps memory bounded.
    most_queued: usize,
}

impl<T> Deferring<T> {
    pub(crate) fn new(value: T, most_queued: usize) -> Self {
        Self { value: Mutex::new(value), queue: SegQueue::new(), most_queued }
    }

    /// Makes a change, now or before the next [`read`](Self::read).
    pub(crate) fn change(&self, change: impl FnOnce(&mut T) + Send + 'static) {
        match self.lock_unless_there_is_room() {
            Some(mut value) if self.queue.is_empty() => change(&mut value),
            value => self.add_to_queue(Box::new(change), value),
        }
    }

    /// Gives the value if it is free, and otherwise nothing, as soon as the queue has room.
    fn lock_unless_there_is_room(&self) -> Option<MutexGuard<'_, T>> {
        let mut sleep = FIRST_SLEEP;
        loop {
            match self.value.try_lock() {
                Ok(value) => return Some(value),
                Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) if self.queue.len() < self.most_queued => {
                    return None;
                }
                // A mutex wakes its waiters one by one, and each must get a core before the next is
                // woken. Among hundreds of busy threads that takes many seconds. Sleepers do not
                // depend on each other.
                Err(TryLockError::WouldBlock) => thread::sleep(sleep),
            }
            sleep = LONGEST_SLEEP.min(2 * sleep);
        }
    }

    /// Queues a change. If the caller has the `value`, it then makes some of the queued changes.
    fn add_to_queue(&self, change: Change<T>, value: Option<MutexGuard<'_, T>>) {
        self.queue.push(change);
        let Some(mut value) = value else { return };
        let queued = self.queue.len();
        let is_falling_behind = queued > self.most_queued / 2;
        self.make_queued_changes(&mut value, if is_falling_behind { queued } else { CATCH_UP });
    }

    /// Waits for the value, and gives it to `read` with every change so far.
    pub(crate) fn read<R>(&self, read: impl FnOnce(&mut T) -> R) -> R {
        let mut value = lock(&self.value);
        self.make_queued_changes(&mut value, self.queue.len());
        read(&mut value)
    }

    fn make_queued_changes(&self, value: &mut T, most: usize) {
        for change in std::iter::from_fn(|| self.queue.pop()).take(most) {
            change(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_do_not_wait_for_a_reader_and_keep_their_order() {
        let list = Deferring::new(Vec::new(), 100);
        let add = |item: u32| list.change(move |list| list.push(item));
        add(0);
        list.read(|items| {
            thread::scope(|scope| _ = scope.spawn(|| (1..=10).for_each(add)));
            assert_eq!(items, &[0]);
        });
        add(11);
        assert_eq!(*lock(&list.value), [0, 1, 2]);
        assert_eq!(list.read(|items| items.clone()), Vec::from_iter(0..=11));
    }

    #[test]
    fn a_queue_that_is_half_full_is_emptied_by_the_next_change() {
        let list = Deferring::new(Vec::new(), 10);
        let add = |item: u32| list.change(move |list| list.push(item));
        list.read(|_| thread::scope(|scope| _ = scope.spawn(|| (0..10).for_each(add))));
        add(10);
        assert_eq!(*lock(&list.value), Vec::from_iter(0..=10));
    }

    #[test]
    fn a_thread_at_a_full_queue_goes_on_once_there_is_room_though_the_value_is_still_locked() {
        let list = Deferring::new(Vec::new(), 1);
        let add = |item: u32| list.change(move |list| list.push(item));
        list.read(|items| {
            add(0);
            thread::scope(|scope| {
                scope.spawn(|| add(1));
                thread::sleep(Duration::from_millis(20));
                list.make_queued_changes(items, 1);
            });
        });
        assert_eq!(list.read(|items| items.clone()), [0, 1]);
    }

    #[test]
    fn the_queue_is_bounded_and_nothing_is_lost() {
        const THREADS: usize = 16;
        let sum = Deferring::new(0, 4);
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    for _ in 0..5_000 {
                        sum.change(|sum| *sum += 1);
                        assert!(sum.queue.len() <= 4 + THREADS);
                    }
                });
            }
        });
        assert_eq!(sum.read(|sum| *sum), THREADS * 5_000);
    }
}
