//! The layer beside a log layer, as you would ship it. The logs are the same either way:
//!
//! ```text
//! cargo run --example with_logs
//! TIMETREE=debug cargo run --example with_logs
//! ```

use tracing::{info, instrument};
use tracing_subscriber::filter::{EnvFilter, LevelFilter};
use tracing_subscriber::{fmt, prelude::*};

fn main() {
    let (timing, _guard) = tracing_timetree::from_env();
    // Each layer has a filter of its own. A global one would hide spans from both.
    let log_filter =
        EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env_lossy();
    let logs = fmt::layer().without_time().with_filter(log_filter);
    tracing_subscriber::registry().with(timing).with(logs).init();

    count_primes(2_000_000);
}

#[instrument]
fn count_primes(below: usize) {
    let count = sieve(below).into_iter().filter(|&is_prime| is_prime).count();
    info!(count, "counted");
}

#[instrument(level = "debug")]
fn sieve(below: usize) -> Vec<bool> {
    let mut is_prime: Vec<_> = (0..below).map(|number| number >= 2).collect();
    for number in 2..=below.isqrt() {
        if is_prime[number] {
            (number * number..below)
                .step_by(number)
                .for_each(|multiple| is_prime[multiple] = false);
        }
    }
    info!("sieved");
    is_prime
}
