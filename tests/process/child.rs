//! Runs a case's program, and reads what it left behind.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;
use tracing_timetree::Profile;

pub const PROGRAM: &str = "TEST_PROGRAM";
/// A program that runs longer than this has hung.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Child {
    name: &'static str,
    vars: Vec<(&'static str, String)>,
    code: i32,
}

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    /// The program's working directory.
    pub folder: TempDir,
}

impl Child {
    pub fn new(name: &'static str) -> Self {
        Self { name, vars: Vec::new(), code: 0 }
    }

    pub fn env(&self, name: &'static str, value: &str) -> Self {
        Self { vars: [self.vars.clone(), vec![(name, value.to_owned())]].concat(), ..self.clone() }
    }

    /// Asks for the report on stderr and in `run.json`.
    pub fn saving(&self) -> Self {
        self.env("TIMETREE_OUTPUT", "stderr,run.json")
    }

    pub fn exiting_with(&self, code: i32) -> Self {
        Self { code, ..self.clone() }
    }

    pub fn run(&self) -> Outcome {
        self.run_with(|_| ())
    }

    pub fn run_with(&self, adjust: impl FnOnce(&mut Command)) -> Outcome {
        let (folder, streams) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| streams.path().join(name));
        let mut command = Command::new(env::current_exe().unwrap());
        for (name, _) in
            env::vars_os().filter(|var| var.0.to_string_lossy().starts_with("TIMETREE"))
        {
            command.env_remove(name);
        }
        command
            .env_remove("RUST_LOG")
            .env(PROGRAM, self.name)
            .envs(self.vars.clone())
            .current_dir(&folder);
        command
            .stdin(Stdio::null())
            .stdout(fs::File::create(&stdout).unwrap())
            .stderr(fs::File::create(&stderr).unwrap());
        adjust(&mut command);

        let (mut process, start) = (command.spawn().unwrap(), Instant::now());
        while process.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        process.kill().unwrap();
        let status = process.wait().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        assert_eq!(status.code(), Some(self.code), "{status}\n{stderr}");
        Outcome { stdout, stderr, folder }
    }
}

impl Outcome {
    pub fn reports(&self) -> usize {
        self.stderr.matches("Timing: ").count()
    }

    /// The lines in which the layer explains a mistake.
    pub fn warnings(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("timetree: ")).collect()
    }

    pub fn profile(&self) -> Profile {
        Profile::load(self.folder.path().join("run.json")).unwrap()
    }

    /// Checks that there was one report and no warning, and that the file has these rows.
    pub fn has_one_report_of(&self, expected: &str) {
        assert_eq!((self.reports(), self.warnings()), (1, vec![]), "{}", self.stderr);
        assert_eq!(calls(&self.profile()), expected);
    }
}

/// Each row's path and calls, in order of path, with `*` on open rows.
pub fn calls(profile: &Profile) -> String {
    let mut paths: Vec<String> = Vec::new();
    let mut lines = BTreeMap::new();
    for row in &profile.rows {
        let path =
            row.parent.map_or(String::new(), |parent| format!("{}/", paths[parent])) + &row.name;
        lines.insert(
            (path.clone(), row.line),
            format!("{path} {}{}", row.calls, if row.open { "*" } else { "" }),
        );
        paths.push(path);
    }
    lines.into_values().collect::<Vec<_>>().join(", ")
}
