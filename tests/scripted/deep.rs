//! Threads with thousands of entries open, as when tasks hold their guards across an `.await`.

use std::fmt::Write;

use fastrand::Rng;

use crate::stage::{MS, play_with};

/// Each site is entered so often, inside the one before. Its row is recursive.
const SITES: [&str; 3] = ["f", "g", "h"];
const EACH: usize = 500;

/// A script, and the figures that a plain list of its open entries gives.
#[derive(Default)]
struct Plan {
    script: String,
    now: u64,
    /// The number and the start of each open entry, outermost first.
    open: Vec<(usize, u64)>,
    wall: [u64; 3],
    innermost: [u64; 3],
    longest: [u64; 3],
}

impl Plan {
    fn step(&mut self, thread: &str, verb: &str, entry: usize) {
        writeln!(self.script, "{thread} {verb} {}#{entry}", SITES[entry / EACH]).unwrap();
    }

    fn tick(&mut self) {
        self.script.push_str("+1\n");
        self.now += 1;
        for site in 0..SITES.len() {
            self.wall[site] += u64::from(self.open.iter().any(|entry| entry.0 / EACH == site));
        }
        if let Some((entry, _)) = self.open.last() {
            self.innermost[entry / EACH] += 1;
        }
    }

    /// Enters every span, and then ends them until `left_open` remain. `pick` is given how many are
    /// open, and says which ends next.
    fn new(seed: u64, left_open: usize, pick: fn(&mut Rng, usize) -> usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut plan = Self::default();
        for entry in 0..SITES.len() * EACH {
            // With no parent, so that the registry need not close a long chain by recursion.
            writeln!(plan.script, "main enter {}#{entry} parent=None", SITES[entry / EACH])
                .unwrap();
            plan.open.push((entry, plan.now));
            plan.tick();
        }
        while plan.open.len() > left_open {
            let (entry, start) = plan.open.remove(pick(&mut random, plan.open.len()));
            if random.u8(..10) == 0 {
                plan.step("main", "enter", entry);
                plan.step("main", "exit", entry);
            }
            // In stretches, so that many exits from elsewhere wait for the thread at once.
            let is_foreign = seed % 2 == 1 && (plan.open.len() / 200) % 2 == 0;
            plan.step(if is_foreign { "other" } else { "main" }, "exit", entry);
            plan.longest[entry / EACH] = plan.longest[entry / EACH].max(plan.now - start);
            if random.u8(..150) == 0 {
                plan.script.push_str("snapshot\n");
            }
            plan.tick();
        }
        plan
    }

    fn check(&self) {
        let profile = play_with(|builder| builder, &self.script);
        let names: Vec<_> = profile.rows.iter().map(|row| row.name.as_str()).collect();
        assert_eq!(names, SITES);
        for (site, row) in profile.rows.iter().enumerate() {
            let open = self.open.iter().filter(|entry| entry.0 / EACH == site).count();
            assert_eq!((row.calls, row.open), (EACH as u64, open > 0), "{}", row.name);
            assert_eq!(row.durations.count(), (EACH - open) as u64, "{}", row.name);
            let times = [row.wall_ns, row.self_ns, row.durations.max_ns().unwrap_or(0)];
            let expected = [self.wall[site], self.innermost[site], self.longest[site]];
            assert_eq!(times, expected.map(|time| time * MS), "{}", row.name);
        }
    }
}

#[test]
fn entries_that_end_outermost_first_keep_their_times() {
    (0..2).for_each(|seed| Plan::new(seed, 0, |_, _| 0).check());
}

#[test]
fn entries_that_end_innermost_first_keep_their_times() {
    (0..2).for_each(|seed| Plan::new(seed, 0, |_, open| open - 1).check());
}

#[test]
fn entries_that_end_in_any_order_keep_their_times() {
    (0..4).for_each(|seed| Plan::new(seed, 0, |random, open| random.usize(..open)).check());
}

#[test]
fn a_profile_has_the_time_of_every_entry_that_is_still_open() {
    Plan::new(0, SITES.len() * EACH, |_, _| 0).check();
    Plan::new(1, 900, |_, open| open / 3).check();
}
