//! Settings in code, and the ways to start.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tracing_core::{LevelFilter, Subscriber};
use tracing_subscriber::layer::Layer;
use tracing_subscriber::registry::LookupSpan;

use super::choices::Choices;
use super::{directives, env};
use crate::adapter::{SpanFilter, SwitchedLayer, TimingSubscriber};
use crate::base::clock::nanos;
use crate::base::identity::Identity;
use crate::base::warn::warn;
use crate::measure::Uncounted;
use crate::record::{Recorder, Settings};
use crate::report::{Options, View};
use crate::session::{Destination, Outputs, Plan, Runner, Session, Wanted};
use crate::tree::SpanFlag;
use crate::{Clock, Guard, TimingLayer};

/// Sets in code what the `TIMETREE*` variables set, and the limits.
///
/// A variable that is set wins over the code, so that whoever runs the program has the last
/// word, unless [`with_env`](Self::with_env) says otherwise.
///
/// ```
/// use tracing_timetree::report::View;
///
/// let _guard = tracing_timetree::builder()
///     .with_directives("info,my_crate::parse=trace")
///     .with_views([View::Pipeline, View::List])
///     .with_splits(["request.method"])
///     .init();
/// # tracing::info_span!("request", method = "GET").in_scope(|| ());
/// ```
#[derive(Clone)]
#[must_use = "a builder does nothing until `init`, `subscriber`, `layer` or `filtered_layer` is called"]
pub struct Builder {
    directives: Option<String>,
    choices: Choices,
    reads_env: bool,
}

impl Default for Builder {
    fn default() -> Self {
        let choices = Choices { outputs: vec!["stderr".into()], ..Choices::default() };
        Self { directives: None, choices, reads_env: true }
    }
}

impl Builder {
    /// Which spans to time, as `EnvFilter` directives. The variable is `TIMETREE`.
    pub fn with_directives(mut self, directives: impl Into<String>) -> Self {
        self.directives = Some(directives.into());
        self
    }

    /// Which of those spans to time on the device, besides those with `timing.gpu = true`, as
    /// directives or span names. The variable is `TIMETREE_GPU`.
    pub fn with_gpu_directives(mut self, directives: impl Into<String>) -> Self {
        self.choices.gpu_directives = Some(directives.into());
        self
    }

    /// Which spans to treat as if they had `timing.parallel = true`, as span names or directives.
    /// This is for spans that you cannot edit. The variable is `TIMETREE_PARALLEL`.
    pub fn with_parallel_directives(mut self, directives: impl Into<String>) -> Self {
        self.choices.parallel_directives = Some(directives.into());
        self
    }

    /// Which spans to keep the [slowest calls](crate::Row::slowest) of, as span names or
    /// directives. The variable is `TIMETREE_SLOWEST`.
    ///
    /// All the fields of these spans are formatted. Those of the kept calls reach the report and
    /// the profile, so do not name a span whose fields are private.
    pub fn with_slowest_directives(mut self, directives: impl Into<String>) -> Self {
        self.choices.slowest_directives = Some(directives.into());
        self
    }

    /// Prints the tree of each such call on stderr as it ends, if it took at least this long. If no
    /// spans are named, that applies to those at the top level. The variable is `TIMETREE_SLOWEST`,
    /// as in `request,over=50ms`.
    pub fn with_slow_calls_over(mut self, duration: Duration) -> Self {
        self.choices.settings.prints_calls_over = Some(nanos(duration));
        self
    }

    /// The views in the report, in place of those that suit the profile. The variable is
    /// `TIMETREE_REPORT`.
    pub fn with_views(mut self, views: impl IntoIterator<Item = View>) -> Self {
        self.choices.layout.views = Some(views.into_iter().collect());
        self
    }

    /// How the views are written.
    pub fn with_options(mut self, options: Options) -> Self {
        self.choices.layout.options = options;
        self
    }

