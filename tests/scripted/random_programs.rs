//! Seeded random programs, checked against a plain log and against what is always true.

use fastrand::Rng;
use tracing_timetree::{Profile, Row};

use crate::model::{Model, Parent};
use crate::stage::{Stage, outline, path, play};

const THREADS: [&str; 4] = ["main", "a", "b", "c"];
const NAMES: [&str; 4] = ["w", "x", "y", "z"];

/// The number of programs for each test. `PROGRAMS=10000` looks harder.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PROGRAMS").map_or(100, |programs| programs.parse().unwrap())
}

/// The profile of a program that does anything, on several threads.
pub fn random_profile(seed: u64) -> Profile {
    let shape = Shape { threads: 3, wild: true, parallel_spans: true };
    play(&Program::random(seed, shape).steps.join(";"))
}

struct Program {
    steps: Vec<String>,
    model: Model,
}

#[derive(Clone, Copy)]
struct Shape {
    threads: usize,
    /// Whether any span may be entered, named as a parent or exited at any time.
    wild: bool,
    parallel_spans: bool,
}

impl Program {
    fn random(seed: u64, shape: Shape) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut program = Self { steps: Vec::new(), model: Model::new(shape.threads) };
        (0..random.usize(10..120)).for_each(|_| program.add_step(&mut random, shape));
        program
    }

    fn add_step(&mut self, random: &mut Rng, shape: Shape) {
        let thread = random.usize(..shape.threads);
        let (who, depth) = (THREADS[thread], self.model.stacks[thread].len());
        match random.u32(0..12) {
            0..3 => {
                let micros =
                    if random.u32(0..4) == 0 { random.u64(1..9) } else { 1_000 * random.u64(1..9) };
                // The layer takes a thread that was away for a few microseconds to have stayed.
                let micros = if shape.threads > 1 { micros.max(20) } else { micros };
                self.model.advance(micros * 1_000);
                self.steps.push(format!("+{}", micros as f64 / 1e3));
            }
            3 => self
                .steps
                .push(format!("{who} {}", if random.bool() { "computes" } else { "waits" })),
            4..8 if depth > 0 => {
                let level = if shape.wild && random.u32(0..5) == 0 {
                    random.usize(..depth)
                } else {
                    depth - 1
                };
                let span = self.model.stacks[thread].remove(level).span;
                self.steps.push(format!("{who} exit {}", self.name(span)));
            }
            8 => _ = self.create(random, thread, shape),
            choice => {
                let existing = random.choice(0..self.model.spans.len()).filter(|_| choice == 9);
                let span = existing.unwrap_or_else(|| self.create(random, thread, shape));
                if self.model.stacks[thread].iter().all(|frame| frame.span != span) {
                    self.model.enter(thread, span);
                    self.steps.push(format!("{who} enter {}", self.name(span)));
                }
            }
        }
    }

    fn create(&mut self, random: &mut Rng, thread: usize, shape: Shape) -> usize {
        let parents =
            (0..self.model.spans.len()).filter(|&span| shape.wild || self.model.is_entered(span));
        let (parent, option) = match (random.u32(0..8), random.choice(parents.collect::<Vec<_>>()))
        {
            (0, _) => (Parent::Root, "parent=None".to_owned()),
            (1 | 2, Some(parent)) => {
                (Parent::Explicit(parent), format!("parent={}", self.name(parent)))
            }
            _ => (Parent::Contextual, String::new()),
        };
        let parallel = if shape.parallel_spans && random.u32(0..8) == 0 { "parallel" } else { "" };
        let span = self.model.create(thread, NAMES[random.usize(..NAMES.len())], parent);
        self.steps.push(format!("{} new {} {option} {parallel}", THREADS[thread], self.name(span)));
        span
    }

    fn name(&self, span: usize) -> String {
        format!("{}#{span}", self.model.spans[span].name)
    }

    /// Plays the program, calling `between` after each step.
    fn play(&self, infers: bool, mut between: impl FnMut(&Stage)) -> Profile {
        let mut stage = Stage::new(|builder| builder.with_inference(infers));
        self.steps.iter().for_each(|step| between(stage.play(step)));
        stage.take()
    }

    fn context(&self, profile: &Profile) -> String {
        format!("\n{}\n{}", self.steps.join("; "), outline(profile))
    }
}

fn check_invariants(profile: &Profile, context: &str) {
    for row in &profile.rows {
        let most = row
            .parent
            .filter(|_| !row.detached)
            .map_or(profile.elapsed_ns, |parent| profile.rows[parent].wall_ns);
        assert!(row.wall_ns <= most, "{} exceeds its parent{context}", row.name);
        assert!(
            row.cpu_ns.unwrap() <= row.user_ns,
            "{} has more CPU than user time{context}",
            row.name
        );
    }
    let top_level = profile.rows.iter().filter(|row| row.parent.is_none());
    assert_eq!(
        sum(profile, |row| row.self_ns),
        top_level.map(|row| row.user_ns).sum::<u64>(),
        "{context}"
    );
}

fn sum(profile: &Profile, figure: fn(&Row) -> u64) -> u64 {
    profile.rows.iter().map(figure).sum::<u64>()
}

