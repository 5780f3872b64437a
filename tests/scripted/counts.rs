//! The `timing.count` fields, and their rates.

use std::collections::BTreeMap;

use expect_test::expect;
use tracing::field::Empty;
use tracing::info_span;
use tracing_timetree::report::Options;
use tracing_timetree::{Profile, gpu};

use crate::devices::{ms, run};
use crate::merging::merge;
use crate::stage::Stage;
use crate::views::{CATEGORY, LIST, PIPELINE, show};

fn counts(profile: &Profile) -> Vec<(&str, &BTreeMap<String, u64>)> {
    profile.rows.iter().map(|row| (&*row.name, &row.counts)).collect()
}

fn model() -> Profile {
    run(
        |builder| builder,
        |clock| {
            let _all = info_span!("generate", timing.count.tokens = 48).entered();
            for _ in 0..2 {
                let load = info_span!("load", timing.count.bytes = 6e8, timing.category = "io");
                load.in_scope(|| clock.advance(ms(450)));
                let _span =
                    info_span!("matmul", timing.count.flops = 2e12, timing.count.bytes = 1e7)
                        .entered();
                gpu::record("kernel", ms(20));
                clock.advance(ms(50));
            }
        },
    )
}

#[test]
fn the_last_value_counts_whenever_and_wherever_it_is_recorded() {
    let mut stage = Stage::new(|builder| builder);
    for _ in 0..2 {
        let span = stage.on("main", |_| {
            let span = info_span!(
                "decode",
                timing.count.a = 1,
                timing.count.b = Empty,
                timing.count.c = 5,
                timing.count.d = Empty,
                timing.count.never = Empty,
            );
            span.in_scope(|| _ = span.record("timing.count.b", 20).record("timing.count.c", 3));
            span
        });
        stage.snapshot();
        stage.on("other", move |_| {
            _ = span.record("timing.count.d", 400).record("timing.count.b", 2)
        });
    }
    expect![[r#"[("decode", {"a": 2, "b": 4, "c": 6, "d": 800})]"#]]
        .assert_eq(&format!("{:?}", counts(&stage.take())));
    assert!(stage.take().rows.is_empty());
}

#[test]
fn any_kind_of_number_counts_and_nothing_else_does() {
    let profile = run(
        |builder| builder,
        |_| {
            let work = || info_span!("work", timing.count.items = Empty).entered();
            let values: [&dyn tracing::Value; 10] = [
                &1_u8,
                &20_i64,
                &300_u128,
                &3_999.6,
                &" 50000 ",
                &-1,
                &f64::NAN,
                &f64::INFINITY,
                &"many",
                &true,
            ];
            values.into_iter().for_each(|value| _ = work().record("timing.count.items", value));
            for _ in 0..2 {
                info_span!("never entered", timing.count.items = u64::MAX);
            }
        },
    );
    let items: Vec<_> = profile.rows.iter().map(|row| row.counts["items"]).collect();
    assert_eq!(items, [54_321, u64::MAX]);
}

#[test]
fn names_past_the_limit_share_one_count() {
    let profile = run(
        |builder| builder.with_max_values(1),
        |_| {
            info_span!("work", timing.count.a = 1, timing.count.b = 20, timing.count.c = 300)
                .in_scope(|| ())
        },
    );
    expect![[r#"[("work", {"(other)": 320, "a": 1})]"#]]
        .assert_eq(&format!("{:?}", counts(&profile)));
    assert!(profile.to_string().contains("The limit of 1 names of counts was met"));
}

#[test]
fn rates_are_over_wall_time_and_device_time() {
    let (profile, options) = (model(), Options::default());
    expect![[r#"
        Timing: prover, 1.000 s elapsed, 2 cores

            Wall       %      Self       GPU  Cores  Calls                    Count                         Rate                     GPU rate  Name
         1.000 s  100.0%      0 ns  40.00 ms   0.00      1                48 tokens                  48 tokens/s             1.200 k tokens/s  generate
        900.0 ms   90.0%  900.0 ms             0.00      2                 1.200 GB                   1.333 GB/s                               ├─ load
        100.0 ms   10.0%  100.0 ms  40.00 ms   0.00      2  20.00 MB, 4.000 T flops  200.0 MB/s, 40.00 T flops/s  500.0 MB/s, 100.0 T flops/s  └─ matmul
            0 ns    0.0%      0 ns  40.00 ms             2                                                                                        └─ kernel
            0 ns    0.0%                                                                                                                       Rest
         1.000 s  100.0%            40.00 ms                                                                                                   Total
    "#]].assert_eq(&show(PIPELINE, &profile, &options));
    assert!(show(LIST, &profile, &options).contains("1.333 GB/s"));
}

#[test]
fn the_category_view_ranks_any_count() {
    let by = |name| show(CATEGORY, &model(), &Options::default().with_count(name));
    expect![[r#"
        Categories: 1,220,000,000 bytes, 0 (0.00%) not accounted for; entries: 2

               Amount   Share        Σ  By category
        1,200,000,000  98.36%   98.36%  io
        1,200,000,000  98.36%             · load
           20,000,000   1.64%  100.00%  scripted::counts
           20,000,000   1.64%             · matmul

               Amount   Share        Σ  All entries
        1,200,000,000  98.36%   98.36%  load (scripted::counts)
           20,000,000   1.64%  100.00%  matmul (scripted::counts)
        Categories: unknown count `frames`: use one of bytes, flops, tokens
    "#]]
    .assert_eq(&(by(" Bytes") + &by("frames")));
}

#[test]
fn a_merge_adds_them_up() {
    let merged = merge(&[model(), model()]);
    assert_eq!(merged.find(["generate", "load"]).unwrap().counts["bytes"], 2_400_000_000);
}

#[test]
#[cfg(feature = "csv")]
fn csv_has_a_column_for_each() {
    use tracing_timetree::{Format, Report};

    let csv = crate::views::written(&Report::new(&model()), Format::Csv);
    let ends = csv.lines().map(|line| line.rsplitn(4, ',').take(3).collect::<Vec<_>>().join(" "));
    expect![[r#"
        "count.tokens" "count.flops" "count.bytes"
        48 "" ""
        "" "" 1200000000
        "" 4000000000000 20000000
        "" "" """#]]
    .assert_eq(&ends.collect::<Vec<_>>().join("\n"));
}
