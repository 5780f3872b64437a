//! The formats for other tools, each read back by a reader that is not ours.

use expect_test::expect;
use pulldown_cmark::{Event, Parser, Tag};
use tracing_timetree::report::View;
use tracing_timetree::{Diff, Format, Metric, Profile, Report};

use crate::stage::{MS, play};
use crate::views::written;

const AWKWARD: [&str; 16] = [
    "a;b",
    "two\nlines",
    "layer 12",
    "12",
    "scale 0.5 ",
    "# note",
    "irq_[k]",
    " ",
    "a|b\\|c\\",
    "`tick``",
    "*bold* [link](x) ![i](x)",
    "<img src=x> &amp;",
    "=1+1",
    " @SUM(A1)",
    "-2+3",
    "say \"a,b\"",
];

/// `root`, which takes 1 s by itself, with a child of 1 s, 2 s and so on for each awkward name.
pub fn awkward() -> Profile {
    let children = (1..=AWKWARD.len()).map(|index| format!("main run r{index} {index}000;"));
    let mut profile =
        play(&format!("main enter root; +1000; {} main exit root", children.collect::<String>()));
    for (row, name) in profile.rows[1..].iter_mut().zip(AWKWARD) {
        (row.name, row.category, row.target) = (name.to_owned(), name.to_owned(), name.to_owned());
    }
    profile
}

#[test]
fn an_extension_picks_the_format_in_any_case() {
    assert_eq!(Format::of_path("a.b/Run.1.MD"), Ok(Format::Markdown));
    expect!["unknown output `run.json.gz`: use a file ending in .json, .txt, .md, .folded, .csv, .html, .pb.gz, .prom"].assert_eq(&Format::of_path("run.json.gz").unwrap_err().to_string());
}

#[cfg(not(feature = "pprof"))]
#[test]
fn a_format_whose_feature_is_off_names_the_feature() {
    let error = Format::of_path("run.pb.gz").unwrap_err();
    assert_eq!(error.to_string(), ".pb.gz needs the `pprof` feature of tracing-timetree");
}

