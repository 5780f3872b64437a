//! The timeline: its slices nest, add up to the tree's numbers, and stay within their memory.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use expect_test::expect;
use proptest::prelude::*;
use serde_json::Value;
use tracing::info_span;
use tracing_timetree::{Builder, Format, Profile, Report, gpu};

use crate::devices::ms;
use crate::program::{Program, Shape, Style, THREADS, for_programs};
use crate::stage::{MS, Stage};

/// A slice of a thread, in nanoseconds from the first event.
#[derive(Debug)]
struct Slice {
    name: String,
    start: u64,
    end: u64,
    /// The names of the slices around it, outermost first.
    above: Vec<String>,
    is_open: bool,
}

struct Run {
    profile: Profile,
    file: Value,
    /// By thread, each in the order of their starts.
    threads: BTreeMap<String, Vec<Slice>>,
}

/// Also checks, as a viewer would with its doubles, that the slices of each thread nest.
fn run(configure: impl FnOnce(Builder) -> Builder, play: impl FnOnce(&mut Stage)) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.TRACE");
    let mut stage = Stage::new(|builder| configure(builder.with_outputs([&path])));
    play(&mut stage);
    let profile = stage.snapshot();
    stage.finish();
    let file: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();

    let events = file["traceEvents"].as_array().unwrap();
    let time = |event: &Value, key: &str| event[key].as_f64().unwrap();
    let mut slices: Vec<_> = events.iter().filter(|event| event["ph"] == "X").collect();
    slices.sort_by(|a, b| {
        time(a, "ts").total_cmp(&time(b, "ts")).then(time(b, "dur").total_cmp(&time(a, "dur")))
    });
    let first = slices.first().map_or(0.0, |slice| time(slice, "ts"));
    let mut threads = BTreeMap::new();
    for thread in events.iter().filter(|event| event["name"] == "thread_name") {
        let (mut stack, mut own) = (Vec::<(String, f64)>::new(), Vec::new());
        for event in slices.iter().filter(|event| event["tid"] == thread["tid"]) {
            let (start, end) = (time(event, "ts"), time(event, "ts") + time(event, "dur"));
            stack.retain(|outer| outer.1 > start);
            assert!(stack.iter().all(|outer| end <= outer.1), "{event} sticks out of {stack:?}");
            let name = event["name"].as_str().unwrap().to_owned();
            let [from, to] = [start, end].map(|moment| ((moment - first) * 1e3).round() as u64);
            let above = stack.iter().map(|outer| outer.0.clone()).collect();
            let is_open = event["args"]["open"] == true;
            own.push(Slice { name: name.clone(), start: from, end: to, above, is_open });
            stack.push((name, end));
        }
        threads.insert(thread["args"]["name"].as_str().unwrap().to_owned(), own);
    }
    assert_eq!(threads.values().map(Vec::len).sum::<usize>(), slices.len(), "a track has no name");
    Run { profile, file, threads }
}

fn played(script: &str) -> Run {
    run(|builder| builder, |stage| _ = stage.play(script))
}

impl Run {
    fn drawing(&self) -> String {
        let mut text = String::new();
        for (thread, slices) in &self.threads {
            for Slice { name, start, end, above, is_open } in slices {
                let (indent, open) =
                    ("  ".repeat(above.len()), if *is_open { " open" } else { "" });
                writeln!(text, "{thread}: {indent}{name} {}-{}{open}", start / MS, end / MS)
                    .unwrap();
            }
        }
        text
    }

    fn events(&self, phase: &str) -> Vec<&Value> {
        let events = self.file["traceEvents"].as_array().unwrap().iter();
        events.filter(|event| event["ph"] == phase).collect()
    }

    fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.threads.values().flatten()
    }
}

