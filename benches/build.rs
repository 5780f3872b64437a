//! What the crate adds to a program's build: `cargo bench --bench build`.
//!
//! It makes a clean release build of the smallest program with each of several tools, one after
//! another. The crates come from the registry. Arguments that are words pick the programs.

mod support;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

struct Program {
    name: &'static str,
    dependencies: &'static str,
    source: &'static str,
}

const PROGRAMS: &[Program] = &[
    Program {
        name: "logs alone",
        dependencies: r#"
            tracing = "0.1"
            tracing-subscriber = { version = "0.3", features = ["env-filter"] }"#,
        source: r#"
            #[tracing::instrument]
            fn work() {}
            fn main() {
                tracing_subscriber::fmt::init();
                work();
            }"#,
    },
    Program {
        name: "hotpath 0.30",
        dependencies: r#"hotpath = { version = "0.30", features = ["hotpath"] }"#,
        source: r#"
            #[hotpath::measure]
            fn work() {}
            #[hotpath::main]
            fn main() {
                work();
            }"#,
    },
    Program {
        name: "tracing-timetree",
        dependencies: concat!(
            "tracing = '0.1'\n",
            "tracing-timetree = { path = '",
            env!("CARGO_MANIFEST_DIR"),
            "' }"
        ),
        source: r#"
            #[tracing::instrument]
            fn work() {}
            fn main() {
                let _guard = tracing_timetree::init();
                work();
            }"#,
    },
];

fn main() {
    // `cargo test --all-targets` runs a benchmark without this flag.
    if !env::args().any(|argument| argument == "--bench") {
        return;
    }

    println!("{:>8}  {:>7}  {:>8}  {:>6}", "CPU time", "× first", "Stripped", "Crates");
    let mut first = None;
    for program in PROGRAMS.iter().filter(|program| support::is_picked(program.name)) {
        let Build { cpu, bytes, crates } = program.build();
        let ratio = cpu.div_duration_f64(*first.get_or_insert(cpu));
        let (seconds, megabytes) = (cpu.as_secs_f64(), bytes as f64 / 1e6);
        println!("{seconds:6.0} s  {ratio:7.2}  {megabytes:5.2} MB  {crates:6}  {}", program.name);
    }
}

struct Build {
    cpu: Duration,
    bytes: u64,
    /// How many crates the program depends on.
    crates: usize,
}

impl Program {
    fn build(&self) -> Build {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let manifest = format!(
            "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n\
             [profile.release]\nstrip = true\n[dependencies]\n{}",
            self.dependencies
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::create_dir(folder.join("src")).unwrap();
        fs::write(folder.join("src/main.rs"), self.source).unwrap();

        // This also fetches the crates, which is no part of the build's time.
        let tree = cargo(folder, "tree --prefix none --no-dedupe");
        let mut crates: Vec<_> = tree.lines().skip(1).collect();
        crates.sort_unstable();
        crates.dedup();

        let before = children_cpu();
        cargo(folder, "build --release --target-dir target");
        let cpu = children_cpu() - before;
        let program = folder.join(format!("target/release/app{}", env::consts::EXE_SUFFIX));
        Build { cpu, bytes: program.metadata().unwrap().len(), crates: crates.len() }
    }
}

/// Runs cargo, and returns what it printed.
fn cargo(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO"));
    command.arg("--quiet").args(arguments.split(' ')).current_dir(folder).stderr(Stdio::inherit());
    // A cache of compiled crates would hide the cost.
    let output = command.env("RUSTC_WRAPPER", "").output().expect("cargo starts");
    assert!(output.status.success(), "cargo {arguments}: {}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// The CPU time of the child processes that have ended.
#[cfg(unix)]
#[allow(unsafe_code)]
fn children_cpu() -> Duration {
    // SAFETY: the struct has only integers, and the pointer is to a live value.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration =
        |time: libc::timeval| Duration::new(time.tv_sec as _, time.tv_usec as u32 * 1_000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

#[cfg(not(unix))]
fn children_cpu() -> Duration {
    panic!("this benchmark needs Unix, for the CPU time of child processes")
}
