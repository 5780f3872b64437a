//! Whose work a span with no parent is, when it may be any thread's.

use expect_test::expect;

use crate::stage::{Stage, check, play, play_with};

/// Two threads of a pool run two jobs each, which takes 20 ms.
fn fan_out(phase: u32) -> String {
    let round = |n| {
        format!(
            "x enter job#x{phase}{n}; y enter job#y{phase}{n}; +10
             x exit job#x{phase}{n}; y exit job#y{phase}{n};"
        )
    };
    format!("x computes; y computes; {} {} x waits; y waits;", round(1), round(2))
}

fn two_phases() -> String {
    format!(
        "t enter a; {} t exit a; t enter b; {} {} t exit b;",
        fan_out(1),
        fan_out(2),
        fan_out(3)
    )
}

#[test]
fn a_phase_on_a_pools_own_thread_keeps_the_jobs_that_others_steal() {
    check(
        "x computes; y computes; x enter phase; y enter job#1; x run job#2 10; y exit job#1
         x enter job#3; y run job#4 10; x exit job#3; x exit phase",
        expect![[r#"
            phase: wall 20, user 40, self 0
            phase/job: wall 20, user 40, calls 4, inferred
        "#]],
    );
}

#[test]
fn phases_on_another_thread_keep_their_jobs() {
    check(
        &two_phases(),
        expect![[r#"
        a: wall 20, user 40, self 0
        a/job: wall 20, user 40, calls 4, inferred
        b: wall 40, user 80, self 0
        b/job: wall 40, user 80, calls 8, inferred
    "#]],
    );
}

#[test]
fn they_do_so_under_the_home_threads_span() {
    check(
        &format!("main enter run; {} main exit run", two_phases()),
        expect![[r#"
        run: wall 60, user 120, self 0
        run/a: wall 20, user 40, self 0, inferred
        run/a/job: wall 20, user 40, calls 4, inferred
        run/b: wall 40, user 80, self 0, inferred
        run/b/job: wall 40, user 80, calls 8, inferred
    "#]],
    );
}

#[test]
fn they_do_so_beside_a_thread_that_is_in_a_span_for_ever() {
    check(
        &format!("log enter logger; +1; {}", two_phases()),
        expect![[r#"
        logger: wall 61, open
        a: wall 20, user 40, self 0
        a/job: wall 20, user 40, calls 4, inferred
        b: wall 40, user 80, self 0
        b/job: wall 40, user 80, calls 8, inferred
    "#]],
    );
}

#[test]
fn they_do_so_if_one_begins_during_a_heartbeat() {
    // The heartbeat may end before the job, or be held up until after it.
    for (early, late) in [("h exit tick;", ""), ("", "h exit tick;")] {
        let profile = play(&format!(
            "h queues; h run tick#0 20; t enter a; +1; h enter tick; x computes; x enter job#0
             {early} +10; x exit job#0; {late} {} t exit a; t enter b; {} t exit b",
            fan_out(1),
            fan_out(2)
        ));
        let calls = |phase| profile.find([phase, "job"]).unwrap().calls;
        assert_eq!((calls("a"), calls("b"), profile.rows.len()), (5, 4, 5), "{profile}");
        let a = profile.find(["a"]).unwrap();
        assert_eq!((a.wall_ns, a.self_ns), (31_000_000, 1_000_000));
    }
}

#[test]
fn they_do_so_if_a_snapshot_is_taken_meanwhile() {
    check(
        &format!("t enter a; {} snapshot; {} t exit a", fan_out(1), fan_out(2)),
        expect![[r#"
            a: wall 40, user 80, self 0
            a/job: wall 40, user 80, calls 8, inferred
        "#]],
    );
}

#[test]
fn a_phase_that_was_handed_to_a_blocking_thread_keeps_its_jobs() {
    check(
        &format!(
            "w enter request; w new phase; w exit request; t enter phase; {} t exit phase",
            fan_out(1)
        ),
        expect![[r#"
            request: wall 0, user 40, self 0
            request/phase: wall 20, user 40, self 0, detached
            request/phase/job: wall 20, user 40, calls 4, inferred
        "#]],
    );
}

#[test]
fn a_thread_that_starts_during_a_phase_does_not_take_its_jobs() {
    for end in ["", "+1; log exit logger"] {
        check(
            &format!(
                "main enter phase; +1; log enter logger; {} main exit phase; {end}",
                fan_out(1)
            ),
            match end {
                "" => expect![[r#"
                    phase: wall 21, user 41, self 1
                    logger: wall 20, open
                    phase/job: wall 20, user 40, calls 4, inferred
                "#]],
                _ => expect![[r#"
                    phase: wall 21, user 41, self 1
                    logger: wall 21
                    phase/job: wall 20, user 40, calls 4, inferred
                "#]],
            },
        );
    }
}

#[test]
fn stolen_parts_go_under_their_job_and_stolen_jobs_beside_it() {
    check(
        "x computes; y computes; z computes; main enter phase; +1; x enter job#1; y enter job#2
         x enter part#1; z enter part#2; +10
         x run job#3 5; z enter job#4; z run part#3 5; z exit job#4
         z exit part#2; y run part#4 10; x exit part#1; x exit job#1; y exit job#2; main exit phase",
        expect![[r#"
            phase: wall 31, user 81, self 1
            phase/job: wall 30, user 80, self 25, calls 4, inferred
            phase/job/part: wall 30, user 55, calls 4, inferred
        "#]],
    );
}

#[test]
fn the_halves_of_a_join_are_siblings_wherever_the_phase_is() {
    let on_pool = "x computes; y computes; x enter long; +1; y run short 20; +79; x exit long";
    let script = |thread| format!("{thread} enter phase; +0.5; {on_pool}; {thread} exit phase");
    for thread in ["main", "t"] {
        check(
            &script(thread),
            expect![[r#"
            phase: wall 100.5, user 120.5, self 0.5
            phase/long: wall 100, inferred
            phase/short: wall 20, inferred
        "#]],
        );
    }
    check(
        &script("x"),
        expect![[r#"
        phase: wall 100.5, user 120.5, self 0.5
        phase/long: wall 100
        phase/short: wall 20, inferred
    "#]],
    );
}

#[test]
fn they_are_if_they_sleep_or_one_has_a_child() {
    check(
        "main enter phase; +1; x enter long; x enter inner; +1; y run short 20; +79; x exit inner
         x exit long; main exit phase",
        expect![[r#"
            phase: wall 101, user 121, self 1
            phase/long: wall 100, self 0, inferred
            phase/long/inner: wall 100
            phase/short: wall 20, inferred
        "#]],
    );
}

#[test]
fn they_are_if_the_home_thread_runs_one_of_them() {
    check(
        "main computes; y computes; main enter phase; main enter long; +1; y run short 20; +79
         main exit long; main exit phase",
        expect![[r#"
            phase: wall 100, user 120, self 0
            phase/long: wall 100
            phase/short: wall 20, inferred
        "#]],
    );
}

/// `long` starts first, as it does on one core, so that it is the first guess for `short`.
fn two_threads(phase: &str, meanwhile: &str, afterwards: &str) -> String {
    format!(
        "{phase} enter phase; +0.1; x enter long; +0.1; y enter short; {meanwhile}; y exit short
         {afterwards}; x exit long; {phase} exit phase"
    )
}

#[test]
fn a_thread_that_sleeps_a_little_longer_than_another_is_its_sibling() {
    for phase in ["main", "t"] {
        for meanwhile in ["+540", "y computes; +540", "+300; snapshot; +240"] {
            check(
                &two_threads(phase, meanwhile, "+59.9"),
                expect![[r#"
                    phase: wall 600.1, user 1140.1, self 0.1
                    phase/long: wall 600, inferred
                    phase/short: wall 540, inferred
                "#]],
            );
        }
    }
}

#[test]
fn it_is_however_it_spends_its_time() {
    let ways = [
        ("+598", "+2"),
        ("+27", "+2"),
        ("x computes; +150; x waits; +390", "+60"),
        ("+400; x computes; +140", "+60"),
        // Both compute on one core, and `long` blocks once.
        ("+1; x queues; y computes; +500", "x computes; +0.5"),
    ];
    for (meanwhile, afterwards) in ways {
        let profile = play(&two_threads("main", meanwhile, afterwards));
        let long = profile.find(["phase", "long"]).unwrap();
        assert!(profile.find(["phase", "short"]).is_some(), "{meanwhile}");
        assert_eq!(long.self_ns, long.wall_ns, "{meanwhile}");
    }
}

#[test]
fn a_thread_that_wakes_when_another_is_done_is_its_parent() {
    let ways = [
        ("+540", "+0.2"),
        ("+540", "x queues; +6"),
        // The worker has had to queue, and so may have lost its core before it could wake the other.
        ("y computes; +270; y queues; +270; y computes", "+4"),
        ("+540", "x computes; +60"),
        ("+540", "x run next 60"),
        ("x computes; +150; x waits; +390", "+0.2"),
    ];
    for (meanwhile, afterwards) in ways {
        let script = two_threads("main", meanwhile, afterwards);
        let slow_to_start = script.replace("y enter", "+20; y enter");
        for script in [script, slow_to_start] {
            assert!(play(&script).find(["phase", "long", "short"]).is_some(), "{script}");
        }
    }
}

#[test]
fn the_stages_of_a_pipeline_are_siblings_even_if_each_holds_the_last() {
    for last in ["w", "main"] {
        let items = format!("+5; {last} waits; k waits;").repeat(20);
        check(
            &format!(
                "r computes; {last} enter write; +1; k enter work; +1; r enter read; {items}
                 r exit read; +1; k exit work; +1; {last} exit write"
            ),
            expect![[r#"
                write: wall 104
                work: wall 102
                read: wall 100
            "#]],
        );
    }
}

#[test]
fn a_blocked_send_is_not_the_parent_of_the_consumers_steps() {
    let item = |n| {
        format!(
            "main computes; main enter produce#{n}; c enter first#{n}; +2; main exit produce#{n}
             main waits; main enter send#{n}; +3; c exit first#{n}; c run second#{n} 5; main exit send#{n};"
        )
    };
    check(
        &format!("c computes; {}", (0..3).map(item).collect::<String>()),
        expect![[r#"
        produce: wall 6, calls 3
        first: wall 15, calls 3
        send: wall 24, calls 3
        second: wall 15, calls 3
    "#]],
    );
}

#[test]
fn unrelated_loops_stay_apart_even_if_one_sleeps_through_the_others_spans() {
    let round = |n| {
        format!(
            "a enter slow#{n}; +1; b run quick#a{n} 4; b run quick#b{n} 4; b enter quick#c{n}; +1
             a exit slow#{n}; +3; b exit quick#c{n};"
        )
    };
    check(
        &(0..3).map(round).collect::<String>(),
        expect![[r#"
        slow: wall 30, calls 3
        quick: wall 36, calls 9
    "#]],
    );
}

#[test]
fn a_span_that_never_ends_is_not_the_parent_of_a_servers_requests() {
    check(
        &format!("s enter signals; +1; {}", fan_out(1)),
        expect![[r#"
        signals: wall 21, open
        job: wall 20, user 40, calls 4
    "#]],
    );
}

#[test]
fn functions_that_call_each_other_take_a_few_rows() {
    let down: String =
        (0..50).map(|n| format!("main enter expr#{n}; +1; main enter term#{n}; +2;")).collect();
    let up: String =
        (0..50).rev().map(|n| format!("main exit term#{n}; main exit expr#{n};")).collect();
    check(
        &(down + &up),
        expect![[r#"
        expr: wall 150, self 1
        expr/term: wall 149, self 2
        expr/term/expr: wall 147, self 49, calls 49
        expr/term/expr/term: wall 98, calls 49
    "#]],
    );
}

#[test]
fn a_library_span_that_threads_share_belongs_to_a_phase_on_any_thread() {
    check(
        "t enter load; t new model; +5; t exit load
         t enter infer; a enter model; b enter model; +10; a exit model; b exit model; t exit infer",
        expect![[r#"
            load: wall 5
            infer: wall 10, user 20, self 0
            infer/model: wall 10, user 20, enters 2, inferred
        "#]],
    );
}

#[test]
fn guesses_between_unrelated_threads_do_not_use_up_the_rows() {
    let mut stage = Stage::new(|builder| builder.with_max_rows(2_000));
    for other in 0..60 {
        stage.play(&format!("a enter other{other}; +1"));
        stage.on("b", |_| {
            let _request = tracing::info_span!("request").entered();
            (0..100)
                .for_each(|step| tracing::info_span!("step", timing.name = step).in_scope(|| ()));
        });
        stage.play(&format!("+10; a exit other{other}"));
    }
    let profile = stage.take();
    assert!(profile.limits_met.is_empty(), "{:?}", profile.limits_met);
    assert_eq!(profile.find(["request", "99"]).unwrap().calls, 60);
}

#[test]
fn a_wait_for_a_lock_does_not_adopt_the_work_of_its_holder() {
    let turn = |turn, waiter, holder| {
        format!(
            "{waiter} waits; {waiter} enter acquire#{turn}; {holder} computes; {holder} run work#{turn} 10
             {waiter} exit acquire#{turn};"
        )
    };
    let turns: String =
        (0..3).map(|n| turn(2 * n, "a", "b") + &turn(2 * n + 1, "b", "a")).collect();
    check(
        &turns,
        expect![[r#"
            acquire: wall 30, user 60, calls 6
            work: wall 60, calls 6
        "#]],
    );
}

#[test]
fn two_loops_that_always_overlap_do_not_grow_a_chain_of_guesses() {
    let round = |n: u32| {
        let last = n - 1;
        format!(
            "x enter first#{n}; +1; y exit second#{last}; +1; x run step#x{n} 4
             y enter second#{n}; +1; x exit first#{n}; +1; y run step#y{n} 4;"
        )
    };
    let rounds: String = (1..=20).map(round).collect();
    let script = format!("x computes; y computes; y enter second#0; +1; {rounds} y exit second#20");
    let profile = play_with(|builder| builder.with_max_depth(10), &script);
    let calls = |name| profile.find([name]).unwrap().calls;
    assert_eq!((calls("first"), calls("second"), profile.rows.len()), (20, 21, 4), "{profile}");
    assert!(profile.limits_met.is_empty(), "{profile}");
}
