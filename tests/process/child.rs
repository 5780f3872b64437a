//! Runs a case's program, and reads what it left behind.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;
use tracing_timetree::Profile;

pub const PROGRAM: &str = "TEST_PROGRAM";
/// Holds the path of the file that takes the program's stderr.
const STDERR: &str = "TEST_STDERR";
/// A program that runs longer than this has hung. The longest take two minutes on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Child {
    name: &'static str,
    /// The command that starts it, if any.
    launcher: &'static [&'static str],
    vars: Vec<(&'static str, String)>,
    /// How the program is expected to end, as `ExitStatus` words it.
    end: String,
}

pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    /// The program's working directory.
    pub folder: TempDir,
}

impl Child {
    pub fn new(name: &'static str) -> Self {
        Self { name, launcher: &[], vars: Vec::new(), end: String::new() }.exiting_with(0)
    }

    pub fn env(&self, name: &'static str, value: &str) -> Self {
        Self { vars: [self.vars.clone(), vec![(name, value.to_owned())]].concat(), ..self.clone() }
    }

    #[cfg(feature = "cli")]
    pub fn under(&self, launcher: &'static [&'static str]) -> Self {
        Self { launcher, ..self.clone() }
    }

    /// Asks for the report on stderr and in `run.json`.
    pub fn saving(&self) -> Self {
        self.env("TIMETREE_OUTPUT", "stderr,run.json")
    }

    /// Tells the address sanitizer, if there is one, that the program is bound to leak.
    #[cfg(unix)]
    pub fn leaking(&self) -> Self {
        self.env("ASAN_OPTIONS", "detect_leaks=0")
    }

    pub fn exiting_with(&self, code: i32) -> Self {
        self.ending_with(&format!(": {code}"))
    }

    pub fn ending_with(&self, end: &str) -> Self {
        Self { end: end.to_owned(), ..self.clone() }
    }

    pub fn run(&self) -> Outcome {
        self.run_with(|_| ())
    }

    pub fn run_with(&self, adjust: impl FnOnce(&mut Command)) -> Outcome {
        let (folder, streams) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| streams.path().join(name));
        let mut command = command(self.launcher.iter().map(Into::into).chain(env::current_exe()));
        for (name, _) in
            env::vars_os().filter(|var| var.0.to_string_lossy().starts_with("TIMETREE"))
        {
            command.env_remove(name);
        }
        command
            .env_remove("RUST_LOG")
            .env(PROGRAM, self.name)
            .env(STDERR, &stderr)
            .envs(self.vars.clone())
            .current_dir(&folder);
        command
            .stdin(Stdio::null())
            .stdout(fs::File::create(&stdout).unwrap())
            .stderr(fs::File::create(&stderr).unwrap());
        adjust(&mut command);

        // Wine fails to start about one process in a thousand, with `ERROR_INTERNAL_ERROR`.
        let process = command.spawn().or_else(|error| match error.raw_os_error() {
            Some(1359) if cfg!(windows) => command.spawn(),
            _ => Err(error),
        });
        let (mut process, start) = (process.unwrap(), Instant::now());
        while process.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
            thread::sleep(Duration::from_millis(2));
        }
        process.kill().unwrap();
        let status = process.wait().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        assert!(status.to_string().ends_with(&self.end), "{status}\n{stderr}");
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

/// The command with these words, through the emulator if the tests were built for another processor.
pub fn command(words: impl IntoIterator<Item = PathBuf>) -> Command {
    let mut words = env::var_os("TEST_EMULATOR").map(PathBuf::from).into_iter().chain(words);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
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

/// What this program has written to stderr so far.
pub fn own_stderr() -> String {
    String::from_utf8_lossy(&fs::read(env::var_os(STDERR).unwrap()).unwrap()).into_owned()
}

/// Returns once `is_so`. If it never is, the check's patience ends the program.
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    while !is_so() {
        thread::sleep(Duration::from_millis(1));
    }
}