fn check_against_log(program: &Program, profile: &Profile) {
    let (model, context) = (&program.model, program.context(profile));
    check_invariants(profile, &context);
    assert_eq!(profile.rest_ns, profile.elapsed_ns - model.in_any_span, "{context}");
    assert_eq!(
        sum(profile, |row| row.enters),
        model.rows.values().map(|log| log.enters).sum::<u64>(),
        "{context}"
    );
    let nothing = Default::default();
    for (index, row) in profile.rows.iter().enumerate() {
        let path = path(profile, index);
        let log =
            model.rows.iter().find(|(logged, _)| **logged == path).map_or(&nothing, |(_, log)| log);
        let context = format!("{path:?}: {log:?}{context}");
        assert_eq!((row.calls, row.enters), (log.calls, log.enters), "{context}");
        assert!(row.self_ns <= log.innermost, "too much self time in {context}");
        assert!(row.wall_ns <= log.union, "too much wall time in {context}");
        assert!(
            row.wall_ns * model.most_threads >= log.innermost,
            "too little wall time in {context}"
        );
        assert!(
            log.by_thread.values().all(|&time| row.wall_ns >= time),
            "less than one thread's in {context}"
        );
    }
}

#[test]
fn rows_counts_and_bounds_agree_with_the_log() {
    for seed in seeds() {
        let program =
            Program::random(seed, Shape { threads: 4, wild: seed % 2 == 0, parallel_spans: false });
        check_against_log(&program, &program.play(false, |_| ()));
    }
}

#[test]
fn they_still_agree_if_snapshots_are_taken_on_the_way() {
    for seed in seeds() {
        let program =
            Program::random(seed, Shape { threads: 3, wild: seed % 2 == 0, parallel_spans: false });
        let mut random = Rng::with_seed(seed);
        check_against_log(
            &program,
            &program.play(false, |stage| _ = (random.u32(0..6) == 0).then(|| stage.snapshot())),
        );
    }
}

#[test]
fn on_one_thread_self_time_is_exact_and_user_equals_wall_unless_detached() {
    for seed in seeds() {
        let program =
            Program::random(seed, Shape { threads: 1, wild: seed % 2 == 0, parallel_spans: false });
        let profile = program.play(true, |_| ());
        check_against_log(&program, &profile);
        let context = program.context(&profile);
        assert_eq!(sum(&profile, |row| row.self_ns), program.model.in_any_span, "{context}");

        let mut holds_detached = vec![false; profile.rows.len()];
        for (index, row) in profile.rows.iter().enumerate().rev() {
            holds_detached[index] |= row.detached;
            assert!(
                holds_detached[index] || row.user_ns == row.wall_ns,
                "{:?}{context}",
                path(&profile, index)
            );
            row.parent.inspect(|&parent| holds_detached[parent] |= holds_detached[index]);
        }
    }
}

#[test]
fn inference_and_moves_keep_the_invariants_and_lose_nothing() {
    for seed in seeds() {
        let program =
            Program::random(seed, Shape { threads: 4, wild: seed % 2 == 0, parallel_spans: true });
        let profile = program.play(true, |_| ());
        let context = program.context(&profile);
        check_invariants(&profile, &context);
        for name in NAMES {
            let rows = || profile.rows.iter().filter(|row| row.name == name);
            let logs = || {
                program
                    .model
                    .rows
                    .iter()
                    .filter(|(path, _)| path.last() == Some(&name))
                    .map(|(_, log)| log)
            };
            // A parent is at least as long as a child, which the log has elsewhere if it was inferred.
            let most = program.model.in_name.get(name).copied().unwrap_or(0);
            let leaves = rows().filter(|row| row.self_ns == row.user_ns && row.enters > 0);
            assert!(leaves.map(|row| row.wall_ns).all(|wall| wall <= most), "{name}{context}");
            assert_eq!(
                rows().map(|row| row.calls).sum::<u64>(),
                logs().map(|log| log.calls).sum::<u64>(),
                "{context}"
            );
            assert!(
                rows().map(|row| row.self_ns).sum::<u64>()
                    <= logs().map(|log| log.innermost).sum::<u64>(),
                "{context}"
            );
        }
    }
}

#[test]
fn the_pieces_from_take_add_up_to_the_whole() {
    for seed in seeds() {
        let program =
            Program::random(seed, Shape { threads: 3, wild: true, parallel_spans: false });
        let (mut random, mut pieces) = (Rng::with_seed(seed), Vec::new());
        let last = program
            .play(false, |stage| pieces.extend((random.u32(0..6) == 0).then(|| stage.take())));
        pieces.push(last);
        let whole = program.play(false, |_| ());
        let context = program.context(&whole);
        pieces.iter().for_each(|piece| check_invariants(piece, &context));

        let totals: [fn(&Profile) -> u64; 7] = [
            |profile| profile.elapsed_ns,
            |profile| profile.rest_ns,
            |profile| sum(profile, |row| row.calls),
            |profile| sum(profile, |row| row.enters),
            |profile| sum(profile, |row| row.idle_ns),
            |profile| sum(profile, |row| row.durations.count()),
            |profile| sum(profile, |row| row.cpu_ns.filter(|_| row.parent.is_none()).unwrap_or(0)),
        ];
        assert_eq!(
            totals.map(|total| pieces.iter().map(total).sum::<u64>()),
            totals.map(|total| total(&whole)),
            "{context}"
        );
    }
}

#[test]
fn what_is_written_reads_back_equal() {
    for seed in seeds().take(30) {
        let profile = Program::random(seed, Shape { threads: 4, wild: true, parallel_spans: true })
            .play(true, |_| ());
        let mut json = Vec::new();
        profile.write_json(&mut json).unwrap();
        assert_eq!(Profile::read_json(json.as_slice()).unwrap(), profile);
    }
}
