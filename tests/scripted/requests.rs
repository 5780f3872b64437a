//! The critical paths of requests, whose futures are polled by hand at exact moments.

use std::time::Duration;

use expect_test::expect;
use tracing::{Span, info_span};
use tracing_timetree::report::{Options, View};
use tracing_timetree::{Builder, Format, Merger, Profile, Report};

use crate::clock::ManualClock;
use crate::stage::{MS, Stage};
use crate::views::{CRITICAL, FINDINGS, show, written};

/// An instrumented future, which has been polled once.
struct Pending(Span);

impl Pending {
    fn new(span: Span, first_poll: impl FnOnce()) -> Self {
        span.in_scope(first_poll);
        Self(span)
    }

    fn poll<R>(&self, work: impl FnOnce() -> R) -> R {
        self.0.in_scope(work)
    }

    /// Polls it for the last time, and drops it.
    fn finish(self, last_poll: impl FnOnce()) {
        self.poll(last_poll);
        self.poll(|| ());
    }
}

macro_rules! pending {
    ($name:literal) => {
        Pending::new(info_span!($name), || ())
    };
}

fn pass(clock: &ManualClock, millis: u64) {
    clock.advance(Duration::from_millis(millis));
}

/// Makes so many requests, one after another. Each is given its number, and must finish itself.
fn serve_with(
    configure: fn(Builder) -> Builder,
    requests: u64,
    handle: impl Fn(&ManualClock, Pending, u64) + Send + 'static,
) -> Profile {
    let mut stage = Stage::new(configure);
    stage.on("tokio-rt-worker", move |clock| {
        for number in 0..requests {
            handle(&clock, pending!("request"), number);
            pass(&clock, 100);
        }
    });
    let mut profile = stage.take();
    profile.rows.iter_mut().for_each(|row| (row.file, row.line) = (None, None));
    profile
}

fn serve(handle: impl Fn(&ManualClock, Pending, u64) + Send + 'static) -> Profile {
    serve_with(|builder| builder, 20, handle)
}

/// Each row's critical time and gain, in milliseconds for each of the 20 requests.
fn figures(profile: &Profile) -> String {
    let rows = profile.rows.iter().filter(|row| row.critical_ns.is_some());
    let critical: u64 = rows.clone().filter_map(|row| row.critical_ns).sum();
    assert_eq!(critical, profile.rows.iter().filter_map(|row| row.request_ns).sum::<u64>());
    let each = |time: Option<u64>| time.unwrap() as f64 / (20 * MS) as f64;
    let rows =
        rows.map(|row| format!("{} {}/{}", row.name, each(row.critical_ns), each(row.gain_ns)));
    rows.collect::<Vec<_>>().join(", ")
}

/// Awaits one `price` and twelve `reviews` at once.
fn fan_out(clock: &ManualClock, request: Pending, price_ms: u64, reviews_ms: u64) {
    let (price, reviews) =
        request.poll(|| (pending!("price"), [(); 12].map(|()| pending!("reviews"))));
    let finish_reviews = || reviews.into_iter().for_each(|it| it.finish(|| ()));
    pass(clock, price_ms.min(reviews_ms));
    if price_ms > reviews_ms {
        request.poll(finish_reviews);
        pass(clock, price_ms - reviews_ms);
        request.finish(|| price.finish(|| ()));
    } else {
        request.poll(|| price.finish(|| ()));
        pass(clock, reviews_ms - price_ms);
        request.finish(finish_reviews);
    }
}

#[test]
fn a_request_waits_for_its_longest_step_until_another_takes_over() {
    let with_reviews =
        |millis| figures(&serve(move |clock, request, _| fan_out(clock, request, 60, millis)));
    assert_eq!(with_reviews(28), "request 0/30, price 60/30, reviews 0/0");
    assert_eq!(with_reviews(50), "request 0/30, price 60/10, reviews 0/0");
}

#[test]
fn steps_in_turn_and_the_time_between_them_are_all_critical() {
    let profile = serve(|clock, request, _| {
        request.poll(|| info_span!("parse").in_scope(|| pass(clock, 4)));
        pass(clock, 6);
        let query = request.poll(|| pending!("query"));
        pass(clock, 30);
        request.finish(|| query.finish(|| info_span!("decode").in_scope(|| pass(clock, 2))));
    });
    assert_eq!(figures(&profile), "request 6/21, parse 4/2, query 30/16, decode 2/1");
}