    /// Where the report goes: `stderr`, `stdout`, `none`, or a file, whose extension picks the
    /// [format](crate::Format). One that ends in `.trace` gets a timeline, for Perfetto, Chrome or
    /// speedscope. A file's name may hold `{pid}`, `{host}` and `{rank}`. The variable is
    /// `TIMETREE_OUTPUT`.
    pub fn with_outputs(mut self, outputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.choices.outputs =
            outputs.into_iter().map(|output| output.as_ref().to_owned()).collect();
        self
    }

    /// Also reports this often while the program runs, from a thread of its own. The variable is
    /// `TIMETREE_INTERVAL`.
    pub fn with_interval(mut self, interval: Duration) -> Self {
        self.choices.interval = Some(interval);
        self
    }

    /// Whether each report on a stream covers only the time since the one before, and not the
    /// whole run. The variable is `TIMETREE_INTERVAL`, as in `10s,window`.
    pub fn with_windows(mut self, windows: bool) -> Self {
        self.choices.windows = windows;
        self
    }

    /// Whether `SIGUSR1` reports and lists the open spans, and `SIGINT` and `SIGTERM` report
    /// before they end the process. A signal that the program handles stays its own. This needs
    /// Unix and the `signals` feature. The variable is `TIMETREE_SIGNALS`.
    pub fn with_signals(mut self, signals: bool) -> Self {
        self.choices.signals = signals;
        self
    }

    /// Whether to sample each thread's call stack, and charge it to the thread's row. This needs the
    /// `sample` feature, and Linux on x86-64 or aarch64. The variable is `TIMETREE_SAMPLE`.
    pub fn with_sampling(mut self, samples: bool) -> Self {
        self.choices.settings.samples = samples;
        self
    }

    /// Whether the layer starts a thread on Linux, which finds the critical path and names the
    /// threads that make no spans. By default it starts when the program is seen to have a second
    /// thread, and with `true` it starts at once. A sampled program always has it. The variable is
    /// `TIMETREE_WATCH`.
    pub fn with_watcher(mut self, watches: bool) -> Self {
        self.choices.settings.watches = Some(watches);
        self
    }

    /// The fields whose values split a row, each `field` or `span.field`. The variable is
    /// `TIMETREE_SPLIT`.
    pub fn with_splits(mut self, fields: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.choices.settings.splits = fields.into_iter().map(Into::into).collect();
        self
    }

    /// Whether a span with no parent goes under the span on another thread that it seems to work
    /// for. It does by default. `timing.parallel` spans adopt either way.
    pub fn with_inference(mut self, infers: bool) -> Self {
        self.choices.settings.skip_guesses = !infers;
        self
    }

    /// The most rows, past which time goes to `(other)`. The default is 100,000.
    pub fn with_max_rows(mut self, rows: usize) -> Self {
        self.choices.settings.limits.rows = rows;
        self
    }

    /// The most levels, below which time goes to `(other)`. The default is 256.
    pub fn with_max_depth(mut self, depth: usize) -> Self {
        self.choices.settings.limits.depth = depth;
        self
    }

    /// The most values of one split field or run-time name at one call site, past which the
    /// value is `(other)`. It also limits the names of `timing.count` fields. The default is 256.
    pub fn with_max_values(mut self, values: usize) -> Self {
        self.choices.settings.limits.values = values;
        self
    }

    /// The most bytes of one such value, past which it is cut. The default is 200.
    pub fn with_max_label_bytes(mut self, bytes: usize) -> Self {
        self.choices.settings.limits.label_bytes = bytes;
        self
    }

    /// How many slowest calls each row keeps. The default is 5. The variable is
    /// `TIMETREE_SLOWEST`, as in `request,20`.
    pub fn with_max_slowest(mut self, calls: usize) -> Self {
        self.choices.settings.limits.slowest = calls;
        self
    }

    /// The most memory for a timeline, past which its shortest slices are dropped. The default is
    /// 64 MiB. The variable is `TIMETREE_TIMELINE`, as in `256MiB`.
    pub fn with_max_timeline_bytes(mut self, bytes: usize) -> Self {
        self.choices.settings.limits.timeline_bytes = bytes;
        self
    }

