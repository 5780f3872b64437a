//! Finds the threads that nothing waits for, such as a heartbeat or an idle listener.
//!
//! Such a thread works all the time, and so looks like the slowest stage of a pipeline. But the
//! other threads' work explains the run without it, and it does not stop because its work is done:
//! it runs on past the end, or stops when it is told to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scene::{Doing, Moment, Scene};
use crate::base::platform::Activity;
use crate::base::sorting::Sorting;

/// The part of a thread's time in which the looks may disagree with a rule. Each thread is read at
/// a slightly different moment, and a thread that has just been woken may not be running yet.
const TOLERANCE: f64 = 0.05;
/// A thread is in a loop if it has entered a row so often.
const MANY_ENTRIES: u64 = 10;

/// What one thread did, over the moments in which it worked.
#[derive(Default)]
struct Career {
    /// Their indexes, each with what it did then. There is at least one.
    moments: Vec<(usize, Doing)>,
    time: f64,
    computing: f64,
    /// The time in which another thread waited in its row, or in one above.
    for_another: f64,
    places: FxHashSet<usize>,
}

impl Career {
    fn first(&self) -> usize {
        self.moments[0].0
    }

    fn last(&self) -> usize {
        self.moments[self.moments.len() - 1].0
    }
}

/// Takes the background threads out of the scene.
pub(super) fn remove(scene: &mut Scene) {
    let careers = careers(scene);
    let mut suspects: Vec<_> = careers
        .iter()
        .filter(|&(&thread, career)| thread != scene.home && has_never_waited(scene, career))
        .collect();
    // If two threads cover for each other, the one that uses less CPU time is the one to go.
    suspects.order_by(|a, b| a.1.computing.total_cmp(&b.1.computing).then(a.0.cmp(b.0)));
    let at_the_end: FxHashMap<_, _> =
        scene.last.iter().map(|doing| (doing.thread, doing)).collect();
    let (running_on, stopped): (Vec<_>, Vec<_>) = suspects.into_iter().partition(|suspect| {
        let is_at_it = |doing: &&Doing| doing.is_work() && suspect.1.places.contains(&doing.place);
        at_the_end.get(suspect.0).is_some_and(is_at_it)
    });

    // For each moment, how many threads work in it that have not been removed.
    let mut working: Vec<_> = scene.moments.iter().map(|it| it.working().count()).collect();
    let mut removed = FxHashSet::default();
    let awaiting = rows_that_wait(&scene.last);
    let idleness = Idleness::of_each_moment(scene);
    for (&thread, career) in running_on {
        let last = at_the_end[&thread];
        let telling: Vec<_> = (career.moments.iter())
            .filter(|(index, doing)| idleness[*index].may_be_held_up_by(scene, doing, last))
            .map(|&(index, _)| (index, 1))
            .collect();
        let is_awaited = is_for_another(scene, last, &awaiting);
        if !is_awaited && time_alone(scene, &telling, &working) <= TOLERANCE * career.time {
            career.moments.iter().for_each(|&(index, _)| working[index] -= 1);
            removed.insert(thread);
        }
    }

    // Threads that stopped together may as well have shared one job. So they go only if the
    // others explain the run without any of them.
    let endings = moments_in_which_work_ends(scene);
    let mut threads = FxHashSet::default();
    let mut allowance = 0.0_f64;
    for (&thread, career) in stopped {
        if let Some(last_round) = last_round(scene, career)
            && career.for_another < career.time / 2.0
            && was_told_to_stop(scene, thread, career, last_round, &endings)
        {
            threads.insert(thread);
            allowance = allowance.max(last_round + TOLERANCE * career.time);
        }
    }
    if time_alone(scene, &moments_of(scene, &threads), &working) > allowance {
        threads.clear();
    }
    for Moment { threads: all, .. } in &mut scene.moments {
        all.retain(|doing| !(doing.is_work() && removed.contains(&doing.thread)));
        // The run does wait for the rest of their last round, in which they are alone.
        if all.iter().any(|doing| doing.is_work() && !threads.contains(&doing.thread)) {
            all.retain(|doing| !(doing.is_work() && threads.contains(&doing.thread)));
        }
    }
}

/// How the threads that do not work could explain one moment.
#[derive(Clone, Copy)]
struct Idleness {
    has_idle_runtime: bool,
    /// How long the longest of the waits lasts in which a span is idle, or zero if none is.
    longest_wait: f64,
}

impl Idleness {
    fn of_each_moment(scene: &Scene) -> Vec<Self> {
        let mut waits = FxHashMap::<(u32, u32), f64>::default();
        for moment in &scene.moments {
            for doing in moment.idle_spans() {
                *waits.entry((doing.thread, doing.wait)).or_default() += moment.duration;
            }
        }
        let wait = |doing: &Doing| waits[&(doing.thread, doing.wait)];
        let of_moment = |moment: &Moment| Self {
            has_idle_runtime: moment.threads.iter().any(|doing| scene.is_idle_runtime(doing)),
            longest_wait: moment.idle_spans().map(wait).fold(0.0, f64::max),
        };
        scene.moments.iter().map(of_moment).collect()
    }