#[test]
fn inferno_reads_one_frame_for_each_folded_row() {
    let (profile, mut svg) = (awkward(), Vec::new());
    let folded = written(&Report::new(&profile), Format::Folded);
    let mut options = inferno::flamegraph::Options::default();
    (options.factor, options.count_name) = (1.0 / MS as f64, "ms".to_owned());
    inferno::flamegraph::from_lines(&mut options, folded.lines(), &mut svg).unwrap();

    let svg = String::from_utf8(svg).unwrap();
    let titles = svg.split("<title>").skip(1).map(|rest| rest.split_once("</title>").unwrap().0);
    let mut frames: Vec<_> = titles.map(|title| format!("{title}\n")).collect();
    frames.sort();
    assert_eq!(frames.len(), profile.rows.len() + 1, "inferno adds `all`");
    expect![[r#"
        &lt;img src=x&gt; &amp;amp； (12,000 ms, 8.76%)
        (unnamed) (8,000 ms, 5.84%)
        *bold* [link](x) ![i](x) (11,000 ms, 8.03%)
        -2+3 (15,000 ms, 10.95%)
        12 (4,000 ms, 2.92%)
        =1+1 (13,000 ms, 9.49%)
        @SUM(A1) (14,000 ms, 10.22%)
        `tick`` (10,000 ms, 7.30%)
        all (137,000 ms, 100%)
        a|b\|c\ (9,000 ms, 6.57%)
        a；b (1,000 ms, 0.73%)
        irq_[k]_ (7,000 ms, 5.11%)
        layer_12 (3,000 ms, 2.19%)
        root (137,000 ms, 100.00%)
        say &quot;a,b&quot; (16,000 ms, 11.68%)
        scale_0.5 (5,000 ms, 3.65%)
        two\nlines (2,000 ms, 1.46%)
        ＃ note (6,000 ms, 4.38%)
    "#]]
    .assert_eq(&frames.concat());
}

/// The last cell of each row of each table, and whatever else is not plain text.
fn read_markdown(markdown: &str) -> (Vec<String>, Vec<String>) {
    use pulldown_cmark::{Options, TagEnd};

    let extensions = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    let (mut names, mut markup, mut cell) = (Vec::new(), Vec::new(), String::new());
    for event in Parser::new_ext(markdown, extensions) {
        match event {
            Event::Start(Tag::TableCell) => cell.clear(),
            Event::Code(text) => cell.push_str(&text),
            Event::End(TagEnd::TableRow) => names.push(cell.clone()),
            Event::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::Strong)
            | Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::List(_) | Tag::Item)
            | Event::Text(_)
            | Event::End(_) => {}
            other => markup.push(format!("{other:?}")),
        }
    }
    (names, markup)
}

#[test]
fn markdown_shows_every_name_as_it_is() {
    let profile = awkward();
    let expected = profile.rows.iter().map(|row| row.name.replace('\n', "\\n"));
    let expected: Vec<_> = expected.chain(["Rest", "Total"].map(String::from)).collect();
    let pipeline = Report::new(&profile).with_views([View::Pipeline]);
    assert_eq!(read_markdown(&written(&pipeline, Format::Markdown)), (expected, vec![]));

    let others = [View::List, View::Category, View::Layers, View::Findings];
    let diff = Diff::new(&[play("main run root 1")], &[awkward()], Metric::Wall).unwrap();
    for report in [Report::new(&profile).with_views(others), Report::of_diff(&diff)] {
        let (names, markup) = read_markdown(&written(&report, Format::Markdown));
        assert!(markup.is_empty() && names.len() > AWKWARD.len(), "{names:?} {markup:?}");
    }
}

/// The reader is Python's.
#[cfg(feature = "csv")]
#[test]
#[ignore = "needs Python"]
fn csv_has_paths_and_nanoseconds_and_no_formula() {
    let folder = tempfile::tempdir().unwrap();
    Report::new(&awkward()).save(folder.path().join("run.csv")).unwrap();
    let script = "import csv\n\
                  for row in csv.DictReader(open('run.csv', newline=''), strict=True):\n  \
                  print([row[key] for key in ('path', 'name', 'category', 'parent', 'self_ns')])";
    let mut python = std::process::Command::new("python3");
    let output = python.args(["-c", script]).current_dir(&folder).output().unwrap();
    expect![[r#"
        ['root', 'root', 'app', '', '1000000000']
        ['root/a;b', 'a;b', 'a;b', '0', '1000000000']
        ['root/two\nlines', 'two\nlines', 'two\nlines', '0', '2000000000']
        ['root/layer 12', 'layer 12', 'layer 12', '0', '3000000000']
        ['root/12', '12', '12', '0', '4000000000']
        ['root/scale 0.5 ', 'scale 0.5 ', 'scale 0.5 ', '0', '5000000000']
        ['root/# note', '# note', '# note', '0', '6000000000']
        ['root/irq_[k]', 'irq_[k]', 'irq_[k]', '0', '7000000000']
        ['root/ ', ' ', ' ', '0', '8000000000']
        ['root/a|b\\|c\\', 'a|b\\|c\\', 'a|b\\|c\\', '0', '9000000000']
        ['root/`tick``', '`tick``', '`tick``', '0', '10000000000']
        ['root/*bold* [link](x) ![i](x)', '*bold* [link](x) ![i](x)', '*bold* [link](x) ![i](x)', '0', '11000000000']
        ['root/<img src=x> &amp;', '<img src=x> &amp;', '<img src=x> &amp;', '0', '12000000000']
        ['root/=1+1', "'=1+1", "'=1+1", '0', '13000000000']
        ['root/ @SUM(A1)', "' @SUM(A1)", "' @SUM(A1)", '0', '14000000000']
        ['root/-2+3', "'-2+3", "'-2+3", '0', '15000000000']
        ['root/say "a,b"', 'say "a,b"', 'say "a,b"', '0', '16000000000']
    "#]].assert_eq(&String::from_utf8([output.stdout, output.stderr].concat()).unwrap());
}

#[cfg(feature = "pprof")]
#[test]
#[ignore = "needs Go"]
fn pprof_shows_self_time_unless_asked_for_another_type() {
    let mut profile = play(
        "main enter prove; +10; main computes; main enter commit; main run hash#1 200
         main run hash#2 100; main exit commit; main waits; main run hash#3 40; main exit prove",
    );
    profile.rows[..2].iter_mut().for_each(|row| row.gpu_ns = Some(7 * MS));
    (profile.program, profile.started_at) = (Some("prover".to_owned()), None);
    let folder = tempfile::tempdir().unwrap();
    Report::new(&profile).save(folder.path().join("run.pb.gz")).unwrap();
    let tables = ["", "calls", "cpu", "gpu"].map(|kind| {
        let mut go = std::process::Command::new("go");
        go.args(["tool", "pprof", "-top", &format!("-sample_index={kind}"), "run.pb.gz"]);
        let output = go.current_dir(&folder).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    });
    expect![[r#"
        File: prover
        Type: self
        Duration: 350ms, Total samples = 350ms (  100%)
        Showing nodes accounting for 350ms, 100% of 350ms total
              flat  flat%   sum%        cum   cum%
             340ms 97.14% 97.14%      340ms 97.14%  hash
              10ms  2.86%   100%      350ms   100%  prove
                 0     0%   100%      300ms 85.71%  commit
        File: prover
        Type: calls
        Duration: 350ms, Total samples = 5 
        Showing nodes accounting for 5, 100% of 5 total
              flat  flat%   sum%        cum   cum%
                 3 60.00% 60.00%          3 60.00%  hash
                 1 20.00% 80.00%          3 60.00%  commit
                 1 20.00%   100%          5   100%  prove
        File: prover
        Type: cpu
        Duration: 350ms, Total samples = 300ms (85.71%)
        Showing nodes accounting for 300ms, 100% of 300ms total
              flat  flat%   sum%        cum   cum%
             300ms   100%   100%      300ms   100%  hash
                 0     0%   100%      300ms   100%  commit
                 0     0%   100%      300ms   100%  prove
        File: prover
        Type: gpu
        Duration: 350ms, Total samples = 7ms ( 2.00%)
        Showing nodes accounting for 7ms, 100% of 7ms total
              flat  flat%   sum%        cum   cum%
               7ms   100%   100%        7ms   100%  commit
                 0     0%   100%        7ms   100%  prove
    "#]]
    .assert_eq(&tables.concat());
}

#[cfg(feature = "pprof")]
#[test]
fn pprof_names_two_functions_of_one_name_apart() {
    use std::io::Read;

    let profile = play("main enter a; main run serve@1 5; main exit a; main run serve@22 7");
    let (mut file, mut message) = (Vec::new(), Vec::new());
    Report::new(&profile).write(Format::Pprof, &mut file).unwrap();
    flate2::read::GzDecoder::new(file.as_slice()).read_to_end(&mut message).unwrap();
    let strings = String::from_utf8_lossy(&message);
    assert!(strings.contains("serve (app.rs:7)") && strings.contains("serve (app.rs:8)"));
}
