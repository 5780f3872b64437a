//! The subscribers that are compared.

use std::any::Any;

use tracing::Subscriber;
use tracing_subscriber::{EnvFilter, Layer, fmt, prelude::*, registry};
use tracing_timetree::Guard;

struct Empty;

impl<S: Subscriber> Layer<S> for Empty {}

struct Discard;

impl fastrace::collector::Reporter for Discard {
    fn report(&mut self, _: Vec<fastrace::collector::SpanRecord>) {}
}

/// Whatever has to outlive the measurement.
pub struct Installed(Box<dyn Any>);

impl Installed {
    /// The calls that our layer has counted, if it is on.
    pub fn calls(&self) -> Option<u64> {
        let profile = self.0.downcast_ref::<Guard>()?.handle().snapshot();
        Some(profile.rows.iter().map(|row| row.calls).sum())
    }
}

pub fn install(setup: &str) -> Installed {
    let info = || EnvFilter::new("info");
    let logs = || fmt::layer().with_filter(EnvFilter::new("warn"));
    let mut kept: Box<dyn Any> = Box::new(());
    match setup {
        "empty" | "empty_again" => registry().with(Empty).init(),
        "empty_own_filter" => registry().with(Empty.with_filter(info())).init(),
        "logs" => registry().with(logs()).init(),
        "logs_and_off" => registry().with(logs()).with(tracing_timetree::from_env().0).init(),
        "init" => kept = Box::new(tracing_timetree::init()),
        "layer" => {
            let (timing, guard) = tracing_timetree::layer();
            registry().with(timing).init();
            kept = Box::new(guard);
        }
        "from_env" => {
            let (timing, guard) = tracing_timetree::from_env();
            registry().with(timing).init();
            kept = Box::new(guard);
        }
        "span_tree" => registry().with(tracing_span_tree::span_tree().aggregate(true)).init(),
        "forest" => registry().with(tracing_forest::ForestLayer::sink()).init(),
        "profile" => {
            let (layer, guard) = tracing_profile::PrintTreeLayer::new(Default::default());
            registry().with(layer).init();
            kept = Box::new(guard);
        }
        "fastrace" => fastrace::set_reporter(Discard, Default::default()),
        _ => panic!("unknown set-up {setup}"),
    }
    Installed(kept)
}
