//! One subtree, the upper levels, and sorted siblings.

use expect_test::expect;
use tracing_timetree::Profile;
use tracing_timetree::report::{Options, Sort};

use crate::random_programs::{random_profile, seeds};
use crate::stage::{outline, play};
use crate::views::{PIPELINE, show};

fn prover() -> Profile {
    play(
        "+5; main enter prove; main enter open; main run hash#1 10; main exit open
         main enter commit; +1; main run hash#2 20; a enter GET/a; a run dft 40; a exit GET/a
         main exit commit; main exit prove",
    )
}

#[test]
fn a_focus_is_a_run_of_its_own() {
    expect![[r#"
        Timing: prover, 61.00 ms elapsed, 2 cores

            Wall       %      Self  Cores  Calls  Name
        61.00 ms  100.0%  1.000 ms   0.00      1  commit
        20.00 ms   32.8%  20.00 ms   0.00      1  ├─ hash
        40.00 ms   65.6%      0 ns   0.00      1  └─ ~GET/a
        40.00 ms   65.6%  40.00 ms   0.00      1     └─ dft
            0 ns    0.0%                          Rest
        61.00 ms  100.0%                          Total

        ~ ran on another thread while its parent was entered
    "#]]
    .assert_eq(&show(PIPELINE, &prover().focus("commit").unwrap(), &Options::default()));
}

#[test]
fn a_path_is_found_as_people_type_it() {
    let profile = prover();
    let expected = profile.focus("prove/commit/GET/a").unwrap();
    assert_eq!(expected.rows.len(), 2);
    for path in ["GET/a", "~GET/a", " Commit / get/a "] {
        assert_eq!(profile.focus(path).unwrap(), expected, "{path}");
    }
}

#[test]
fn a_path_that_fits_no_row_or_several_says_so() {
    let errors =
        ["ommit", "", "hash"].map(|path| format!("{}\n", prover().focus(path).unwrap_err()));
    expect![[r#"
        no row has the path `ommit`
        no row has the path ``
        `hash` fits several rows: use one of `prove/commit/hash`, `prove/open/hash`
    "#]]
    .assert_eq(&errors.concat());
}

#[test]
fn what_is_deeper_becomes_one_row() {
    expect![[r#"
        prove: wall 71, self 0
        prove/open: wall 10, self 0
        prove/open/(deeper): wall 10, calls 0
        prove/commit: wall 61, self 1
        prove/commit/(deeper): wall 60, calls 0
    "#]]
    .assert_eq(&outline(&prover().to_depth(2)));
    assert_eq!(prover().to_depth(4).rows, prover().rows);
}

#[test]
fn no_depth_loses_any_time() {
    let self_time = |profile: &Profile| profile.rows.iter().map(|row| row.self_ns).sum::<u64>();
    for (seed, profile) in seeds().take(30).map(|seed| (seed, random_profile(seed))) {
        for levels in 0..4 {
            assert_eq!(self_time(&profile.to_depth(levels)), self_time(&profile), "seed {seed}");
        }
    }
}

#[test]
fn a_sort_orders_siblings() {
    expect![[r#"
        Timing: prover, 76.00 ms elapsed, 2 cores

            Wall       %      Self  Cores  Calls  Name
        71.00 ms   93.4%      0 ns   0.00      1  prove
        61.00 ms   80.3%  1.000 ms   0.00      1  ├─ commit
        40.00 ms   52.6%      0 ns   0.00      1  │  ├─ ~GET/a
        40.00 ms   52.6%  40.00 ms   0.00      1  │  │  └─ dft
        20.00 ms   26.3%  20.00 ms   0.00      1  │  └─ hash
        10.00 ms   13.2%      0 ns   0.00      1  └─ open
        10.00 ms   13.2%  10.00 ms   0.00      1     └─ hash
        5.000 ms    6.6%                          Rest
        76.00 ms  100.0%                          Total

        ~ ran on another thread while its parent was entered
    "#]]
    .assert_eq(&show(PIPELINE, &prover(), &Options::default().with_sort(Sort::Wall)));
}
