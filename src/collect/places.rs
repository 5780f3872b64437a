//! Turns the watcher's looks into a scene for `path`, whose places are the rows of a profile and the
//! pools of threads.

use rustc_hash::FxHashMap;

use super::futures::is_runtime_thread;
use super::totals::{Totals, spanning};
use crate::base::clock::Nanos;
use crate::base::platform::Activity;
use crate::base::sorting::Sorting;
use crate::path::{Doing, Look, Moment, Place, Scene, Seen};
use crate::profile::{OTHER, Profile, Row, pool_of, summed_upwards};
use crate::tree::RowId;

/// A row that lasted for fewer looks than this, with all that is under it, is seen only by chance.
/// All such rows under one parent share a place, so that between them they keep their share.
const FEWEST_LOOKS_AT_A_ROW: f64 = 2.0;

#[derive(Default)]
pub(super) struct Places {
    all: Vec<Meaning>,
    of_rows: Vec<usize>,
    by_pool: FxHashMap<String, usize>,
}

/// What a place stands for.
enum Meaning {
    Row(usize),
    /// The small rows under a parent, and their self time in all.
    SmallRows {
        parent: Option<usize>,
        self_ns: Nanos,
    },
    /// Threads in no span, by the name that they are shown under.
    Pool(String),
}

/// The exact figures of the rows in one place.
#[derive(Clone, Copy, Default)]
struct Facts {
    innermost: f64,
    entries: u64,
    longest_entry: Nanos,
    extent: Option<(Nanos, Nanos)>,
}

impl Places {
    /// `innermost` has, for each row, the time in which it was some thread's innermost one.
    pub(super) fn with_scene(
        profile: &Profile,
        totals: &Totals,
        innermost: &[Nanos],
        index_of: impl Fn(RowId) -> Option<usize>,
    ) -> (Self, Scene) {
        let looks = &totals.looks;
        let unwatched = totals.unwatched();
        let each_look =
            totals.elapsed.saturating_sub(unwatched) as f64 / looks.all.len().max(1) as f64;
        let mut places = Self::default();
        let facts = places.add_rows(&profile.rows, innermost, FEWEST_LOOKS_AT_A_ROW * each_look);

        let mut pools = FxHashMap::default();
        let mut pool = |places: &mut Self, thread: u32| {
            let name = looks.names.get(&thread).map_or(OTHER, |name| name);
            *pools.entry(thread).or_insert_with(|| places.add_pool(name))
        };
        let home = looks.home.unwrap_or(0);
        let at_home = pool(&mut places, home);
        let mut doing = |seen: &Seen| {
            let pool = pool(&mut places, seen.thread);
            let place = index_of(seen.row).map_or(pool, |row| places.of_rows[row]);
            Doing { thread: seen.thread, pool, place, activity: seen.activity, wait: seen.wait }
        };
        let moment = |look: &Look| Moment {
            duration: look.duration as f64,
            threads: look.threads.iter().map(&mut doing).collect(),
        };
        let watched: Vec<_> = looks.all.iter().map(moment).collect();
        let last = looks.last.iter().map(doing).collect();
        let at_first = Doing {
            thread: home,
            pool: at_home,
            place: at_home,
            activity: Activity::Computing,
            wait: 0,
        };
        let mut moments = before_the_watcher(&facts, &watched, unwatched, at_first);
        moments.extend(watched);

        let cpu: FxHashMap<_, _> =
            totals.cpu_by_name.outside_spans().map(|(name, cpu)| (pool_of(name), cpu)).collect();
        let cpu_of = |name: &str| Some(*cpu.get(&pool_of(name))? as f64);
        let place = |(index, meaning): (usize, &Meaning)| {
            let parent = match *meaning {
                Meaning::Row(row) => profile.rows[row].parent,
                Meaning::SmallRows { parent, .. } => parent,
                Meaning::Pool(ref name) => {
                    let is_runtime = is_runtime_thread(name);
                    return Place { cpu: cpu_of(name), is_runtime, ..Place::default() };
                }
            };
            let Facts { innermost, entries, longest_entry, .. } = facts[index];
            let parent = parent.map(|parent| places.of_rows[parent]);
            Place::of_row(parent, innermost, entries, longest_entry as f64)
        };
        let scene = Scene {
            places: places.all.iter().enumerate().map(place).collect(),
            moments,
            last,
            home,
            cores: profile.available_cores.map_or(f64::MAX, |cores| cores.max(1).into()),
            cpu: totals.process.map_or(0, |process| process.cpu_ns) as f64,
            elapsed: totals.elapsed as f64,
        };
        (places, scene)
    }

