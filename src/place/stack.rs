//! The spans that one thread has entered, in a form that other threads can read.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::base::lazy_array::LazyArray;
use crate::base::sync::{AtomicBool, AtomicU32, AtomicU64, Mutex, lock};
use crate::base::thread::{Thread, ThreadNumber};
use crate::span::{Parent, SpanId};
use crate::tree::{RowId, Rows};

/// How many levels are stored in the stack itself, where they are quickest to reach.
pub(crate) const SHALLOW: usize = 128;
/// Replaces the span's id in a level, once another thread has ended that entry.
const ENDED: SpanId = 0;

/// An entry that has not ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OpenEntry {
    pub span: SpanId,
    pub row: RowId,
    pub start: Nanos,
}

/// An exit that came from another thread than the one that entered. It happens when a guard is
/// held across an `.await`, or a span closes while a forgotten guard has it entered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForeignExit {
    pub entry: OpenEntry,
    pub at: Nanos,
}

/// A change by which the thread keeps a deep stack short. `record/set_aside.rs` explains it.
#[derive(Debug)]
pub(crate) enum StackMove {
    SetAside { level: usize, count: usize },
    BringBack { level: usize, entries: Vec<OpenEntry> },
}

/// The level of an entry that is about to end, and any move that had to be made to reach it. The
/// level is as it stands after the move.
pub(crate) type LevelAndMove = (usize, Option<StackMove>);

/// The entries that one thread has open. Workers read it to find their parent, and to see whether
/// that parent is still entered.
///
/// Only the stack's own thread pushes and removes entries. Another thread may end one. That hides
/// the entry at once, and leaves a [`ForeignExit`] which tells the stack's thread to remove it.
///
/// A stack is never freed, so that reading it needs no lock. When its thread ends, it passes to a
/// later thread.
#[derive(Debug)]
#[repr(C, align(128))]
pub(crate) struct PublicStack {
    depth: AtomicU32,
    has_foreign_exits: AtomicBool,
    /// Whether a worker has guessed one of these entries as its parent, since the thread last
    /// asked.
    had_worker: AtomicBool,
    /// Whether its thread has ever set entries aside. If not, a search needs no lock.
    was_deep: AtomicBool,
    /// Where it is among all the stacks.
    pub(crate) index: u32,
    thread: AtomicU32,
    shallow: [Level; SHALLOW],
    deep: LazyArray<Level>,
    /// For each shallow level, the packed `SpanFrame` of its entry. It is absent unless the thread
    /// is sampled.
    frames: OnceLock<Box<[AtomicUsize; SHALLOW]>>,
    locked: Mutex<LockedPart>,
}

#[derive(Debug, Default)]
struct Level {
    span: AtomicU64,
    start: AtomicU64,
    row: AtomicU32,
}

/// The part of a stack that is rarely needed, and so can be behind a lock.
#[derive(Debug)]
struct LockedPart {
    thread: Arc<Thread>,
    exits: Vec<ForeignExit>,
    /// When the thread ended. From then on no exits are queued, since nobody would take them.
    stopped_at: Option<Nanos>,
    /// The open entries that have no level, since they are set aside.
    set_aside: FxHashMap<SpanId, OpenEntry>,
}

impl LockedPart {
    fn new(thread: Arc<Thread>) -> Self {
        Self { thread, exits: Vec::new(), stopped_at: None, set_aside: FxHashMap::default() }
    }
}

impl PublicStack {
    pub(super) fn new(index: u32, thread: Arc<Thread>) -> Self {
        Self {
            depth: AtomicU32::new(0),
            has_foreign_exits: AtomicBool::new(false),
            had_worker: AtomicBool::new(false),
            was_deep: AtomicBool::new(false),
            index,
            thread: AtomicU32::new(thread.number),
            shallow: std::array::from_fn(|_| Level::default()),
            deep: LazyArray::default(),
            frames: OnceLock::new(),
            locked: Mutex::new(LockedPart::new(thread)),
        }
    }

    /// Passes the stack to a new thread. All of its entries must have ended.
    pub(super) fn pass_to(&self, thread: Arc<Thread>) {
        self.thread.store(thread.number, Relaxed);
        *lock(&self.locked) = LockedPart::new(thread);
        self.was_deep.store(false, Relaxed);
        self.depth.store(0, Release);
    }

    pub(crate) fn thread(&self) -> ThreadNumber {
        self.thread.load(Relaxed)
    }

    #[cfg(all(unix, feature = "signals"))]
    pub(crate) fn thread_label(&self) -> String {
        lock(&self.locked).thread.label()
    }

    #[inline(always)]
    pub(super) fn note_worker(&self) {
        if !self.had_worker.load(Relaxed) {
            self.had_worker.store(true, Relaxed);
        }
    }

    pub(super) fn take_had_worker(&self) -> bool {
        self.had_worker.swap(false, Relaxed)
    }

    /// Every open entry from the outermost inwards, with those that are set aside.
    pub(crate) fn all_entries(&self) -> Vec<OpenEntry> {
        let locked = self.was_deep.load(Acquire).then(|| lock(&self.locked));
        let mut entries: Vec<_> = self.entries().map(|(_, entry)| entry).collect();
        if let Some(locked) = locked {
            entries.extend(locked.set_aside.values());
            entries.sort_by_key(|entry| entry.start);
        }
        entries
    }

