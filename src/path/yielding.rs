//! Finds the threads that want a core only to give it up again.
//!
//! A pool's thread that is looking for work yields its core many times before it sleeps. On a busy
//! machine it then spends milliseconds in the queue, where it looks as if it were computing. But each
//! time that it does get a core, it uses almost none of it.

use rustc_hash::FxHashMap;

use super::looks::Seen;
use crate::base::clock::Nanos;
use crate::base::platform::Activity;
use crate::tree::RowId;

/// A thread has only yielded if it ran between two looks, but for less time than this.
const HARDLY_ANY: Nanos = 60_000;

/// The threads that wanted a core at the last look, and were in no span.
#[derive(Default)]
pub(crate) struct Yielding(FxHashMap<u32, Ready>);

#[derive(Clone, Copy)]
struct Ready {
    cpu: Nanos,
    is_yielding: bool,
}

/// A thread that has only yielded between two looks is marked as idle in both. In these methods,
/// `cpu_of` gives a thread's CPU time at the newer look.
impl Yielding {
    pub(crate) fn mark_older(&self, look: &mut [Seen], cpu_of: impl Fn(u32) -> Option<Nanos>) {
        for seen in look.iter_mut().filter(|seen| is_ready(seen)) {
            if cpu_of(seen.thread).is_some_and(|cpu| self.has_yielded(seen.thread, cpu)) {
                seen.activity = Activity::Idle;
            }
        }
    }

    /// This comes second, since it forgets the older look.
    pub(crate) fn mark_newer(&mut self, look: &mut [Seen], cpu_of: impl Fn(u32) -> Option<Nanos>) {
        let mut ready = FxHashMap::default();
        for seen in look.iter_mut().filter(|seen| is_ready(seen)) {
            let Some(cpu) = cpu_of(seen.thread) else { continue };
            let is_yielding = self.has_yielded(seen.thread, cpu);
            if is_yielding {
                seen.activity = Activity::Idle;
            }
            ready.insert(seen.thread, Ready { cpu, is_yielding });
        }
        self.0 = ready;
    }

    fn has_yielded(&self, thread: u32, cpu: Nanos) -> bool {
        self.0.get(&thread).is_some_and(|before| match cpu.saturating_sub(before.cpu) {
            // A thread that has not had a core is still what it was.
            0 => before.is_yielding,
            used => used < HARDLY_ANY,
        })
    }
}

fn is_ready(seen: &Seen) -> bool {
    seen.activity == Activity::Computing && seen.row == RowId::ROOT
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A thread in `row` wants a core at every look, and has used so many microseconds by each. The
    /// result has `#` where it is taken to compute, and `?` where it is idle.
    fn marked(row: RowId, micros: &[Nanos]) -> String {
        let seen = Seen { thread: 1, row, activity: Activity::Computing, wait: 0 };
        let mut looks = vec![seen; micros.len()];
        let mut yielding = Yielding::default();
        for (index, micros) in micros.iter().enumerate() {
            let cpu_of = |_| Some(1_000 * micros);
            yielding.mark_older(&mut looks[index.saturating_sub(1)..index], cpu_of);
            yielding.mark_newer(&mut looks[index..=index], cpu_of);
        }
        looks.iter().map(|it| if it.activity == Activity::Idle { '?' } else { '#' }).collect()
    }

    #[test]
    fn a_thread_is_idle_from_its_last_work_to_its_next() {
        assert_eq!(marked(RowId::ROOT, &[0, 4_000, 5_000, 5_020, 5_020, 5_030, 8_000]), "##????#");
    }

    #[test]
    fn a_thread_that_is_kept_from_a_core_or_is_in_a_span_still_computes() {
        assert_eq!(marked(RowId::ROOT, &[0, 3_000, 3_000, 3_000, 6_000]), "#####");
        assert_eq!(marked(RowId(1), &[0, 20, 40]), "###");
    }
}
