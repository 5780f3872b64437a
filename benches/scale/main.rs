//! Memory and time at scale and under load: `cargo bench --bench scale`.
//!
//! Each case is a process of its own, checks its call counts, and prints its peak memory.
//! Arguments that are words pick the cases that contain them.

#[cfg(target_os = "linux")]
mod blocking;
mod everything;
mod growth;
mod load;
mod pauses;
mod size;
#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::process::Command;

use tracing_timetree::Builder;

/// Runs a program, and says what it measured.
type Case = fn(Builder) -> String;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let groups = [
        size::CASES,
        growth::CASES,
        load::CASES,
        everything::CASES,
        #[cfg(target_os = "linux")]
        blocking::CASES,
    ];
    let cases = || groups.into_iter().flatten();
    if let [flag, name] = arguments.as_slice()
        && let Some((_, case)) = cases().find(|case| flag == "--child" && case.0 == name)
    {
        let outcome = case(tracing_timetree::builder().with_env(false).with_outputs(["none"]));
        let peak = support::peak_memory().map(|peak| format!("{peak:.1} MiB"));
        println!("{:>10}  {name}: {outcome}", peak.unwrap_or_default());
    } else if arguments.iter().any(|argument| argument == "--bench") {
        println!("{:>10}  Case", "Peak RSS");
        for (name, _) in cases() {
            if support::is_picked(name) {
                let mut child = Command::new(env::current_exe().unwrap());
                let status = child.args(["--child", name]).status().unwrap();
                assert!(status.success(), "{name}: {status}");
            }
        }
    }
}