#[test]
fn a_task_counts_only_if_it_wakes_the_request() {
    let with_task = |is_awaited: bool| {
        serve(move |clock, request, _| {
            let task = request.poll(|| info_span!("audit"));
            let task = Pending::new(task, || ());
            pass(clock, 28);
            task.finish(|| ());
            if is_awaited {
                request.poll(|| ());
            }
            pass(clock, 12);
            request.finish(|| ());
        })
    };
    assert_eq!(figures(&with_task(false)), "request 40/20, audit 0/0");
    assert_eq!(figures(&with_task(true)), "request 12/20, audit 28/14");
}

#[test]
fn a_task_is_not_awaited_just_because_the_request_is_polled_soon_after_it() {
    let bare = serve(|clock, request, _| {
        let task = Pending::new(request.poll(|| info_span!("audit")), || ());
        pass(clock, 85);
        task.finish(|| ());
        pass(clock, 15);
        request.finish(|| ());
    });
    assert_eq!(figures(&bare), "request 100/50, audit 0/0");

    let beside_a_step = serve(|clock, request, _| {
        let (query, task) = request.poll(|| (pending!("query"), info_span!("audit")));
        let task = Pending::new(task, || ());
        pass(clock, 97);
        task.finish(|| ());
        pass(clock, 3);
        request.finish(|| query.finish(|| ()));
    });
    assert_eq!(figures(&beside_a_step), "request 0/50, query 100/50, audit 0/0");
}

#[test]
fn a_long_task_is_awaited_though_a_busy_machine_holds_the_request_up() {
    let polled_after = |delay| {
        serve(move |clock, request, _| {
            let task = Pending::new(request.poll(|| info_span!("upload")), || ());
            pass(clock, 2_000);
            task.finish(|| ());
            pass(clock, delay);
            request.finish(|| ());
        })
    };
    assert_eq!(figures(&polled_after(200)), "request 200/1100, upload 2000/1000");
    assert_eq!(figures(&polled_after(202)), "request 2202/1101, upload 0/0");
}

/// As [`serve`], after a future has ended. Until one has, nothing is traced.
fn serve_traced(handle: impl Fn(&ManualClock, Pending) + Send + 'static) -> Profile {
    serve(move |clock, request, _| {
        pending!("other").finish(|| ());
        handle(clock, request);
    })
}

#[test]
fn a_step_that_only_waits_for_its_turn_in_a_join_has_no_gain() {
    let render = |clock: &ManualClock| info_span!("render").in_scope(|| pass(clock, 60));
    let profile = serve_traced(move |clock, request| {
        let fetch = request.poll(|| (pending!("fetch"), render(clock)).0);
        request.finish(|| fetch.finish(|| ()));
    });
    assert_eq!(figures(&profile), "request 0/30, fetch 0/0, render 60/30");

    let deeper = serve_traced(move |clock, request| {
        let (fetch, page) = request.poll(|| (pending!("fetch"), pending!("page")));
        pass(clock, 10);
        request.poll(|| page.finish(|| render(clock)));
        request.finish(|| fetch.finish(|| ()));
    });
    assert_eq!(figures(&deeper), "request 0/35, fetch 0/0, page 10/30, render 60/30");

    let items = serve_traced(move |clock, request| {
        let start = |()| {
            let item = pending!("item");
            (item.poll(|| pending!("get")), item)
        };
        let items = request.poll(|| [(); 3].map(start));
        pass(clock, 20);
        let finish =
            |(get, item): (Pending, Pending)| item.finish(|| (get.finish(|| ()), render(clock)).1);
        request.finish(|| items.into_iter().for_each(finish));
    });
    assert_eq!(figures(&items), "request 0/100, item 0/100, get 20/10, render 180/90");
}

#[test]
fn a_step_that_is_polled_after_each_turn_is_really_waiting() {
    let profile = serve_traced(|clock, request| {
        let fetch = request.poll(|| pending!("fetch"));
        let chunk = || info_span!("chunk").in_scope(|| pass(clock, 2));
        (1..50).for_each(|_| request.poll(|| (chunk(), fetch.poll(|| ())).0));
        request.finish(|| (chunk(), fetch.finish(|| ())).0);
    });
    assert!(figures(&profile).starts_with("request 0/50, fetch 98/"), "{}", figures(&profile));
}

