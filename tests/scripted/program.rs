//! Makes up programs for the stage, and logs each one in the model as it goes.
//!
//! proptest draws a list of actions, and any list makes a valid program, because an action that
//! does not fit is dropped. So proptest can shrink a failure by deleting and simplifying actions.

use std::fmt;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestCaseResult, TestRunner};

use crate::model::{HOME, Model, Parent};
use tracing_timetree::Profile;

use crate::stage::{MS, Stage, play_with};

pub const THREADS: [&str; 4] = ["main", "a", "b", "c"];
const NAMES: [&str; 4] = ["w", "x", "y", "z"];

#[derive(Clone, Copy)]
pub struct Shape {
    pub threads: usize,
    pub style: Style,
    /// Whether parents are inferred, from the home thread and from `timing.parallel` spans.
    pub infers: bool,
    /// Whether the program has `snapshot` steps.
    pub snapshots: bool,
    /// Whether it may have entries whose place the model cannot work out.
    pub is_unlimited: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Other threads work for the home thread's spans, and finish before it moves on. A thread
    /// starts or stops computing only as it enters or exits a span. The manual leaves no figure
    /// but wall open for these.
    ForkJoin,
    /// The same, but the workers run jobs of several kinds at once, and never block. None may
    /// end up under another.
    Pool,
    /// No span names a parent or is made ahead of its entry, so every worker's parent is inferred.
    /// Threads do not wait for each other to finish, so inferred rows often have to move.
    Unlinked,
    /// The same, but the home thread runs none of the others' call sites.
    Lone,
    /// Each span is entered once, and each thread exits its spans in order. Any entered span can
    /// be a parent, and children can outlast it.
    Nested,
    /// Any span may be entered, named as a parent or exited at any time, and some steps take only
    /// microseconds.
    Wild,
}

impl Style {
    fn is_unlinked(self) -> bool {
        matches!(self, Self::Unlinked | Self::Lone)
    }

    pub fn is_fork_join(self) -> bool {
        matches!(self, Self::ForkJoin | Self::Pool)
    }
}

#[derive(Clone)]
pub struct Program {
    pub shape: Shape,
    pub steps: Vec<String>,
    pub model: Model,
    /// The time in steps so short that the layer may not read the CPU clock after them.
    pub unchecked_time: u64,
}

/// Checks a property of `cases` programs, which are the same on every run. A failure panics with
/// the shortest script that proptest can find.
pub fn for_programs(shape: Shape, cases: u64, property: impl Fn(&Program) -> TestCaseResult) {
    let config = Config { cases: cases.try_into().unwrap(), ..config(0) };
    if let Err(failure) =
        TestRunner::new(config).run(&programs(shape), |program| property(&program))
    {
        panic!("{failure}");
    }
}

pub fn config(seed: u64) -> Config {
    Config {
        // The default generator takes most of the tests' time in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 10_000,
        max_global_rejects: u32::MAX,
        ..Config::default()
    }
}

fn programs(shape: Shape) -> impl Strategy<Value = Program> {
    prop::collection::vec((0..shape.threads, actions()), 0..150).prop_map(move |actions| {
        let model = Model::new(shape.threads, shape.infers);
        let mut program = Program { shape, steps: Vec::new(), model, unchecked_time: 0 };
        actions.into_iter().for_each(|(thread, action)| program.add(thread, action));
        program
    })
}

/// What a thread tries to do. A `pick` chooses among the spans that fit, counting from the newest.
#[derive(Clone, Copy, Debug)]
enum Action {
    Nothing,
    Pass { millis: u64, is_brief: bool },
    Exit { pick: usize, computes: bool },
    EnterNew { span: NewSpan, computes: bool },
    EnterOld { pick: usize, computes: bool },
    Create(NewSpan),
    Switch { computes: bool },
    Snapshot,
}

#[derive(Clone, Copy, Debug)]
struct NewSpan {
    name: usize,
    /// A pick among the possible parents, or `Some(None)` for `parent: None`.
    parent: Option<Option<usize>>,
    parallel: bool,
}

