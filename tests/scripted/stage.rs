//! Plays a script. Steps are separated by `;` or line ends.
//!
//! | Step | Meaning |
//! |---|---|
//! | `+30`, `-30`, `+0.002` | Moves the clock, in milliseconds |
//! | `T new S [options]` | Thread `T` creates span `S`. `w#1` and `w#2` share the call site `w` |
//! | `T enter S [options]` | Enters it, after creating it if it is new |
//! | `T run S 30 [options]` | Enters it, moves the clock, and exits |
//! | `T exit S`, `T close S` | |
//! | `T computes`, `T waits` | Whether `T` uses the processor from now on. At first it does not. A thread that waits blocks once, and again after each of its steps |
//! | `T queues` | `T` waits for a core from now on |
//! | `T ends` | |
//! | `snapshot` | Takes a snapshot, and drops it |
//!
//! The options are `parent=S`, `parent=None`, `parallel` and `category=C`. Threads start when
//! they are first named, and `main` is the one that built the layer.
//!
//! [`play`] goes through every [`Adapter`], and checks that they agree. A [`Stage`] uses the layer,
//! unless `ADAPTER=subscriber` is set.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{LazyLock, Mutex, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use expect_test::Expect;
use tracing::field::{FieldSet, Value};
use tracing::span::{Attributes, Id};
use tracing::{Dispatch, Level, Metadata};
use tracing_core::callsite::{Callsite, Identifier};
use tracing_core::{Interest, Kind};
use tracing_subscriber::prelude::*;
use tracing_timetree::{Builder, Guard, Handle, Profile, Row};

use crate::clock::ManualClock;

pub const MS: u64 = 1_000_000;

/// Plays `script`, and compares the tree with `expected`.
pub fn check(script: &str, expected: Expect) {
    expected.assert_eq(&outline(&play(script)));
}

pub fn play(script: &str) -> Profile {
    play_with(|builder| builder, script)
}

pub fn play_with(configure: impl Fn(Builder) -> Builder, script: &str) -> Profile {
    play_on(ManualClock::default, configure, script)
}

pub fn play_on(
    clock: fn() -> ManualClock,
    configure: impl Fn(Builder) -> Builder,
    script: &str,
) -> Profile {
    let through = |adapter| {
        let mut profile = Stage::through(adapter, clock(), &configure).play(script).take();
        let calls = profile.rows.iter_mut().flat_map(|row| &mut row.slowest);
        calls.for_each(|call| call.started_at = None);
        profile
    };
    let profile = through(Adapter::Layer);
    for adapter in [Adapter::Subscriber, Adapter::SubscriberWithoutShortCuts] {
        let mut other = through(adapter);
        other.started_at.clone_from(&profile.started_at);
        assert_eq!(other, profile, "{adapter:?} differs from the layer: {script}");
    }
    profile
}

/// The way by which span events reach the recorder.
#[derive(Clone, Copy, Debug)]
enum Adapter {
    Layer,
    Subscriber,
    SubscriberWithoutShortCuts,
}

/// One line for each row, in milliseconds, leaving out what can be guessed.
pub fn outline(profile: &Profile) -> String {
    let mut text = String::new();
    for (index, row) in profile.rows.iter().enumerate() {
        let ms = |nanos| nanos as f64 / MS as f64;
        write!(text, "{}: wall {}", path(profile, index).join("/"), ms(row.wall_ns)).unwrap();
        let figures = [
            ("user", ms(row.user_ns), ms(row.wall_ns)),
            ("self", ms(row.self_ns), ms(row.user_ns)),
            ("idle", ms(row.idle_ns), 0.0),
            ("calls", row.calls as f64, 1.0),
            ("enters", row.enters as f64, row.calls as f64),
        ];
        for (name, value, _) in figures.into_iter().filter(|(_, value, guess)| value != guess) {
            write!(text, ", {name} {value}").unwrap();
        }
        let marks =
            [(row.inferred, ", inferred"), (row.detached, ", detached"), (row.open, ", open")];
        text.extend(marks.into_iter().filter(|mark| mark.0).map(|mark| mark.1).chain(["\n"]));
    }
    text
}

