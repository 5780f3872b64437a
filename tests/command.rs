//! The `timetree` command, as a shell runs it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use expect_test::expect;
use serde_json::{Value, json};
use tempfile::TempDir;
use tracing_timetree::Profile;

/// A folder with `fast.json` and `slow.json`.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        shell.write("fast.json", profile(&[("read", 600), ("sort", 400), ("log", 1), ("end", 1)]));
        shell.write("slow.json", profile(&[("read", 600), ("sort", 480), ("log", 2), ("end", 1)]));
        shell
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Standard input is `fast.json`.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_timetree"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command.stdin(File::open(self.0.path().join("fast.json")).unwrap());
        command
    }

    /// Stdout of a command that ends with `status` and leaves stderr empty.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), stderr.as_str()), (Some(status), ""), "{arguments}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The first line on stderr of a command that fails and prints nothing else.
    #[track_caller]
    fn error(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{arguments}");
        format!("{}\n", String::from_utf8(output.stderr).unwrap().lines().next().unwrap())
    }
}

/// `main`, with a child for each name and time in milliseconds.
fn profile(children: &[(&str, u64)]) -> String {
    let row = |name: &str, parent: Option<usize>, wall: u64, own: u64| {
        let [wall, own] = [wall, own].map(|millis| millis * 1_000_000);
        json!({"name": name, "parent": parent, "calls": 1, "enters": 1,
               "wall_ns": wall, "user_ns": wall, "self_ns": own})
    };
    let whole = children.iter().map(|child| child.1).sum();
    let children = children.iter().map(|&(name, time)| row(name, Some(0), time, time));
    let rows: Vec<_> = [row("main", None, whole, 0)].into_iter().chain(children).collect();
    json!({"format": "timetree", "version": 1, "elapsed_ns": whole * 1_000_000, "rows": rows})
        .to_string()
}

