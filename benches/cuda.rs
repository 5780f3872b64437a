//! What a span that is timed on the device costs: `cargo bench --features cuda --bench cuda`.
//!
//! It uses whichever driver the system loads. Against the tests' stand-in, only the memory
//! means anything.

mod support;

use std::error::Error;
use std::time::{Duration, Instant};

use cudarc::driver::{CudaContext, sys::CUevent_flags};
use tracing::info_span;
use tracing_timetree::gpu::cuda;

const SPANS: u64 = 1_000_000;
const ROUNDS: u64 = 100;

fn main() -> Result<(), Box<dyn Error>> {
    // `cargo test --all-targets` runs a benchmark without this flag.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    #[allow(unsafe_code)]
    // SAFETY: this only tries to open the driver's library.
    if !unsafe { cudarc::driver::sys::is_culib_present() } {
        eprintln!("no CUDA driver was found, so there is nothing to measure");
        return Ok(());
    }
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let event = || context.new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
    let pair = [event()?, event()?];
    let memory_before = support::peak_memory();
    let guard = tracing_timetree::builder().with_env(false).init();
    cuda::set_stream(stream.clone());

    let time = |work: &dyn Fn()| {
        let start = Instant::now();
        (0..SPANS / ROUNDS).for_each(|_| work());
        let each = start.elapsed().as_nanos() as f64 / (SPANS / ROUNDS) as f64;
        context.synchronize().expect("the device works");
        each
    };
    let timed = || info_span!("timed", timing.gpu = true).in_scope(|| ());
    let bare = || pair.iter().for_each(|event| event.record(&stream).expect("the device works"));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| (time(&timed), time(&bare))).collect();

    guard.handle().wait_for_gpu(Duration::from_secs(10));
    let profile = guard.handle().take();
    let gaps = &profile.gpu_gaps;
    assert_eq!((profile.rows[0].calls, gaps.lost + gaps.skipped + gaps.unfinished), (SPANS, 0));

    let [low, ratio, high] = support::quartiles(rounds.iter().map(|(timed, bare)| timed / bare));
    let nanos = support::quartiles(rounds.iter().map(|round| round.0))[1];
    println!(
        "{ratio:.2}× ({low:.2} – {high:.2})  a timed span of {nanos:.0} ns / two bare records"
    );
    if let Some((before, after)) = memory_before.zip(support::peak_memory()) {
        println!("{after:.1} MiB peak RSS after {SPANS} timed spans, from {before:.1} MiB");
    }
    Ok(())
}
