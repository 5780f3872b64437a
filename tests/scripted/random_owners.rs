//! Random programs whose threads start each other, so that the true parent of each span is known.

use proptest::prelude::*;

use crate::program::config;
use crate::random_programs::count;
use crate::stage::{MS, path, play};

/// Each of a chain of threads starts the next inside a span, and joins it. The last starts the jobs,
/// on a thread each, and joins them all.
#[derive(Clone, Debug)]
struct Family {
    is_under_home: bool,
    /// For each thread of the chain, how long it computes after the join.
    chain: Vec<u64>,
    /// For each job, in the order in which they start: whether it computes, and when it ends. No two
    /// end together, since the last could then have been woken by the other.
    jobs: Vec<(bool, u64)>,
    rounds: u64,
    has_snapshots: bool,
}

fn families() -> impl Strategy<Value = Family> {
    let ends = prop::sample::subsequence(vec![40, 200, 540, 590, 597, 600], 1..=4).prop_shuffle();
    let jobs = (prop::array::uniform4(any::<bool>()), ends)
        .prop_map(|(computes, ends)| computes.into_iter().zip(ends).collect());
    let chain = prop::collection::vec(prop::sample::select(vec![0, 30]), 1..=3);
    (any::<bool>(), chain, jobs, 1..=3_u64, any::<bool>()).prop_map(
        |(is_under_home, chain, jobs, rounds, has_snapshots)| Family {
            is_under_home,
            chain,
            jobs,
            rounds,
            has_snapshots,
        },
    )
}

impl Family {
    fn round(&self, round: u64) -> Vec<String> {
        let mut steps = Vec::new();
        for level in 0..self.chain.len() {
            steps.push(format!("t{level} waits; t{level} enter step{level}#{round}; +0.1"));
        }
        for (job, &(computes, _)) in self.jobs.iter().enumerate() {
            let state = if computes { "computes" } else { "waits" };
            steps.push(format!("j{job} {state}; j{job} enter job{job}#{round}; +0.1"));
        }
        let mut ends: Vec<_> = self.jobs.iter().map(|job| job.1).zip(0..).collect();
        ends.sort_unstable();
        let mut now = 0;
        for (end, job) in ends {
            steps.push(format!("+{}; j{job} exit job{job}#{round}; j{job} waits", end - now));
            now = end;
        }
        for (level, afterwards) in self.chain.iter().enumerate().rev() {
            steps.push(format!(
                "+0.1; t{level} computes; +{afterwards}; t{level} exit step{level}#{round}"
            ));
            steps.push(format!("t{level} waits"));
        }
        steps
    }

    fn script(&self) -> String {
        let steps: Vec<_> = (0..self.rounds).flat_map(|round| self.round(round)).collect();
        let script = steps.join(if self.has_snapshots { "; snapshot; " } else { "; " });
        match self.is_under_home {
            true => format!("main enter run; +0.1; {script}; main exit run"),
            false => script,
        }
    }

    /// The true path of each span.
    fn paths(&self) -> Vec<String> {
        let home = self.is_under_home.then(|| "run".to_owned());
        let steps = (0..self.chain.len()).map(|level| format!("step{level}"));
        let chain: Vec<_> = home.into_iter().chain(steps).collect();
        let jobs = (0..self.jobs.len()).map(|job| format!("{}/job{job}", chain.join("/")));
        (1..=chain.len()).map(|depth| chain[..depth].join("/")).chain(jobs).collect()
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: count() as u32, ..config(0) })]

    #[test]
    fn each_span_is_under_the_one_that_started_its_thread(family in families()) {
        let profile = play(&family.script());
        let mut paths: Vec<_> =
            (0..profile.rows.len()).map(|index| path(&profile, index).join("/")).collect();
        paths.sort();
        prop_assert_eq!(paths, family.paths());
        for row in &profile.rows {
            if row.name.starts_with("job") {
                prop_assert_eq!(row.self_ns, row.wall_ns, "{}", row.name);
            } else if let Some(level) = row.name.strip_prefix("step") {
                // It starts a thread, joins it and computes. The first two take 0.1 ms each.
                let own = family.chain[level.parse::<usize>().unwrap()] * MS + MS / 5;
                prop_assert_eq!(row.self_ns, family.rounds * own, "{}", row.name);
            }
        }
    }
}
