//! Seeded damage to profile files. `PROGRAMS=100000` looks harder.

use std::collections::{BTreeMap, BTreeSet};
use std::io::sink;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use serde_json::{Value, json};
use tracing_timetree::report::{Options, View};
use tracing_timetree::{Diff, Format, Merger, Metric, Profile, Report};

use crate::latency::request;
use crate::merging::merge;
use crate::random_programs::{count, random_profile, seeds};
use crate::stage::play_with;
use crate::views::written;

fn json(profile: &Profile) -> String {
    written(&Report::new(profile), Format::Json)
}

#[test]
fn what_is_written_reads_back_equal() {
    for seed in seeds() {
        let (mut random, mut profile) = (Rng::with_seed(seed), random_profile(seed));
        for row in &mut profile.rows {
            row.name.extend([random.char('\0'..'\u{80}'), random.char(..)]);
            row.idle_ns = random.u64(..);
        }
        let pretty = format!("{:#}", json(&profile).parse::<Value>().unwrap());
        for text in [json(&profile), pretty] {
            assert_eq!(Profile::read_json(text.as_bytes()).unwrap(), profile, "seed {seed}");
        }
    }
}

/// Finished, cancelled and open futures, and spans that are entered again, all with kept calls.
fn waiting_calls() -> Profile {
    let step = "a enter get; a run query 1; a exit get; +2; a enter get; a run query 1; a close query; a exit get; a run get 0; a close get;";
    let cancelled = "a run get 1; +300; a run get 0; a close get;".repeat(3);
    let others = "main run load 30; +5; main run load 30; main close load; a run get#open 1; +5";
    let script = request("get", 1.0, 2.0).repeat(30) + step + &cancelled + others;
    play_with(|builder| builder.with_slowest_directives("get,load,2"), &script)
}

/// Single runs, merged ones, one with device time, one with waits, one with every other measure, and
/// the critical paths of a run and of requests.
fn samples() -> Vec<Value> {
    let single: Vec<_> = (0..4).map(random_profile).collect();
    let mut ranks = single.clone();
    (0..).zip(&mut ranks).for_each(|(rank, profile)| profile.rank = Some(rank));
    let others = [
        merge(&single),
        merge(&ranks),
        crate::devices::engine(),
        waiting_calls(),
        crate::why::indexer(),
        crate::critical::indexing(),
        crate::requests::slow_prices(),
    ];
    single.iter().chain(&others).map(|profile| json(profile).parse().unwrap()).collect()
}

/// Replaces about one value in `odds` with one of its kind that no layer would write.
fn distort(value: &mut Value, odds: u32, random: &mut Rng) {
    let is_hit = random.u32(..odds) == 0;
    match value {
        Value::Object(map) => map.values_mut().for_each(|value| distort(value, odds, random)),
        Value::Array(all) if is_hit => all.truncate(random.usize(..=all.len())),
        Value::Array(all) => all.iter_mut().for_each(|value| distort(value, odds, random)),
        _ if !is_hit => {}
        Value::Number(number) if number.is_f64() => {
            *value = json!([-1.0, 1e300][random.usize(..2)])
        }
        Value::Number(_) => *value = json!([0, 1, u64::MAX / 2, u64::MAX][random.usize(..4)]),
        Value::String(_) => *value = json!(["", "w", "\u{1b}`", "界\u{301}"][random.usize(..4)]),
        Value::Bool(flag) => *flag ^= true,
        Value::Null => *value = json!(0),
    }
}

/// How often each step that may refuse a profile was tried, and how often it went ahead.
#[derive(Debug, Default)]
struct Attempts(BTreeMap<String, Count>);

#[derive(Debug, Default)]
struct Count {
    done: u64,
    skipped: u64,
}

impl Attempts {
    /// Counts an outcome, and returns its value unless the step was refused.
    fn count<T, E>(&mut self, step: &str, outcome: Result<T, E>) -> Option<T> {
        let count = self.0.entry(step.to_owned()).or_default();
        *if outcome.is_ok() { &mut count.done } else { &mut count.skipped } += 1;
        outcome.ok()
    }
}

/// The formats of a report in this build, besides JSON.
const FORMATS: &[Format] = &[
    Format::Text,
    Format::Markdown,
    Format::Folded,
    Format::Prometheus,
    #[cfg(feature = "csv")]
    Format::Csv,
    #[cfg(feature = "html")]
    Format::Html,
    #[cfg(feature = "pprof")]
    Format::Pprof,
];