#[test]
fn each_thread_has_a_named_track_and_each_slice_its_source() {
    let run = played("main enter all; +1; main run parse 2; a run job 3; +1; main exit all");
    expect![[r#"
        a: job 3-6
        main: all 0-7
        main:   parse 1-3
    "#]]
    .assert_eq(&run.drawing());
    let parse = run.events("X").into_iter().find(|event| event["name"] == "parse").unwrap();
    assert_eq!(parse["args"]["source"], "src/app.rs:5");
}

#[test]
fn an_exit_out_of_order_cuts_the_entries_that_outlast_it() {
    let script =
        "a enter x; +1; a enter y; +1; a enter z; +1; a exit x; +1; a exit z; +1; a exit y";
    expect![[r#"
        a: x 0-3
        a:   y 1-3
        a:     z 2-3
        a: y 3-5
        a:   z 3-4
    "#]]
    .assert_eq(&played(script).drawing());
}

#[test]
fn entries_that_all_overlap_give_a_timeline_that_grows_only_with_their_number() {
    const TASKS: usize = 1_000;
    let steps = |verb: &str| -> String {
        (0..TASKS).map(|task| format!("main {verb} task#{task} parent=None; +1;")).collect()
    };
    let run = played(&(steps("enter") + &steps("exit").replace(" parent=None", "")));
    // The first five are cut at the exits before their own. The others are whole, off the track.
    assert_eq!(run.events("X").len(), 1 + 2 + 3 + 4 + 5);
    let [begins, ends] = ["b", "e"].map(|phase| run.events(phase));
    assert_eq!([begins.len(), ends.len()], [TASKS - 5; 2]);
    for (begin, end) in begins.iter().zip(ends) {
        let micros = end["ts"].as_f64().unwrap() - begin["ts"].as_f64().unwrap();
        assert_eq!(micros.round(), TASKS as f64 * 1e3);
    }
}

#[test]
fn an_entry_that_is_open_or_is_ended_elsewhere_stays_on_its_thread() {
    let script = "a enter held; +1; a enter open; +1; b exit held; b enter gone; +1; b ends; +2";
    expect![[r#"
        a: held 0-2
        a:   open 1-2
        a: open 2-5 open
        b: gone 2-3 open
    "#]]
    .assert_eq(&played(script).drawing());
}

#[test]
fn an_async_call_has_a_life_besides_its_polls_even_if_it_hangs() {
    let run = played(
        "a run get#1 1; +10; b run get#1 1; +0.005; b run get#1 0; b close get#1
         a run get#2 1; a run kept 1; +30",
    );
    let lives = run.events("b").into_iter().zip(run.events("e")).map(|(begin, end)| {
        assert_eq!((&begin["id2"], &begin["name"]), (&end["id2"], &"get".into()));
        let micros = end["ts"].as_f64().unwrap() - begin["ts"].as_f64().unwrap();
        (micros.round(), begin["args"]["open"] == true)
    });
    assert_eq!(lives.collect::<Vec<_>>(), [(32_000.0, true), (12_005.0, false)]);
}

#[test]
fn each_queue_has_a_track_on_which_no_work_precedes_its_launch() {
    let frame = |clock: crate::clock::ManualClock| {
        let _frame = info_span!("frame").entered();
        let [sky, upload, unplaced] = ["sky", "upload", "unplaced"].map(gpu::ticket);
        clock.advance(ms(5));
        let sea = gpu::ticket("sea");
        clock.advance(ms(3));
        sky.complete_on("graphics", ms(9_000), ms(9_006));
        sea.complete_on("graphics", ms(9_004), ms(9_010));
        upload.complete_on("transfer", ms(1), ms(3));
        unplaced.complete(ms(1));
    };
    expect![[r#"
        graphics: sky 1-7
        graphics:   sea 5-7
        graphics: sea 7-11
        main: frame 0-8
        transfer: upload 0-2
    "#]]
    .assert_eq(&run(|builder| builder, |stage| stage.on("main", frame)).drawing());
}

#[test]
fn take_leaves_the_timeline_whole() {
    let run = run(
        |builder| builder,
        |stage| {
            stage.play("a run first 1").take();
            stage.play("a run second 1");
        },
    );
    assert_eq!(run.drawing(), "a: first 0-1\na: second 1-2\n");
}

#[test]
fn a_full_timeline_drops_the_shortest_and_says_so() {
    const FRAMES: u64 = 20_000;
    let frames = |clock: crate::clock::ManualClock| {
        let mut random = fastrand::Rng::with_seed(1);
        for frame in 0..FRAMES {
            let _frame = info_span!("frame").entered();
            info_span!("draw")
                .in_scope(|| clock.advance(Duration::from_nanos(random.u64(500..9_000))));
            if frame % 5_000 == 17 {
                info_span!("stall").in_scope(|| clock.advance(Duration::from_millis(40)));
            }
            clock.advance(Duration::from_nanos(random.u64(..300)));
        }
    };
    let run =
        run(|builder| builder.with_max_timeline_bytes(256 << 10), |stage| stage.on("a", frames));

    let Profile { timeline_dropped: dropped, timeline_shortest_ns: shortest, .. } = run.profile;
    let kept = run.slices().count() as u64;
    assert_eq!(kept + dropped, 2 * FRAMES + 4);
    assert!((6_000..(256 << 10) / 24).contains(&kept), "{kept} were kept");
    assert!(run.slices().all(|slice| slice.end - slice.start >= shortest));
    assert!(run.slices().all(|slice| slice.name == "frame" || slice.above == ["frame"]));
    assert_eq!(run.slices().filter(|slice| slice.name == "stall").count(), 4);
    assert_eq!(run.profile.rows[0].calls, FRAMES);

    assert_eq!(run.file["otherData"]["dropped"], dropped);
    let note = run.events("M")[0]["args"]["name"].as_str().unwrap().split_once('(').unwrap().1;
    expect!["it leaves out 31,049 slices under 7.168 µs)"].assert_eq(note);
    assert!(run.profile.to_string().contains(note.trim_end_matches(')')));
}

#[test]
fn a_timeline_with_no_memory_at_all_is_empty() {
    let run =
        run(|builder| builder.with_max_timeline_bytes(0), |stage| _ = stage.play("a run x 1"));
    assert_eq!((run.slices().count(), run.profile.timeline_dropped), (0, 1));
}

#[test]
fn a_timeline_is_not_mistaken_for_a_profile() {
    let error = Profile::read_json(played("a run x 1").file.to_string().as_bytes()).unwrap_err();
    expect!["this is a timeline, not a profile: open it in Perfetto or speedscope"]
        .assert_eq(&error.to_string());
}

#[test]
fn a_profile_explains_that_it_has_no_timeline() {
    let folder = tempfile::tempdir().unwrap();
    let error = Report::new(&Profile::default()).save(folder.path().join("run.trace")).unwrap_err();
    expect!["a profile holds no timeline, only sums: to get one, run the program with TIMETREE_OUTPUT=run.trace"].assert_eq(&error.to_string());
    assert_eq!("Trace".parse::<Format>().unwrap_err().to_string(), error.to_string());
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 0);
}

fn shape(threads: usize, style: Style) -> Shape {
    Shape { threads, style, infers: false, snapshots: true, is_unlimited: true }
}

/// No two events come at one moment, which would leave it open which of two slices is the outer.
/// No thread waits, since self time leaves out waits for workers.
fn of_program(program: &Program) -> Run {
    let steps: Vec<_> =
        program.steps.iter().filter(|step| !step.ends_with("waits")).cloned().collect();
    let start = THREADS.map(|thread| format!("{thread} computes;")).concat() + "main run first 1;";
    let script = start + &steps.join("; +0.001003;") + "; +1";
    run(|builder| builder.with_inference(false), |stage| _ = stage.play(&script))
}

#[test]
fn the_slices_of_a_row_add_up_to_its_user_time() {
    for_programs(Shape { is_unlimited: false, ..shape(1, Style::ForkJoin) }, 60, |program| {
        let run = of_program(program);
        // A slice has no row, only a name. With recursion, one row's time is under another's too.
        prop_assume!(!run.slices().any(|slice| slice.above.contains(&slice.name)));
        let rows = &run.profile.rows;
        for name in rows.iter().map(|row| &row.name) {
            let own = run.slices().filter(|it| it.name == *name);
            let in_slices: u64 = own.map(|slice| slice.end - slice.start).sum();
            let user: u64 =
                rows.iter().filter(|row| row.name == *name).map(|row| row.user_ns).sum();
            prop_assert_eq!(in_slices, user, "{}", name);
        }
        Ok(())
    });
}

/// This is the same rule for any program: each moment of a thread belongs to its innermost slice.
#[test]
fn the_innermost_slices_add_up_to_self_time() {
    for_programs(shape(3, Style::Wild), 150, |program| {
        let run = of_program(program);
        let mut innermost = BTreeMap::<&str, i64>::new();
        for slice in run.slices() {
            let time = (slice.end - slice.start) as i64;
            *innermost.entry(&slice.name).or_default() += time;
            slice.above.last().inspect(|above| *innermost.entry(above).or_default() -= time);
        }
        for row in &run.profile.rows {
            *innermost.entry(&row.name).or_default() -= row.self_ns as i64;
        }
        prop_assert!(innermost.values().all(|&difference| difference == 0), "{innermost:?}");
        Ok(())
    });
}

#[test]
fn the_slices_of_followed_spans_have_their_fields() {
    let run = run(
        |builder| builder.with_slowest_directives("request").with_max_slowest(1),
        |stage| {
            stage.on("main", |clock| {
                let pass = |millis| clock.advance(Duration::from_millis(millis));
                for id in 1..=2 {
                    let step = || info_span!("step", id).in_scope(|| pass(id));
                    info_span!("request", id, r#type = "a \"b\"").in_scope(step);
                }
                let future = info_span!("request", id = 3);
                (0..3).for_each(|_| future.in_scope(|| pass(1)));
            });
        },
    );
    let events = [run.events("X"), run.events("b")].concat();
    let mut fields: Vec<_> =
        events.iter().filter_map(|event| Some(event["args"].get("fields")?.to_string())).collect();
    fields.sort();
    let expected =
        [r#"{"id":"1","type":"a \"b\""}"#, r#"{"id":"2","type":"a \"b\""}"#, r#"{"id":"3"}"#];
    assert_eq!(fields, expected);
}
