//! The critical paths of runs, from looks that are written out as text.
//!
//! A run has a line for each thread, with a character for each look of 10 ms:
//!
//! | Character | The thread |
//! |---|---|
//! | A small letter | Computes in the row of that letter |
//! | A capital | Sleeps in that row |
//! | `#`, `=` | Computes or sleeps in no span. `-` is another sleep, for when one follows another |
//! | `.` | Waits for another thread, in no span |
//! | `_` | Waits for another thread, in the row that its line names last before it, or in `lock` |
//! | `?` | Is idle in no span, as a runtime is |
//! | `!` | Is idle in the row that its line names last before it. `;` is another such wait |
//!
//! The first thread is the home thread. A line that ends in `>` goes on as the profile is taken.

use std::collections::BTreeMap;

use super::{Doing, Moment, Place, RunPath, Scene};
use crate::base::platform::Activity;

const LOOK: f64 = 10.0;
const ROWS: usize = 26;

struct Run {
    lines: Vec<String>,
    cores: f64,
    /// Pairs of a row and its parent.
    parents: &'static [(char, char)],
    /// The threads that share the first one's place in no span, as a pool does.
    pool: &'static [usize],
    /// The thread that is an async runtime's.
    runtime: Option<usize>,
    /// The row in which all waits are.
    lock: Option<char>,
    /// How often each row was entered.
    entries: u64,
}

fn run<const N: usize>(lines: [impl Into<String>; N]) -> Run {
    Run {
        lines: lines.map(Into::into).into(),
        cores: 2.0,
        parents: &[],
        pool: &[],
        runtime: None,
        lock: None,
        entries: 1,
    }
}

fn row(letter: char) -> usize {
    letter.to_ascii_lowercase() as usize - 'a' as usize
}

impl Run {
    fn doing(&self, thread: usize, look: usize) -> Option<Doing> {
        let line = &self.lines[thread];
        let pool = ROWS + if self.pool.contains(&thread) { self.pool[0] } else { thread };
        let character = line.chars().nth(look)?;
        let latest_row = || line[..look].chars().rfind(char::is_ascii_alphabetic);
        let (place, activity) = match character {
            '.' | '>' => return None,
            '#' => (pool, Activity::Computing),
            '=' | '-' => (pool, Activity::Timer),
            '?' => (pool, Activity::Idle),
            '!' | ';' => (row(latest_row()?), Activity::Idle),
            '_' => (row(self.lock.or(latest_row())?), Activity::Thread),
            letter if letter.is_lowercase() => (row(letter), Activity::Computing),
            letter => (row(letter), Activity::Timer),
        };
        let wait = line[..look].trim_end_matches(character).len() as u32;
        Some(Doing { thread: thread as u32, pool, place, activity, wait })
    }

    fn scene(&self) -> Scene {
        let looks = self.lines.iter().map(|line| line.trim_end_matches('>').len()).max().unwrap();
        let threads = || 0..self.lines.len();
        let moment = |look| {
            let mut threads: Vec<_> = threads().filter_map(|it| self.doing(it, look)).collect();
            threads.sort_by_key(|doing| !doing.is_in_a_span());
            Moment { duration: LOOK, threads }
        };
        let moments: Vec<_> = (0..looks).map(moment).collect();
        let place = |place: usize| {
            let seen = moments.iter().flat_map(|it| &it.threads).filter(|it| it.place == place);
            let time = LOOK * seen.count() as f64;
            let parent = self.parents.iter().find(|it| row(it.0) == place).map(|it| row(it.1));
            Place::of_row(parent, time, self.entries, time / self.entries as f64)
        };
        let pool = |thread| Place { is_runtime: self.runtime == Some(thread), ..Place::default() };
        let going_on = threads().filter(|&thread| self.lines[thread].ends_with('>'));
        Scene {
            places: (0..ROWS).map(place).chain(threads().map(pool)).collect(),
            last: going_on.filter_map(|thread| self.doing(thread, looks - 1)).collect(),
            moments,
            home: 0,
            cores: self.cores,
            cpu: 0.0,
            elapsed: LOOK * looks as f64,
        }
    }

