//! Profiles that were saved by commit aef1a7e must open whole in every later version.
//!
//! That commit's `Profile::save` wrote the files in `tests/profiles`, from scripted programs on an
//! injected clock. Before saving, the names of the program, host and source file were replaced,
//! and the figures that need a real clock or device were filled in. Never write them again with
//! newer code: add new files beside them.

use std::path::PathBuf;

use serde_json::Value;
use tracing_timetree::{Profile, Row};

const MS: u64 = 1_000_000;

fn file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/profiles/{name}.json"))
}

/// Opens a profile, and checks that all of the file is there again when it is written back.
fn open(name: &str) -> Profile {
    let profile = Profile::load(file(name)).unwrap();
    let mut written = Vec::new();
    profile.write_json(&mut written).unwrap();
    let [old, new] = [std::fs::read(file(name)).unwrap(), written]
        .map(|json| serde_json::from_slice::<Value>(&json).unwrap());
    assert_kept(&old, &new, name);
    profile
}

/// A later version may write more keys, but every old key must have its old value.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old {
                let place = format!("{place}.{key}");
                assert_kept(old, new.get(key).unwrap_or_else(|| panic!("{place} is lost")), &place);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{place} has changed"),
    }
}

fn row<'a>(profile: &'a Profile, path: &[&str]) -> &'a Row {
    profile.find(path.iter().copied()).unwrap_or_else(|| panic!("there is no row {path:?}"))
}

#[test]
fn work_on_several_threads() {
    let profile = open("threads");
    assert_eq!((profile.elapsed_ns, profile.rest_ns), (50 * MS, MS));
    let solve = row(&profile, &["solve"]);
    assert_eq!((solve.wall_ns, solve.user_ns, solve.self_ns), (42 * MS, 56 * MS, 12 * MS));
    assert_eq!((solve.cpu_ns, solve.cores), (Some(52 * MS), Some(1.238)));
    let threads: Vec<_> = solve.threads.iter().map(|it| (it.name.as_str(), it.busy_ns)).collect();
    assert_eq!(threads, [("a", 14 * MS), ("b", 30 * MS)]);
    assert!(row(&profile, &["solve", "job"]).inferred);
    assert!(row(&profile, &["solve", "flush"]).detached);
    assert!(row(&profile, &["poll"]).open);
}

#[test]
fn the_latencies_of_futures() {
    let profile = open("async");
    let request = row(&profile, &["request"]);
    assert_eq!((request.calls, request.enters, request.drops), (3, 9, 3));
    assert_eq!(request.idle_ns, 130 * MS);
    let latencies = &request.latencies;
    assert_eq!((latencies.min_ns(), latencies.max_ns()), (Some(15 * MS), Some(105 * MS)));
    // The median was 25 ms, and quantiles are within 2%.
    assert!(latencies.quantile_ns(0.5).unwrap().abs_diff(25 * MS) <= MS / 2);
}

#[test]
fn device_time() {
    let profile = open("device");
    assert_eq!(row(&profile, &["infer"]).gpu_ns, Some(44 * MS));
    let [conv, pool] =
        ["conv", "pool"].map(|name| row(&profile, &["infer", name]).gpu.clone().unwrap());
    assert_eq!(conv.recent.iter().map(|it| it.device_ns).collect::<Vec<_>>(), [10 * MS, 30 * MS]);
    assert_eq!((pool.total.kernels, pool.total.kernel_ns), (Some(4), Some(3 * MS)));
    let gaps = &profile.gpu_gaps;
    assert_eq!((gaps.lost, gaps.skipped, gaps.unfinished), (1, 2, 3));
}

#[test]
fn split_fields_and_run_time_names() {
    let profile = open("splits");
    let physics = row(&profile, &["system{kind=physics}"]);
    assert_eq!((physics.calls, physics.wall_ns), (2, 7 * MS));
    assert_eq!(physics.fields, [("kind".to_owned(), "physics".to_owned())]);
    assert_eq!(row(&profile, &["GET /users"]).span.as_deref(), Some("route"));
}

#[test]
fn limits_that_were_met() {
    let profile = open("limits");
    assert_eq!(profile.limits_met, [("depth".to_owned(), 2), ("values".to_owned(), 2)].into());
    assert_eq!(row(&profile, &["item{id=(other)}"]).calls, 2);
    assert_eq!(row(&profile, &["outer", "inner", "(other)"]).wall_ns, 7 * MS);
}

#[test]
fn one_rank_of_a_cluster() {
    let profile = open("rank");
    assert_eq!((profile.rank, profile.host.as_deref()), (Some(1), Some("node")));
    assert_eq!(row(&profile, &["step", "reduce"]).wall_ns, 50 * MS);
}

#[test]
fn merged_ranks() {
    let profile = open("merged");
    assert_eq!(profile.merged.as_ref().unwrap().ranks, [0, 1, 2].into());
    let spread = row(&profile, &["step", "reduce"]).spread.as_ref().unwrap();
    assert_eq!((spread.count, spread.min_ns, spread.max_ns), (3, 20 * MS, 50 * MS));
    assert_eq!(spread.slowest, "rank 1");
}