#[test]
fn report_takes_views_and_their_options() {
    let shell = Shell::new();
    let reports = [
        "report fast.json",
        "report - --sort NAME --threshold 0%",
        "report fast.json --view List,pipeline --focus main/sort",
        "report fast.json --depth 1 --format markdown",
    ];
    expect![[r#"
        Timing: 1.002 s elapsed

            Wall       %      Self  Calls  Name
         1.002 s  100.0%      0 ns      1  main
        600.0 ms   59.9%  600.0 ms      1  ├─ read
        400.0 ms   39.9%  400.0 ms      1  ├─ sort
        2.000 ms    0.2%  2.000 ms      2  └─ … 2 more
            0 ns    0.0%                   Rest
         1.002 s  100.0%                   Total

        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0

        Timing: 1.002 s elapsed

            Wall       %      Self  Calls  Name
         1.002 s  100.0%      0 ns      1  main
        1.000 ms    0.1%  1.000 ms      1  ├─ end
        1.000 ms    0.1%  1.000 ms      1  ├─ log
        600.0 ms   59.9%  600.0 ms      1  ├─ read
        400.0 ms   39.9%  400.0 ms      1  └─ sort
            0 ns    0.0%                   Rest
         1.002 s  100.0%                   Total

        List: 1 name, sorted by wall

            Wall       %      Self  Calls  Name
        400.0 ms  100.0%  400.0 ms      1  sort

        Timing: 400.0 ms elapsed

            Wall       %  Calls  Name
        400.0 ms  100.0%      1  sort
            0 ns    0.0%         Rest
        400.0 ms  100.0%         Total

        ### Timing: 1.002 s elapsed

        | Wall | % | Self | Calls | Name |
        |--:|--:|--:|--:|:--|
        | 1.002 s | 100.0% | 0 ns | 1 | `main` |
        | **1.002 s** | **100.0%** | **1.002 s** |  | └─ `(deeper)` |
        | 0 ns | 0.0% |  |  | `Rest` |
        | **1.002 s** | **100.0%** |  |  | `Total` |

    "#]]
    .assert_eq(&reports.map(|arguments| shell.run(arguments, 0)).join("\n"));
}

#[test]
fn report_writes_each_output_in_its_format() {
    let shell = Shell::new();
    assert_eq!(shell.run("report fast.json -o a.TXT -o a.Csv --output a.html -o a.folded", 0), "");
    assert_eq!(shell.read("a.TXT"), shell.run("report fast.json", 0));
    assert!(shell.read("a.Csv").contains("\n\"main/sort\",2,0,\"sort\",1,1,400000000,"));
    assert!(shell.read("a.html").starts_with("<!doctype html>"));
    assert!(shell.read("a.folded").contains("\nmain;sort 400000000\n"));
}

#[test]
fn the_status_of_a_diff_is_its_verdict() {
    let shell = Shell::new();
    for (copy, of) in
        [("fast2.json", "fast.json"), ("slow2.json", "slow.json"), ("slow3.json", "slow.json")]
    {
        shell.write(copy, shell.read(of));
    }
    let cases = [
        ("fast.json slow.json", 0),
        ("fast.json slow.json --fail-over 10%", 1),
        ("slow.json fast.json --fail-over 10%", 0),
        ("- slow.json --fail-over 25", 0),
        ("fast.json slow.json --fail-over 25% --min-share 0.1%", 1),
        ("fast.json slow.json --fail-over 10% --focus read", 0),
        ("fast.json slow.json --fail-over 10% --metric calls", 0),
        ("--base fast.json fast2.json --new slow.json slow2.json --fail-over 10%", 1),
        ("--base fast.json slow.json --new slow2.json slow3.json --fail-over 5%", 0),
    ];
    for (arguments, status) in cases {
        assert!(shell.run(&format!("diff {arguments}"), status).starts_with("Diff: "));
    }
}

#[test]
fn the_gate_refuses_a_run_that_timed_nothing() {
    let shell = Shell::new();
    shell
        .write("none.json", r#"{"format": "timetree", "version": 1, "elapsed_ns": 9, "rows": []}"#);
    assert_eq!(
        shell.error("diff fast.json none.json --fail-over 10%"),
        "timetree: none.json: no spans were timed in this run\n"
    );
    assert!(shell.run("diff fast.json none.json", 0).contains("main (removed)"));
}

#[test]
fn a_diff_that_fails_still_writes_its_markdown() {
    let shell = Shell::new();
    shell.run("diff fast.json slow.json --fail-over 10% --output comment.md", 1);
    expect![[r#"
        ### Diff: wall time from 1.002 s to 1.083 s, +8.1% (1 run a side)

        With one run on a side, a change cannot be told from noise: give several.

        Regression: 1 of the 3 rows with at least 1% of the run grew by over 10%.

        ### Largest changes in self time:

        | Base | New | Change | % | Name |
        |--:|--:|--:|--:|:--|
        | 400.0 ms | 480.0 ms | +80.00 ms | +20.0% | `sort ‹ main` |

        ### Each row's wall time:

        | Base | New | Change | % | Name |
        |--:|--:|--:|--:|:--|
        | 1.002 s | 1.083 s | +81.00 ms | +8.1% | `main` |
        | 600.0 ms | 600.0 ms | 0 ns | 0.0% | ├─ `read` |
        | **400.0 ms** | **480.0 ms** | **+80.00 ms** | **+20.0%** | ├─ `sort` (regression) |
        |  |  |  |  | └─ `… 2 more` |
        | **1.002 s** | **1.083 s** | **+81.00 ms** | **+8.1%** | `Total` |

        … see every row with TIMETREE\_REPORT=threshold=0, or --threshold 0

    "#]]
    .assert_eq(&shell.read("comment.md"));
}

#[test]
fn merge_adds_up_and_names_runs_by_their_files() {
    let shell = Shell::new();
    assert_eq!(shell.run("merge fast.json slow.json --output all.json", 0), "");
    assert_eq!(Profile::load(shell.0.path().join("all.json")).unwrap().rows[2].calls, 2);
    expect![[r#"
        Ranks: wall time over 2 runs

             Min      Mean       Max  Imbalance    Slowest  Name
         1.002 s   1.042 s   1.083 s       1.04  slow.json  main
        600.0 ms  600.0 ms  600.0 ms       1.00             ├─ read
        400.0 ms  440.0 ms  480.0 ms       1.09  slow.json  ├─ sort
                  2.500 ms                                  └─ … 2 more
            0 ns      0 ns      0 ns                        Rest
         1.002 s   1.042 s   1.083 s       1.04  slow.json  Total

        Imbalance is the longest time over the mean; 1.00 is even.
        … see every row with TIMETREE_REPORT=threshold=0, or --threshold 0
    "#]]
    .assert_eq(&shell.run("report all.json --view ranks", 0));
}

#[test]
fn a_bad_file_is_named_with_its_cause_and_no_output_is_touched() {
    let (shell, good) = (Shell::new(), profile(&[("a", 1), ("b", 1)]));
    let files = [
        ("empty", String::new()),
        ("cut", good[..60].to_owned()),
        ("other", r#"{"samples": []}"#.to_owned()),
        ("newer", good.replace(r#""version":1"#, r#""version":2"#)),
        ("orphan", good.replace(r#""parent":0"#, r#""parent":9"#)),
        ("forward", good.replace(r#""parent":null"#, r#""parent":1"#)),
        ("overflow", good.replace(r#""calls":1"#, &format!(r#""calls":{}"#, u64::MAX))),
    ];
    files.iter().for_each(|(name, contents)| shell.write(name, contents));
    shell.write("binary", [0x1f, 0x8b, 0xff]);
    File::create(shell.0.path().join("huge")).unwrap().set_len(2 << 30).unwrap();
    shell.write("out.md", "kept");

    let names = files.iter().map(|file| file.0).chain(["binary", "huge"]);
    let errors = names.map(|name| {
        let [first, others @ ..] = ["report", "diff fast.json", "merge fast.json"]
            .map(|command| shell.error(&format!("{command} {name} --output out.md")));
        assert!(others.iter().all(|other| *other == first), "{others:?}");
        first
    });
    expect![[r#"
        timetree: empty: the profile is empty
        timetree: cut: the profile is cut off: EOF while parsing an object at line 1 column 60
        timetree: other: not a timetree profile: it lacks "format": "timetree"
        timetree: newer: the profile is version 2, and this tracing-timetree reads up to version 1
        timetree: orphan: the profile is damaged: the parent of row 1 is 9, which does not exist
        timetree: forward: the profile is damaged: the parent of row 0 is 1, which does not come before it
        timetree: overflow: the profile is damaged: the sum of "calls" overflows 64 bits
        timetree: binary: stream did not contain valid UTF-8
        timetree: huge: the profile is over the size limit of 1 GiB
    "#]].assert_eq(&errors.collect::<String>());
    assert_eq!(shell.read("out.md"), "kept");
}

#[test]
fn a_bad_argument_is_named() {
    let shell = Shell::new();
    let mistakes = [
        "report fast.json --view tree",
        "report fast.json --focus \x1b[2J",
        "report fast.json --depth 0",
        "report fast.json -o first.txt -o run.xml",
        "diff fast.json slow.json --fail-over NaN",
        "diff fast.json slow.json --metric gpu",
        "diff fast.json slow.json -o diff.json",
        "diff --base fast.json",
        "merge fast.json slow.json -o ./slow.json",
    ];
    expect![[r#"
        error: invalid value 'tree' for '--view <VIEW>': unknown view `tree`: use one of pipeline, critical, slowest, tuning, ranks, why, list, latency, threads, layers, category, findings
        timetree: fast.json: no row has the path `\u{1b}[2J`
        error: invalid value '0' for '--depth <LEVELS>': use a whole number from 1
        timetree: unknown output `run.xml`: use a file ending in .json, .txt, .md, .folded, .csv, .html, .pb.gz, .prom
        error: invalid value 'NaN' for '--fail-over <PERCENT>': use a percentage, such as 10%
        timetree: base run 1 has no device time
        timetree: the --output of a diff must end in .txt, .md or .html
        error: the following required arguments were not provided:
        timetree: slow.json: this is both an input and an output: write to another file
    "#]].assert_eq(&mistakes.map(|arguments| shell.error(arguments)).concat());
    assert_eq!(fs::read_dir(&shell.0).unwrap().count(), 2);
}

#[test]
fn a_reader_that_stops_early_ends_it_quietly() {
    let shell = Shell::new();
    shell.write("big.json", profile(&[("a row with a name of some length", 1); 5000]));
    for format in ["text", "json", "csv", "folded", "pprof"] {
        let mut command = shell.command(&format!("report big.json -t 0 --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        assert!(!BufReader::new(child.stdout.take().unwrap()).fill_buf().unwrap().is_empty());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]), "{format}");
    }
}

#[test]
fn completions_know_the_flags_and_their_values() {
    let script = Shell::new().run("completions Bash", 0);
    assert!(script.contains("--fail-over") && script.contains("pipeline critical slowest tuning"));
}

#[test]
fn a_diff_can_focus_on_a_row_that_one_side_lacks() {
    let shell = Shell::new();
    shell.write("more.json", profile(&[("read", 600), ("sort", 400), ("check", 50)]));
    let added = shell.run("diff fast.json more.json --focus check --fail-over 10%", 1);
    assert!(
        added.contains("from 0 ns to 50.00 ms") && added.contains("check (added) (regression)"),
        "{added}"
    );
    let removed = shell.run("diff more.json fast.json --focus check --fail-over 10%", 0);
    assert!(
        removed.contains("from 50.00 ms to 0 ns") && removed.contains("check (removed)"),
        "{removed}"
    );
    assert_eq!(
        shell.error("diff fast.json more.json --focus chek"),
        "timetree: on both sides, no row has the path `chek`\n"
    );

    shell.write("cpu.json", shell.read("more.json").replace(r#""calls""#, r#""cpu_ns":7,"calls""#));
    assert!(
        shell
            .run("diff fast.json cpu.json --focus check --metric cpu", 0)
            .contains("from 0 ns to 7 ns")
    );
}

#[test]
fn a_diff_keeps_its_focus_on_one_row_when_another_of_that_name_is_added() {
    let shell = Shell::new();
    let mut new: Value = serde_json::from_str(&profile(&[("read", 600), ("sort", 900)])).unwrap();
    let added = json!({"name": "sort", "parent": null, "calls": 1, "enters": 1, "wall_ns": 1, "user_ns": 1, "self_ns": 1});
    new["rows"].as_array_mut().unwrap().push(added);
    shell.write("new.json", new.to_string());
    let report = shell.run("diff fast.json new.json --focus sort --fail-over 10%", 1);
    assert!(report.contains("from 400.0 ms to 900.0 ms"), "{report}");
}

#[test]
fn a_file_that_is_given_twice_gets_one_warning() {
    let shell = Shell::new();
    let commands = [
        "diff fast.json ./fast.json",
        "diff --base fast.json ./fast.json fast.json --new slow.json",
        "merge fast.json slow.json ./fast.json --output all.json",
    ];
    for arguments in commands {
        let output = shell.command(arguments).output().unwrap();
        assert!(output.status.success(), "{arguments}");
        assert_eq!(
            String::from_utf8(output.stderr).unwrap(),
            "timetree: warning: ./fast.json is given more than once, and counts as another run each time\n"
        );
    }
}

#[test]
fn a_long_argument_is_not_repeated_in_full() {
    let (shell, long) = (Shell::new(), "x".repeat(20_000));
    for start in [
        "report fast.json --view ",
        "report fast.json --depth ",
        "report fast.json --",
        "report ",
        "",
    ] {
        let output = shell.command(&format!("{start}{long}")).output().unwrap();
        assert!(output.status.code() == Some(2) && output.stderr.len() < 1000, "{start}");
    }
}

/// Runs in which the system refuses the command more than a given amount of memory.
#[cfg(target_os = "linux")]
mod in_little_memory {
    use super::*;

    fn command(shell: &Shell, mebibytes: u32, arguments: &str) -> Command {
        let script = format!("ulimit -v {} && exec \"$0\" {arguments}", mebibytes * 1024);
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_timetree")]).current_dir(&shell.0);
        command
    }

    #[test]
    fn output_that_is_larger_than_memory_is_streamed() {
        const DEPTH: u64 = 50_000;
        let rows = (0..DEPTH).map(|depth| {
            json!({"name": "f", "parent": depth.checked_sub(1), "calls": 1, "enters": 1,
                   "wall_ns": DEPTH - depth, "user_ns": DEPTH - depth, "self_ns": 1})
        });
        let rows: Vec<_> = rows.collect();
        let deep = json!({"format": "timetree", "version": 1, "elapsed_ns": DEPTH, "rows": rows});
        let shell = Shell::new();
        shell.write("deep.json", deep.to_string());

        let mut command = command(&shell, 256, "report deep.json --format folded");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let bytes = std::io::copy(&mut child.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
        assert!(child.wait().unwrap().success());
        // The line at depth n has n frames of two bytes each, and then the count and a line end.
        assert_eq!(bytes, DEPTH * (DEPTH + 1) + 2 * DEPTH);
    }

    #[test]
    fn a_huge_array_as_the_format_is_refused() {
        let shell = Shell::new();
        shell.write("huge.json", format!(r#"{{"format": [{}0]}}"#, "0,".repeat(10_000_000)));
        let output = command(&shell, 128, "report huge.json").output().unwrap();
        assert_eq!(
            String::from_utf8(output.stderr).unwrap(),
            "timetree: huge.json: not a timetree profile: it lacks \"format\": \"timetree\"\n"
        );
    }
}
