//! Every thread's stack, and which of those threads may have workers.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use super::stack::PublicStack;
use crate::base::clock::Nanos;
use crate::base::sync::lock;
use crate::base::thread::{HOME, Thread, ThreadNumber};
use crate::tree::{RowId, Rows};

/// The index of the home thread's stack.
pub(super) const HOME_STACK: u32 = 0;

pub(super) struct Stacks {
    pub home: Arc<PublicStack>,
    all: boxcar::Vec<Arc<PublicStack>>,
    usage: Mutex<Usage>,
    /// A bit for each place in `owners` that is taken.
    taken: AtomicU64,
    /// How often a stack has been listed.
    listings: AtomicU64,
    /// The indexes of the listed stacks, on which a worker looks for its parent. The home thread's
    /// is never among them.
    owners: [AtomicU32; u64::BITS as usize],
}

#[derive(Default)]
struct Usage {
    /// The stack of each live thread, and of each ended one that left a span entered.
    by_thread: BTreeMap<ThreadNumber, Arc<PublicStack>>,
    free: Vec<Arc<PublicStack>>,
}

impl Stacks {
    pub(super) fn new(home: Arc<Thread>) -> Self {
        let home = Arc::new(PublicStack::new(HOME_STACK, home));
        Self {
            all: boxcar::vec![Arc::clone(&home)],
            home,
            usage: Mutex::default(),
            taken: AtomicU64::new(0),
            listings: AtomicU64::new(0),
            owners: std::array::from_fn(|_| AtomicU32::default()),
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> &PublicStack {
        if index == HOME_STACK { &self.home } else { &self.all[index as usize] }
    }

    /// The stacks that are in use, in the order in which their threads first recorded.
    pub(super) fn in_use(&self) -> Vec<Arc<PublicStack>> {
        lock(&self.usage).by_thread.values().cloned().collect()
    }

    pub(super) fn start_thread(&self, thread: Arc<Thread>) -> Arc<PublicStack> {
        let number = thread.number;
        let mut usage = lock(&self.usage);
        let stack = if number == HOME {
            Arc::clone(&self.home)
        } else if let Some(stack) = usage.free.pop() {
            stack.pass_to(thread);
            stack
        } else {
            let new = |index| Arc::new(PublicStack::new(index as u32, thread));
            Arc::clone(&self.all[self.all.push_with(new)])
        };
        usage.by_thread.insert(number, Arc::clone(&stack));
        stack
    }

    /// Takes back the stack of a thread that has ended, and says whether it did. A stack that still
    /// has a span entered stays in use.
    pub(super) fn end_thread(&self, thread: ThreadNumber) -> bool {
        let mut usage = lock(&self.usage);
        if usage.by_thread.get(&thread).is_some_and(|stack| stack.has_entries()) {
            return false;
        }
        let stack = usage.by_thread.remove(&thread).filter(|_| thread != HOME);
        usage.free.extend(stack);
        true
    }

    /// Lists a stack among the possible owners, and returns its place there, if there is room.
    pub(super) fn list(&self, stack: &PublicStack) -> Option<u32> {
        // `taken + 1` has the lowest clear bit set, and overflows if there is none.
        let take_one = |taken: u64| Some(taken | taken.checked_add(1)?);
        let place = self.taken.fetch_update(Acquire, Relaxed, take_one).ok()?.trailing_ones();
        self.owners[place as usize].store(stack.index, Release);
        self.listings.fetch_add(1, Release);
        Some(place)
    }

    pub(super) fn unlist(&self, place: u32) {
        self.taken.fetch_and(!(1 << place), Release);
    }

    /// A bit for each stack that is listed.
    #[inline(always)]
    pub(super) fn listed(&self) -> u64 {
        self.taken.load(Relaxed)
    }

    /// A number that changes whenever a stack is listed, even in the place that it has just left.
    pub(super) fn listings(&self) -> u64 {
        self.listings.load(Acquire)
    }

    /// Whether the home thread or a listed one is in `row`, or surely under it.
    pub(super) fn is_any_in(&self, rows: &Rows, row: RowId) -> bool {
        let mut stacks = [&*self.home].into_iter().chain(self.owners());
        stacks.any(|stack| stack.enclosing(rows, row, Nanos::MAX) == row)
    }

    /// The stacks that are listed. A thread takes its place a moment before it writes its index
    /// there, so this may give the stack that had the place before.
    pub(super) fn owners(&self) -> impl Iterator<Item = &PublicStack> {
        let without_lowest = |taken: &u64| Some(taken & taken.checked_sub(1)?);
        let rest = std::iter::successors(Some(self.listed()), without_lowest);
        let places = rest.filter_map(|taken| self.owners.get(taken.trailing_zeros() as usize));
        places.map(|index| self.get(index.load(Acquire)))
    }
}