/// proptest shrinks a choice towards the earlier options, so the plainest come first.
fn actions() -> impl Strategy<Value = Action> {
    let (pick, computes) = (|| 0..12_usize, || prop::bool::weighted(0.4));
    let parent = prop::option::weighted(0.35, prop::option::weighted(0.7, pick()));
    let span = (0..NAMES.len(), parent, prop::bool::weighted(0.1))
        .prop_map(|(name, parent, parallel)| NewSpan { name, parent, parallel });
    let pass = (2..10_u64, prop::bool::weighted(0.2));
    let exit = (prop_oneof![4 => Just(0), 1 => pick()], computes());
    prop_oneof![
        1 => Just(Action::Nothing),
        8 => pass.prop_map(|(millis, is_brief)| Action::Pass { millis, is_brief }),
        9 => exit.prop_map(|(pick, computes)| Action::Exit { pick, computes }),
        6 => (span.clone(), computes()).prop_map(|(span, computes)| Action::EnterNew { span, computes }),
        2 => (pick(), computes()).prop_map(|(pick, computes)| Action::EnterOld { pick, computes }),
        2 => span.prop_map(Action::Create),
        2 => computes().prop_map(|computes| Action::Switch { computes }),
        3 => Just(Action::Snapshot),
    ]
}

impl Program {
    pub fn from_seed(shape: Shape, seed: u64) -> Self {
        programs(shape).new_tree(&mut TestRunner::new(config(seed))).unwrap().current()
    }

    /// A stage with the settings that the program needs, on which nothing has been played yet.
    pub fn stage(&self) -> Stage {
        Stage::new(|builder| builder.with_inference(self.shape.infers))
    }

    pub fn play(&self) -> Profile {
        play_with(|builder| builder.with_inference(self.shape.infers), &self.script())
    }

    pub fn script(&self) -> String {
        self.steps.join("; ")
    }

    fn add(&mut self, thread: usize, action: Action) {
        let style = self.shape.style;
        let needs_home = style.is_unlinked() && self.model.stack(HOME).is_empty();
        match action {
            // Without a span on the home thread there is nothing to infer, so it takes half the turns.
            Action::EnterNew { .. } if needs_home && thread % 2 == 1 => self.add(HOME, action),
            Action::Pass { millis, is_brief } => self.pass(millis, is_brief),
            Action::Exit { pick, computes } => self.exit(thread, pick, computes),
            Action::EnterNew { span, computes } if self.may_enter(thread) => {
                let span = self.create(thread, span);
                self.enter(thread, span, computes);
            }
            Action::EnterOld { pick, computes } if self.may_enter(thread) => {
                if let Some(span) = self.pick(pick, |span| self.may_enter_old(thread, span)) {
                    self.enter(thread, span, computes);
                }
            }
            Action::Create(span) if matches!(style, Style::Nested | Style::Wild) => {
                _ = self.create(thread, span)
            }
            Action::Switch { computes } if !style.is_fork_join() => self.switch(thread, computes),
            Action::Snapshot if self.shape.snapshots => {
                self.steps.push("snapshot".to_owned());
            }
            _ => {}
        }
    }

    fn pass(&mut self, millis: u64, is_brief: bool) {
        let is_brief = is_brief && self.shape.style == Style::Wild;
        let time = match (is_brief, self.shape.threads) {
            (false, _) => millis * MS,
            (true, 1) => millis * 1_000,
            // The layer takes a thread that was away for under 10 µs to have kept working.
            (true, _) => 20_000,
        };
        self.unchecked_time += if is_brief { time } else { 0 };
        self.model.advance(time);
        self.steps.push(format!("+{}", time as f64 / MS as f64));
    }

    fn switch(&mut self, thread: usize, computes: bool) {
        let computes = computes || (self.shape.style == Style::Pool && thread != HOME);
        if self.model.set_computing(thread, computes) != computes {
            let state = if computes { "computes" } else { "waits" };
            self.steps.push(format!("{} {state}", THREADS[thread]));
        }
    }

