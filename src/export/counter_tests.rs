//! Follows one counter, `allocs`, from its line in the table to every output.

use expect_test::expect;

use super::format::Format;
use super::report::Report;
use crate::profile::{Diff, Merger, Metric, Profile, Row, lineage};
use crate::report::{Options, Sort, View};

const MS: u64 = 1_000_000;

/// A profile of rows with a name, a parent, self time in milliseconds, and perhaps allocs.
fn profile(tree: &[(&str, Option<usize>, u64, Option<u64>)]) -> Profile {
    let mut rows: Vec<Row> = Vec::new();
    for &(name, parent, self_ms, allocs) in tree {
        let (name, self_ns) = (name.to_owned(), self_ms * MS);
        let mut row = Row { name, parent, calls: 1, enters: 1, self_ns, ..Row::default() };
        row.self_allocs = allocs;
        rows.push(row);
        for index in lineage(&rows, rows.len() - 1).collect::<Vec<_>>() {
            rows[index].wall_ns += self_ns;
            rows[index].user_ns += self_ns;
        }
    }
    Profile { elapsed_ns: rows[0].wall_ns, rows, ..Profile::default() }
}

/// A run in which `lex` appears twice, and takes next to no time under `parse`.
fn compiler(lex_allocs: u64) -> Profile {
    profile(&[
        ("compile", None, 100, Some(5)),
        ("emit", Some(0), 600, None),
        ("parse", Some(0), 200, Some(40)),
        ("lex", Some(2), 1, Some(lex_allocs)),
        ("lex", Some(1), 99, Some(300)),
    ])
}

fn without_allocs() -> Profile {
    profile(&[("compile", None, 100, None)])
}

fn allocs(profile: &Profile) -> Vec<Option<u64>> {
    profile.rows.iter().map(|row| Metric::Allocs.of_row(row)).collect()
}

fn bytes(report: &Report<'_>, format: Format) -> Vec<u8> {
    let mut out = Vec::new();
    report.write(format, &mut out).unwrap();
    out
}

fn written(profile: &Profile, format: Format) -> String {
    String::from_utf8(bytes(&Report::new(profile), format)).unwrap()
}

fn shown(profile: &Profile, view: View, options: Options) -> String {
    let report = Report::new(profile).with_views([view]).with_options(options);
    String::from_utf8(bytes(&report, Format::Text)).unwrap()
}

fn by_allocs() -> Options {
    Options::default().with_sort(Sort::Allocs)
}

#[test]
fn its_name_is_listed_and_parses() {
    assert_eq!(("Allocs".parse(), " allocs".parse()), (Ok(Metric::Allocs), Ok(Sort::Allocs)));
    assert_eq!([Metric::Allocs.to_string(), Sort::Allocs.to_string()], ["allocs", "allocs"]);
    assert!(Metric::NAMES.contains(&"allocs") && Sort::NAMES.contains(&"allocs"));
}