pub fn path(profile: &Profile, index: usize) -> Vec<&str> {
    let lineage = std::iter::successors(Some(&profile.rows[index]), |row: &&Row| {
        Some(&profile.rows[row.parent?])
    });
    let mut path: Vec<_> = lineage.map(|row| row.name.as_str()).collect();
    path.reverse();
    path
}

pub struct Stage {
    pub clock: ManualClock,
    dispatch: Dispatch,
    guard: Guard,
    actors: HashMap<String, Actor>,
    spans: HashMap<String, Id>,
}

impl Stage {
    pub fn new(configure: impl FnOnce(Builder) -> Builder) -> Self {
        let is_subscriber = std::env::var("ADAPTER").is_ok_and(|name| name == "subscriber");
        let adapter = if is_subscriber { Adapter::Subscriber } else { Adapter::Layer };
        Self::through(adapter, ManualClock::default(), configure)
    }

    fn through(
        adapter: Adapter,
        clock: ManualClock,
        configure: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        let builder = tracing_timetree::builder()
            .with_env(false)
            .with_outputs(["none"])
            .with_clock(clock.clone());
        let builder = configure(builder);
        let main = Actor::start("main");
        let subscriber = |builder: Builder, directives| {
            let (subscriber, guard) = builder.with_directives(directives).subscriber();
            (Dispatch::new(subscriber), guard)
        };
        let (dispatch, guard) = main.run(move || match adapter {
            Adapter::Layer => {
                let (timing, guard) = builder.layer();
                (Dispatch::new(tracing_subscriber::registry().with(timing)), guard)
            }
            Adapter::Subscriber => subscriber(builder, "trace"),
            // A filter that names a span has to see every event.
            Adapter::SubscriberWithoutShortCuts => subscriber(builder, "trace,[any]=trace"),
        });
        Self {
            clock,
            dispatch,
            guard,
            actors: [("main".to_owned(), main)].into(),
            spans: HashMap::new(),
        }
    }

    pub fn dispatch(&self) -> Dispatch {
        self.dispatch.clone()
    }

    pub fn handle(&self) -> Handle {
        self.guard.handle()
    }

    pub fn snapshot(&self) -> Profile {
        self.guard.handle().snapshot()
    }

    pub fn take(&self) -> Profile {
        self.guard.handle().take()
    }

    /// Drops the guard, which writes the outputs while the threads are still where they were.
    pub fn finish(self) {
        drop(self.guard);
    }

    pub fn play(&mut self, script: &str) -> &mut Self {
        for step in script.split([';', '\n']) {
            self.step(&step.split_whitespace().collect::<Vec<_>>());
        }
        self
    }