    /// Takes time from `clock`, and not from the system.
    pub fn with_clock(mut self, clock: impl Clock) -> Self {
        self.choices.settings.clock = Some(Arc::new(clock));
        self
    }

    /// Whether to read the `TIMETREE*` variables, which is the default.
    pub fn with_env(mut self, reads_env: bool) -> Self {
        self.reads_env = reads_env;
        self
    }

    /// Installs the global subscriber, as [`init()`](crate::init()) does.
    pub fn init(self) -> Guard {
        let (subscriber, Some(session)) = self.unguarded_subscriber() else { return Guard::OFF };
        if tracing::subscriber::set_global_default(subscriber).is_err() {
            session.cancel();
            warn(
                "init() did nothing, since a global subscriber is already set: add from_env() or layer() to that one",
            );
            return Guard::OFF;
        }
        Guard::start(session)
    }

    /// The subscriber that [`init`](Self::init) would install, for a test or one part of a program.
    /// It costs much less than a layer on a registry, but takes no other layers that need one.
    ///
    /// ```
    /// let (subscriber, guard) = tracing_timetree::builder().subscriber();
    /// tracing::subscriber::with_default(subscriber, || tracing::info_span!("work").in_scope(|| ()));
    /// assert_eq!(guard.handle().take().rows[0].name, "work");
    /// ```
    pub fn subscriber(self) -> (impl Subscriber + Send + Sync, Guard) {
        let (subscriber, session) = self.unguarded_subscriber();
        (subscriber, session.map_or(Guard::OFF, Guard::start))
    }

    /// The subscriber and its session. There is no session if the directives switch timing off.
    fn unguarded_subscriber(mut self) -> (TimingSubscriber, Option<Arc<Session>>) {
        let directives = self.directives().unwrap_or_else(|| directives::DEFAULT.to_owned());
        let filter = self.filter(&directives);
        self.choices.settings.numbers_spans = true;
        let session = filter.as_ref().map(|filter| self.start(Some(wanted(directives, filter))));
        (TimingSubscriber::new(session.clone().zip(filter)), session)
    }

