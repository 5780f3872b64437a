//! What a busy machine does to threads, done on purpose: one is held still inside the layer while
//! the others go on. A test that would have to wait for it never ends.

use std::cell::Cell;
use std::sync::{Arc, Barrier};
use std::thread::{self, ThreadId};
use std::time::Duration;

use tracing::info_span;
use tracing_timetree::Clock;

use crate::clock::ManualClock;
use crate::stage::{MS, Stage, outline};

thread_local! {
    /// What befalls this thread when it next reads a CPU clock.
    static MISHAP: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

struct Troubled(ManualClock);

impl Clock for Troubled {
    fn now(&self) -> Duration {
        self.0.now()
    }

    fn thread_cpu(&self, thread: ThreadId) -> Option<Duration> {
        let cpu = self.0.thread_cpu(thread);
        MISHAP.take().into_iter().for_each(|mishap| mishap());
        cpu
    }
}

fn stage() -> Stage {
    let clock = ManualClock::default();
    let mut stage = Stage::new(|builder| builder.with_clock(Troubled(clock.clone())));
    stage.clock = clock;
    stage
}

/// Starts `work` on a thread, and returns once that is held in a CPU clock, after `work` has
/// called its argument. The result lets the thread go, and waits for what it returns.
fn hold<R: Send + 'static>(
    work: impl FnOnce(&dyn Fn()) -> R + Send + 'static,
) -> impl FnOnce() -> R {
    let gate = Arc::new(Barrier::new(2));
    let held = Arc::clone(&gate);
    let thread = thread::spawn(move || {
        work(&|| {
            let held = Arc::clone(&held);
            MISHAP.set(Some(Box::new(move || _ = (held.wait(), held.wait()))));
        })
    });
    gate.wait();
    move || (gate.wait(), thread.join().unwrap()).1
}

#[test]
fn a_profile_has_every_finished_call_of_a_thread_that_is_held() {
    let stage = stage();
    let (dispatch, clock) = (stage.dispatch(), stage.clock.clone());
    let release = hold(move |from_here| {
        let _scope = tracing::dispatcher::set_default(&dispatch);
        (0..3).for_each(|_| info_span!("job").in_scope(|| clock.advance(Duration::from_millis(2))));
        info_span!("held").in_scope(|| (clock.advance(Duration::from_millis(1)), from_here()));
    });
    let profile = stage.take();
    assert_eq!(outline(&profile), "job: wall 6, calls 3\nheld: wall 1, open\n");
    assert_eq!(profile.unread_threads, 0);
    release();
    let rest = stage.take();
    assert_eq!(rest.rows[0].durations.max_ns(), Some(MS), "{rest}");
}

#[test]
fn threads_record_start_and_end_while_the_collector_is_held() {
    let mut stage = stage();
    stage.play("main enter p; a run w#0 1");
    let handle = stage.handle();
    let release = hold(move |from_here| (from_here(), handle.take()).1);

    // More bursts than a log holds, and more threads than keep their buffers.
    for thread in ["a", "b"] {
        stage.on(thread, |clock| {
            for _ in 0..2_000 {
                info_span!("step").in_scope(|| clock.advance(Duration::from_millis(1)));
                clock.advance(Duration::from_millis(1));
            }
        });
    }
    (1..=100).for_each(|job| _ = stage.play(&format!("t{job} run w#{job} 1; t{job} ends")));
    stage.play("main exit p");

    assert_eq!(outline(&release()), "p: wall 1, self 0, open\np/w: wall 1, inferred\n");
    assert_eq!(
        outline(&stage.take()),
        "p: wall 8100, self 4000, calls 0\n\
         p/w: wall 100, calls 100, inferred\n\
         p/step: wall 4000, calls 4000, inferred\n"
    );
}

#[test]
fn a_preemption_in_a_cpu_clock_belongs_to_the_span_that_was_running() {
    let mut stage = stage();
    stage.play("main computes; main enter parent; main enter child; +1; main waits");
    stage.on("main", |clock| {
        MISHAP.set(Some(Box::new(move || clock.advance(Duration::from_millis(3)))))
    });
    let profile = stage.play("main exit child; main exit parent").take();
    assert_eq!(outline(&profile), "parent: wall 4, self 0\nparent/child: wall 4\n");
    assert_eq!(profile.rows[0].cpu_ns, Some(MS));
}