    /// Runs `work` on a thread, with the layer as its default subscriber.
    pub fn on<R: Send + 'static>(
        &mut self,
        thread: &str,
        work: impl FnOnce(ManualClock) -> R + Send + 'static,
    ) -> R {
        let (dispatch, clock) = (self.dispatch.clone(), self.clock.clone());
        let actor = self.actors.entry(thread.to_owned()).or_insert_with(|| Actor::start(thread));
        actor.run(move || tracing::dispatcher::with_default(&dispatch, || work(clock)))
    }

    fn step(&mut self, words: &[&str]) {
        let millis = |text: &str| {
            Duration::from_nanos((text.parse::<f64>().unwrap().abs() * 1e6).round() as u64)
        };
        match *words {
            [] => {}
            ["snapshot"] => _ = self.snapshot(),
            [time] if time.starts_with('-') => self.clock.step_back(millis(time)),
            [time] => self.clock.advance(millis(time)),
            [thread, state @ ("computes" | "waits" | "queues")] => {
                let (computing, is_queued) = (state == "computes", state == "queues");
                self.on(thread, move |clock| {
                    clock.set_queued(thread::current().id(), is_queued);
                    clock.set_computing(thread::current().id(), computing);
                    clock.wake(thread::current().id());
                });
            }
            [thread, "ends"] => {
                self.step(&[thread, "waits"]);
                self.actors.remove(thread).unwrap().end();
            }
            [thread, "new", span, ref options @ ..] => self.create(thread, span, options),
            [thread, "enter", span, ref options @ ..] => {
                if !self.spans.contains_key(span) {
                    self.create(thread, span, options);
                }
                self.call(thread, span, |dispatch, id| dispatch.enter(&id));
            }
            [thread, "run", span, time, ref options @ ..] => {
                self.step(&[&[thread, "enter", span], options].concat());
                self.step(&[time]);
                self.step(&[thread, "exit", span]);
            }
            [thread, "exit", span] => self.call(thread, span, |dispatch, id| dispatch.exit(&id)),
            [thread, "close", span] => {
                self.call(thread, span, |dispatch, id| _ = dispatch.try_close(id));
                self.spans.remove(span);
            }
            _ => panic!("not a step: {words:?}"),
        }
    }

    fn call(&mut self, thread: &str, span: &str, call: fn(&Dispatch, Id)) {
        let (dispatch, id) = (self.dispatch.clone(), self.spans[span].clone());
        self.on(thread, move |_| call(&dispatch, id));
    }

    fn create(&mut self, thread: &str, span: &str, options: &[&str]) {
        let option = |name| options.iter().find_map(|option| option.strip_prefix(name));
        let parent =
            option("parent=").map(|parent| (parent != "None").then(|| self.spans[parent].clone()));
        let (parallel, category) =
            (options.contains(&"parallel"), option("category=").map(str::to_owned));
        let (dispatch, metadata) =
            (self.dispatch.clone(), metadata(span.split('#').next().unwrap()));
        let id = self.on(thread, move |_| {
            let fields: Vec<_> = metadata.fields().iter().collect();
            let category = category.as_ref().map(|category| category as &dyn Value);
            let values = [(&fields[0], Some(&parallel as &dyn Value)), (&fields[1], category)];
            let values = metadata.fields().value_set(&values);
            dispatch.new_span(&match parent {
                None => Attributes::new(metadata, &values),
                Some(None) => Attributes::new_root(metadata, &values),
                Some(Some(parent)) => Attributes::child_of(parent, metadata, &values),
            })
        });
        self.spans.insert(span.to_owned(), id);
    }
}

/// A thread that does as it is told.
struct Actor {
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    thread: JoinHandle<()>,
}

impl Actor {
    fn start(name: &str) -> Self {
        let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .spawn(|| queue.into_iter().for_each(|job| job()));
        Self { jobs, thread: thread.unwrap() }
    }

    fn run<R: Send + 'static>(&self, work: impl FnOnce() -> R + Send + 'static) -> R {
        let (result, done) = mpsc::channel();
        self.jobs.send(Box::new(move || result.send(work()).unwrap())).unwrap();
        done.recv().expect("the step panicked")
    }

    /// Returns once the thread's destructors have run.
    fn end(self) {
        drop(self.jobs);
        self.thread.join().unwrap();
    }
}

/// The call site with this name, which is on the line numbered by the name's length.
fn metadata(name: &str) -> &'static Metadata<'static> {
    struct Site(OnceLock<Metadata<'static>>);

    impl Callsite for Site {
        fn set_interest(&self, _: Interest) {}

        fn metadata(&self) -> &Metadata<'_> {
            self.0.get().unwrap()
        }
    }

    static SITES: LazyLock<Mutex<HashMap<String, &Metadata<'_>>>> = LazyLock::new(Mutex::default);
    SITES.lock().unwrap().entry(name.to_owned()).or_insert_with(|| {
        let site: &'static Site = Box::leak(Box::new(Site(OnceLock::new())));
        let fields = FieldSet::new(&["timing.parallel", "timing.category"], Identifier(site));
        let line = Some(name.len() as u32);
        // `a@1` and `a@22` are two call sites that are both called `a`.
        let name = name.split('@').next().unwrap().to_owned().leak();
        site.0.get_or_init(|| {
            Metadata::new(
                name,
                "app",
                Level::INFO,
                Some("src/app.rs"),
                line,
                None,
                fields,
                Kind::SPAN,
            )
        })
    })
}
