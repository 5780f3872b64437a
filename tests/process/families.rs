//! Timed programs that start timed programs, which inherit their `TIMETREE_OUTPUT`.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use tracing::info_span;
use tracing_timetree::{Profile, init};

use crate::child::{self, Outcome, calls, wait_until};
use crate::{Case, case};

const ROLE: &str = "TEST_ROLE";

/// This program again, in another role.
fn relative(role: &str) -> Command {
    let mut command = child::command(env::current_exe());
    command.env(ROLE, role);
    command
}

/// Plays the role that this process was given, or else runs `first`.
fn in_role_or(first: fn()) {
    let Ok(role) = env::var(ROLE) else { return first() };
    let _guard = init();
    let _span = info_span!("role", timing.name = role).entered();
    println!("{}", std::process::id());
    match role.as_str() {
        "make" => ["cc", "ld"].into_iter().for_each(|role| run(&mut relative(role))),
        "waiter" => _ = io::copy(&mut io::stdin(), &mut io::sink()),
        _ => {}
    }
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success());
}

/// Starts a process that has built its layer, and then waits for its stdin to end.
fn start_waiter() -> std::process::Child {
    let waiter = relative("waiter").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut waiter = waiter.unwrap();
    let mut pid = String::new();
    BufReader::new(waiter.stdout.as_mut().unwrap()).read_line(&mut pid).unwrap();
    print!("{pid}");
    waiter
}

fn file_names(outcome: &Outcome) -> Vec<String> {
    let files = fs::read_dir(&outcome.folder).unwrap().flatten();
    let mut names: Vec<_> = files.map(|file| file.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn calls_in(outcome: &Outcome, file: &str) -> String {
    calls(&Profile::load(outcome.folder.path().join(file)).unwrap())
}

fn makes_twice() {
    (0..2).for_each(|_| run(&mut relative("make")));
}

fn reports_live_and_starts_a_child() {
    let _guard = init();
    info_span!("parent").in_scope(|| {
        wait_until(|| Path::new("run.json").exists());
        run(relative("cc").env("TIMETREE_OUTPUT", "./run.json").env_remove("TIMETREE_INTERVAL"));
    });
}

fn ends_the_first_before_the_second() {
    let mut first = start_waiter();
    let mut second = start_waiter();
    first.wait().unwrap();
    run(&mut relative("later"));
    second.wait().unwrap();
}

fn kills_the_first() {
    let mut first = start_waiter();
    first.kill().unwrap();
    first.wait().unwrap();
    run(&mut relative("later"));
}

pub(crate) const CASES: &[Case] = &[
    case(
        "children_write_beside_their_parents_file_and_a_later_run_replaces_it",
        || in_role_or(makes_twice),
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "run.json").run();
            assert_eq!(calls(&outcome.profile()), "make 1");
            assert_eq!(file_names(&outcome).len(), 5);
            let pids: Vec<_> = outcome.stdout.lines().collect();
            let children = pids.chunks(3).flat_map(|run| [(run[1], "cc 1"), (run[2], "ld 1")]);
            assert_eq!(outcome.warnings().len(), 4, "{}", outcome.stderr);
            for ((pid, expected), line) in children.zip(outcome.warnings()) {
                let file = &line[line.rfind(&format!("run-{pid}")).unwrap()..];
                assert_eq!(calls_in(&outcome, file), expected);
            }
        },
    ),
    case(
        "a_child_keeps_the_extension_of_every_output",
        || in_role_or(|| run(&mut relative("make"))),
        |child| {
            let extension = if cfg!(feature = "pprof") { "pb.gz" } else { "txt" };
            let outputs = format!("v1.2.{extension},v1.2.trace");
            let outcome = child.env("TIMETREE_OUTPUT", &outputs).run();
            let (pid, names) = (outcome.stdout.lines().nth(1).unwrap(), file_names(&outcome));
            assert_eq!(names.len(), 6, "{names:?}");
            for extension in [extension, "trace"] {
                assert!(names.contains(&format!("v1.2-{pid}.{extension}")), "{names:?}");
            }
        },
    ),
    case(
        "a_child_leaves_its_parents_live_file_alone_by_any_name",
        || in_role_or(reports_live_and_starts_a_child),
        |child| {
            let child = child.env("TIMETREE_OUTPUT", "run.json").env("TIMETREE_INTERVAL", "20ms");
            let outcome = child.run();
            assert_eq!(calls(&outcome.profile()), "parent 1");
            assert_eq!(calls_in(&outcome, &format!("run-{}.json", outcome.stdout.trim())), "cc 1");
        },
    ),
    case(
        "a_process_that_outlives_the_owner_of_a_file_does_not_take_it",
        || in_role_or(ends_the_first_before_the_second),
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "run.json").run();
            let second = format!("run-{}.json", outcome.stdout.lines().nth(1).unwrap());
            assert_eq!(file_names(&outcome), [&second, "run.json"]);
            assert_eq!(calls(&outcome.profile()), "later 1");
            assert_eq!(calls_in(&outcome, &second), "waiter 1");
        },
    ),
    case(
        "a_killed_process_gives_up_its_file_and_leaves_nothing",
        || in_role_or(kills_the_first),
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "run.json").run();
            assert_eq!(file_names(&outcome), ["run.json"]);
            assert_eq!(calls(&outcome.profile()), "later 1");
        },
    ),
    #[cfg(target_os = "linux")]
    case(
        "a_claim_holds_no_directory_open_through_which_to_leave_a_chroot",
        || {
            let directories = || {
                let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
                descriptors.filter(|descriptor| descriptor.path().is_dir()).count()
            };
            let before = directories();
            let _guard = init();
            info_span!("work").in_scope(|| ());
            assert_eq!(directories(), before);
        },
        // The watcher lists threads through a directory that it opens for a moment.
        |child| child.saving().env("TIMETREE_WATCH", "off").run().has_one_report_of("work 1"),
    ),
    case(
        "the_files_of_two_workers_share_no_series",
        || in_role_or(|| (0..2).for_each(|_| run(&mut relative("worker")))),
        |child| {
            let outcome = child.env("TIMETREE_OUTPUT", "shop-{pid}.prom").run();
            for pid in outcome.stdout.lines() {
                let name = format!("shop-{pid}.prom");
                let text = fs::read_to_string(outcome.folder.path().join(&name)).unwrap();
                let series: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
                let label = format!(",file=\"{name}\"");
                assert!(series.len() > 20 && series.iter().all(|it| it.contains(&label)), "{text}");
            }
            assert_eq!(outcome.stdout.lines().count(), 2);
        },
    ),
];
