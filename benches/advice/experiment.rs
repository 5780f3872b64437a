//! Runs each shape once with timing on, and then with each step made faster, and compares the two.
//!
//! Every run is a process of its own, and the profile is taken with default settings.

use std::env;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tracing_timetree::Profile;
use tracing_timetree::report::{self, Options};

use crate::steps::FASTER;

/// A first finding is right if its step saves no less than the best one by this many points.
const CLOSE_TO_BEST: f64 = 5.0;
/// If no step saves this many points, it is right to name none.
const WORTH_NAMING: f64 = 8.0;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    /// The names of the spans, or of the threads with no spans, that can be made faster.
    pub steps: &'static [&'static str],
    /// Runs the program. One that makes requests returns their latency in all.
    pub run: fn() -> Option<Duration>,
    pub is_on_one_core: bool,
}

impl Shape {
    pub const fn new(
        name: &'static str,
        steps: &'static [&'static str],
        run: fn() -> Option<Duration>,
    ) -> Self {
        Self { name, steps, run, is_on_one_core: false }
    }

    fn command(&self) -> Command {
        let program = env::current_exe().unwrap();
        let mut command =
            Command::new(if self.is_on_one_core { "taskset".into() } else { program.clone() });
        if self.is_on_one_core {
            command.args(["--cpu-list", "0"]).arg(program);
        }
        command.args(["--child", self.name]).stderr(Stdio::inherit());
        command
    }

    /// The seconds that one run takes with timing off, and with the step `faster`.
    fn seconds(&self, faster: &str) -> f64 {
        let output = self.command().env("TIMETREE", "off").env(FASTER, faster).output().unwrap();
        assert!(output.status.success(), "{}", self.name);
        String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
    }

    /// For each step, the percentage that is saved if it is faster. The shortest run of each kind
    /// counts, since the rest of the machine can only slow a run down.
    fn savings(&self, rounds: usize) -> Vec<f64> {
        let variants: Vec<_> = [&""].into_iter().chain(self.steps).collect();
        let mut shortest = vec![f64::MAX; variants.len()];
        for _ in 0..rounds {
            for (faster, shortest) in variants.iter().zip(&mut shortest) {
                *shortest = shortest.min(self.seconds(faster));
            }
        }
        shortest[1..].iter().map(|time| 100.0 * (1.0 - time / shortest[0])).collect()
    }

    fn profile(&self) -> Profile {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        let output = self.command().env("TIMETREE_OUTPUT", &path).output().unwrap();
        assert!(output.status.success(), "{}", self.name);
        Profile::load(path).unwrap()
    }

    /// The index of the step that the first finding is about. A warning that the machine was busy is
    /// not about any.
    fn first_finding(&self, profile: &Profile) -> Option<usize> {
        let mut text = Vec::new();
        report::findings(profile, &Options::default(), &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        let first = text.lines().skip(2).find(|line| !line.contains("queued for a core"))?;
        let name = first.split('`').nth(1)?;
        self.steps.iter().position(|step| name.starts_with(step))
    }
}

/// The gain of the rows or the threads with this name, as a percentage.
fn predicted(profile: &Profile, step: &str) -> Option<f64> {
    let rows = profile.rows.iter().filter(|row| row.name == step).map(|row| row.gain_ns);
    let threads = profile.outside.iter().filter(|it| it.thread.starts_with(step));
    let gain: Option<u64> = rows.chain(threads.map(|it| it.gain_ns.or(Some(0)))).sum();
    let latency = profile.rows.iter().filter_map(|row| row.request_ns).max();
    let is_known = profile.rows.iter().any(|row| row.gain_ns.is_some());
    Some(100.0 * gain? as f64 / latency.unwrap_or(profile.elapsed_ns) as f64).filter(|_| is_known)
}

pub fn run(shapes: &[Shape]) {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--spin"] => crate::steps::burn(Duration::from_secs(3_600)),
        ["--child", name] => {
            let shape = shapes.iter().find(|shape| shape.name == name).unwrap();
            let _guard = tracing_timetree::init();
            let start = Instant::now();
            println!("{}", (shape.run)().unwrap_or_else(|| start.elapsed()).as_secs_f64());
        }
        ref words if words.contains(&"--bench") => {
            let words: Vec<_> = words.iter().filter(|word| !word.starts_with('-')).collect();
            let is_picked =
                |it: &&Shape| words.is_empty() || words.iter().any(|word| it.name.contains(**word));
            compare(shapes.iter().filter(is_picked).collect());
        }
        _ => {}
    }
}

fn compare(shapes: Vec<&Shape>) {
    let setting = |name, usual| env::var(name).map_or(usual, |value| value.parse().unwrap());
    let spin =
        |_| Spinner(Command::new(env::current_exe().unwrap()).arg("--spin").spawn().unwrap());
    let _spinners: Vec<_> = (0..setting("SPINNERS", 0)).map(spin).collect();
    let mut errors = Vec::new();
    let mut wrong = 0;
    let mut silent = 0;
    println!("Predicted  Measured  Step, and the first finding (*)");
    for shape in &shapes {
        let profile = shape.profile();
        let savings = shape.savings(setting("ROUNDS", 3));
        let best = savings.iter().copied().fold(0.0, f64::max);
        let first = shape.first_finding(&profile);
        let is_wrong = first.is_some_and(|first| savings[first] < best - CLOSE_TO_BEST);
        let is_silent = first.is_none() && best >= WORTH_NAMING;
        wrong += usize::from(is_wrong);
        silent += usize::from(is_silent);
        let verdict = if is_wrong {
            ": WRONG"
        } else if is_silent {
            ": NO STEP NAMED"
        } else {
            ""
        };
        println!("{:21}{}{verdict}", "", shape.name);
        for (index, (step, saving)) in shape.steps.iter().zip(savings).enumerate() {
            let predicted = predicted(&profile, step);
            errors.push(predicted.map_or(f64::INFINITY, |predicted| (predicted - saving).abs()));
            let predicted = predicted.map_or("none".to_owned(), |it| format!("{it:.1}%"));
            let mark = if first == Some(index) { "*" } else { " " };
            println!("{predicted:>9}  {saving:>7.1}%  {mark} {step}");
        }
    }
    println!(
        "\nOf {} first findings, {wrong} name a wrong step, and {silent} miss the best one.",
        shapes.len()
    );
    let [ten, five] = [10.0, 5.0].map(|most| errors.iter().filter(|&&error| error <= most).count());
    println!("Of {} predictions, {ten} are within 10 points, and {five} within 5.", errors.len());
}

/// A process that keeps a core busy until it is dropped.
struct Spinner(Child);

impl Drop for Spinner {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}