    /// A layer with its own filter, as from [`from_env()`](crate::from_env()). It is off unless
    /// `TIMETREE` or [`with_directives`](Self::with_directives) gives it directives.
    pub fn filtered_layer<S>(self) -> (impl Layer<S> + Send + Sync + use<S>, Guard)
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let off = || (SwitchedLayer::new(None), Guard::OFF);
        let Some(directives) = self.directives() else {
            self.warn_of_unused_vars();
            return off();
        };
        let Some(filter) = self.filter(&directives) else { return off() };
        let session = self.start(Some(wanted(directives, &filter)));
        let timing = TimingLayer::new(Arc::clone(&session));
        (SwitchedLayer::new(Some((timing, filter))), Guard::start(session))
    }

    /// A layer with no filter, as from [`layer()`](crate::layer()). Directives do not apply.
    pub fn layer(self) -> (TimingLayer, Guard) {
        let session = self.start(None);
        (TimingLayer::new(Arc::clone(&session)), Guard::start(session))
    }

    /// Warns if other variables are set while `TIMETREE` is not: whoever set them expects a report.
    fn warn_of_unused_vars(&self) {
        if !self.reads_env {
            return;
        }
        let names = env::names_with_prefix();
        if !names.is_empty() {
            warn(format_args!(
                "timing is off in spite of {}, since TIMETREE is not set: try TIMETREE=info",
                names.join(" and ")
            ));
        }
    }

    /// The folder of the `timetree` command, if that has started the program.
    fn runners_folder(&self) -> Option<PathBuf> {
        self.reads_env.then(env::runners_folder)?
    }

    /// The filter for `directives`, unless they switch timing off.
    fn filter(&self, directives: &str) -> Option<SpanFilter> {
        let filter = directives::parse(directives);
        if filter.is_none()
            && let Some(runner) = self.runners_folder().as_deref().and_then(Runner::join)
        {
            runner.explain(&format!("timing is switched off by `{directives}`: try TIMETREE=info"));
        }
        filter
    }

    /// Which spans to time, according to `TIMETREE`, or else to the code, or else to the command.
    fn directives(&self) -> Option<String> {
        let variable = if self.reads_env { env::var(env::MAIN) } else { None };
        let Some(variable) = variable else {
            let of_command = || self.runners_folder().map(|_| directives::DEFAULT.to_owned());
            return self.directives.clone().or_else(of_command);
        };
        Some(match env::switch(&variable) {
            Ok(true) => directives::DEFAULT.to_owned(),
            Ok(false) => "off".to_owned(),
            Err(_) => variable.trim().to_owned(),
        })
    }

    fn start(self, wanted: Option<Wanted>) -> Arc<Session> {
        let _uncounted = Uncounted::begin();
        let runner = self.runners_folder().as_deref().and_then(Runner::join);
        let mut choices = self.choices;
        if let Some(runner) = &runner {
            choices.serve(runner);
        }
        if self.reads_env {
            env::apply_all(&mut choices);
        }
        if runner.is_some() {
            choices.leave_stderr_to_runner();
        }
        let mut settings = Settings { watches_heap: true, ..choices.settings };

        let prints_calls = settings.prints_calls_over.is_some();
        let follows_calls = settings.limits.slowest > 0 || prints_calls;
        let slowest = choices.slowest_directives.filter(|_| follows_calls);
        let flags = [
            (SpanFlag::Gpu, choices.gpu_directives),
            (SpanFlag::Parallel, choices.parallel_directives),
            (SpanFlag::Followed, slowest),
        ];
        for (flag, directives) in flags {
            settings.flags.extend(directives.map(|it| (flag, directives::picker(&it))));
        }

        if choices.interval == Some(Duration::ZERO) {
            warn("there will be no live reports, since the interval is zero");
            choices.interval = None;
        }

        let identity = Identity::now();
        let mut destinations = destinations(&choices.outputs, &identity);
        destinations.extend(runner.iter().flat_map(Runner::destinations));
        settings.has_timeline = destinations.iter().any(Destination::is_timeline);
        match choices.timeline_bytes {
            Some(_) if !settings.has_timeline => warn(
                "TIMETREE_TIMELINE only sizes a timeline: ask for one with TIMETREE_OUTPUT=run.trace",
            ),
            Some(Ok(bytes)) => settings.limits.timeline_bytes = bytes,
            Some(Err(problem)) => warn(format_args!("TIMETREE_TIMELINE: {problem}")),
            None => {}
        }

        let plan = Plan {
            outputs: Arc::new(Outputs::new(choices.layout, destinations)),
            interval: choices.interval,
            windows: choices.windows,
            signals: choices.signals,
            wanted,
            prints_calls,
            runner,
        };
        Session::new(Recorder::new(settings), identity, plan)
    }
}

fn wanted(directives: String, filter: &SpanFilter) -> Wanted {
    let level = filter.targets.iter().map(|(_, level)| level).max();
    Wanted { directives, level: level.unwrap_or(LevelFilter::OFF) }
}

/// The destination of each output, without repeats. One that cannot be understood becomes stderr.
fn destinations(outputs: &[PathBuf], identity: &Identity) -> Vec<Destination> {
    let mut destinations = Vec::new();
    for output in outputs.iter().filter(|output| !output.as_os_str().eq_ignore_ascii_case("none")) {
        let destination = Destination::parse(&identity.fill_in(output)).unwrap_or_else(|problem| {
            warn(format_args!("{problem}; the report will be on stderr"));
            Destination::STDERR
        });
        if !destinations.contains(&destination) {
            destinations.push(destination);
        }
    }
    destinations
}

impl fmt::Debug for Builder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Builder")
            .field("directives", &self.directives)
            .field("layout", &self.choices.layout)
            .field("interval", &self.choices.interval)
            .field("outputs", &self.choices.outputs)
            .field("splits", &self.choices.settings.splits)
            .finish_non_exhaustive()
    }
}