    /// The place of a row. With it come the row's parts of the place's figures: of those that leave
    /// out the rows under it, and of those that include them.
    pub(super) fn of_row(&self, index: usize, row: &Row) -> (usize, [f64; 2]) {
        let place = self.of_rows[index];
        let Meaning::SmallRows { self_ns: all, .. } = self.all[place] else {
            return (place, [1.0; 2]);
        };
        (place, [row.self_ns, row.user_ns].map(|time| time as f64 / all.max(1) as f64))
    }

    /// The row that has this place to itself.
    pub(super) fn row_at(&self, place: usize) -> Option<usize> {
        if let Meaning::Row(row) = self.all[place] { Some(row) } else { None }
    }

    /// The same, or else the parent of the rows that share the place.
    pub(super) fn row_around(&self, place: usize) -> Option<usize> {
        if let Meaning::SmallRows { parent, .. } = self.all[place] {
            parent
        } else {
            self.row_at(place)
        }
    }

    pub(super) fn pool_at(&self, place: usize) -> Option<&str> {
        if let Meaning::Pool(name) = &self.all[place] { Some(name) } else { None }
    }

    pub(super) fn pools(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.all.len()).filter_map(|place| Some((place, self.pool_at(place)?)))
    }

    /// Gives a place to each row, and returns the facts of each place. A row is small if it has less
    /// than `least` time.
    fn add_rows(&mut self, rows: &[Row], innermost: &[Nanos], least: f64) -> Vec<Facts> {
        let in_subtree = summed_upwards(rows, innermost.iter().copied());
        let is_small = |row: usize| (in_subtree[row] as f64) < least;
        let mut shared = FxHashMap::default();
        let mut facts = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let parent = row.parent;
            let place = match parent.filter(|&parent| is_small(parent)) {
                Some(small_parent) => self.of_rows[small_parent],
                None if !is_small(index) => self.add(Meaning::Row(index)),
                None => *shared
                    .entry(parent)
                    .or_insert_with(|| self.add(Meaning::SmallRows { parent, self_ns: 0 })),
            };
            self.of_rows.push(place);
            if let Meaning::SmallRows { self_ns, .. } = &mut self.all[place] {
                *self_ns = self_ns.saturating_add(row.self_ns);
            }
            facts.resize(self.all.len(), Facts::default());
            let facts = &mut facts[place];
            facts.innermost += innermost[index] as f64;
            facts.entries = facts.entries.max(row.enters);
            facts.longest_entry = facts.longest_entry.max(row.durations.max_ns().unwrap_or(0));
            facts.extent = spanning(facts.extent, row.extent_ns);
        }
        facts
    }

    fn add_pool(&mut self, thread: &str) -> usize {
        let pool = pool_of(thread);
        if let Some(&place) = self.by_pool.get(&pool) {
            if self.pool_at(place) != Some(thread) {
                self.all[place] = Meaning::Pool(pool);
            }
            return place;
        }
        let place = self.add(Meaning::Pool(thread.to_owned()));
        self.by_pool.insert(pool, place);
        place
    }

    fn add(&mut self, meaning: Meaning) -> usize {
        self.all.push(meaning);
        self.all.len() - 1
    }
}

/// Moments for the time that was `unwatched`, in which the home thread was alone. A row that ran
/// only then has all of its time there. One that also ran later has what the looks do not explain.
fn before_the_watcher(
    facts: &[Facts],
    watched: &[Moment],
    unwatched: Nanos,
    home: Doing,
) -> Vec<Moment> {
    let mut unexplained: Vec<_> = facts.iter().map(|facts| facts.innermost).collect();
    for moment in watched {
        for doing in moment.threads.iter().filter(|doing| doing.place < facts.len()) {
            unexplained[doing.place] -= moment.duration;
        }
    }
    let mut early: Vec<_> = (facts.iter().enumerate())
        .filter_map(|(place, facts)| Some((place, facts.extent?)))
        .filter(|&(_, (start, _))| start < unwatched)
        .collect();
    early.order_by_key(|&(_, (start, end))| (end > unwatched, std::cmp::Reverse(start)));

    let mut left = unwatched as f64;
    let mut moments = Vec::new();
    for (place, (start, _)) in early {
        let duration = unexplained[place].min((unwatched - start) as f64).clamp(0.0, left);
        left -= duration;
        moments.push(Moment { duration, threads: vec![Doing { place, ..home }] });
    }
    moments.push(Moment { duration: left, threads: vec![home] });
    moments.retain(|moment| moment.duration > 0.0);
    moments
}