#[test]
fn a_step_that_loses_a_race_is_off_the_path_whether_or_not_it_was_polled_again() {
    for is_polled in [false, true] {
        let profile = serve(move |clock, request, _| {
            let (primary, replica) = request.poll(|| (pending!("primary"), pending!("replica")));
            pass(clock, 19);
            request.finish(|| {
                is_polled.then(|| replica.poll(|| ()));
                primary.finish(|| pass(clock, 1));
                clock.advance(Duration::from_micros(500));
                replica.poll(|| ());
                drop(replica);
            });
        });
        assert_eq!(figures(&profile), "request 0.5/10.25, primary 20/10, replica 0/0");
    }
}

#[test]
fn a_short_phase_of_many_futures_does_not_make_a_service() {
    let with_index = |millis| {
        let mut stage = Stage::new(|builder| builder);
        stage.on("tokio-rt-worker", move |clock| {
            let work = || clock.advance(Duration::from_micros(1));
            let downloads = [(); 100].map(|()| Pending::new(info_span!("download"), work));
            pass(&clock, 50);
            downloads.into_iter().for_each(|download| download.finish(work));
            clock.set_computing(std::thread::current().id(), true);
            info_span!("index").in_scope(|| pass(&clock, millis));
        });
        let profile = stage.take();
        [profile.rows[0].request_ns, profile.rows[1].gain_ns].map(|it| Some(it? / MS))
    };
    assert_eq!(with_index(2_000), [None, Some(1_000)]);
    assert_eq!(with_index(40), [Some(5_010), None]);
}

#[test]
fn a_task_that_outlasts_its_request_has_no_gain() {
    let profile = serve(|clock, request, _| {
        let (query, task) = request.poll(|| (pending!("query"), info_span!("audit")));
        let task = Pending::new(task, || ());
        pass(clock, 30);
        request.finish(|| query.finish(|| ()));
        pass(clock, 50);
        task.finish(|| ());
    });
    assert_eq!(figures(&profile), "request 0/15, query 30/15, audit 0/0");
}

#[test]
fn tasks_that_are_awaited_in_turn_limit_each_other() {
    let profile = serve(|clock, request, _| {
        let tasks = request.poll(|| [info_span!("search"), info_span!("ads")]);
        let [search, ads] = tasks.map(|span| Pending::new(span, || ()));
        pass(clock, 40);
        ads.finish(|| ());
        pass(clock, 20);
        search.finish(|| ());
        request.finish(|| ());
    });
    assert_eq!(figures(&profile), "request 0/30, search 60/20, ads 0/0");
}

#[test]
fn spans_too_short_to_be_traced_get_their_time_from_their_sums() {
    let profile = serve(|clock, request, _| {
        pass(clock, 10);
        let item = |_| info_span!("item").in_scope(|| clock.advance(Duration::from_micros(2)));
        request.finish(|| (0..2_000).for_each(item));
    });
    let item = profile.find(["request", "item"]).unwrap();
    assert_eq!([item.critical_ns, item.gain_ns], [Some(80 * MS), Some(40 * MS)]);
}

#[test]
fn a_connection_that_mostly_waits_leaves_the_path_to_its_requests() {
    let mut stage = Stage::new(|builder| builder);
    stage.on("tokio-rt-worker", |clock| {
        for _ in 0..10 {
            let connection = pending!("connection");
            for _ in 0..20 {
                pass(&clock, 100);
                let request = connection.poll(|| pending!("request"));
                let query = connection.poll(|| request.poll(|| pending!("query")));
                pass(&clock, 8);
                connection.poll(|| request.finish(|| query.finish(|| ())));
            }
            connection.finish(|| ());
        }
    });
    assert_eq!(figures(&stage.take()), "request 0/40, query 80/40");
}

/// Awaits so many steps of 1 ms, one after another.
fn steps_in_turn(clock: &ManualClock, request: Pending, steps: u32) {
    for _ in 0..steps {
        let step = request.poll(|| pending!("step"));
        pass(clock, 1);
        request.poll(|| step.finish(|| ()));
    }
    request.finish(|| ());
}