    /// Whether any entry is open, even one that is set aside.
    pub(super) fn has_entries(&self) -> bool {
        self.innermost().is_some() || !lock(&self.locked).set_aside.is_empty()
    }

    /// Whether `span` has an open entry, even one that is set aside.
    #[inline]
    pub(super) fn has(&self, span: SpanId) -> bool {
        self.find(span).is_some()
            || (self.was_deep.load(Acquire) && lock(&self.locked).set_aside.contains_key(&span))
    }

    /// The entries that have a level, each with it, from the outermost inwards.
    #[inline(always)]
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = (u32, OpenEntry)> {
        (0..self.depth.load(Acquire)).filter_map(|level| Some((level, self.level(level).read()?)))
    }

    #[inline(always)]
    pub(super) fn innermost(&self) -> Option<(u32, OpenEntry)> {
        let top = self.depth.load(Acquire).checked_sub(1)?;
        self.level(top).read().map(|entry| (top, entry)).or_else(|| self.innermost_not_ended())
    }

    /// Notes where the thread is, as it is about to push an entry.
    pub(crate) fn note_frame(&self, frame: usize) {
        let frames = self.frames.get_or_init(|| Box::new([const { AtomicUsize::new(0) }; SHALLOW]));
        if let Some(level) = frames.get(self.depth.load(Relaxed) as usize) {
            level.store(frame, Relaxed);
        }
    }

    /// Where the thread was when it pushed its innermost entry, if that was noted.
    pub(super) fn innermost_frame(&self) -> Option<usize> {
        let (level, _) = self.innermost()?;
        Some(self.frames.get()?.get(level as usize)?.load(Relaxed))
    }

    pub(crate) fn innermost_row(&self) -> Option<RowId> {
        self.innermost().map(|(_, entry)| entry.row)
    }

