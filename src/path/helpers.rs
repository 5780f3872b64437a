//! Finds the threads of a pool that do a row's work, though they are in no span.
//!
//! A span around a `par_iter` whose items have no spans should get the credit for them. A library's
//! thread that runs beside the program should not, and is told apart by having a life of its own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scene::{Doing, Moment, Scene};
use crate::base::platform::Activity;

/// A thread is a helper if it had an owner for this part of the time that it computed in no span.
const NEARLY_ALWAYS: f64 = 0.9;

/// Moves each helper to the row that it works for.
pub(super) fn move_to_their_rows(scene: &mut Scene) {
    let mut pools = FxHashMap::<usize, FxHashSet<u32>>::default();
    // For each thread, its time with an owner, and all its time.
    let mut times = FxHashMap::<u32, (f64, f64)>::default();
    for moment in &scene.moments {
        for doing in moment.threads.iter().filter(|doing| doing.activity == Activity::Computing) {
            pools.entry(doing.pool).or_default().insert(doing.thread);
            if !doing.is_in_a_span() {
                let (owned, all) = times.entry(doing.thread).or_default();
                *owned += if owner(moment, doing).is_some() { moment.duration } else { 0.0 };
                *all += moment.duration;
            }
        }
    }
    let is_helper = |doing: &Doing| {
        let is_owned = |&(owned, all): &(f64, f64)| owned >= NEARLY_ALWAYS * all;
        doing.activity == Activity::Computing
            && !doing.is_in_a_span()
            && pools[&doing.pool].len() > 1
            && times.get(&doing.thread).is_some_and(is_owned)
    };
    for moment in &mut scene.moments {
        for index in 0..moment.threads.len() {
            let doing = moment.threads[index];
            if let Some(row) = owner(moment, &doing).filter(|_| is_helper(&doing)) {
                moment.threads[index].place = row;
            }
        }
    }
}

/// The row that began last, if its thread behaves as the owner of the `helper`'s work would. A
/// thread of the same pool takes a share of the work, and any other thread waits for it.
fn owner(moment: &Moment, helper: &Doing) -> Option<usize> {
    let latest = moment.threads.first().filter(|latest| latest.is_in_a_span())?;
    let expected = if latest.pool == helper.pool { Activity::Computing } else { Activity::Thread };
    (latest.activity == expected).then_some(latest.place)
}
