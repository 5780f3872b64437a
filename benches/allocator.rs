//! What counting adds to a small allocation and its free: `cargo bench --bench allocator`.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use cpu_time::ThreadTime;
use tracing_timetree::Allocator;

const PAIRS: u32 = 1_000_000;

/// Nanoseconds of CPU time for one allocation and its free.
#[inline(never)]
#[allow(unsafe_code)]
fn time(allocator: &impl GlobalAlloc) -> f64 {
    let start = ThreadTime::now();
    for _ in 0..PAIRS {
        let layout = black_box(Layout::new::<[u64; 4]>());
        // SAFETY: the size is not zero, and the block is freed once, by the allocator that made it.
        unsafe {
            let block = black_box(allocator.alloc(layout));
            assert!(!block.is_null());
            allocator.dealloc(block, layout);
        }
    }
    start.elapsed().as_nanos() as f64 / f64::from(PAIRS)
}

fn main() {
    if std::env::args().any(|argument| argument == "--bench") {
        let round = |_| (time(&Allocator::system()), time(&System));
        let rounds: Vec<_> = (0..support::rounds(101)).map(round).collect();
        let [low, ratio, high] = support::quartiles(rounds.iter().map(|(ours, base)| ours / base));
        let base = support::quartiles(rounds.iter().map(|round| round.1))[1];
        println!("{ratio:.2}× ({low:.2} – {high:.2}) the system allocator's {base:.1} ns");
    }
}