    /// For each place with any, its critical time and its gain in milliseconds. Threads in no span go
    /// by their numbers.
    #[track_caller]
    fn check(&self, expected: &str) {
        let scene = self.scene();
        let elapsed = scene.elapsed;
        let path = RunPath::of(scene).unwrap();
        assert!((path.critical.values().sum::<f64>() - elapsed).abs() < 1e-6);
        let mut places = BTreeMap::<usize, [f64; 2]>::new();
        for (figure, times) in [&path.critical, &path.gain].into_iter().enumerate() {
            for (&place, time) in times.iter().filter(|(_, time)| time.round() != 0.0) {
                places.entry(place).or_default()[figure] = time.round();
            }
        }
        let name = |place: usize| match place.checked_sub(ROWS) {
            Some(thread) => thread.to_string(),
            None => char::from(b'a' + place as u8).to_string(),
        };
        let each = places
            .iter()
            .map(|(&place, [critical, gain])| format!("{} {critical}/{gain}", name(place)));
        assert_eq!(each.collect::<Vec<_>>().join(", "), expected);
    }
}

/// A line, from pieces and how often each is repeated.
fn line<const N: usize>(pieces: [(&str, usize); N]) -> String {
    pieces.iter().map(|(piece, times)| piece.repeat(*times)).collect()
}

#[test]
fn a_join_waits_for_the_longer_side_until_the_other_takes_over() {
    let join = |short| run([String::new(), "L".repeat(60), "S".repeat(short)]);
    join(25).check("l 600/300");
    join(54).check("l 600/60");
}

#[test]
fn a_parent_gains_what_neither_of_its_children_could_alone() {
    let lines =
        [line([("a", 1), ("_", 60)]), line([(".", 1), ("l", 60)]), line([(".", 1), ("s", 60)])];
    Run { parents: &[('l', 'a'), ('s', 'a')], ..run(lines) }.check("a 10/305, l 600/0");
}

#[test]
fn on_one_core_work_off_the_path_has_a_gain() {
    let lines = [String::new(), "l".repeat(85), "s".repeat(50)];
    Run { cores: 1.0, ..run(lines) }.check("l 850/300, s 0/125");
}

#[test]
fn a_pipeline_waits_for_its_slowest_stage() {
    let stages = |second: &str| {
        run([String::new(), "R_________".repeat(6), second.repeat(6), "W".repeat(60)])
    };
    stages("PP________").check("w 600/300");
    stages("PPPPPPP___").check("w 600/180");
}

#[test]
fn a_stage_can_overlap_with_any_step_of_the_next() {
    let lines = || [String::new(), "PPPPP.....".repeat(6), "XXXXXXYYYY".repeat(6)];
    Run { parents: &[('x', 'c'), ('y', 'c')], ..run(lines()) }
        .check("c 0/300, x 360/180, y 240/120");
    // With no row around the two, this is just like a loop that forks `p` and `x`, and joins them.
    run(lines()).check("x 360/60, y 240/120");
}

#[test]
fn work_under_a_lock_is_in_sequence() {
    let threads = |one: &str, other: &str| run([String::new(), one.repeat(8), other.repeat(8)]);
    Run { lock: Some('u'), ..threads("uuuup___", "p___uuuu") }.check("u 640/320");
    // Each thread's own sequence takes over.
    Run { lock: Some('u'), ..threads("uuuuppp_", "ppp_uuuu") }.check("u 640/240");
    // If they wait outside the rows, this is a join whose sides change threads.
    threads("uuuuppp.", "ppp.uuuu").check("u 640/160");
}

#[test]
fn threads_that_take_turns_are_both_on_the_path() {
    run(["aaa.......".repeat(6), "...bbbbbbb".repeat(6)]).check("a 180/90, b 420/210");
}

#[test]
fn the_steps_of_a_pools_items_share_the_gain() {
    let lines =
        [String::new(), "aaaaaaabbb".repeat(6), "bbbaaaaaaa".repeat(6), "aabbbaaaaa".repeat(6)];
    Run { cores: 3.0, ..run(lines) }.check("a 420/210, b 180/90");
}

#[test]
fn threads_that_are_started_for_each_round_count_as_a_pool() {
    let round = |round: usize, work: &str| ".".repeat(5 * round + 2) + work;
    let mut all = run(["pp...".repeat(12)]);
    all.lines.extend((0..12).flat_map(|it| [round(it, "lll"), round(it, "ss")]));
    all.check("l 360/120, p 240/120");
}

