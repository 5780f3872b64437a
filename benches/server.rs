//! What timing costs the `server` example: `cargo bench --features sample --bench server`.
//!
//! Each set-up is a process of its own. They take turns of a few hundredths of a second, which is
//! shorter than most disturbances of a shared machine.

#[path = "../examples/server/load.rs"]
mod load;
#[path = "../examples/server/service.rs"]
mod service;
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::env;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tracing_subscriber::{filter::LevelFilter, layer::Identity, prelude::*};
use tracing_timetree::report::View;
use tracing_timetree::{Allocator, Guard};

const CLIENTS: u64 = 4;
const TURNS: u64 = 60;

struct Load {
    title: &'static str,
    routes: &'static [&'static str],
    /// How many requests make a turn.
    turn: u64,
}

const LOADS: [Load; 2] = [
    Load {
        title: "the example's four routes",
        routes: &["/orders/1", "/wait", "/compute", "/ping"],
        turn: 32,
    },
    // The worst case, where a span is the largest share of the work.
    Load { title: "the trivial route alone", routes: &["/ping"], turn: 1_000 },
];

const SETUPS: [&str; 6] = ["empty", "timed", "slowest", "empty_again", "off", "every_measure"];

/// A title, the set-up that is measured, and the one that it is set against.
const LINES: [(&str, &str, &str); 4] = [
    ("timed, with a report each second / an empty layer", "timed", "empty"),
    ("the same, keeping the slowest requests / an empty layer", "slowest", "empty"),
    ("every measure, as under `timetree run` / timing off", "every_measure", "off"),
    ("noise: the empty layer / itself", "empty_again", "empty"),
];

/// The system's allocator, or ours around it in the set-up that has every measure.
struct EitherAllocator {
    counts: AtomicBool,
}

#[global_allocator]
static ALLOCATOR: EitherAllocator = EitherAllocator { counts: AtomicBool::new(false) };

/// Calls the same method of whichever allocator is in use.
macro_rules! either {
    ($self:ident.$call:ident($($argument:ident),*)) => {
        // SAFETY: the caller's promises carry over, and every block is the system allocator's.
        unsafe {
            match $self.counts.load(Relaxed) {
                true => Allocator::system().$call($($argument),*),
                false => System.$call($($argument),*),
            }
        }
    };
}

// SAFETY: every request goes to the system allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for EitherAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        either!(self.alloc(layout))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        either!(self.alloc_zeroed(layout))
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        either!(self.realloc(block, layout, size))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        either!(self.dealloc(block, layout))
    }
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match arguments.as_slice() {
        [flag, setup, routes @ ..] if flag == "--child" => {
            serve(setup, &routes.iter().map(String::as_str).collect::<Vec<_>>())
        }
        _ if arguments.iter().any(|argument| argument == "--bench") => compare(),
        _ => {}
    }
}

fn install(setup: &str) -> Option<Guard> {
    let builder = tracing_timetree::builder().with_env(false).with_splits(["route"]);
    let builder = builder.with_views([View::Pipeline, View::Latency]);
    let each_second = builder.clone().with_interval(Duration::from_secs(1));
    match setup {
        "timed" => Some(each_second.init()),
        "slowest" => Some(each_second.with_slowest_directives("request").init()),
        "every_measure" => {
            ALLOCATOR.counts.store(true, Relaxed);
            Some(builder.with_sampling(cfg!(feature = "sample")).init())
        }
        "off" => None,
        _ => {
            tracing_subscriber::registry().with(Identity::new()).with(LevelFilter::INFO).init();
            None
        }
    }
}

/// For each line of input, serves that many requests, and prints the time and the peak memory.
fn serve(setup: &str, routes: &[&str]) {
    let guard = install(setup);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let server = service::start(&runtime, axum::Router::new()).unwrap();

    let mut sent = 0;
    for line in io::stdin().lines() {
        let (requests, start): (u64, _) = (line.unwrap().parse().unwrap(), Instant::now());
        load::drive(server, CLIENTS, requests / CLIENTS / routes.len() as u64, routes).unwrap();
        println!(
            "{} {}",
            start.elapsed().as_secs_f64(),
            support::peak_memory().unwrap_or(f64::NAN)
        );
        sent += requests;
    }
    if let Some(guard) = &guard {
        let rows = guard.handle().snapshot().rows;
        let requests = rows.iter().filter(|row| row.parent.is_none());
        assert_eq!(requests.map(|row| row.calls).sum::<u64>(), sent);
        assert_eq!(rows[0].self_allocs.is_some(), setup == "every_measure");
    }
}

fn compare() {
    if !cfg!(feature = "sample") {
        println!("Without the feature `sample`, every measure leaves out the functions.\n");
    }
    LOADS.iter().for_each(compare_throughput);
    for requests in [60_000, 600_000] {
        let (_, peak) = Server::start("slowest", &["/ping"]).serve(requests);
        println!("{peak:.1} MiB peak RSS for {requests} requests");
    }
}

fn compare_throughput(load: &Load) {
    let rounds: Vec<_> = (0..support::rounds(15)).map(|_| round(load)).collect();
    let rates = rounds.iter().map(|times| (TURNS * load.turn) as f64 / times[0]);
    let [_, base, _] = support::quartiles(rates);
    println!(
        "Throughput on {}, where an empty layer serves {base:.0} requests a second",
        load.title
    );
    for (title, setup, base) in LINES {
        let [setup, base] =
            [setup, base].map(|name| SETUPS.iter().position(|it| *it == name).unwrap());
        let [low, ratio, high] =
            support::quartiles(rounds.iter().map(|times| times[base] / times[setup]));
        println!("{ratio:.3}×  {low:.3} – {high:.3}  {title}");
    }
    println!();
}

/// The seconds that each set-up took over all its turns.
fn round(load: &Load) -> [f64; SETUPS.len()] {
    let mut servers = SETUPS.map(|setup| Server::start(setup, load.routes));
    let mut times = [0.0; SETUPS.len()];
    let mut order: [usize; SETUPS.len()] = std::array::from_fn(|setup| setup);
    for _ in 0..TURNS {
        fastrand::shuffle(&mut order);
        for setup in order {
            times[setup] += servers[setup].serve(load.turn).0;
        }
    }
    times
}

struct Server(Child);

impl Server {
    fn start(setup: &str, routes: &[&str]) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--child", setup]).args(routes).stdin(Stdio::piped()).stdout(Stdio::piped());
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }

    /// The seconds taken, and the peak memory so far.
    fn serve(&mut self, requests: u64) -> (f64, f64) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{requests}").unwrap();
        let line = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        let line = line.expect("the server failed").unwrap();
        let (time, peak) = line.split_once(' ').unwrap();
        (time.parse().unwrap(), peak.parse().unwrap())
    }
}

impl Drop for Server {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        assert!(self.0.wait().unwrap().success(), "the calls differ from the requests");
    }
}
