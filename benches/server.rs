//! What timing costs the `server` example: `cargo bench --bench server`.
//!
//! The load is on the trivial route, where a span is the largest share of the work. Each
//! measurement is a process of its own, and the set-ups take turns.

#[path = "../examples/server/load.rs"]
mod load;
#[path = "../examples/server/service.rs"]
mod service;
mod support;

use std::env;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tracing_subscriber::{filter::LevelFilter, layer::Identity, prelude::*};
use tracing_timetree::report::View;

const CLIENTS: u64 = 4;
const REQUESTS: u64 = 60_000;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [flag, setup, requests] if flag == "--child" => serve(setup, requests.parse().unwrap()),
        _ if arguments.iter().any(|argument| argument == "--bench") => compare(),
        _ => {}
    }
}

/// Prints the requests served each second, and the peak memory.
fn serve(setup: &str, requests: u64) {
    let guard = (setup == "timed").then(|| {
        let builder = tracing_timetree::builder().with_env(false).with_splits(["route"]);
        builder
            .with_views([View::Pipeline, View::Latency])
            .with_interval(Duration::from_secs(1))
            .init()
    });
    if guard.is_none() {
        tracing_subscriber::registry().with(Identity::new()).with(LevelFilter::INFO).init();
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = service::start(&runtime, axum::Router::new()).unwrap();

    let start = Instant::now();
    load::drive(server, CLIENTS, requests / CLIENTS, &["/ping"]).unwrap();
    let rate = requests as f64 / start.elapsed().as_secs_f64();
    if let Some(guard) = &guard {
        assert_eq!(guard.handle().snapshot().rows[0].calls, requests);
    }
    println!("{rate} {}", support::peak_memory().unwrap_or(f64::NAN));
}

fn compare() {
    let rounds = support::rounds(21);
    let mut setups = ["empty", "timed", "empty again"];
    let rates: Vec<_> = (0..rounds)
        .map(|_| {
            setups.rotate_left(1);
            let mut rates = setups.map(|setup| (setup, run_child(setup, REQUESTS).0));
            rates.sort_by_key(|rate| rate.0);
            rates.map(|rate| rate.1)
        })
        .collect();

    let [_, base, _] = support::quartiles(rates.iter().map(|rates| rates[0]));
    println!(
        "Throughput against an empty layer's {base:.0} requests a second, in {rounds} rounds\n"
    );
    for (setup, title) in [(2, "timed, with a report each second"), (1, "noise: the same again")] {
        let [low, ratio, high] =
            support::quartiles(rates.iter().map(|rates| rates[setup] / rates[0]));
        println!("{ratio:.3}×  {low:.3} – {high:.3}  {title}");
    }
    println!();
    for requests in [REQUESTS, 10 * REQUESTS] {
        println!("{:.1} MiB peak RSS for {requests} requests", run_child("timed", requests).1);
    }
}

fn run_child(setup: &str, requests: u64) -> (f64, f64) {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--child", setup, &requests.to_string()]).stderr(Stdio::null());
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let (rate, peak) = output.trim().split_once(' ').expect("the server failed");
    (rate.parse().unwrap(), peak.parse().unwrap())
}