    fn create(&mut self, thread: usize, new: NewSpan) -> usize {
        let style = self.shape.style;
        let may_be_parent = |span| match style {
            Style::ForkJoin => {
                self.model.stack(thread).is_empty() && self.model.stack(HOME).contains(&span)
            }
            Style::Unlinked | Style::Lone | Style::Pool => false,
            Style::Nested => self.model.is_entered(span),
            Style::Wild => true,
        };
        let (parent, option) =
            match new.parent.map(|pick| pick.map(|pick| self.pick(pick, may_be_parent))) {
                Some(Some(Some(span))) => {
                    (Parent::Explicit(span), format!(" parent={}", self.name(span)))
                }
                Some(None) => (Parent::Root, " parent=None".to_owned()),
                Some(Some(None)) | None => (Parent::Contextual, String::new()),
            };
        let is_fork_join = style.is_fork_join();
        let parallel = new.parallel && self.shape.infers && (!is_fork_join || thread == HOME);
        let name = match style {
            _ if is_fork_join => self.fork_join_name(thread, parent, new),
            Style::Lone if thread != HOME => ["read", "parse", "check", "store"][new.name],
            _ => NAMES[new.name],
        };
        let span = self.model.create(thread, name, parent, parallel);
        let parallel = if parallel { " parallel" } else { "" };
        self.steps.push(format!("{} new {}{option}{parallel}", THREADS[thread], self.name(span)));
        span
    }

    /// The layer leaves a thread's wait out of self time when any span of its row has a worker,
    /// even another thread's span. These names keep workers' spans out of the home thread's rows,
    /// so that the question does not come up.
    fn fork_join_name(&self, thread: usize, parent: Parent, new: NewSpan) -> &'static str {
        let is_outermost = self.model.stack(thread).is_empty();
        let is_inferred = is_outermost && !matches!(parent, Parent::Explicit(_));
        match thread {
            HOME if is_outermost => ["load", "solve"][new.name % 2],
            HOME => NAMES[new.name],
            _ if is_inferred && self.shape.style == Style::Pool => {
                ["hash", "sort", "pack"][new.name % 3]
            }
            _ if is_inferred => NAMES[new.name],
            _ => ["job", "task"][new.name % 2],
        }
    }

    fn enter(&mut self, thread: usize, span: usize, computes: bool) {
        let mut model = self.model.clone();
        model.enter(thread, span);
        let is_pool = self.shape.style == Style::Pool;
        let has_workers = self.shape.threads > 1 || self.shape.style != Style::Unlinked;
        let is_unknown = (model.latest_is_recursion() && has_workers)
            || (model.latest_may_work_for_a_worker() && !is_pool);
        if is_unknown && !self.shape.is_unlimited {
            return;
        }
        self.model = model;
        self.steps.push(format!("{} enter {}", THREADS[thread], self.name(span)));
        self.switch(thread, computes);
    }

    fn exit(&mut self, thread: usize, pick: usize, computes: bool) {
        let (style, stack) = (self.shape.style, self.model.stack(thread));
        if stack.is_empty() || (style.is_fork_join() && thread == HOME && self.workers_run()) {
            return;
        }
        let level = stack.len() - 1 - if style == Style::Wild { pick % stack.len() } else { 0 };
        self.model.exit(thread, level);
        self.steps.push(format!("{} exit {}", THREADS[thread], self.name(stack[level])));
        self.switch(thread, computes);
    }

    fn workers_run(&self) -> bool {
        (1..self.shape.threads).any(|other| !self.model.stack(other).is_empty())
    }

    fn may_enter(&self, thread: usize) -> bool {
        let home_is_in_a_span = !self.model.stack(HOME).is_empty();
        if self.shape.style == Style::Pool && thread == HOME {
            return !self.workers_run();
        }
        !self.shape.style.is_fork_join() || thread == HOME || home_is_in_a_span
    }

    fn may_enter_old(&self, thread: usize, span: usize) -> bool {
        let stack = self.model.stack(thread);
        match self.shape.style {
            Style::ForkJoin => stack.is_empty() && self.model.stack(HOME).contains(&span),
            Style::Unlinked | Style::Lone | Style::Pool => false,
            Style::Nested => !self.model.spans[span].was_entered,
            Style::Wild => !stack.contains(&span),
        }
    }

    fn pick(&self, pick: usize, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let spans: Vec<_> = (0..self.model.spans.len()).rev().filter(|&span| fits(span)).collect();
        spans.get(pick.checked_rem(spans.len())?).copied()
    }

    fn name(&self, span: usize) -> String {
        format!("{}#{span}", self.model.spans[span].name)
    }
}

/// proptest prints this for a failure. It can be pasted into a test that calls `Stage::play`.
impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "with_inference({}) and the script\n{}", self.shape.infers, self.script())
    }
}
