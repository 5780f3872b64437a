//! A counter's way from a thread to a profile. The reports' own tests take it from there.

use tracing::info_span;
use tracing_subscriber::prelude::*;

use crate::measure::TICKS;

#[test]
fn a_counter_is_charged_to_the_innermost_row_of_each_thread() {
    let (timing, guard) = crate::builder().with_env(false).with_outputs(["none"]).layer();
    let dispatch = tracing::Dispatch::new(tracing_subscriber::registry().with(timing));
    let tick = |ticks| TICKS.set(TICKS.get() + ticks);
    let work = || {
        let _scope = tracing::dispatcher::set_default(&dispatch);
        tick(100);
        let _outer = info_span!("outer").entered();
        tick(1);
        info_span!("inner").in_scope(|| (tick(20), guard.handle().snapshot(), tick(10)));
        tick(2);
    };
    work();
    std::thread::scope(|scope| _ = scope.spawn(work));
    let ticks: Vec<_> = guard.handle().take().rows.iter().map(|row| row.self_ticks).collect();
    assert_eq!(ticks, [Some(6), Some(60)]);
}