    /// Whether the stack has no entry. One that another thread has ended still counts here.
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.depth.load(Relaxed) == 0
    }

    /// The innermost entry and its level, if it has not ended and a child of it would still have a
    /// shallow level.
    #[inline(always)]
    pub(super) fn shallow_top(&self) -> Option<(u32, OpenEntry)> {
        let top = self.depth.load(Relaxed).wrapping_sub(1);
        Some((top, self.shallow[..SHALLOW - 1].get(top as usize)?.read()?))
    }

    /// A short cut for [`Self::current`], which looks only at the innermost level. It returns an
    /// empty [`Parent`] if the thread is in no span, and `None` if it cannot tell.
    #[inline(always)]
    pub(crate) fn current_quickly(&self) -> Option<Parent> {
        match self.shallow_top() {
            Some((_, top)) => Some(Parent { span: Some(top.span), row: Some(top.row) }),
            None => self.is_empty().then(Parent::default),
        }
    }

    /// The span that the thread is in.
    #[inline(always)]
    pub(super) fn current(&self) -> Option<Parent> {
        let (_, top) = self.innermost()?;
        Some(Parent { span: Some(top.span), row: Some(top.row) })
    }

    #[cold]
    fn innermost_not_ended(&self) -> Option<(u32, OpenEntry)> {
        self.entries().next_back()
    }

    #[inline(always)]
    pub(super) fn at(&self, level: u32) -> Option<OpenEntry> {
        (level < self.depth.load(Acquire)).then(|| self.level(level).read())?
    }

    #[inline]
    pub(super) fn find(&self, span: SpanId) -> Option<(u32, OpenEntry)> {
        // The search goes from the inside out, because `remove` shifts entries outwards. A search
        // the other way could miss an entry that shifted past it.
        self.entries().rfind(|(_, entry)| entry.span == span)
    }

    /// The nearest of `row` and its ancestors that this thread has been in ever since `start`.
    pub(super) fn enclosing(&self, rows: &Rows, row: RowId, start: Nanos) -> RowId {
        let older = self.entries().filter(|(_, entry)| entry.start <= start);
        older
            .filter_map(|(_, entry)| rows.certain_ancestor(entry.row, row))
            .max()
            .unwrap_or(RowId::ROOT)
    }

    #[inline(always)]
    pub(super) fn push(&self, entry: OpenEntry) {
        let depth = self.depth.load(Relaxed);
        self.level(depth).write(entry);
        self.depth.store(depth + 1, Release);
    }

    /// As [`Self::push`], for a caller that knows the entry's level, and that it is a shallow one.
    #[inline(always)]
    pub(crate) fn push_shallow(&self, level: u32, entry: OpenEntry) {
        self.shallow[level as usize % SHALLOW].write(entry);
        self.depth.store(level + 1, Release);
    }

    /// Removes the entries from `level` inwards.
    #[inline(always)]
    pub(super) fn truncate(&self, level: u32) {
        self.depth.store(level, Release);
    }

    /// Removes an entry. If that leaves the stack empty, it returns the entry's start.
    #[inline(always)]
    pub(super) fn remove(&self, level: u32) -> Option<Nanos> {
        let top = self.depth.load(Relaxed) - 1;
        if level != top {
            self.close_up(level, top);
        }
        self.truncate(top);
        (top == 0).then(|| self.level(0).start.load(Relaxed))
    }

    /// Moves each entry above `level` down by one.
    #[cold]
    fn close_up(&self, level: u32, top: u32) {
        (level..top).for_each(|level| self.level(level).write(self.level(level + 1).load()));
    }

    /// Repeats a move that the thread has made on its private stack, so that the levels of the two
    /// still agree.
    #[cold]
    pub(crate) fn mirror(&self, change: StackMove) {
        self.was_deep.store(true, Release);
        let set_aside = &mut lock(&self.locked).set_aside;
        let depth = self.depth.load(Relaxed);
        let mut all: Vec<_> = (0..depth).map(|level| self.level(level).load()).collect();
        let first_changed = match change {
            StackMove::SetAside { level, count } => {
                let open = all.drain(level..level + count).filter(|entry| entry.span != ENDED);
                set_aside.extend(open.map(|entry| (entry.span, entry)));
                level
            }
            StackMove::BringBack { level, entries } => {
                // An entry that is no longer in the map has been ended by another thread.
                let as_it_stands = |entry: OpenEntry| {
                    set_aside.remove(&entry.span).unwrap_or(OpenEntry { span: ENDED, ..entry })
                };
                all.splice(level..level, entries.into_iter().map(as_it_stands));
                level
            }
        };
        for (level, &entry) in (0..).zip(&all).skip(first_changed) {
            self.level(level).write(entry);
        }
        self.depth.store(all.len() as u32, Release);
    }

    /// Ends the entry of `span` on this stack. It is called by another thread than the stack's own.
    ///
    /// Returns the entry, the stack's thread, and the time at which that thread ended, if it has. A
    /// thread that has ended cannot record the exit, so the caller must.
    pub(super) fn end_entry(
        &self,
        span: SpanId,
        at: Nanos,
    ) -> Option<(OpenEntry, ThreadNumber, Option<Nanos>)> {
        // Most stacks do not have the span, and need not be locked.
        if self.find(span).is_none() && !self.was_deep.load(Acquire) {
            return None;
        }
        let mut locked = lock(&self.locked);
        // The exchange fails if the stack's thread has just moved the entry, or someone else has
        // ended it.
        let entry = loop {
            if let Some(entry) = locked.set_aside.remove(&span) {
                break entry;
            }
            let (level, entry) = self.find(span)?;
            if self.level(level).span.compare_exchange(span, ENDED, AcqRel, Relaxed).is_ok() {
                break entry;
            }
        };
        if locked.stopped_at.is_none() {
            locked.exits.push(ForeignExit { entry, at });
            self.has_foreign_exits.store(true, Release);
        }
        Some((entry, locked.thread.number, locked.stopped_at))
    }

    #[inline(always)]
    pub(crate) fn has_foreign_exits(&self) -> bool {
        self.has_foreign_exits.load(Acquire)
    }

    /// The exits that the stack's thread has yet to take, oldest first.
    pub(crate) fn foreign_exits(&self) -> Vec<ForeignExit> {
        lock(&self.locked).exits.clone()
    }

    /// Gives the stack's thread its exits, oldest first. If the thread is ending, it passes the
    /// time as `stopped_at`, and no more exits are queued for it.
    pub(crate) fn take_foreign_exits(&self, stopped_at: Option<Nanos>) -> Vec<ForeignExit> {
        if stopped_at.is_none() && !self.has_foreign_exits() {
            return Vec::new();
        }
        let mut locked = lock(&self.locked);
        self.has_foreign_exits.store(false, Relaxed);
        locked.stopped_at = stopped_at;
        std::mem::take(&mut locked.exits)
    }

    /// When the thread ended, if it has.
    pub(crate) fn stopped_at(&self) -> Option<Nanos> {
        lock(&self.locked).stopped_at
    }

    #[inline(always)]
    fn level(&self, level: u32) -> &Level {
        self.shallow.get(level as usize).unwrap_or_else(|| self.deep_level(level))
    }

    #[cold]
    fn deep_level(&self, level: u32) -> &Level {
        self.deep.get(level - SHALLOW as u32)
    }
}

impl Level {
    /// The start is written before the row, and [`Self::load`] reads it after the row. So a reader
    /// that meets a half-done write may see the old row with the new start, but never the new row
    /// with the old start. The old row then looks as if it had not stayed entered, which is true.
    #[inline(always)]
    fn write(&self, entry: OpenEntry) {
        self.span.store(entry.span, Release);
        self.start.store(entry.start, Release);
        self.row.store(entry.row.0, Release);
    }

    #[inline(always)]
    fn load(&self) -> OpenEntry {
        let row = RowId(self.row.load(Acquire));
        OpenEntry { span: self.span.load(Acquire), row, start: self.start.load(Acquire) }
    }

    #[inline(always)]
    fn read(&self) -> Option<OpenEntry> {
        Some(self.load()).filter(|entry| entry.span != ENDED)
    }
}
