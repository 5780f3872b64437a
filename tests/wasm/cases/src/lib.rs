//! Programs for `wasm32-unknown-unknown`, which `web/wasm/module.test.js` runs and checks.

use std::hint::black_box;
use std::time::Duration;

use tracing::info_span;
use tracing_subscriber::prelude::*;
use tracing_timetree::{Allocator, Format, Guard, Profile, Report, builder, gpu};
use wasm_bindgen::prelude::wasm_bindgen;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = console)]
    fn error(message: &str);

    /// The test defines this. It returns once that many milliseconds have passed.
    fn spin(millis: u32);
}

/// Without this, a panic would be a trap with no message.
#[wasm_bindgen(start)]
fn show_panics() {
    std::panic::set_hook(Box::new(|panic| error(&panic.to_string())));
}

fn work() {
    let _outer = info_span!("outer").entered();
    spin(10);
    for _ in 0..3 {
        let _inner = info_span!("inner").entered();
        black_box(vec![0_u8; 100]);
        spin(5);
    }
}

fn written(profile: &Profile, format: Format) -> Vec<u8> {
    let mut bytes = Vec::new();
    Report::new(profile).write(format, &mut bytes).unwrap();
    bytes
}

/// The profile so far, as JSON. The guard then writes its report.
fn finish(guard: Guard) -> String {
    String::from_utf8(written(&guard.handle().snapshot(), Format::Json)).unwrap()
}

#[wasm_bindgen]
pub fn under_init() -> String {
    let guard = tracing_timetree::init();
    work();
    finish(guard)
}

#[wasm_bindgen]
pub fn under_the_layer() -> String {
    let (timing, guard) = tracing_timetree::layer();
    let _scope = tracing_subscriber::registry().with(timing).set_default();
    work();
    finish(guard)
}

/// There are no variables on the web, so this layer is off.
#[wasm_bindgen]
pub fn under_from_env() -> String {
    let (timing, guard) = tracing_timetree::from_env();
    let _scope = tracing_subscriber::registry().with(timing).set_default();
    work();
    finish(guard)
}

/// Asks for everything that needs files, threads or signals.
#[wasm_bindgen]
pub fn with_settings_that_cannot_apply() -> String {
    let guard = builder()
        .with_outputs(["stdout", "run-{pid}-{rank}-{host}.json", "/run.txt", "/run.trace"])
        .with_interval(Duration::from_millis(1))
        .with_sampling(true)
        .with_signals(true)
        .with_slowest_directives("outer")
        .init();
    work();
    assert!(Report::new(&guard.handle().snapshot()).save("/run.json").is_err());
    finish(guard)
}

/// Writes every format, and returns the profile as it is displayed.
#[wasm_bindgen]
pub fn displayed() -> String {
    let guard = tracing_timetree::init();
    work();
    let profile = guard.handle().take();
    use Format::{Csv, Folded, Html, Json, Markdown, Pprof, Prometheus, Text};
    for format in [Csv, Folded, Html, Json, Markdown, Pprof, Prometheus, Text] {
        assert!(!written(&profile, format).is_empty());
    }
    Report::new(&profile).print(Format::Text).unwrap();
    profile.to_string()
}

/// A device answers only after the program has returned to JavaScript, so nothing may wait for it.
#[wasm_bindgen]
pub fn with_unfinished_device_work() -> String {
    let guard = tracing_timetree::init();
    let (early, _late) = (gpu::ticket("early"), gpu::ticket("late"));
    early.complete(Duration::from_micros(120));
    assert!(!guard.handle().wait_for_gpu(Duration::MAX));
    finish(guard)
}

/// Holds enough spans at once to make the table of live spans grow.
#[wasm_bindgen]
pub fn with_live_spans(count: u32) -> String {
    let guard = tracing_timetree::init();
    let spans: Vec<_> = (0..count).map(|_| info_span!("live")).collect();
    spans.iter().for_each(|span| span.in_scope(|| ()));
    drop(spans);
    finish(guard)
}
