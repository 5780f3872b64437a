//! The looks at one run, in terms of the rows of its profile.

use rustc_hash::FxHashMap;

use crate::base::platform::Activity;

/// Threads hardly use a core if they get under this part of the CPU time that others would.
const LITTLE_USE: f64 = 0.2;

/// Where a thread can be: in a row, or in no span. Threads of one pool share a place in no span.
/// Places are known by their indexes, and a parent comes before its children.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub parent: Option<usize>,
    /// What the spans say of a row. A place in no span has none of this.
    pub row: Option<RowFacts>,
    /// The CPU time that was used in a place in no span, if that is known.
    pub cpu: Option<f64>,
    /// Whether it is the pool of an async runtime.
    pub is_runtime: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowFacts {
    /// The time in which it was some thread's innermost row, added up over the threads.
    pub innermost: f64,
    pub entries: u64,
    pub longest_entry: f64,
}

/// What one thread was doing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doing {
    pub thread: u32,
    /// The place that its pool has in no span.
    pub pool: usize,
    pub place: usize,
    pub activity: Activity,
    /// See [`Seen::wait`](super::Seen::wait).
    pub wait: u32,
}

/// One look, with its threads in the same order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Moment {
    pub duration: f64,
    pub threads: Vec<Doing>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scene {
    pub places: Vec<Place>,
    pub moments: Vec<Moment>,
    /// What the threads were doing as the profile was taken.
    pub last: Vec<Doing>,
    pub home: u32,
    pub cores: f64,
    /// The CPU time of the whole process.
    pub cpu: f64,
    pub elapsed: f64,
}

impl Place {
    pub(crate) fn of_row(
        parent: Option<usize>,
        innermost: f64,
        entries: u64,
        longest_entry: f64,
    ) -> Self {
        let row = Some(RowFacts { innermost, entries, longest_entry });
        Self { parent, row, ..Self::default() }
    }
}

impl Doing {
    pub(super) fn is_in_a_span(&self) -> bool {
        self.place != self.pool
    }

    pub(super) fn is_idle_span(&self) -> bool {
        self.activity == Activity::Idle && self.is_in_a_span()
    }

    /// Whether a faster step would shorten what the thread is doing.
    pub(super) fn is_work(&self) -> bool {
        !matches!(self.activity, Activity::Thread | Activity::Idle)
    }
}

impl Moment {
    pub(super) fn working(&self) -> impl Iterator<Item = &Doing> {
        self.threads.iter().filter(|doing| doing.is_work())
    }

    pub(super) fn idle_spans(&self) -> impl Iterator<Item = &Doing> {
        self.threads.iter().filter(|doing| doing.is_idle_span())
    }
}

impl Scene {
    /// A place, and then each place above it.
    pub(super) fn lineage(&self, place: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(place), |&place| self.places[place].parent)
    }

    /// Whether the thread is an async runtime's, and has nothing to do.
    pub(super) fn is_idle_runtime(&self, doing: &Doing) -> bool {
        doing.activity == Activity::Idle && self.places[doing.place].is_runtime
    }

    /// Marks threads in no span as idle, if they were seen to want a core but hardly used one.
    ///
    /// These were [yielding](super::Yielding). The watcher cannot see that of a thread which has also
    /// run a span between two looks, but the CPU time that its pool used in no span shows it.
    pub(super) fn discount_yielding(&mut self) {
        let mut seen = FxHashMap::<usize, f64>::default();
        for moment in &self.moments {
            for doing in moment.threads.iter().filter(|it| it.activity == Activity::Computing) {
                *seen.entry(doing.place).or_default() += moment.duration;
            }
        }
        let usual_part = (self.cpu / seen.values().sum::<f64>()).min(1.0);
        seen.retain(|&place, time| {
            self.places[place].cpu.is_some_and(|cpu| cpu < LITTLE_USE * usual_part * *time)
        });
        for doing in self.moments.iter_mut().flat_map(|moment| &mut moment.threads) {
            if doing.activity == Activity::Computing && seen.contains_key(&doing.place) {
                doing.activity = Activity::Idle;
            }
        }
    }

    /// For each row that was seen, its true time over the time that the looks give it.
    ///
    /// Looks are too few to say well how long a row ran, but its spans say that exactly. So the
    /// looks are used only for what spans cannot tell: in which part of that time it was critical.
    pub(super) fn corrections(&self) -> FxHashMap<usize, f64> {
        let mut seen = FxHashMap::<usize, f64>::default();
        for moment in &self.moments {
            for doing in &moment.threads {
                *seen.entry(doing.place).or_default() += moment.duration;
            }
        }
        let correction = |(place, seen): (usize, f64)| {
            Some((place, self.places[place].row?.innermost / seen)).filter(|_| seen > 0.0)
        };
        seen.into_iter().filter_map(correction).collect()
    }
}