#[test]
fn a_call_with_too_many_spans_to_trace_gets_no_figures() {
    let profile =
        serve_with(|builder| builder, 2, |clock, request, _| steps_in_turn(clock, request, 5_000));
    assert_eq!(profile.rows[0].gain_ns, None);
}

#[test]
fn nor_do_the_quick_calls_speak_for_it() {
    let profile = serve(|clock, request, number| {
        steps_in_turn(clock, request, if number == 7 { 5_000 } else { 1 })
    });
    assert_eq!(profile.rows[0].gain_ns, None);
}

#[test]
fn a_step_far_below_its_request_is_on_the_path() {
    let profile = serve(|clock, request, _| {
        let mut above = vec![request];
        macro_rules! nest {
            ($($name:literal)*) => {$(above.push(above.last().unwrap().poll(|| pending!($name)));)*};
        }
        nest!("a" "b" "c" "d" "e" "f" "g" "query");
        pass(clock, 10);
        while let Some(innermost) = above.pop() {
            let _entered: Vec<_> = above.iter().map(|it| it.0.enter()).collect();
            innermost.finish(|| ());
        }
    });
    assert!(figures(&profile).ends_with("g 0/5, query 10/5"), "{}", figures(&profile));
}

#[test]
fn idle_connections_do_not_use_up_the_room_for_traces() {
    let mut stage = Stage::new(|builder| builder);
    stage.on("tokio-rt-worker", |clock| {
        for _ in 0..80 {
            let connection = pending!("connection");
            for _ in 0..1_000 {
                let step = connection.poll(|| pending!("frame"));
                clock.advance(Duration::from_micros(20));
                connection.poll(|| step.finish(|| ()));
            }
            std::mem::forget(connection);
        }
        (0..20).for_each(|_| fan_out(&clock, pending!("request"), 60, 28));
    });
    assert_eq!(stage.take().find(["request", "price"]).unwrap().gain_ns, Some(20 * 30 * MS));
}

#[test]
fn a_sample_of_many_requests_stands_for_them_all() {
    let mut stage = Stage::new(|builder| builder);
    stage.on("tokio-rt-worker", |clock| {
        // The early requests, which are all traced, are unlike the later ones.
        for number in 0..20_000 {
            let request = pending!("request");
            let step =
                request.poll(|| if number < 2_000 { pending!("cold") } else { pending!("warm") });
            clock.advance(Duration::from_micros(100));
            request.finish(|| step.finish(|| ()));
        }
    });
    let profile = stage.take();
    let cold = profile.find(["request", "cold"]).unwrap().critical_ns.unwrap();
    assert!((180 * MS..220 * MS).contains(&cold), "{cold}");
}

/// `reviews` takes the most time, but the slow requests are those with a slow `price`.
pub fn slow_prices() -> Profile {
    serve_with(
        |builder| builder.with_slowest_directives("request"),
        100,
        |clock, request, number| fan_out(clock, request, if number % 20 == 7 { 90 } else { 5 }, 17),
    )
}

