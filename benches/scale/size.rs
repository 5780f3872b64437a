//! Programs with very many spans, threads, values, rows or files.

use std::time::Instant;

use tracing::{Span, info_span};
use tracing_timetree::report::{self, Options};
use tracing_timetree::{Builder, Format, Guard, Merger, Profile, Report};

use crate::Case;

pub const CASES: &[(&str, Case)] = &[
    ("start-up", start_up),
    ("50 million spans under one open root", many_spans),
    ("a full timeline, from 64 threads", full_timeline),
    ("100,000 short threads", many_threads),
    ("a million values of a split field", |builder| {
        many_values(builder, |id| info_span!("job", id))
    }),
    ("a million run-time names", |builder| {
        many_values(builder, |id| info_span!("job", timing.name = id))
    }),
    ("a chain of 50,000 explicit parents", long_chain),
    ("a parser whose 12 rules call each other", parser),
    ("200,000 pauses on each of 2 threads", many_pauses),
    ("a profile of 10,000 rows", |builder| many_rows(builder, 10_000)),
    ("a profile of 100,000 rows", |builder| many_rows(builder, 100_000)),
    ("a profile of 1,000,000 rows", |builder| many_rows(builder, 1_000_000)),
    ("a file of 100,000 rows", large_file),
    ("1,000 files of 1,000 rows", many_files),
];

fn check(profile: &Profile, expected: u64) -> String {
    let calls: u64 = profile.rows.iter().map(|row| row.calls).sum();
    assert_eq!(calls, expected);
    format!("{calls} calls in {} rows", profile.rows.len())
}

fn check_now(guard: &Guard, expected: u64) -> String {
    check(&guard.handle().take(), expected)
}

fn start_up(builder: Builder) -> String {
    let start = Instant::now();
    let _guard = builder.init();
    info_span!("first").in_scope(|| ());
    format!("{:.2?} to the end of the first span", start.elapsed())
}

fn many_spans(builder: Builder) -> String {
    let guard = builder.init();
    let _root = info_span!("root").entered();
    (0..50_000_000).for_each(|_| info_span!("step").in_scope(|| ()));
    check_now(&guard, 50_000_001)
}

fn full_timeline(builder: Builder) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.trace");
    let guard = builder.with_outputs([&path]).init();
    let work = || (0..500_000).for_each(|_| info_span!("step").in_scope(|| ()));
    std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(work)));
    let (calls, start) = (check(&guard.handle().snapshot(), 32_000_000), Instant::now());
    drop(guard);
    let megabytes = path.metadata().unwrap().len() / 1_000_000;
    format!("{calls}; {:.2?} to write {megabytes} MB", start.elapsed())
}

fn many_threads(builder: Builder) -> String {
    let guard = builder.init();
    let _root = info_span!("root").entered();
    for batch in 0..25_000 {
        let threads = [0, 1, 2, 3].map(|index| {
            let thread = std::thread::Builder::new().name(format!("job {batch}.{index}"));
            thread.spawn(|| info_span!("job").in_scope(|| ())).unwrap()
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    }
    check_now(&guard, 100_001)
}

fn many_values(builder: Builder, span: fn(u64) -> Span) -> String {
    let guard = builder.with_splits(["id"]).init();
    (0..1_000_000).for_each(|id| span(id).in_scope(|| ()));
    check_now(&guard, 1_000_000)
}

fn long_chain(builder: Builder) -> String {
    let guard = builder.init();
    let mut chain = vec![info_span!("first")];
    for link in 0..50_000 {
        let parent = &chain[link];
        let span = if link % 2 == 0 {
            info_span!(parent: parent, "even")
        } else {
            info_span!(parent: parent, "odd")
        };
        span.in_scope(|| ());
        chain.push(span);
    }
    let outcome = check_now(&guard, 50_000);
    // Children first, since the registry closes a chain by recursion.
    while chain.pop().is_some() {}
    outcome
}

/// Its calls have millions of paths. The peak memory includes the final report.
fn parser(builder: Builder) -> String {
    fn rule(random: &mut fastrand::Rng, depth: u32) -> u64 {
        macro_rules! one_of {
            ($($name:literal)*) => { [$(|| info_span!($name)),*] };
        }
        let rules = one_of!("a" "b" "c" "d" "e" "f" "g" "h" "i" "j" "k" "l");
        let _rule = rules[random.usize(..rules.len())]().entered();
        let children = if depth < 14 { random.u32(..4) } else { 0 };
        1 + (0..children).map(|_| rule(random, depth + 1)).sum::<u64>()
    }
    let (guard, mut random) = (builder.init(), fastrand::Rng::with_seed(1));
    let calls = (0..3_000).map(|_| rule(&mut random, 0)).sum();
    let profile = guard.handle().take();
    let report = profile.to_string();
    format!("{}, and a report of {} lines", check(&profile, calls), report.lines().count())
}

/// Each pause ends a burst, of which a thread keeps only so many.
fn many_pauses(builder: Builder) -> String {
    let guard = builder.init();
    let _root = info_span!("root").entered();
    let work = || {
        for _ in 0..200_000 {
            info_span!("job").in_scope(|| info_span!("step").in_scope(|| ()));
            let pause = Instant::now();
            while pause.elapsed().as_micros() < 12 {}
        }
    };
    std::thread::scope(|scope| _ = [scope.spawn(work), scope.spawn(work)]);
    check_now(&guard, 800_001)
}

fn record_rows(builder: Builder, rows: u64) -> Guard {
    let guard = builder.with_max_rows(rows as usize).with_max_values(10_000).init();
    for outer in 0..rows / 1_000 {
        let _outer = info_span!("outer", timing.name = outer).entered();
        (1..1_000).for_each(|inner| info_span!("inner", timing.name = inner).in_scope(|| ()));
    }
    guard
}

fn many_rows(builder: Builder, rows: u64) -> String {
    let (guard, start) = (record_rows(builder, rows), Instant::now());
    let profile = guard.handle().take();
    let mut text = Vec::new();
    report::pipeline(&profile, &Options::default().with_threshold(0.0), &mut text).unwrap();
    format!("{}, taken and printed in full in {:.0?}", check(&profile, rows), start.elapsed())
}

fn large_file(builder: Builder) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    record_rows(builder, 100_000).handle().take().save(&file).unwrap();
    let start = Instant::now();
    let profile = Profile::load(&file).unwrap();
    let report = Report::new(&profile).with_options(Options::default().with_threshold(0.0));
    report.write(Format::Text, Vec::new()).unwrap();
    format!("{}, read and printed in full in {:.0?}", check(&profile, 100_000), start.elapsed())
}

fn many_files(builder: Builder) -> String {
    let folder = tempfile::tempdir().unwrap();
    let files: Vec<_> = (0..1_000).map(|rank| folder.path().join(format!("{rank}.json"))).collect();
    let mut profile = record_rows(builder, 1_000).handle().take();
    for (rank, file) in (0..).zip(&files) {
        profile.rank = Some(rank);
        profile.save(file).unwrap();
    }
    let (start, mut merger) = (Instant::now(), Merger::default());
    files.iter().for_each(|file| merger.add("", &Profile::load(file).unwrap()).unwrap());
    format!("{}, read and merged in {:.1?}", check(&merger.finish(), 1_000_000), start.elapsed())
}
