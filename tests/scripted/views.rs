//! What each view looks like.

use expect_test::expect;
use tracing_timetree::report::{self, Options, Sort};
use tracing_timetree::{Diff, Format, Metric, Profile, Report, Row};
use unicode_width::UnicodeWidthStr;

use crate::stage::{Stage, play};

pub type View = fn(&Profile, &Options, &mut Vec<u8>) -> std::io::Result<()>;

pub const PIPELINE: View = |profile, options, out| report::pipeline(profile, options, out);
pub const CRITICAL: View = |profile, options, out| report::critical(profile, options, out);
pub const LIST: View = |profile, options, out| report::list(profile, options, out);
pub const CATEGORY: View = |profile, options, out| report::category(profile, options, out);
pub const LATENCY: View = |profile, options, out| report::latency(profile, options, out);
pub const FINDINGS: View = |profile, options, out| report::findings(profile, options, out);
const THREADS: View = |profile, options, out| report::threads(profile, options, out);

pub fn show(view: View, profile: &Profile, options: &Options) -> String {
    let mut profile = profile.clone();
    (profile.program, profile.available_cores) = (Some("prover".to_owned()), Some(2));
    let mut text = Vec::new();
    view(&profile, options, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

/// A report in a format that is text.
pub fn written(report: &Report<'_>, format: Format) -> String {
    let mut text = Vec::new();
    report.write(format, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

pub fn all(profile: &Profile, options: &Options) -> String {
    [PIPELINE, LIST, CATEGORY, THREADS].map(|view| show(view, profile, options)).concat()
}

fn prover() -> Profile {
    play(
        "+42; main computes; main enter prove; +16.5
         main enter commit_to_the_trace_of_a_rather_long_program category=commit; main waits; a computes; b computes
         a enter dft#1; b enter dft#2; +370; b exit dft#2; b waits; a exit dft#1; a run dft#3 119.5; a waits
         main computes; main run merkle_tree 473.7; main exit commit_to_the_trace_of_a_rather_long_program
         main enter open; main run query@1 200; main run query@22 30; main new task
         main run tiny 0.4; main run tinier 0.02; main run tiniest 0.000042; main exit open
         main exit prove; main waits; a run task 15; a run task 25; main enter verify; +20",
    )
}

#[test]
fn pipeline() {
    expect![[r#"
        Timing: prover, 1.312 s elapsed, 1.580 s of CPU on 2 cores

            Wall       %      User      Self  Cores  Calls  Enters  Name
         1.210 s   92.2%   1.620 s  16.50 ms   1.31      1       1  prove
        963.2 ms   73.4%   1.333 s      0 ns   1.38      1       1  ├─ commit_to_the_trace_of_a_rather_long_program
        489.5 ms   37.3%  859.5 ms  859.5 ms   1.86      3       3  │  ├─ ~dft
        473.7 ms   36.1%  473.7 ms  473.7 ms   1.00      1       1  │  └─ merkle_tree
        230.4 ms   17.6%  270.4 ms      0 ns   1.00      1       1  └─ open
        200.0 ms   15.2%  200.0 ms  200.0 ms   1.00      1       1     ├─ query (app.rs:7)
        30.00 ms    2.3%  30.00 ms  30.00 ms   1.00      1       1     ├─ query (app.rs:8)
        40.00 ms    3.0%  40.00 ms  40.00 ms   0.00      1       2     ├─ task (detached)
        420.0 µs    0.0%  420.0 µs  420.0 µs             3       3     └─ … 3 more
        20.00 ms    1.5%  20.00 ms  20.00 ms   0.00      1       1  verify (open)
        42.00 ms    3.2%  42.00 ms                                  Rest
         1.312 s  100.0%   1.682 s                                  Total

        ~ ran on another thread while its parent was entered
        (detached) also ran while its parent was not entered, and may exceed it
        (open) still entered, and counted up to this moment
        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]].assert_eq(&show(PIPELINE, &prover(), &Options::default()));
}

#[test]
fn pipeline_leaves_out_columns_that_would_say_nothing() {
    expect![[r#"
        Timing: prover, 4.000 ms elapsed, 2 cores

            Wall       %  Calls  Name
        1.000 ms   25.0%      1  a
        3.000 ms   75.0%      1  b
            0 ns    0.0%         Rest
        4.000 ms  100.0%         Total
    "#]]
    .assert_eq(&show(PIPELINE, &play("main run a 1; main run b 3"), &Options::default()));
}

#[test]
fn list() {
    expect![[r#"
        List: 12 names, sorted by wall

            Wall      %      User      Self       CPU  Calls  Enters       Min      Mean       p50       p99       Max   Blocked  Name
         1.210 s  92.2%   1.620 s  16.50 ms   1.580 s      1       1   1.210 s   1.210 s   1.210 s   1.210 s   1.210 s      0 ns  prove
        963.2 ms  73.4%   1.333 s      0 ns   1.333 s      1       1  963.2 ms  963.2 ms  963.2 ms  963.2 ms  963.2 ms      0 ns  commit_to_the_trace_of_a_rather_long_program
        489.5 ms  37.3%  859.5 ms  859.5 ms  859.5 ms      3       3  119.5 ms  286.5 ms  370.0 ms  370.0 ms  370.0 ms      0 ns  dft
        473.7 ms  36.1%  473.7 ms  473.7 ms  473.7 ms      1       1  473.7 ms  473.7 ms  473.7 ms  473.7 ms  473.7 ms      0 ns  merkle_tree
        230.4 ms  17.6%  270.4 ms      0 ns  230.4 ms      1       1  230.4 ms  230.4 ms  230.4 ms  230.4 ms  230.4 ms      0 ns  open
        200.0 ms  15.2%  200.0 ms  200.0 ms  200.0 ms      1       1  200.0 ms  200.0 ms  200.0 ms  200.0 ms  200.0 ms      0 ns  query (app.rs:7)
        40.00 ms   3.0%  40.00 ms  40.00 ms      0 ns      1       2  15.00 ms  20.00 ms  15.00 ms  25.00 ms  25.00 ms  40.00 ms  task
        30.00 ms   2.3%  30.00 ms  30.00 ms  30.00 ms      1       1  30.00 ms  30.00 ms  30.00 ms  30.00 ms  30.00 ms      0 ns  query (app.rs:8)
        20.00 ms   1.5%  20.00 ms  20.00 ms      0 ns      1       1                                                    20.00 ms  verify (open)
        420.0 µs   0.0%  420.0 µs  420.0 µs  420.0 µs      3       3                                                        0 ns  … 3 more

        (open) still entered, and counted up to this moment
        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]].assert_eq(&show(LIST, &prover(), &Options::default()));
}

#[test]
fn list_by_calls_in_a_narrow_terminal() {
    expect![[r#"
        List: 12 names, sorted by calls

            Wall      %      Self  Calls      Mean  Name
        489.5 ms  37.3%  859.5 ms      3  286.5 ms  dft
        963.2 ms  73.4%      0 ns      1  963.2 ms  commit_to_the_trace_of_a_rather_lon…
        473.7 ms  36.1%  473.7 ms      1  473.7 ms  merkle_tree
        230.4 ms  17.6%      0 ns      1  230.4 ms  open
         1.210 s  92.2%  16.50 ms      1   1.210 s  prove
        200.0 ms  15.2%  200.0 ms      1  200.0 ms  query (app.rs:7)
        30.00 ms   2.3%  30.00 ms      1  30.00 ms  query (app.rs:8)
        40.00 ms   3.0%  40.00 ms      1  20.00 ms  task
        20.00 µs   0.0%  20.00 µs      1  20.00 µs  tinier
           42 ns   0.0%     42 ns      1     42 ns  tiniest
        400.0 µs   0.0%  400.0 µs      1  400.0 µs  tiny
        20.00 ms   1.5%  20.00 ms      1            verify (open)

        (open) still entered, and counted up to this moment
    "#]]
    .assert_eq(&show(LIST, &prover(), &Options::default().with_sort(Sort::Calls).with_width(80)));
}

#[test]
fn category() {
    expect![[r#"
        Categories: 1,682,120 µs of self time, 42,000 (2.50%) not accounted for; entries: 10

           Amount   Share        Σ  By category
        1,333,200  79.26%   81.75%  commit
          859,500  51.10%             · dft
          473,700  28.16%             · merkle_tree
          306,920  18.25%  100.00%  app
          200,000  11.89%             · query (app.rs:7)
           40,000   2.38%             · task
           30,000   1.78%             · query (app.rs:8)
           20,000   1.19%             · verify
           16,500   0.98%             · prove
              420   0.02%             · … 3 more

         Amount   Share        Σ  All entries
        859,500  51.10%   53.59%  dft (app)
        473,700  28.16%   81.75%  merkle_tree (app)
        200,000  11.89%   93.64%  query (app.rs:7)
         40,000   2.38%   96.02%  task (app)
         30,000   1.78%   97.81%  query (app.rs:8)
         20,000   1.19%   98.99%  verify (app)
         16,500   0.98%   99.98%  prove (app)
            420   0.02%  100.00%  … 3 more
    "#]]
    .assert_eq(&show(CATEGORY, &prover(), &Options::default()));
}

#[test]
fn threads() {
    expect![[r#"
        Threads: 1 parallel row

            Wall      Busy  % of wall  Imbalance  Row and its threads
        963.2 ms  859.5 ms                  1.14  commit_to_the_trace_of_a_rather_long_program ‹ prove
                  489.5 ms      50.8%             ├─ a
                  370.0 ms      38.4%             └─ b

        Imbalance is the longest busy time over the mean in each stretch; 1.00 is even.
    "#]].assert_eq(&show(THREADS, &prover(), &Options::default()));
}

#[test]
fn an_empty_profile() {
    expect![[r#"
        Timing: prover, 0 ns elapsed, 2 cores

        Wall     %  Name
        0 ns  0.0%  Rest
        0 ns  0.0%  Total
        List: 0 names, sorted by wall
        Categories: 0 µs of self time, 0 (0.00%) not accounted for; entries: 0
        Threads: no row had spans on more than one thread
    "#]]
    .assert_eq(&all(&Profile::default(), &Options::default()));
}

#[test]
fn notes_on_limits_short_spans_and_overhead() {
    let mut stage = Stage::new(|builder| builder.with_max_rows(1));
    let mut profile = stage
        .play(&"main run short 0.0002; main close short; main run b 0.002;".repeat(100))
        .take();
    (profile.span_cost_ns, profile.overhead_ns) = (Some(50), Some(10_000));
    expect![[r#"
        Timing: prover, 220.0 µs elapsed, 2 cores

            Wall       %  Calls  Enters  Name
        20.00 µs    9.1%    100     100  short !
        200.0 µs   90.9%      1     100  (other)
            0 ns    0.0%                 Rest
        220.0 µs  100.0%                 Total

        ! spans under 500 ns: measuring them is much of their time
        The limit of 1 rows was met: the rest are in (other).
        Timing overhead: about 10.00 µs (4.5% of the total), for 200 entries
    "#]]
    .assert_eq(&show(PIPELINE, &profile, &Options::default()));
}

#[test]
fn a_threshold_of_zero_shows_every_row() {
    let text = all(&prover(), &Options::default().with_threshold(0.0));
    assert_eq!((text.matches("tiniest").count(), text.matches("more").count()), (4, 0), "{text}");
}

#[test]
fn every_line_fits_the_terminal() {
    let deep: String = (0..30).map(|depth| format!("main enter level_{depth}; +1;")).collect();
    for profile in [prover(), play(&deep)] {
        for width in [72, 80, 120] {
            let text = all(&profile, &Options::default().with_width(width));
            assert!(text.lines().all(|line| line.width() <= width), "{width}:\n{text}");
        }
    }
}

#[test]
fn colour_changes_nothing_but_the_colour() {
    let (plain, coloured) =
        (all(&prover(), &Options::default()), all(&prover(), &Options::default().with_color(true)));
    let stripped: String = coloured
        .split('\x1b')
        .map(|part| {
            part.strip_prefix('[').and_then(|part| Some(part.split_once('m')?.1)).unwrap_or(part)
        })
        .collect();
    assert!(coloured != plain && stripped == plain, "{coloured}");
}

#[test]
fn no_name_can_drive_the_terminal_or_move_a_figure() {
    let mut profile =
        play("main enter p; a run q 1; main run r 2; main run s 3; main run t 4; main exit p");
    let names = ["two\nlines\r", "\x1b[2J\u{9b}31m", "解析する", "\u{202e}שלום", "tab\t\u{2028}"];
    for (row, name) in profile.rows.iter_mut().zip(names) {
        (row.name, row.category, row.target) = (name.to_owned(), name.to_owned(), name.to_owned());
        row.threads.iter_mut().for_each(|thread| thread.name = name.to_owned());
    }
    let text = all(&profile, &Options::default());
    assert!(
        !text.contains(
            |c: char| c != '\n' && c.is_control() || ['\u{202e}', '\u{2028}'].contains(&c)
        ),
        "{text}"
    );
    expect![[r#"
        Timing: prover, 10.00 ms elapsed, 2 cores

            Wall       %      Self  Cores  Calls  Name
        10.00 ms  100.0%      0 ns   0.00      1  two\nlines\r
        1.000 ms   10.0%  1.000 ms             1  ├─ ~\u{1b}[2J\u{9b}31m
        2.000 ms   20.0%  2.000 ms             1  ├─ 解析する
        3.000 ms   30.0%  3.000 ms             1  ├─ \u{202e}שלום
        4.000 ms   40.0%  4.000 ms             1  └─ tab\t\u{2028}
            0 ns    0.0%                          Rest
        10.00 ms  100.0%                          Total

        ~ ran on another thread while its parent was entered
    "#]]
    .assert_eq(&show(PIPELINE, &profile, &Options::default()));
}

#[test]
fn a_profile_with_absurd_numbers_is_still_printed() {
    let mut profile = prover();
    for (index, row) in profile.rows.iter_mut().enumerate() {
        (row.wall_ns, row.user_ns, row.self_ns, row.calls) =
            (u64::MAX, u64::MAX, u64::MAX, u64::MAX);
        row.parent = [Some(index), Some(usize::MAX), Some(0)][index % 3];
    }
    profile.elapsed_ns = 0;
    let text = all(&profile, &Options::default());
    assert!(
        text.contains("merkle_tree") && !text.contains("NaN") && !text.contains("inf"),
        "{text}"
    );
}

#[test]
fn the_threads_view_measures_detached_work_by_its_own_wall() {
    let show = |work: &str| {
        let script =
            format!("main enter start; main new s#1; main new s#2; +1; main exit start; {work}");
        show(THREADS, &play(&script), &Options::default())
    };
    assert_eq!(show("main run s#1 30"), "Threads: no row had spans on more than one thread\n");
    expect![[r#"
        Threads: 1 parallel row

            Wall      Busy  % of wall  Imbalance  Row and its threads
        40.00 ms  50.00 ms                  1.60  start
                  40.00 ms     100.0%             ├─ a
                  10.00 ms      25.0%             └─ b

        Imbalance is the longest busy time over the mean in each stretch; 1.00 is even.
    "#]]
    .assert_eq(&show("a enter s#1; b run s#2 10; +30; a exit s#1"));
}

/// Two functions named `serve` in one module. Each calls `read`, on two threads, from one call site.
fn two_servers(first_ms: u32) -> Profile {
    let serve = |site: &str, ms: u32| {
        format!(
            "main enter {site}; a enter read#1; b enter read#2; +{ms}; a exit read#1; b exit read#2
             a close read#1; b close read#2; +{ms}; main exit {site}; +1; main run {site} 0; main close {site};"
        )
    };
    play(&(serve("serve@1", first_ms) + &serve("serve@22", 20)))
}

#[test]
fn two_functions_of_one_name_are_told_apart_in_every_view() {
    use report::View::{Category, Findings, Latency, Layers, List, Pipeline, Threads};

    let profile = two_servers(30);
    let labels = ["serve (app.rs:7)", "serve (app.rs:8)"];
    for view in [Pipeline, List, Category, Threads, Layers, Latency, Findings] {
        let text = written(&Report::new(&profile).with_views([view]), Format::Text);
        assert!(labels.iter().all(|label| text.contains(label)), "{text}");
    }
    expect![[r#"
        List: 3 names, sorted by wall

            Wall      %      User      Self   CPU  Calls  Enters       Min      Mean       p50       p99       Max   Blocked  Name
        60.00 ms  58.8%  90.00 ms  30.00 ms  0 ns      1       2  61.00 ms  61.00 ms  61.00 ms  61.00 ms  61.00 ms  30.00 ms  serve (app.rs:7)
        50.00 ms  49.0%  100.0 ms  100.0 ms  0 ns      4       4  20.00 ms  25.00 ms  20.19 ms  30.00 ms  30.00 ms  100.0 ms  read
        40.00 ms  39.2%  60.00 ms  20.00 ms  0 ns      1       2  41.00 ms  41.00 ms  41.00 ms  41.00 ms  41.00 ms  20.00 ms  serve (app.rs:8)
    "#]].assert_eq(&show(LIST, &profile, &Options::default()));
    expect![[r#"
        serve (app.rs:7) 30000000
        serve (app.rs:7);read 60000000
        serve (app.rs:8) 20000000
        serve (app.rs:8);read 40000000
    "#]]
    .assert_eq(&written(&Report::new(&profile), Format::Folded));

    let diff = Diff::new(&[profile], &[two_servers(50)], Metric::Wall).unwrap().to_string();
    assert!(diff.contains("  read ‹ serve (app.rs:7)\n"), "{diff}");
}

#[test]
fn one_function_that_is_called_from_two_places_needs_no_mark() {
    let profile = play("main enter a; main run serve#1 5; main exit a; main run serve#2 7");
    let list = show(LIST, &profile, &Options::default());
    assert!(list.starts_with("List: 2 names") && !list.contains("app.rs"), "{list}");
}

/// A candidate for each of `fields`, at the call site on `line`.
fn candidates(line: u32, fields: impl Iterator<Item = String>) -> Vec<Row> {
    let template = play("main run try 1").rows.remove(0);
    let rows = fields.map(|field| {
        let mut row = template.clone();
        (row.name, row.line) = (format!("try{{{field}=1}}"), Some(line));
        row.fields = vec![(field, "1".to_owned())];
        row
    });
    rows.collect()
}

fn tuning_of(rows: Vec<Row>) -> String {
    let mut profile = Profile::default();
    profile.rows = rows;
    written(&Report::new(&profile).with_views([report::View::Tuning]), Format::Text)
}

#[test]
fn tuning_tables_of_two_functions_of_one_name_are_told_apart() {
    let rows = [(3, "tile"), (9, "chunk")]
        .map(|(line, field)| candidates(line, [field.to_owned()].into_iter()));
    let text = tuning_of(rows.concat());
    assert!(
        text.contains("Tuning: try (app.rs:3),") && text.contains("Tuning: try (app.rs:9),"),
        "{text}"
    );
}

#[test]
fn the_tuning_view_stays_narrow_when_each_candidate_has_another_field() {
    let text = tuning_of(candidates(1, (0..2000).map(|index| format!("f{index}"))));
    let titles: Vec<_> = text.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(titles[30..], ["f30", "f31", "Runs", "Mean", "×", "best"]);
    assert!(text.contains("1.00  f1999=1\n") && text.len() < 2000 * 200);
}

#[test]
fn workers_that_enter_their_callers_span_are_listed_once_and_add_no_duration() {
    let profile =
        play("main enter p; a enter p; b enter p; +20; a exit p; +10; b exit p; main exit p");
    let [list, threads] = [LIST, THREADS].map(|view| show(view, &profile, &Options::default()));
    expect![[r#"
        List: 1 name, sorted by wall

            Wall       %      User      Self   CPU  Calls  Enters   Blocked  Name
        30.00 ms  100.0%  50.00 ms  50.00 ms  0 ns      1       3  50.00 ms  p
        Threads: 1 parallel row

            Wall      Busy  % of wall  Imbalance  Row and its threads
        30.00 ms  50.00 ms                  1.20  p
                  20.00 ms      66.7%             ├─ a
                  30.00 ms     100.0%             └─ b

        Imbalance is the longest busy time over the mean in each stretch; 1.00 is even.
    "#]]
    .assert_eq(&(list + &threads));
}
