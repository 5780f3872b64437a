//! Whole programs, each in a process of its own with a global subscriber and the real clock.
//!
//! A case is a program and a check. The check starts this executable again, which then runs the
//! program as its `main`.

mod allocation;
#[cfg(all(target_os = "linux", feature = "sample"))]
mod callers;
mod child;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod critical;
mod dependents;
#[cfg(unix)]
mod descriptors;
mod differential;
mod directives;
mod exits;
mod families;
mod hostile;
#[cfg(unix)]
mod late;
mod live;
mod neighbours;
mod printed_calls;
mod ranks;
mod recipes;
#[cfg(all(target_os = "linux", feature = "cli"))]
mod runner;
#[cfg(all(target_os = "linux", feature = "sample"))]
mod sampled_threads;
#[cfg(all(target_os = "linux", feature = "sample"))]
mod sampling;
mod settings;
#[cfg(all(unix, feature = "signals"))]
mod signals;
mod slow_calls;
mod subscriber;
mod threads;
mod trees;
#[cfg(target_os = "linux")]
mod waits;
#[cfg(target_os = "linux")]
mod whole_process;

use libtest_mimic::{Arguments, Trial};

use crate::child::Child;

struct Case {
    name: &'static str,
    program: fn(),
    check: fn(Child),
    /// It needs a program that may not be installed.
    is_ignored: bool,
}

const fn case(name: &'static str, program: fn(), check: fn(Child)) -> Case {
    Case { name, program, check, is_ignored: false }
}

/// A case whose program checks itself.
const fn asserts(name: &'static str, program: fn()) -> Case {
    case(name, program, |child| _ = child.run())
}

fn main() {
    let groups = [
        allocation::CASES,
        #[cfg(all(target_os = "linux", feature = "sample"))]
        callers::CASES,
        #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
        critical::CASES,
        dependents::CASES,
        #[cfg(unix)]
        descriptors::CASES,
        differential::CASES,
        directives::CASES,
        exits::CASES,
        families::CASES,
        hostile::CASES,
        #[cfg(unix)]
        late::CASES,
        live::CASES,
        neighbours::CASES,
        printed_calls::CASES,
        ranks::CASES,
        recipes::CASES,
        #[cfg(all(target_os = "linux", feature = "cli"))]
        runner::CASES,
        #[cfg(all(target_os = "linux", feature = "sample"))]
        sampled_threads::CASES,
        #[cfg(all(target_os = "linux", feature = "sample"))]
        sampling::CASES,
        settings::CASES,
        #[cfg(all(unix, feature = "signals"))]
        signals::CASES,
        slow_calls::CASES,
        subscriber::CASES,
        threads::CASES,
        trees::CASES,
        #[cfg(target_os = "linux")]
        waits::CASES,
        #[cfg(target_os = "linux")]
        whole_process::CASES,
    ];
    let mut cases = groups.into_iter().flatten();
    if let Ok(name) = std::env::var(child::PROGRAM) {
        return (cases.find(|case| case.name == name).unwrap().program)();
    }
    let trials = cases.map(|case| {
        Trial::test(case.name, || {
            (case.check)(Child::new(case.name));
            Ok(())
        })
        .with_ignored_flag(case.is_ignored)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