#[test]
fn the_list_adds_it_up_by_name_and_sorts_by_it() {
    expect![[r#"
        List: 4 names, sorted by allocs

            Wall       %      Self  Calls  Allocs  Name
        100.0 ms   10.0%  100.0 ms      2   2,300  lex
        201.0 ms   20.1%  200.0 ms      1      40  parse
         1.000 s  100.0%  100.0 ms      1       5  compile
        699.0 ms   69.9%  600.0 ms      1          emit
    "#]]
    .assert_eq(&shown(&compiler(2_000), View::List, by_allocs()));
    assert!(shown(&compiler(2_000), View::List, Options::default()).contains("Allocs"));
    assert!(!shown(&without_allocs(), View::List, by_allocs()).contains("Allocs"));
}

#[test]
fn the_pipeline_shows_it_only_when_sorted_by_it() {
    expect![[r#"
        Timing: 1.000 s elapsed

            Wall       %      Self  Calls  Allocs  Name
         1.000 s  100.0%  100.0 ms      1       5  compile
        201.0 ms   20.1%  200.0 ms      1      40  ├─ parse
        1.000 ms    0.1%  1.000 ms      1   2,000  │  └─ lex
        699.0 ms   69.9%  600.0 ms      1          └─ emit
        99.00 ms    9.9%  99.00 ms      1     300     └─ lex
            0 ns    0.0%                           Rest
         1.000 s  100.0%                    2,345  Total
    "#]]
    .assert_eq(&shown(&compiler(2_000), View::Pipeline, by_allocs()));
    assert!(!shown(&compiler(2_000), View::Pipeline, Options::default()).contains("Allocs"));
}

#[test]
fn a_row_that_stands_for_others_has_all_that_was_counted_under_them() {
    let profile = compiler(2_000);
    assert_eq!(allocs(&profile.to_depth(1)), [Some(5), Some(2_340)]);
    assert_eq!(allocs(&profile.focus("parse").unwrap()), [Some(40), Some(2_000)]);
    expect![[r#"
        Timing: 1.000 s elapsed

            Wall       %      Self  Calls  Allocs  Name
         1.000 s  100.0%  100.0 ms      1       5  compile
        900.0 ms   90.0%  900.0 ms      2   2,340  └─ … 2 more
            0 ns    0.0%                           Rest
         1.000 s  100.0%                    2,345  Total

        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]]
    .assert_eq(&shown(&profile, View::Pipeline, by_allocs().with_threshold(90.0)));
}

#[test]
fn json_has_its_key_only_where_it_was_measured() {
    let json = written(&compiler(2_000), Format::Json);
    assert_eq!(json.matches("\"self_allocs\":").count(), 4);
    assert_eq!(Profile::read_json(json.as_bytes()).unwrap(), compiler(2_000));

    let with_unknown_key = json.replace("\"self_allocs\":2000", "\"self_tocks\":[-1]");
    assert_eq!(Profile::read_json(with_unknown_key.as_bytes()).unwrap().rows[3].self_allocs, None);
}

#[test]
fn a_damaged_count_is_refused() {
    let json = written(&compiler(2_000), Format::Json);
    let errors = ["-1", "1,\"self_allocs\":2", &u64::MAX.to_string()].map(|count| {
        let json = json.replace("\"self_allocs\":2000", &format!("\n\"self_allocs\":{count}"));
        format!("{}\n", Profile::read_json(json.as_bytes()).unwrap_err())
    });
    expect![[r#"
        the profile is damaged: invalid value: integer `-1`, expected u64 at line 2 column 16
        the profile is damaged: duplicate field `self_allocs` at line 2 column 29
        the profile is damaged: the sum of "self_allocs" overflows 64 bits
    "#]]
    .assert_eq(&errors.concat());
}

#[test]
fn a_merge_adds_it_up_over_runs_and_over_ranks() {
    for ranks in [[None, None], [Some(0), Some(1)]] {
        let mut merger = Merger::default();
        for (rank, lex_allocs) in ranks.into_iter().zip([1, 2]) {
            merger.add("run", &Profile { rank, ..compiler(lex_allocs) }).unwrap();
        }
        assert_eq!(allocs(&merger.finish()), [Some(10), None, Some(80), Some(3), Some(600)]);
    }
}

#[test]
fn a_diff_gates_on_it_even_in_a_row_that_takes_no_time() {
    let diff = Diff::new(&[compiler(2_000)], &[compiler(3_000)], Metric::Allocs).unwrap();
    expect![[r#"
        Diff: allocations from 2,345 to 3,345, +42.6% (1 run a side)
        With one run on a side, a change cannot be told from noise: give several.
        Regression: the Total and 1 of the 3 rows with at least 1% of the run grew by over 10%.

        Largest changes in allocations:

         Base    New  Change       %  Name
        2,000  3,000  +1,000  +50.0%  lex ‹ parse ‹ compile

        Each row's allocations:

         Base    New  Change       %  Name
            5      5       0    0.0%  compile
            0      0       0          ├─ emit
          300    300       0    0.0%  │  └─ lex
           40     40       0    0.0%  └─ parse
        2,000  3,000  +1,000  +50.0%     └─ lex (regression)
        2,345  3,345  +1,000  +42.6%  Total (regression)
    "#]]
    .assert_eq(&diff.with_limit(10.0).to_string());

    let error = Diff::new(&[compiler(1)], &[without_allocs()], Metric::Allocs).unwrap_err();
    assert_eq!(error.to_string(), "new run 1 has no allocations");
}

#[test]
#[cfg(feature = "csv")]
fn csv_has_it_in_the_last_column() {
    let csv = written(&compiler(2_000), Format::Csv);
    let last: Vec<_> = csv.lines().filter_map(|line| line.rsplit(',').next()).collect();
    assert_eq!(last, ["\"self_allocs\"", "5", "\"\"", "40", "2000", "300"]);
    assert!(!written(&without_allocs(), Format::Csv).contains("allocs"));
}

#[test]
#[cfg(feature = "pprof")]
fn pprof_has_it_as_a_sample_type() {
    use std::io::Read;

    use prost::Message;

    let last_sample_type = |profile: &Profile| {
        let (gzip, mut plain) = (bytes(&Report::new(profile), Format::Pprof), Vec::new());
        flate2::read::GzDecoder::new(gzip.as_slice()).read_to_end(&mut plain).unwrap();
        let message = super::pprof::proto::Profile::decode(plain.as_slice()).unwrap();
        let last = message.sample_type.len() - 1;
        let [name, unit] = [message.sample_type[last].r#type, message.sample_type[last].unit]
            .map(|index| &message.string_table[index as usize]);
        let values: Vec<_> = message.sample.iter().map(|sample| sample.value[last]).collect();
        format!("{name} {unit} {values:?}")
    };
    assert_eq!(last_sample_type(&compiler(2_000)), "allocs count [5, 0, 40, 2000, 300]");
    assert_eq!(last_sample_type(&without_allocs()), "gpu nanoseconds [0]");
}

#[test]
#[cfg(feature = "html")]
fn the_tree_of_the_page_has_its_cell_and_its_sort_key() {
    let page = written(&compiler(2_000), Format::Html);
    let data = page.split_once("<script id=data type=application/json>").unwrap().1;
    let grid: serde_json::Value =
        serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    let (lex, total) = (&grid["rows"][3], &grid["totals"][1]);
    let last = [&grid["columns"], &lex["cells"], &lex["keys"], &total["cells"]]
        .map(|list| list.as_array().unwrap().last().unwrap().to_string());
    assert_eq!(last, ["\"Allocs\"", "\"2,000\"", "2000.0", "\"2,345\""]);
    assert!(!written(&without_allocs(), Format::Html).contains("Allocs"));
}
