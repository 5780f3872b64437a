//! CUDA timing through the real cudarc, against the stand-in driver in `stand_in.rs`.
//!
//! The driver is loaded once in a process, so each test runs in a process of its own. With
//! `--ignored`, those in `hardware.rs` run against the machine's real driver.

#![allow(unsafe_code)]

mod hardware;
mod polling;
mod safety;
mod support;
mod times;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Arguments, Trial};

use crate::support::Case;

const CASE: &str = "TEST_CASE";
/// In the line that the stand-in prints for a call that the driver does not allow.
const REFUSAL: &str = " refused ";

fn main() {
    let on_new_driver = [times::ALL, polling::ALL, safety::ALL].concat();
    if let Ok(name) = env::var(CASE) {
        let mut all = on_new_driver.iter().chain(safety::ON_OLD_DRIVER).chain(hardware::ALL);
        return all.find(|case| case.0 == name).unwrap().1();
    }
    let mut arguments = Arguments::from_args();
    if arguments.ignored || arguments.include_ignored {
        // The tests would compete for the card.
        arguments.test_threads = Some(1);
    }
    let mut trials = Vec::new();
    for (version, cases) in [("new", &*on_new_driver), ("old", safety::ON_OLD_DRIVER)] {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda-stand-in").join(version);
        if !arguments.ignored && !arguments.list {
            build_stand_in(&folder, version);
        }
        trials.extend(cases.iter().map(|case| trial(case, Some(folder.clone()))));
    }
    trials.extend(hardware::ALL.iter().map(|case| trial(case, None).with_ignored_flag(true)));
    libtest_mimic::run(&arguments, trials).exit();
}

fn trial(&(name, _, on_stderr): &Case, stand_in: Option<PathBuf>) -> Trial {
    Trial::test(name, move || {
        let mut command = Command::new(env::current_exe()?);
        command.env(CASE, name).env("TIMETREE_GPU", "Picked, linear");
        command.envs(stand_in.as_ref().map(|folder| ("LD_LIBRARY_PATH", folder)));
        let output = command.output()?;
        // A report wraps its long notes.
        let stderr = String::from_utf8_lossy(&output.stderr).replace("\n  ", " ");
        let is_as_expected = stderr.contains(on_stderr)
            && !stderr.contains("panicked")
            && stderr.contains(REFUSAL) == on_stderr.contains(REFUSAL);
        assert!(output.status.success() && is_as_expected, "{}\n{stderr}", output.status);
        if stand_in.is_none() {
            eprintln!("\n{stderr}");
        }
        Ok(())
    })
}

fn build_stand_in(folder: &Path, version: &str) {
    std::fs::create_dir_all(folder).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "tests/cuda/stand_in.rs"]);
    rustc.args(["--cfg", &format!("driver=\"{version}\""), "-o"]);
    assert!(rustc.arg(folder.join("libcuda.so")).status().unwrap().success());
}