#[test]
fn nothing_waits_for_a_thread_that_runs_on() {
    let work = line([("m", 20), (".", 40)]);
    let worker = line([(".", 20), ("w", 40)]);
    run([work, worker, "c".repeat(60) + ">", "=".repeat(60) + ">"]).check("m 200/100, w 400/200");
}

#[test]
fn nor_for_one_that_outlasts_the_row_that_it_was_taken_to_work_for() {
    let lines =
        [line([("a", 1), ("_", 58), ("#", 1)]), line([(".", 1), ("l", 58)]), "B".repeat(60) + ">"];
    Run { parents: &[('l', 'a'), ('b', 'a')], ..run(lines) }.check("a 10/295, l 580/290, 0 10/5");
}

#[test]
fn nor_for_a_loop_that_stops_when_the_work_is_done() {
    let lines = || [line([("m", 59), (".", 1)]), "c".repeat(60)];
    Run { entries: 50, ..run(lines()) }.check("c 10/5, m 590/295");
    // One long call that ends then has simply been the slower of the two.
    run(lines()).check("c 600/10");
}

#[test]
fn the_run_waits_only_for_the_last_sleep_of_a_ticker_that_is_stopped() {
    let work = || line([("w", 52), (".", 8)]);
    run([work(), "==========----------".repeat(3)]).check("w 520/260, 1 80/40");
    // One long sleep is a job, and the slower of the two.
    run([work(), "=".repeat(60)]).check("1 600/80");
}

#[test]
fn an_idle_thread_of_the_same_name_does_not_wait_for_a_ticker() {
    let lines = ["w".repeat(60), "=====-----".repeat(6) + ">", "?".repeat(60) + ">"];
    Run { pool: &[1, 2], ..run(lines) }.check("w 600/300");
}

#[test]
fn a_ticker_or_a_listener_does_not_take_the_time_of_a_span_that_is_idle() {
    let work = || line([("f", 1), ("!", 39), ("p", 20)]);
    run([work(), "=====-----".repeat(6) + ">"]).check("f 400/200, p 200/100");
    run([work(), "=".repeat(60) + ">"]).check("f 400/200, p 200/100");
}

#[test]
fn nor_does_a_heartbeat_unless_each_beat_wakes_that_span() {
    let beside_beats = |work| Run { entries: 30, ..run([work, "B".repeat(60) + ">"]) };
    beside_beats(line([("f", 1), ("!", 39), ("p", 20)])).check("f 400/200, p 200/100");
    beside_beats(line([("f", 1), ("!!;;", 14), ("p", 3)])).check("b 600/300");
}

#[test]
fn a_wait_that_never_ends_has_held_nothing_up() {
    let library = line([("?", 40), (".", 20)]);
    run([line([(".", 40), ("p", 20)]), library, "=".repeat(60) + ">"])
        .check("p 200/100, 1 400/200");
}

#[test]
fn an_idle_span_that_outlasts_the_work_beside_it_waits_for_the_outside() {
    let beside_hash = |fetch| run([String::new(), fetch, line([(".", 1), ("h", 49)])]);
    beside_hash(line([("f", 1), ("!", 59)])).check("f 600/110");
    // Here it was woken as the work ended, and then waited again.
    let woken = line([("f", 1), ("!", 49), (";", 10)]);
    Run { parents: &[('h', 'f')], ..beside_hash(woken) }.check("f 110/300, h 490/245");
}

#[test]
fn a_span_that_waits_for_an_idle_runtime_has_that_time() {
    let lines = || [line([("f", 1), ("_", 39), ("p", 20)]), "?".repeat(60)];
    Run { runtime: Some(1), ..run(lines()) }.check("f 400/200, p 200/100");
    // Of two spans that wait, either may be waiting for the other.
    let [fetch, runtime] = lines();
    let with_writer = run([fetch, runtime, line([("w", 1), ("_", 39)])]);
    Run { runtime: Some(1), ..with_writer }.check("f 10/0, p 200/100, 1 390/195");
    // Any other thread is doing a job of its own.
    run(lines()).check("f 10/5, p 200/100, 1 390/195");
}

