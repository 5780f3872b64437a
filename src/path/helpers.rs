//! Finds the threads of a pool that do a row's work, though they are in no span.
//!
//! A span around a `par_iter` whose items have no spans should get the credit for them. A library's
//! thread that runs beside the program should not, and is told apart by having a life of its own.

use rustc_hash::{FxHashMap, FxHashSet};

use super::scene::{Doing, Moment, Scene};
use crate::base::platform::Activity;

/// A thread is a helper if it had an owner for this part of the time that it computed in no span,
/// leaving out the time in which its pool was alone.
const NEARLY_ALWAYS: f64 = 0.9;

/// What the rest of the program did while a thread computed in no span.
#[derive(Clone, Copy)]
enum Company {
    /// The thread in this row behaved as the owner of the work would.
    Owner(usize),
    /// It went on with something else.
    Unrelated,
    /// It waited in no span, which says nothing either way.
    None,
}

/// Moves each helper to the row that it works for.
pub(super) fn move_to_their_rows(scene: &mut Scene) {
    let mut pools = FxHashMap::<usize, FxHashSet<u32>>::default();
    let all = scene.moments.iter().flat_map(|moment| &moment.threads);
    for doing in all.filter(|doing| computes_in_no_span(doing)) {
        pools.entry(doing.pool).or_default().insert(doing.thread);
    }

    // For each thread, its time with an owner, and its time with any company.
    let mut times = FxHashMap::<u32, (f64, f64)>::default();
    let mut seen = Vec::new();
    for (look, moment) in scene.moments.iter().enumerate() {
        let spanless = moment.threads.iter().enumerate().filter(|it| computes_in_no_span(it.1));
        for (index, doing) in spanless {
            let company = company(moment, scene.home, doing, &pools[&doing.pool]);
            let (owned, accompanied) = times.entry(doing.thread).or_default();
            *owned += if matches!(company, Company::Owner(_)) { moment.duration } else { 0.0 };
            *accompanied += if matches!(company, Company::None) { 0.0 } else { moment.duration };
            seen.push((look, index, company));
        }
    }

    for (look, index, company) in seen {
        let doing = &mut scene.moments[look].threads[index];
        let (owned, accompanied) = times[&doing.thread];
        match company {
            _ if owned < NEARLY_ALWAYS * accompanied => {}
            Company::Owner(row) => doing.place = row,
            // A helper that has no owner is looking for work.
            Company::Unrelated => doing.activity = Activity::Idle,
            Company::None => {}
        }
    }
}

fn computes_in_no_span(doing: &Doing) -> bool {
    doing.activity == Activity::Computing && !doing.is_in_a_span()
}

/// Only the span that began last can be the owner. Its thread must either wait for several threads
/// of the `pool`, or be one of them and take a share of the work.
fn company(moment: &Moment, home: u32, helper: &Doing, pool: &FxHashSet<u32>) -> Company {
    // A heartbeat or a listener has nothing to do with the work, so it is passed over.
    let mut others = moment.threads.iter().filter(|other| {
        let is_involved = matches!(other.activity, Activity::Computing | Activity::Thread);
        (is_involved || other.thread == home) && (other.is_in_a_span() || other.pool != helper.pool)
    });
    let Some(latest) = others.next() else { return Company::None };
    let is_owner = latest.is_in_a_span()
        && match latest.activity {
            Activity::Thread => pool.len() - usize::from(pool.contains(&latest.thread)) > 1,
            Activity::Computing => latest.pool == helper.pool,
            _ => false,
        };
    if is_owner { Company::Owner(latest.place) } else { Company::Unrelated }
}
