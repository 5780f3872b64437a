//! Programs that turn on features of `tracing` which would spoil every other test.
//!
//! Each is built as a package of its own, which takes a while, so these cases are ignored by default.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Case, case};

const PROGRAM: &str = r#"
struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool { metadata.target() != "muted" }
    fn log(&self, it: &log::Record) {
        let place = (it.module_path(), it.file(), it.line());
        println!("{} {} {place:?} {}", it.level(), it.target(), it.args())
    }
    fn flush(&self) {}
}

fn main() {
    let step = |name: &str| std::env::args().any(|argument| argument == name);
    let start_logger = || {
        log::set_logger(&Logger).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
    };
    if step("logger_first") { start_logger() }
    let _guard = (!step("absent")).then(tracing_timetree::init);
    if step("logger_last") { start_logger() }
    tracing::debug_span!("detail").in_scope(|| ());
    if step("work") { tracing::info_span!("work").in_scope(|| tracing::warn!("event")) }
    if step("more") {
        tracing::error!(target: "other", count = 3, text = "a b", shown = %"c", "with {}", "fields");
        tracing::error!(only = true);
        tracing::error!(target: "muted", "refused by the logger");
        for level in [log::LevelFilter::Warn, log::LevelFilter::Trace] {
            log::set_max_level(level);
            tracing::trace!("only at {level}");
        }
    }
}
"#;

/// Builds the program with these features of `tracing`, and returns a function that runs it with
/// the given directives and steps. That gives its stdout and the layer's remarks.
fn build(features: &[&str]) -> impl Fn(&str, &[&str]) -> (String, Vec<String>) + use<> {
    let (root, name) = (Path::new(env!("CARGO_MANIFEST_DIR")), features.join("_"));
    let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dependents");
    let folder = shared.join(&name);
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[workspace]\n[profile.dev]\ndebug = false\n\
         [dependencies]\nlog = \"0.4\"\ntracing-timetree.path = {root:?}\n\
         tracing = {{ version = \"0.1\", default-features = false, features = {features:?} }}\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("src/main.rs"), PROGRAM).unwrap();
    fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--offline", "--target-dir"]).arg(&shared).current_dir(folder);
    assert!(cargo.status().unwrap().success());

    move |directives, steps| {
        let mut program = Command::new(shared.join("debug").join(&name));
        let output = program.args(steps).env_clear().env("TIMETREE", directives).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{stderr}");
        (
            stdout,
            stderr.lines().filter(|line| line.starts_with("timetree: ")).map(Into::into).collect(),
        )
    }
}

fn is_one_remark_on(remarks: &[String], words: &str) -> bool {
    matches!(remarks, [remark] if remark.contains(words))
}

pub(crate) const CASES: &[Case] = &[
    Case {
        is_ignored: true,
        ..case(
            "init_passes_events_on_to_a_logger",
            || (),
            |_| {
                let run = build(&["log"]);
                let (expected, _) = run("info", &["absent", "logger_first", "work", "more"]);
                assert_eq!(expected.lines().count(), 4, "{expected}");
                for order in ["logger_first", "logger_last"] {
                    for directives in ["info", "trace", "off"] {
                        let steps = [order, "work", "more"];
                        assert_eq!(run(directives, &steps), (expected.clone(), vec![]));
                    }
                }
                assert_eq!(run("info", &["work"]), (String::new(), vec![]));
            },
        )
    },
    Case {
        is_ignored: true,
        ..case(
            "log_always_logs_each_event_once_and_a_compiled_out_level_is_named",
            || (),
            |_| {
                let run = build(&["log-always", "max_level_info"]);
                let (log, remarks) = run("info", &["logger_first", "work"]);
                assert!(
                    log.lines().count() == 1 && log.ends_with(" event\n") && remarks.is_empty()
                );
                for (directives, steps) in
                    [("trace", &[][..]), ("trace", &["work"]), ("[detail]", &[])]
                {
                    assert!(is_one_remark_on(&run(directives, steps).1, "`max_level_info`"));
                }
            },
        )
    },
];
