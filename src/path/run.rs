//! The critical path of a run, from looks at its threads.
//!
//! A look says that a thread waits for another, but not for which. So the path is not traced from
//! thread to thread. It is found from what was seen to overlap:
//!
//! 1. `helpers` gives a pool's work in no span to the row that it is for.
//! 2. `background` takes out the threads that nothing waits for.
//! 3. `events` finds the spans that only seem to wait for a thread.
//! 4. `chains` finds the work that has to run in sequence. The longest chain is the critical path.
//! 5. `savings` shortens each chain by one row. The run then lasts as long as the longest of them.

use rustc_hash::FxHashMap;

use super::chains::{self, Chain, Piece, Step, Work};
use super::savings::{ByPlace, Savings, on_path};
use super::scene::{Doing, Moment, Scene};
use super::{background, events, helpers};
use crate::base::platform::Activity;
use crate::base::sorting::in_key_order;

/// The place that waited, and what for. A wait for another thread also has the place of the work that
/// was critical meanwhile.
type WaitFor = (usize, Activity, Option<usize>);

/// All times are in nanoseconds, and a place that is absent has none.
pub(crate) struct RunPath {
    /// These add up to the elapsed time.
    pub critical: ByPlace,
    pub gain: ByPlace,
    /// How long each row waited for what.
    pub waits: Vec<(WaitFor, f64)>,
}

impl RunPath {
    /// There is none if most of the looks show no work.
    pub(crate) fn of(mut scene: Scene) -> Option<Self> {
        let corrections = scene.corrections();
        scene.discount_yielding();
        helpers::move_to_their_rows(&mut scene);
        background::remove(&mut scene);
        events::mark(&mut scene);
        let steps = steps(&scene, &corrections);
        let with_work = steps.iter().filter(|step| !step.work.is_empty());
        if with_work.map(|step| step.duration).sum::<f64>() < scene.elapsed / 2.0 {
            return None;
        }

        let chains = chains::find(&scene, &steps);
        let longest = chains.first()?;
        let savings: Vec<_> =
            chains.iter().map(|chain| Savings::of(&scene, &steps, chain, longest)).collect();
        let durations: Vec<_> = savings.iter().map(Savings::duration).collect();
        let before = durations.iter().copied().fold(0.0, f64::max);
        let gain = |place: usize| {
            let after = |(savings, duration): (&Savings, &f64)| {
                duration - savings.saved.get(&place).unwrap_or(&0.0)
            };
            before - savings.iter().zip(&durations).map(after).fold(0.0, f64::max)
        };
        let path = Some(&savings[0]).filter(|_| durations[0] > 0.0)?;
        let to_elapsed = scene.elapsed / durations[0];
        Some(Self {
            critical: path.own.iter().map(|(&place, time)| (place, time * to_elapsed)).collect(),
            gain: path.saved.keys().map(|&place| (place, gain(place) * to_elapsed)).collect(),
            waits: waits(&scene, &steps, longest, &corrections),
        })
    }
}

/// One step for each moment.
fn steps(scene: &Scene, corrections: &ByPlace) -> Vec<Step> {
    let lanes = lanes(scene);
    let work = |doing: &Doing| Work {
        piece: Piece { lane: lanes[&doing.thread], place: doing.place },
        computes: doing.activity == Activity::Computing,
        correction: corrections.get(&doing.place).copied().unwrap_or(1.0),
    };
    let waiting = |doing: &Doing| {
        let lane = *lanes.get(&doing.thread).filter(|_| doing.activity == Activity::Thread)?;
        Some(Piece { lane, place: doing.place })
    };
    let step = |moment: &Moment| Step {
        duration: moment.duration,
        work: at_work(moment).map(work).collect(),
        waiting: moment.threads.iter().filter_map(waiting).collect(),
    };
    scene.moments.iter().map(step).collect()
}

/// The threads that work. If none does, the idle ones must be waiting for something outside the
/// process, which counts as work. Those in a span are then likelier to matter than the others.
fn at_work(moment: &Moment) -> impl Iterator<Item = &Doing> {
    let rank = |doing: &Doing| match doing.activity {
        Activity::Thread => None,
        Activity::Idle => Some(u8::from(doing.is_in_a_span())),
        _ => Some(2),
    };
    let highest = moment.threads.iter().filter_map(rank).max();
    moment.threads.iter().filter(move |doing| highest.is_some() && rank(doing) == highest)
}

/// Gives each thread a lane. A thread takes over the lane of one that started in the same place,
/// and has ended. So a loop that starts new threads each time is like one that keeps a pool.
fn lanes(scene: &Scene) -> FxHashMap<u32, u32> {
    let all = || {
        let moments = scene.moments.iter().enumerate();
        moments.flat_map(|(index, moment)| at_work(moment).map(move |doing| (index, doing)))
    };
    let last_seen: FxHashMap<_, _> = all().map(|(index, doing)| (doing.thread, index)).collect();
    // By place, the lanes that started there, each with the last moment in which it is taken.
    let mut started = FxHashMap::<usize, Vec<(u32, usize)>>::default();
    let mut lanes = FxHashMap::default();
    for (index, &Doing { thread, place, .. }) in all() {
        lanes.entry(thread).or_insert_with(|| {
            let known = started.entry(place).or_default();
            let free = known.iter().position(|&(_, taken_until)| taken_until < index);
            let lane = free.map_or(thread, |free| known.swap_remove(free).0);
            known.push((lane, last_seen[&thread]));
            lane
        });
    }
    lanes
}

fn waits(
    scene: &Scene,
    steps: &[Step],
    longest: &Chain,
    corrections: &ByPlace,
) -> Vec<(WaitFor, f64)> {
    let mut waits = FxHashMap::default();
    for (moment, step) in scene.moments.iter().zip(steps) {
        let critical = on_path(step, longest, longest).first().map(|work| work.piece.place);
        let others_work = moment.working().next().is_some();
        for doing in moment.threads.iter().filter(|doing| doing.is_in_a_span()) {
            let (activity, other) = match doing.activity {
                Activity::Thread => (Activity::Thread, critical),
                // What an idle thread waits for is only known if no other thread could wake it.
                Activity::Idle if !others_work => (Activity::Event, None),
                Activity::Computing | Activity::Idle => continue,
                outside => (outside, None),
            };
            let time = moment.duration * corrections.get(&doing.place).unwrap_or(&1.0);
            *waits.entry((doing.place, activity, other)).or_default() += time;
        }
    }
    in_key_order(waits)
}
