//! CUDA timing through the real cudarc, against the stand-in driver in `stand_in.rs`.
//!
//! The driver is loaded once in a process, so each test runs in a process of its own. With
//! `--ignored`, one more runs against the machine's real driver.

#![allow(unsafe_code)]

mod cases;

use std::env;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};

const CASE: &str = "TEST_CASE";

fn main() {
    if let Ok(name) = env::var(CASE) {
        return cases::ALL.iter().find(|case| case.0 == name).unwrap().1();
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cuda-stand-in");
    let arguments = Arguments::from_args();
    if !arguments.ignored && !arguments.list {
        build_stand_in(&folder);
    }
    let on_stand_in = cases::ALL.iter().map(|&(name, _, on_stderr)| {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .env(CASE, name)
            .env("LD_LIBRARY_PATH", &folder)
            .env("TIMETREE_GPU", "Picked, linear");
        Trial::test(name, move || {
            let output = command.output()?;
            let stderr = String::from_utf8_lossy(&output.stderr);
            assert!(
                output.status.success() && stderr.contains(on_stderr),
                "{}\n{stderr}",
                output.status
            );
            Ok(())
        })
    });
    let on_hardware =
        Trial::test("on_real_hardware", || Ok(cases::on_real_hardware()?)).with_ignored_flag(true);
    libtest_mimic::run(&arguments, on_stand_in.chain([on_hardware]).collect()).exit();
}

fn build_stand_in(folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "tests/cuda/stand_in.rs", "-o"]);
    assert!(rustc.arg(folder.join("libcuda.so")).status().unwrap().success());
}
