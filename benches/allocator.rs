//! What counting allocations adds to a small allocation and its free, and what a span then costs.
//!
//! `cargo bench --bench allocator`

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use cpu_time::ThreadTime;
use tracing::{Dispatch, info_span};
use tracing_timetree::Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

/// Nanoseconds of CPU time for one of many runs of `step`.
fn time(runs: u32, step: impl Fn()) -> f64 {
    let start = ThreadTime::now();
    (0..runs).for_each(|_| step());
    start.elapsed().as_nanos() as f64 / f64::from(runs)
}

#[inline(never)]
#[allow(unsafe_code)]
fn time_allocation(allocator: &impl GlobalAlloc, size: usize) -> f64 {
    time(500_000, || {
        let layout = black_box(Layout::from_size_align(size, 8).unwrap());
        // SAFETY: the size is not zero, and the block is freed once, by the allocator that made it.
        unsafe {
            let block = black_box(allocator.alloc(layout));
            assert!(!block.is_null());
            allocator.dealloc(block, layout);
        }
    })
}

fn on_two_threads(allocator: &(impl GlobalAlloc + Sync), size: usize) -> f64 {
    std::thread::scope(|scope| {
        let threads = [(); 2].map(|()| scope.spawn(|| time_allocation(allocator, size)));
        threads.map(|thread| thread.join().unwrap()).iter().sum::<f64>() / 2.0
    })
}

fn compare_allocators(heap: &str) {
    for size in [32, 256] {
        compare(&format!("{size} bytes, {heap} / the system allocator"), || {
            (time_allocation(&ALLOCATOR, size), time_allocation(&System, size))
        });
        compare("the same on two threads", || {
            (on_two_threads(&ALLOCATOR, size), on_two_threads(&System, size))
        });
    }
}

fn time_span(dispatch: &Dispatch) -> f64 {
    tracing::dispatcher::with_default(dispatch, || {
        info_span!("outer").in_scope(|| time(50_000, || drop(info_span!("inner").entered())))
    })
}

/// Prints the ratio of the two times that each round gives.
fn compare(title: &str, round: impl Fn() -> (f64, f64)) {
    let rounds: Vec<_> = (0..support::rounds(101)).map(|_| round()).collect();
    let [low, ratio, high] = support::quartiles(rounds.iter().map(|(ours, base)| ours / base));
    let base = support::quartiles(rounds.iter().map(|round| round.1))[1];
    println!("{ratio:.2}× ({low:.2} – {high:.2}) of {base:.1} ns: {title}");
}

fn main() {
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    compare_allocators("a small heap");
    let _live: Vec<_> = (0..2_000_000).map(|number| black_box(Box::new([number; 16]))).collect();
    compare_allocators("beside two million live blocks");

    let (subscriber, _guard) = tracing_timetree::builder().with_outputs(["none"]).subscriber();
    let (ours, bare) = (Dispatch::new(subscriber), Dispatch::new(tracing_subscriber::registry()));
    compare("a span / a bare registry", || (time_span(&ours), time_span(&bare)));
}
