//! How long one chain takes, and how much a faster row would shorten it.

use rustc_hash::FxHashMap;

use super::SAVED_PART;
use super::chains::{Chain, Step, Work};
use super::scene::Scene;

/// Time by place.
pub(super) type ByPlace = FxHashMap<usize, f64>;

#[derive(Default)]
pub(super) struct Savings {
    /// The time that the chain spends in each place.
    pub own: ByPlace,
    /// How much shorter it would be if the place, with all under it, were faster.
    pub saved: ByPlace,
}

/// The steps in which threads were queued for a core, or those in which none was. Work can be put
/// off from one step to another, so the cores limit each kind only as a whole.
#[derive(Default)]
struct Stretch {
    duration: f64,
    /// What the chain has to do, leaving out its waits for a core.
    work: ByPlace,
    /// What all threads have to compute, divided by the number of cores.
    load: ByPlace,
}

/// The work of a step that is on the path along `chain`.
///
/// Where even the `longest` chain has nothing to do, as when a different worker is late each time,
/// all that is going on is on every path.
pub(super) fn on_path<'a>(step: &'a Step, chain: &Chain, longest: &Chain) -> Vec<&'a Work> {
    let own: Vec<_> = step.work.iter().filter(|work| chain.contains(&work.piece)).collect();
    if own.is_empty() && !step.work.iter().any(|work| longest.contains(&work.piece)) {
        return step.work.iter().collect();
    }
    own
}

impl Savings {
    pub(super) fn of(scene: &Scene, steps: &[Step], chain: &Chain, longest: &Chain) -> Self {
        let mut savings = Self::default();
        let mut stretches = <[Stretch; 2]>::default();
        for step in steps {
            let path = on_path(step, chain, longest);
            let computing = || step.work.iter().filter(|work| work.computes);
            // The part of a core that each thread gets.
            let speed = (scene.cores / computing().count() as f64).min(1.0);
            let stretch = &mut stretches[usize::from(speed < 1.0)];
            let mut duration = 0.0;
            for work in &path {
                let time = step.duration * work.correction / path.len() as f64;
                duration += time;
                *savings.own.entry(work.piece.place).or_default() += time;
                *stretch.work.entry(work.piece.place).or_default() +=
                    if work.computes { time * speed } else { time };
            }
            stretch.duration += duration;
            for work in computing() {
                *stretch.load.entry(work.piece.place).or_default() +=
                    duration * speed / scene.cores;
            }
        }
        stretches.iter().for_each(|stretch| stretch.add_savings(scene, &mut savings.saved));
        savings
    }

    pub(super) fn duration(&self) -> f64 {
        self.own.values().sum()
    }
}

impl Stretch {
    /// A stretch lasts as long as the chain's own work, or as the cores need for all the work,
    /// whichever is longer.
    fn add_savings(&self, scene: &Scene, saved: &mut ByPlace) {
        let mut in_subtrees = FxHashMap::<usize, [f64; 2]>::default();
        let mut wholes = [0.0; 2];
        for (limit, times) in [&self.work, &self.load].into_iter().enumerate() {
            for (&place, time) in times {
                wholes[limit] += time;
                for above in scene.lineage(place) {
                    in_subtrees.entry(above).or_default()[limit] += time;
                }
            }
        }
        let before = wholes[0].max(wholes[1]);
        for (place, [work, load]) in in_subtrees.into_iter().filter(|_| before > 0.0) {
            let after = (wholes[0] - SAVED_PART * work).max(wholes[1] - SAVED_PART * load);
            *saved.entry(place).or_default() += self.duration * (1.0 - after / before);
        }
    }
}
