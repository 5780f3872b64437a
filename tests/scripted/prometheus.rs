//! The `.prom` format.

use std::collections::HashMap;
use std::io::Write;
use std::process::{Command, Stdio};

use expect_test::expect;
use proptest::prelude::*;
use tracing_timetree::{Format, Profile, Report};

use crate::program::{Shape, Style, for_programs};
use crate::random_programs::count;
use crate::stage::play;
use crate::views::written;

fn text(profile: &Profile) -> String {
    written(&Report::new(profile), Format::Prometheus)
}

fn series(profile: &Profile) -> HashMap<String, f64> {
    let text = text(profile);
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let pairs = samples.map(|line| line.rsplit_once(' ').unwrap());
    pairs.map(|(series, value)| (series.to_owned(), value.parse().unwrap())).collect()
}

#[test]
fn rows_of_one_name_are_added_up() {
    let mut profile = play("main run get#1 2; main enter all; main run get#2 30; main exit all");
    profile.program = Some("shop".to_owned());
    profile.rows[0].counts.insert("bytes".to_owned(), 7);
    let text = text(&profile);
    let is_shown = |line: &&str| {
        line.contains("\"get\"") && (!line.contains("le=") || line.contains("le=\"0.0"))
    };
    expect![[r#"
        timetree_calls_total{program="shop",span="get",target="app"} 2
        timetree_busy_seconds_total{program="shop",span="get",target="app"} 0.032
        timetree_work_total{program="shop",span="get",target="app",unit="bytes"} 7
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.00001"} 0
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.0001"} 0
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.00025"} 0
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.0005"} 0
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.001"} 0
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.0025"} 1
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.005"} 1
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.01"} 1
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.025"} 1
        timetree_entry_seconds_bucket{program="shop",span="get",target="app",le="0.05"} 2
        timetree_entry_seconds_sum{program="shop",span="get",target="app"} 0.032
        timetree_entry_seconds_count{program="shop",span="get",target="app"} 2"#]]
    .assert_eq(&text.lines().filter(is_shown).collect::<Vec<_>>().join("\n"));
}

#[test]
fn no_series_goes_down_however_rows_move() {
    for style in [Style::Unlinked, Style::Wild] {
        let shape = Shape { threads: 4, style, infers: true, snapshots: true, is_unlimited: true };
        for_programs(shape, count(), |program| {
            let (mut stage, mut before) = (program.stage(), HashMap::new());
            for part in program.script().split("snapshot") {
                let now = series(&stage.play(part).snapshot());
                for (name, value) in before.iter().filter(|(_, value)| **value > 0.0) {
                    prop_assert!(now.get(name) >= Some(value), "{} went down", name);
                }
                before = now;
            }
            Ok(())
        });
    }
}

#[test]
fn the_number_of_series_is_bounded() {
    let mut profile = play("main run a 1");
    let row = profile.rows.remove(0);
    for index in 0..700 {
        profile.rows.push(row.clone());
        profile.rows[index].name = index.to_string();
    }
    let series = series(&profile);
    assert_eq!(series.keys().filter(|name| name.starts_with("timetree_calls")).count(), 500);
    assert_eq!(series.iter().find(|it| it.0.starts_with("timetree_omitted")).unwrap().1, &200.0);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_it_with_any_names() {
    let mut awkward = crate::formats::awkward();
    awkward.rows[1].counts.insert("a\"b\\\n".to_owned(), 1);
    for profile in [
        awkward,
        crate::why::indexer(),
        play("a run t 1; a run t 0; a close t"),
        Profile::default(),
    ] {
        let mut promtool = Command::new("promtool");
        let mut promtool =
            promtool.args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
        promtool.stdin.take().unwrap().write_all(text(&profile).as_bytes()).unwrap();
        assert!(promtool.wait().unwrap().success());
    }
}
