//! Seeded damage to profile files. `PROGRAMS=100000` looks harder.

use std::io::sink;

use fastrand::Rng;
use serde_json::{Value, json};
use tracing_timetree::report::{Options, View};
use tracing_timetree::{Diff, Format, Merger, Metric, Profile, Report};

use crate::merging::merge;
use crate::random_programs::{random_profile, seeds};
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

/// Single runs, merged ones, and one with device time.
fn samples() -> Vec<Value> {
    let single: Vec<_> = (0..4).map(random_profile).collect();
    let mut ranks = single.clone();
    (0..).zip(&mut ranks).for_each(|(rank, profile)| profile.rank = Some(rank));
    let others = [merge(&single), merge(&ranks), crate::devices::engine()];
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

/// Does all that can be done with a profile.
fn exercise(profile: &Profile, other: &Profile) {
    let views = "pipeline list category threads layers tuning latency ranks findings";
    let views: Vec<View> = views.split(' ').map(|name| name.parse().unwrap()).collect();
    let formats =
        || ["txt", "md", "html", "csv", "folded", "pprof"].iter().flat_map(|name| name.parse());
    let options = Options::default().with_width(60);

    let mut merger = Merger::default();
    let _ = merger.add("a", other).and_then(|()| merger.add("b", profile));
    let focus = profile.rows.first().and_then(|row| profile.focus(&row.name).ok());
    for profile in [profile, &merger.finish(), &profile.to_depth(1)].into_iter().chain(&focus) {
        let report = Report::new(profile).with_views(views.clone()).with_options(options.clone());
        formats().for_each(|format| report.write(format, sink()).unwrap());
        let text = written(&report, Format::Text);
        assert!(!text.contains("NaN") && !text.contains('\x1b'), "{text}");
    }
    let runs = [other.clone(), profile.clone(), profile.clone()];
    for metric in [Metric::Wall, Metric::Cpu, Metric::Calls] {
        let Ok(diff) = Diff::new(&runs[..2], &runs[1..], metric) else { continue };
        let diff = diff.with_limit(10.0);
        formats().take(2).for_each(|format| Report::of_diff(&diff).write(format, sink()).unwrap());
    }
}

#[test]
fn a_damaged_file_is_refused_or_works_everywhere() {
    let (samples, other) = (samples(), random_profile(0));
    let mut outcomes = [0, 0];
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let mut value = random.choice(&samples).unwrap().clone();
        distort(&mut value, [20, 100, 500][random.usize(..3)], &mut random);
        let mut bytes = value.to_string().into_bytes();
        for _ in 0..random.usize(..6).saturating_sub(3) {
            let place = random.usize(..bytes.len());
            bytes[place] = random.u8(..);
        }
        let read = Profile::read_json(bytes.as_slice());
        outcomes[usize::from(read.is_ok())] += 1;
        if let Ok(profile) = read {
            let outcome = std::panic::catch_unwind(|| exercise(&profile, &other));
            assert!(outcome.is_ok(), "seed {seed}");
        }
    }
    assert!(outcomes.iter().all(|&count| count >= 10), "refused and read: {outcomes:?}");
}