/// Does all that can be done with a profile.
fn exercise(profile: &Profile, other: &Profile, attempts: &mut Attempts) {
    let views: Vec<View> = View::NAMES.iter().map(|name| name.parse().unwrap()).collect();
    let options = Options::default().with_width(60);

    let mut merger = Merger::default();
    merger.add("a", other).unwrap();
    let merged = attempts.count("merge", merger.add("b", profile)).map(|()| merger.finish());
    let first_row = attempts.count("find a row to focus on", profile.rows.first().ok_or(()));
    let focus = first_row.and_then(|row| attempts.count("focus", profile.focus(&row.name)));
    for profile in [profile, &profile.to_depth(1)].into_iter().chain(&merged).chain(&focus) {
        let report = Report::new(profile).with_views(views.clone()).with_options(options.clone());
        FORMATS.iter().for_each(|&format| report.write(format, sink()).unwrap());
        let text = written(&report, Format::Text);
        assert!(!text.contains("NaN") && !text.contains('\x1b'), "{text}");
    }
    let runs = [other.clone(), profile.clone(), profile.clone()];
    for metric in [Metric::Wall, Metric::Cpu, Metric::Calls] {
        let diff = Diff::new(&runs[..2], &runs[1..], metric);
        if let Some(diff) = attempts.count(&format!("diff by {metric:?}"), diff) {
            let diff = diff.with_limit(10.0);
            for format in [Format::Text, Format::Markdown] {
                Report::of_diff(&diff).write(format, sink()).unwrap();
            }
        }
    }
}

/// A sample with some of its values replaced, and sometimes with random bytes written over it.
fn damaged(samples: &[Value], random: &mut Rng) -> Vec<u8> {
    let sample = random.choice(samples).unwrap();
    let (mut value, odds) = (sample.clone(), [40, 200, 1_000, 5_000][random.usize(..4)]);
    while value == *sample {
        distort(&mut value, odds, random);
    }
    let mut bytes = value.to_string().into_bytes();
    for _ in 0..random.usize(..12).saturating_sub(9) {
        let place = random.usize(..bytes.len());
        bytes[place] = random.u8(..);
    }
    bytes
}

#[test]
fn a_damaged_file_is_refused_or_works_everywhere() {
    let (samples, other) = (samples(), random_profile(0));
    let mut attempts = Attempts::default();
    // With fewer seeds than this, the counts below could fail by chance.
    for seed in 0..count().max(100) {
        let bytes = damaged(&samples, &mut Rng::with_seed(seed));
        if let Some(profile) = attempts.count("read", Profile::read_json(bytes.as_slice())) {
            let exercise = AssertUnwindSafe(|| exercise(&profile, &other, &mut attempts));
            assert!(catch_unwind(exercise).is_ok(), "seed {seed}");
        }
    }
    println!("{attempts:?}");
    for (step, count) in &attempts.0 {
        assert!(count.done > count.skipped, "most cases skipped the step `{step}`: {count:?}");
    }
    assert!(attempts.0["read"].skipped >= 10, "too few files were refused: {attempts:?}");
}

/// Calls `change` with each whole number in `value`, and the keys that lead to it.
fn for_numbers(value: &mut Value, keys: &str, change: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Object(map) => {
            for (key, value) in map {
                for_numbers(value, &format!("{keys}/{key}"), change);
            }
        }
        Value::Array(all) => all.iter_mut().for_each(|value| for_numbers(value, keys, change)),
        Value::Number(number) if number.is_u64() => change(keys, value),
        _ => {}
    }
}

/// Random damage seldom hits the one figure that a sum overflows on, and spares those that would
/// get the file refused. So each key also takes its turn alone.
#[test]
fn any_one_key_may_hold_the_largest_number() {
    let mut attempts = Attempts::default();
    // A key is tried in the last sample that has it, and with PROGRAMS above 100 in them all.
    let mut tried = BTreeSet::new();
    for mut sample in samples().into_iter().rev() {
        let original = Profile::read_json(sample.to_string().as_bytes()).unwrap();
        let has_waits = original.rows.iter().any(|row| row.cancelled > 0);
        let mut all_keys = BTreeSet::new();
        for_numbers(&mut sample, "", &mut |keys, _| _ = all_keys.insert(keys.to_owned()));
        for keys in all_keys {
            if !tried.insert(keys.clone()) && !has_waits && count() <= 100 {
                continue;
            }
            let mut value = sample.clone();
            for_numbers(&mut value, "", &mut |found, number| {
                if found == keys {
                    *number = json!(u64::MAX);
                }
            });
            let read = Profile::read_json(value.to_string().as_bytes());
            if let Some(profile) = attempts.count("read", read) {
                let exercise = AssertUnwindSafe(|| exercise(&profile, &original, &mut attempts));
                assert!(catch_unwind(exercise).is_ok(), "{keys}");
            }
        }
    }
    assert!(attempts.0["read"].done >= 50, "too few files were read: {attempts:?}");
}