#[test]
fn the_slowest_stage_is_not_taken_for_the_background_while_it_still_runs() {
    run(["pp........".repeat(6), "w".repeat(60) + ">", "=".repeat(60) + ">"]).check("w 600/300");
}

#[test]
fn a_librarys_thread_is_on_the_path_by_itself() {
    run(["ppp_____".repeat(8), "#".repeat(64)]).check("1 640/320");
}

#[test]
fn a_pool_with_no_spans_works_for_the_row_that_waits_for_it() {
    let helper = || line([(".", 1), ("#", 40)]);
    Run { pool: &[1, 2], ..run([line([("a", 1), ("_", 40), ("b", 19)]), helper(), helper()]) }
        .check("a 410/205, b 190/95");
}

#[test]
fn it_does_so_though_it_has_also_worked_while_the_caller_was_in_no_span() {
    let helper = || line([("#", 20), (".", 1), ("#", 20)]);
    let caller = line([(".", 20), ("a", 1), ("_", 20), ("b", 19)]);
    Run { pool: &[1, 2], ..run([caller, helper(), helper()]) }
        .check("a 210/105, b 190/95, 1 200/100");
}

#[test]
fn and_for_a_caller_of_its_own_name_and_beside_a_heartbeat_that_began_later() {
    let helper = || line([(".", 1), ("#", 40)]);
    let caller = line([("a", 1), ("_", 40), ("b", 19)]);
    let lines = [String::new(), "H".repeat(60) + ">", caller, helper(), helper()];
    Run { pool: &[2, 3, 4], entries: 30, ..run(lines) }.check("a 410/205, b 190/95");
}

#[test]
fn a_helper_that_looks_for_work_takes_nothing_from_the_callers_next_step() {
    let helper = || line([(".", 1), ("#", 44)]);
    Run { pool: &[1, 2], ..run([line([("a", 1), ("_", 40), ("b", 19)]), helper(), helper()]) }
        .check("a 410/205, b 190/95");
}

#[test]
fn a_librarys_pool_keeps_the_work_that_it_does_beside_the_program() {
    let indexer = || "#".repeat(64);
    Run { pool: &[1, 2], cores: 3.0, ..run(["ppp_____".repeat(8), indexer(), indexer()]) }
        .check("1 640/320");
}

#[test]
fn an_idle_runtime_counts_only_while_nothing_else_works() {
    run([line([("m", 40), (".", 20)]), "?".repeat(60)]).check("m 400/200, 1 200/100");
}

#[test]
fn a_thread_that_only_yields_while_it_looks_for_work_is_not_on_the_path() {
    let gain_of_plan = |cpu_of_pool| {
        let mut scene = run(["pppp......".repeat(6), "####llllll".repeat(6)]).scene();
        scene.cpu = 300.0;
        scene.places[ROWS + 1].cpu = Some(cpu_of_pool);
        RunPath::of(scene).unwrap().gain.get(&row('p')).map_or(0.0, |gain| gain.round())
    };
    assert_eq!([2.0, 80.0].map(gain_of_plan), [120.0, 0.0]);
}

#[test]
fn a_rows_true_time_corrects_what_the_looks_saw_of_it() {
    let mut scene = run([line([("a", 40), ("b", 20)])]).scene();
    scene.places[0] = Place::of_row(None, 350.0, 1, 350.0);
    scene.places[1] = Place::of_row(None, 250.0, 1, 250.0);
    let path = RunPath::of(scene).unwrap();
    assert_eq!([path.critical[&0], path.gain[&1]].map(f64::round), [350.0, 125.0]);
}

#[test]
fn a_wait_for_a_thread_names_the_work_that_was_critical() {
    let path = RunPath::of(run(["PP________".repeat(6), "w".repeat(60)]).scene()).unwrap();
    let [timer, thread] = [(Activity::Timer, None), (Activity::Thread, Some(row('w')))];
    assert_eq!(
        path.waits,
        [((row('p'), timer.0, timer.1), 120.0), ((row('p'), thread.0, thread.1), 480.0)]
    );
}

#[test]
fn there_is_no_path_if_most_looks_show_no_work() {
    assert!(RunPath::of(run([line([("a", 20), ("_", 40)])]).scene()).is_none());
}
