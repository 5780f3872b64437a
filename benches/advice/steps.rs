//! Steps that can really be made twice as fast.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Duration;

use cpu_time::ThreadTime;

/// The variable that names the step which is twice as fast in this process.
pub const FASTER: &str = "ADVICE_FASTER";

pub fn is_faster(step: &str) -> bool {
    static NAME: LazyLock<String> = LazyLock::new(|| std::env::var(FASTER).unwrap_or_default());
    *NAME == step
}

/// How long a step takes in this process, if it usually takes `millis`.
pub fn time(step: &str, millis: f64) -> Duration {
    Duration::from_secs_f64(millis / if is_faster(step) { 2e3 } else { 1e3 })
}

pub fn burn(time: Duration) {
    let start = ThreadTime::now();
    while start.elapsed() < time {
        (0..1_000).for_each(|step| _ = black_box(step));
    }
}

/// A span that computes for so many milliseconds.
#[macro_export]
macro_rules! compute {
    ($name:literal, $millis:expr) => {
        tracing::info_span!($name)
            .in_scope(|| $crate::steps::burn($crate::steps::time($name, $millis as f64)))
    };
}

/// A span that sleeps for so many milliseconds.
#[macro_export]
macro_rules! sleep {
    ($name:literal, $millis:expr) => {
        tracing::info_span!($name)
            .in_scope(|| std::thread::sleep($crate::steps::time($name, $millis as f64)))
    };
}

/// An instrumented future that waits for so many milliseconds.
#[macro_export]
macro_rules! wait {
    ($name:literal, $millis:expr) => {
        tracing::Instrument::instrument(
            async move { tokio::time::sleep($crate::steps::time($name, $millis as f64)).await },
            tracing::info_span!($name),
        )
    };
}