    /// Whether the others may be waiting for a thread that is `doing` this now, and `last` at the end.
    ///
    /// They are not if it merely waits, and a span or a runtime is itself waiting for the outside. Nor
    /// if it is in no span and still in the same wait at the end, as a listener is, since it has then
    /// woken nobody.
    fn may_be_held_up_by(self, scene: &Scene, doing: &Doing, last: &Doing) -> bool {
        match scene.places[doing.place].row {
            _ if doing.activity == Activity::Computing => true,
            None => doing.wait != last.wait && !self.has_idle_runtime && self.longest_wait == 0.0,
            // A span that was waiting for this loop would be woken by each round.
            Some(row) => row.entries < MANY_ENTRIES || self.longest_wait <= 2.0 * row.longest_entry,
        }
    }
}

fn careers(scene: &Scene) -> FxHashMap<u32, Career> {
    let mut careers = FxHashMap::<u32, Career>::default();
    for (index, moment) in scene.moments.iter().enumerate() {
        let awaiting = rows_that_wait(&moment.threads);
        for doing in moment.working() {
            let career = careers.entry(doing.thread).or_default();
            career.moments.push((index, *doing));
            career.time += moment.duration;
            career.places.insert(doing.place);
            if doing.activity == Activity::Computing {
                career.computing += moment.duration;
            }
            if is_for_another(scene, doing, &awaiting) {
                career.for_another += moment.duration;
            }
        }
    }
    careers
}

fn rows_that_wait(threads: &[Doing]) -> FxHashSet<usize> {
    let waiting = threads.iter().filter(|doing| doing.is_in_a_span() && !doing.is_work());
    waiting.map(|doing| doing.place).collect()
}

/// Whether the thread is under one of the rows in which another thread is `awaiting` something.
fn is_for_another(scene: &Scene, doing: &Doing, awaiting: &FxHashSet<usize>) -> bool {
    scene.lineage(doing.place).any(|above| awaiting.contains(&above))
}

fn has_never_waited(scene: &Scene, career: &Career) -> bool {
    let life: f64 =
        scene.moments[career.first()..=career.last()].iter().map(|it| it.duration).sum();
    career.time >= (1.0 - TOLERANCE) * life
}

/// The moments in which any of `threads` works, each with how many of them do.
fn moments_of(scene: &Scene, threads: &FxHashSet<u32>) -> Vec<(usize, usize)> {
    let count =
        |moment: &Moment| moment.working().filter(|it| threads.contains(&it.thread)).count();
    scene.moments.iter().map(count).enumerate().filter(|&(_, count)| count > 0).collect()
}

/// The time in which some threads, whose moments are `own`, were the only ones `working`.
fn time_alone(scene: &Scene, own: &[(usize, usize)], working: &[usize]) -> f64 {
    let alone = own.iter().filter(|&&(index, count)| working[index] == count);
    alone.map(|&(index, _)| scene.moments[index].duration).sum()
}

/// How long the thread may take to notice that it should stop, if it is in a loop. One that makes
/// no spans is taken to be in a loop that is quick, apart from any sleep in it.
fn last_round(scene: &Scene, career: &Career) -> Option<f64> {
    let rows = || career.places.iter().filter_map(|&place| scene.places[place].row);
    let rounds = rows().filter(|row| row.entries >= MANY_ENTRIES).map(|row| row.longest_entry);
    let round = rounds.reduce(f64::max).or_else(|| rows().next().is_none().then_some(0.0))?;
    // A sleep that is most of the thread's life is its job, and not a pause between rounds.
    let sleep = Some(last_sleep(scene, career)).filter(|&it| it <= career.time / 2.0);
    Some(round + sleep.unwrap_or(0.0))
}

/// How long the thread's last sleep in no span was, or zero if it had none.
fn last_sleep(scene: &Scene, career: &Career) -> f64 {
    let is_sleep = |doing: &Doing| doing.activity == Activity::Timer && !doing.is_in_a_span();
    let sleeps = career.moments.iter().filter(|(_, doing)| is_sleep(doing));
    let last = sleeps.clone().next_back().map(|(_, doing)| doing.wait);
    let of_last = sleeps.filter(|(_, doing)| Some(doing.wait) == last);
    of_last.map(|&(index, _)| scene.moments[index].duration).sum()
}

/// For each moment, the threads that are seen to work in some place for the last time.
fn moments_in_which_work_ends(scene: &Scene) -> Vec<Vec<u32>> {
    let mut seen = FxHashSet::default();
    let mut endings: Vec<Vec<_>> = (scene.moments.iter().rev())
        .map(|moment| {
            let last_times = moment.working().filter(|doing| seen.insert(doing.place));
            last_times.map(|doing| doing.thread).collect()
        })
        .collect();
    endings.reverse();
    endings
}

/// Whether another thread finished something in this thread's last round.
fn was_told_to_stop(
    scene: &Scene,
    thread: u32,
    career: &Career,
    last_round: f64,
    endings: &[Vec<u32>],
) -> bool {
    // The other thread was last seen at work one look before it finished.
    let mut time = 0.0;
    let in_last_round = (career.first()..=career.last()).rev().take_while(|&index| {
        time += scene.moments[index].duration;
        time <= last_round
    });
    let first = (career.last() - in_last_round.count().min(career.last())).saturating_sub(1);
    endings[first..=career.last()].iter().flatten().any(|&other| other != thread)
}