#[test]
fn the_tail_is_explained_by_the_paths_of_the_slow_calls() {
    expect![[r#"
        Findings:

        1. `reviews` is 78% of the critical path of `request`. Twice as fast, it would save about 8.075 ms a call (39.1%).
        2. `price` is 22% of the critical path of `request`. Twice as fast, it would save about 2.250 ms a call (10.9%).
        3. `request` has a slow tail: 5 of 100 calls take over 53.08 ms, against a median of 17.04 ms. They wait for `price` for 100% of the extra time.
    "#]].assert_eq(&show(FINDINGS, &slow_prices(), &Options::default()));
}

#[test]
fn of_two_steps_with_one_name_the_tail_is_put_down_to_the_one_that_has_it() {
    let mut profile = serve_with(
        |builder| builder,
        100,
        |clock, request, number| {
            let database = request.poll(|| pending!("get"));
            pass(clock, 10);
            request.poll(|| database.finish(|| ()));
            let cache = request.poll(|| Pending::new(info_span!("get", cache = true), || ()));
            pass(clock, if number % 20 == 7 { 101 } else { 1 });
            request.finish(|| cache.finish(|| ()));
        },
    );
    (profile.rows[1].file, profile.rows[1].line) = (Some("db.rs".to_owned()), Some(1));
    (profile.rows[2].file, profile.rows[2].line) = (Some("cache.rs".to_owned()), Some(2));
    let findings = show(FINDINGS, &profile, &Options::default());
    assert!(findings.contains("They wait for `get (cache.rs:2)`"), "{findings}");
}

#[test]
fn a_kept_call_marks_its_own_path() {
    let mut profile = slow_prices();
    profile.rows[0].slowest.truncate(1);
    expect![[r#"
        Slowest: 1 of 100 calls of `request`, each against the mean

        1. 90.00 ms against 20.65 ms; 69.35 ms of that is waiting in `price`
           begun 819.0 ms into the run on `tokio-rt-worker`

            Time   On path      Mean  Busy      Idle  Calls  Name
        90.00 ms            20.65 ms  0 ns  90.00 ms      1  request
        90.00 ms  90.00 ms  9.250 ms  0 ns  90.00 ms      1  ├─ price
        204.0 ms            204.0 ms  0 ns  204.0 ms     12  └─ reviews

        Time is busy plus idle. Mean is the same in the row's mean call.
        On path is the part of Time that the call waited for.
    "#]]
    .assert_eq(&written(&Report::new(&profile).with_views([View::Slowest]), Format::Text));
}

#[test]
fn the_views_give_the_figures_of_a_mean_request() {
    let profile = serve(|clock, request, _| fan_out(clock, request, 60, 50));
    let views = [View::Latency, View::Critical, View::Findings];
    expect![[r#"
        Latency: 3 async rows

        Calls  Polls  Busy     Idle  Critical  Busy/call  Idle/call  Max poll       p50       p90       p99       Max  Name
           20     80  0 ns  1.200 s      0.0%       0 ns   60.00 ms      0 ns  60.00 ms  60.00 ms  60.00 ms  60.00 ms  request
           20     40  0 ns  1.200 s    100.0%       0 ns   60.00 ms      0 ns  60.00 ms  60.00 ms  60.00 ms  60.00 ms  ├─ price
          240    480  0 ns  12.00 s      0.0%       0 ns   50.00 ms      0 ns  50.00 ms  50.00 ms  50.00 ms  50.00 ms  └─ reviews

        Quantiles run from first entry to last exit, over the spans that have closed.
        Critical is the part of the request's latency that it waited for the row itself.

        Critical paths of the requests, sorted by gain

            Gain  Gain %  Critical  Critical %  Name
        30.00 ms   50.0%      0 ns        0.0%  request
        10.00 ms   16.7%  60.00 ms      100.0%  price ‹ request

        Gain is how much a mean request would save if the row, with all under it, were twice as fast.
        Critical is the row's self time that the request had to wait for.

        Findings:

        1. `price` is 100% of the critical path of `request`. Twice as fast, it would save about 10.00 ms a call (16.7%), before other work takes over.
    "#]].assert_eq(&written(&Report::new(&profile).with_views(views), Format::Text));
    let usual = written(&Report::new(&profile), Format::Text);
    assert!(usual.lines().all(|line| line.chars().count() <= 100), "{usual}");
}

#[test]
fn merged_ranks_keep_the_paths_of_their_requests_and_a_step_alone_has_none() {
    let mut profile = serve(|clock, request, _| fan_out(clock, request, 60, 28));
    let mut merger = Merger::default();
    for rank in 0..2 {
        profile.rank = Some(rank);
        merger.add("", &profile).unwrap();
    }
    let merged = merger.finish();
    assert_eq!(figures(&merged), "request 0/60, price 120/60, reviews 0/0");
    assert!(show(CRITICAL, &merged, &Options::default()).contains("30.00 ms"));
    let mut merger = Merger::default();
    let mut untraced = profile.clone();
    untraced
        .rows
        .iter_mut()
        .for_each(|it| (it.critical_ns, it.gain_ns, it.request_ns) = (None, None, None));
    [&profile, &untraced].iter().for_each(|run| merger.add("", run).unwrap());
    assert_eq!(figures(&merger.finish()), "");
    assert_eq!(figures(&profile.focus("request").unwrap()), figures(&profile));
    assert_eq!(profile.focus("price").unwrap().rows[0].gain_ns, None);
}
