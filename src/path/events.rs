//! Finds the spans that wait for an event outside the process, in a way that looks like a wait for
//! another thread. A span around `block_on` does so.
//!
//! Such a wait is work, like any other wait for the outside. It shows itself when no thread is
//! working that could end it.

use rustc_hash::FxHashMap;

use super::scene::{Doing, Moment, Scene};
use crate::base::platform::Activity;

/// One look may fall in the moment when one thread hands over to another. So it takes this many to
/// show that nothing else goes on.
const FEWEST_LOOKS: usize = 2;

/// Marks those waits as [`Activity::Event`]. The background threads must have been removed.
pub(super) fn mark(scene: &mut Scene) {
    mark_waits_that_end_alone(scene);
    for index in 0..scene.moments.len() {
        if waits_for_an_idle_runtime(scene, &scene.moments[index]) {
            scene.moments[index].threads[0].activity = Activity::Event;
        }
    }
}

/// If an idle thread is woken when no other is left to do so, the outside has done it. It has then
/// waited for the outside ever since it last ran, whatever the other threads did meanwhile.
fn mark_waits_that_end_alone(scene: &mut Scene) {
    // For each wait, in how many of its last looks the thread was alone.
    let mut alone = FxHashMap::<(u32, u32), usize>::default();
    for moment in &scene.moments {
        let is_alone = moment.idle_spans().count() == 1 && moment.working().next().is_none();
        for doing in moment.idle_spans() {
            let looks = alone.entry((doing.thread, doing.wait)).or_default();
            *looks = if is_alone { *looks + 1 } else { 0 };
        }
    }
    for unfinished in &scene.last {
        alone.remove(&(unfinished.thread, unfinished.wait));
    }
    for doing in scene.moments.iter_mut().flat_map(|moment| &mut moment.threads) {
        if doing.is_idle_span() && alone.get(&(doing.thread, doing.wait)) >= Some(&FEWEST_LOOKS) {
            doing.activity = Activity::Event;
        }
    }
}

/// Whether the span that began last waits for a thread, while the only ones that could wake it are
/// those of an idle runtime. They wait for the outside on its behalf.
///
/// If an unrelated span waits too, nothing says which of the two the runtime is waiting for.
fn waits_for_an_idle_runtime(scene: &Scene, moment: &Moment) -> bool {
    let Some((latest, others)) = moment.threads.split_first() else { return false };
    let is_above = |doing: &Doing| {
        let mut above = scene.lineage(latest.place).skip(1);
        doing.activity == Activity::Thread && above.any(|place| place == doing.place)
    };
    latest.activity == Activity::Thread
        && others.iter().any(|doing| scene.is_idle_runtime(doing))
        && others.iter().all(|doing| scene.is_idle_runtime(doing) || is_above(doing))
}
