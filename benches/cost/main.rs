//! CPU time per span, as ratios between set-ups: `cargo bench --bench cost`.
//!
//! Each measurement is a process of its own with a global dispatcher. The set-ups take turns,
//! and a ratio is worked out within each round, so that a drifting machine cancels out.
//!
//! Arguments that are words pick the lines that contain them. `ROUNDS` sets the number of rounds.

mod setups;
#[path = "../support/mod.rs"]
mod support;
mod workloads;

use std::collections::BTreeMap;
use std::env;
use std::process::{Command, Stdio};

use cpu_time::ProcessTime;

use crate::support::quartiles;

/// A workload and a set-up.
type Case = (&'static str, &'static str);

/// What is measured, and what it is set against.
const LINES: &[(&str, Case, Case)] = &[
    ("init(), nested / empty layer", ("nested", "init"), ("nested", "empty")),
    ("init(), 2 threads / empty layer", ("two_threads", "init"), ("two_threads", "empty")),
    (
        "init(), explicit parent / empty layer",
        ("rayon_explicit", "init"),
        ("rayon_explicit", "empty"),
    ),
    (
        "init(), inferred parent / empty layer",
        ("rayon_inferred", "init"),
        ("rayon_inferred", "empty"),
    ),
    ("init(), async polls / empty layer", ("polls", "init"), ("polls", "empty")),
    ("init(), async tasks / empty layer", ("tasks", "init"), ("tasks", "empty")),
    ("init(), nested / fastrace", ("nested", "init"), ("fastrace", "fastrace")),
    ("init(), spans of 1 ms / empty layer", ("long", "init"), ("long", "empty")),
    ("timeline / init()", ("nested", "init_timeline"), ("nested", "init")),
    ("timeline, 2 threads / init()", ("two_threads", "init_timeline"), ("two_threads", "init")),
    ("timeline, async tasks / init()", ("tasks", "init_timeline"), ("tasks", "init")),
    ("peer tracing-chrome / timeline", ("nested", "chrome"), ("nested", "init_timeline")),
    ("peer tracing-chrome / timeline, layer()", ("nested", "chrome"), ("nested", "layer_timeline")),
    (
        "slowest, other spans named / init()",
        ("nested", "init_slowest_of_others"),
        ("nested", "init"),
    ),
    (
        "slowest, spans under a named one / init()",
        ("nested", "init_slowest_above"),
        ("nested", "init"),
    ),
    ("slowest, every span named / init()", ("nested", "init_slowest_of_all"), ("nested", "init")),
    ("layer(), spans of 1 ms / empty layer", ("long", "layer"), ("long", "empty")),
    ("layer(), nested / empty layer", ("nested", "layer"), ("nested", "empty")),
    ("layer(), 2 threads / empty layer", ("two_threads", "layer"), ("two_threads", "empty")),
    ("peer tracing-span-tree / layer()", ("nested", "span_tree"), ("nested", "layer")),
    ("peer tracing-span-tree, 2 threads", ("two_threads", "span_tree"), ("two_threads", "layer")),
    ("peer tracing-forest / layer()", ("nested", "forest"), ("nested", "layer")),
    ("peer tracing-profile / layer()", ("nested", "profile"), ("nested", "layer")),
    (
        "from_env() / empty layer, own filter",
        ("nested", "from_env"),
        ("nested", "empty_own_filter"),
    ),
    (
        "layer(), explicit parent / empty layer",
        ("rayon_explicit", "layer"),
        ("rayon_explicit", "empty"),
    ),
    (
        "layer(), inferred parent / empty layer",
        ("rayon_inferred", "layer"),
        ("rayon_inferred", "empty"),
    ),
    ("layer(), async polls / empty layer", ("polls", "layer"), ("polls", "empty")),
    ("layer(), async tasks / empty layer", ("tasks", "layer"), ("tasks", "empty")),
    ("run-time names / empty layer", ("named", "layer"), ("named", "empty")),
    ("1,000 child rows / nested", ("wide", "layer"), ("nested", "layer")),
    ("1,000 child rows / nested, empty layer", ("wide", "empty"), ("nested", "empty")),
    ("depth 200 / nested", ("deep", "layer"), ("nested", "layer")),
    ("depth 200 / nested, empty layer", ("deep", "empty"), ("nested", "empty")),
    ("from_env() off / no layer", ("nested", "logs_and_off"), ("nested", "logs")),
    ("noise: empty layer / itself", ("nested", "empty_again"), ("nested", "empty")),
];

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [flag, workload, setup] if flag == "--child" => measure(workload, setup),
        // `cargo test --all-targets` runs a benchmark without this flag.
        _ if arguments.iter().any(|argument| argument == "--bench") => compare(),
        _ => {}
    }
}

/// Prints the CPU time for one span, in nanoseconds, as the last line of stdout.
fn measure(workload: &str, setup: &str) {
    let installed = setups::install(setup);
    if workload == "long" {
        println!("{}", workloads::time_between_long_spans());
        std::process::exit(0);
    }
    let run = workloads::find(workload);
    let spans: u64 =
        env::var("SPANS").map_or(400_000, |spans| spans.parse().expect("SPANS is a number"));
    run(spans / 10);
    installed.calls();
    installed.flush();

    let start = ProcessTime::now();
    let made = run(spans);
    installed.flush();
    let time = start.elapsed();
    if let Some(calls) = installed.calls() {
        assert!(
            calls >= made / workloads::entries_per_call(workload),
            "the layer saw only {calls} calls"
        );
    }
    println!("{}", time.as_nanos() as f64 / made as f64);
    // Skips the peers' own reports.
    std::process::exit(0);
}

fn compare() {
    let lines: Vec<_> = LINES.iter().copied().filter(|line| support::is_picked(line.0)).collect();
    let rounds = support::rounds(15);

    let mut times: BTreeMap<Case, Vec<f64>> = lines
        .iter()
        .flat_map(|&(_, case, base)| [(case, Vec::new()), (base, Vec::new())])
        .collect();
    for _ in 0..rounds {
        times.iter_mut().for_each(|(&case, times)| times.push(run_child(case)));
    }

    println!("CPU time per span: median of {rounds} rounds, and the middle half of the ratios\n");
    println!("{:>7}  {:^13}  {:>7}  {:>7}", "Ratio", "Spread", "ns", "Base ns");
    for (title, case, base) in lines {
        let [low, ratio, high] =
            quartiles(times[&case].iter().zip(&times[&base]).map(|(case, base)| case / base));
        let [case, base] = [case, base].map(|case| quartiles(times[&case].iter().copied())[1]);
        println!("{ratio:6.2}×  {low:5.2} – {high:<5.2}  {case:7.1}  {base:7.1}  {title}");
    }
}

fn run_child((workload, setup): Case) -> f64 {
    let mut command = Command::new(env::current_exe().expect("the benchmark's own path"));
    command.args(["--child", workload, setup]).stderr(Stdio::null());
    command.env_remove("TIMETREE").env_remove("TIMETREE_SPLIT").env("TIMETREE_OUTPUT", "none");
    if setup == "from_env" {
        command.env("TIMETREE", "info");
    }
    let output = command.output().expect("the benchmark starts");
    let time =
        String::from_utf8_lossy(&output.stdout).lines().last().and_then(|line| line.parse().ok());
    time.unwrap_or_else(|| panic!("`--child {workload} {setup}` failed: {}", output.status))
}
