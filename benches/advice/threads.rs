//! Programs whose threads and child processes overlap.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use rayon::prelude::*;
use tokio::runtime::Builder;
use tracing::info_span;

use crate::experiment::Shape;
use crate::steps::{burn, time};
use crate::{compute, sleep};

pub const SHAPES: &[Shape] = &[
    Shape::new("one thread", &["parse", "fetch", "emit"], || {
        repeat(10, || (compute!("parse", 30), sleep!("fetch", 20), compute!("emit", 10)))
    }),
    Shape::new("join", &["long", "short"], join),
    Shape { is_on_one_core: true, ..Shape::new("join on one core", &["long", "short"], join) },
    Shape::new("join of sleepers", &["long", "short"], || {
        both(|| sleep!("long", 600), || sleep!("short", 540))
    }),
    Shape::new("two joins, after a serial start", &["load", "a", "b", "c", "d"], || {
        compute!("load", 150);
        both(|| compute!("a", 300), || compute!("b", 100));
        both(|| sleep!("c", 200), || compute!("d", 240))
    }),
    Shape::new("many short joins", &["plan", "long", "short"], || {
        repeat(80, || (compute!("plan", 2), both(|| compute!("long", 6), || compute!("short", 2))))
    }),
    Shape::new("rayon join", &["plan", "left", "right"], || {
        repeat(70, || {
            (compute!("plan", 3), rayon::join(|| compute!("left", 7), || compute!("right", 5)))
        })
    }),
    Shape::new("rayon items", &["read", "decode", "scale"], || {
        compute!("read", 200);
        let item = |_| _ = (compute!("decode", 7), compute!("scale", 3));
        info_span!("convert")
            .in_scope(|| (0..60 * rayon::current_num_threads()).into_par_iter().for_each(item));
        None
    }),
    Shape::new("rayon items with no spans", &["commit", "open", "check"], || {
        info_span!("commit").in_scope(|| spread("commit", 400.0));
        info_span!("open").in_scope(|| spread("open", 200.0));
        repeat(1, || compute!("check", 120))
    }),
    Shape::new("pool with no spans, in long rounds", &["plan", "solve"], || rounds(6, 100.0)),
    Shape::new("pool with no spans, in short rounds", &["plan", "solve"], || rounds(30, 20.0)),
    Shape::new("pool with no spans, in tiny rounds", &["plan", "solve"], || rounds(150, 4.0)),
    Shape::new("pool with no spans, called from a thread", &["plan", "solve"], || {
        thread::spawn(|| rounds(6, 100.0)).join().unwrap()
    }),
    Shape::new("pool with no spans, first used in no span", &["plan", "solve"], || {
        spread("generate", 200.0);
        rounds(4, 100.0)
    }),
    Shape::new("pool with no spans, beside a heartbeat", &["beat", "plan", "solve"], || {
        thread::spawn(|| repeat(usize::MAX, || sleep!("beat", 30)));
        rounds(6, 100.0)
    }),
    Shape::new("more threads than cores", &["hash", "pack"], || {
        let worker = || repeat(10, || (compute!("hash", 12), compute!("pack", 4)));
        thread::scope(|scope| {
            (0..4 * rayon::current_num_threads()).for_each(|_| _ = scope.spawn(worker))
        });
        None
    }),
    Shape::new("pipeline", &["read", "parse", "write"], || {
        pipeline(
            || burn(time("read", 1.0)),
            || burn(time("parse", 2.0)),
            || burn(time("write", 10.0)),
        )
    }),
    Shape::new("pipeline with a close second", &["read", "parse", "write"], || {
        let pause = |step, millis| move || thread::sleep(time(step, millis));
        pipeline(pause("read", 2.0), pause("parse", 10.0), pause("write", 7.0))
    }),
    Shape::new("queue with no bound", &["produce", "decode", "store"], || {
        let (sender, items) = mpsc::channel();
        let produce = move || repeat(80, || (compute!("produce", 3), sender.send(()).unwrap()));
        both(produce, move || {
            items.iter().for_each(|()| _ = (compute!("decode", 3), sleep!("store", 6)))
        })
    }),
    Shape::new("lock", &["prepare", "update"], || at_a_lock(2.0)),
    Shape::new("lock that is nearly free", &["prepare", "update"], || at_a_lock(6.0)),
    Shape::new("barrier", &["fluid", "solid", "exchange"], || {
        let barrier = Barrier::new(2);
        let fluid =
            || (compute!("fluid", 9), barrier.wait(), sleep!("exchange", 3), barrier.wait());
        both(
            || repeat(60, fluid),
            || repeat(60, || (compute!("solid", 4), barrier.wait(), barrier.wait())),
        )
    }),
    Shape::new("ping-pong", &["ask", "answer"], || {
        let (questions, asked) = mpsc::channel();
        let (answers, answered) = mpsc::channel();
        let ask = move || repeat(80, || (compute!("ask", 3), questions.send(()), answered.recv()));
        both(ask, move || asked.iter().for_each(|()| _ = (compute!("answer", 7), answers.send(()))))
    }),
    Shape::new("background thread that runs on", &["compact", "serve", "flush"], || {
        thread::spawn(|| repeat(usize::MAX, || compute!("compact", 5)));
        repeat(50, || (compute!("serve", 10), sleep!("flush", 4)))
    }),
    Shape::new("background thread that is stopped", &["compact", "serve"], || {
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    compute!("compact", 15)
                }
            });
            repeat(60, || compute!("serve", 10));
            is_done.store(true, Relaxed);
        });
        None
    }),
    Shape::new("idle listener and heartbeat beside a join", &["beat", "long", "short"], || {
        thread::spawn(|| TcpListener::bind("127.0.0.1:0").unwrap().accept());
        thread::spawn(|| repeat(usize::MAX, || sleep!("beat", 50)));
        join()
    }),
    Shape::new("ticker that is stopped and joined", &["work", "ticker"], || {
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            let tick = || {
                while !is_done.load(Relaxed) {
                    thread::sleep(time("ticker", 150.0));
                }
            };
            thread::Builder::new().name("ticker".to_owned()).spawn_scoped(scope, tick).unwrap();
            sleep!("work", 800);
            is_done.store(true, Relaxed);
        });
        None
    }),
    Shape::new("ticker beside an idle thread of the same name", &["work"], || {
        let (_sender, never) = mpsc::channel::<()>();
        thread::spawn(move || repeat(usize::MAX, || never.recv_timeout(Duration::from_secs(1))));
        start_ticker();
        repeat(1, || compute!("work", 600))
    }),
    Shape::new("block_on beside a ticker", &["fetch", "parse"], || {
        start_ticker();
        fetch(Builder::new_current_thread(), 600.0);
        repeat(1, || compute!("parse", 200))
    }),
    Shape::new("block_on beside a heartbeat", &["beat", "fetch", "parse"], || {
        thread::spawn(|| repeat(usize::MAX, || sleep!("beat", 50)));
        fetch(Builder::new_current_thread(), 600.0);
        repeat(1, || compute!("parse", 200))
    }),
    Shape::new("block_on with a runtime's threads", &["fetch", "parse"], || {
        fetch(Builder::new_multi_thread(), 600.0);
        repeat(1, || compute!("parse", 200))
    }),
    Shape::new("block_on in a join", &["fetch", "hash"], || {
        both(|| fetch(Builder::new_current_thread(), 600.0), || compute!("hash", 400))
    }),
    Shape::new("wait with a timeout for a worker", &["plan", "solve"], || {
        let (sender, results) = mpsc::channel();
        compute!("plan", 200);
        thread::spawn(move || (compute!("solve", 500), sender.send(())));
        info_span!("wait").in_scope(|| results.recv_timeout(Duration::from_secs(60))).unwrap();
        None
    }),
    Shape::new("a library's thread", &["prepare", "indexer"], || {
        let (sender, items) = mpsc::sync_channel(4);
        let index = move || items.iter().for_each(|()| burn(time("indexer", 8.0)));
        let indexer = thread::Builder::new().name("indexer".to_owned()).spawn(index).unwrap();
        let prepare = move || (burn(time("prepare", 3.0)), sender.send(()));
        repeat(90, move || info_span!("prepare").in_scope(&prepare));
        info_span!("commit").in_scope(|| indexer.join().unwrap());
        None
    }),
    Shape::new("a library's pool", &["prepare", "indexer"], || {
        let (sender, items) = mpsc::sync_channel(4);
        let items = Mutex::new(items);
        let next = || items.lock().unwrap().recv().ok();
        let index = || std::iter::from_fn(next).for_each(|()| burn(time("indexer", 10.0)));
        thread::scope(|scope| {
            let named = |number| thread::Builder::new().name(format!("indexer-{number}"));
            let pool = [1, 2].map(|number| named(number).spawn_scoped(scope, index).unwrap());
            let prepare = move || (burn(time("prepare", 1.5)), sender.send(()));
            repeat(120, move || info_span!("prepare").in_scope(&prepare));
            info_span!("commit").in_scope(|| pool.map(|thread| thread.join().unwrap()));
        });
        None
    }),
    Shape::new("child processes", &["compile", "lint"], || {
        let child = |step, millis| {
            Command::new("sleep").arg(time(step, millis).as_secs_f64().to_string()).output()
        };
        let compile = || info_span!("compile").in_scope(|| child("compile", 500.0));
        both(compile, || info_span!("lint").in_scope(|| child("lint", 200.0)))
    }),
    Shape::new("a server thread behind a socket", &["encode", "lookup"], || {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut server, _) = listener.accept().unwrap();
        let serve = move || {
            while server.read_exact(&mut [0]).is_ok() {
                compute!("lookup", 7);
                server.write_all(&[0]).unwrap();
            }
        };
        let ask = move || {
            repeat(80, || {
                (compute!("encode", 3), client.write_all(&[0]), client.read_exact(&mut [0]))
            })
        };
        both(ask, serve)
    }),
];

fn repeat<R>(times: usize, mut work: impl FnMut() -> R) -> Option<Duration> {
    (0..times).for_each(|_| _ = work());
    None
}

/// Runs two pieces of work on threads of their own, inside a span.
fn both<A, B>(
    one: impl FnOnce() -> A + Send,
    other: impl FnOnce() -> B + Send,
) -> Option<Duration> {
    let _phase = info_span!("phase").entered();
    thread::scope(|scope| {
        scope.spawn(|| drop(one()));
        scope.spawn(|| drop(other()));
    });
    None
}

/// Keeps every thread of rayon's pool busy for so many milliseconds, with items that have no spans.
fn spread(step: &str, millis: f64) {
    let items = 0..20 * rayon::current_num_threads();
    items.into_par_iter().for_each(|_| burn(time(step, millis / 20.0)));
}

/// In each round the pool works for so many milliseconds, after the caller has for half as many.
fn rounds(count: usize, millis: f64) -> Option<Duration> {
    let solve = || info_span!("solve").in_scope(|| spread("solve", millis));
    repeat(count, || (compute!("plan", millis / 2.0), solve()))
}

/// Starts a thread with no spans that does nothing but sleep.
fn start_ticker() {
    thread::spawn(|| repeat(usize::MAX, || thread::sleep(Duration::from_millis(100))));
}

/// A synchronous span around async code that waits for so many milliseconds.
fn fetch(mut runtime: Builder, millis: f64) {
    let runtime = runtime.enable_all().build().unwrap();
    let wait = time("fetch", millis);
    info_span!("fetch").in_scope(|| runtime.block_on(async { tokio::time::sleep(wait).await }));
}

fn join() -> Option<Duration> {
    both(|| compute!("long", 600), || compute!("short", 250))
}

/// Three stages with bounded channels, and with the sends inside the spans.
fn pipeline(
    read: impl Fn() + Send,
    parse: impl Fn() + Send,
    write: impl Fn() + Send,
) -> Option<Duration> {
    let (to_parse, unparsed) = mpsc::sync_channel(2);
    let (to_write, unwritten) = mpsc::sync_channel(2);
    thread::scope(|scope| {
        scope.spawn(move || {
            repeat(80, || info_span!("read").in_scope(|| (read(), to_parse.send(()))))
        });
        let parse = move |()| _ = info_span!("parse").in_scope(|| (parse(), to_write.send(())));
        scope.spawn(move || unparsed.iter().for_each(parse));
        scope.spawn(move || unwritten.iter().for_each(|()| info_span!("write").in_scope(&write)));
    });
    None
}

/// Two threads that prepare for so many milliseconds, and then update for 8 under one lock.
fn at_a_lock(prepare: f64) -> Option<Duration> {
    let lock = Mutex::new(());
    let update = || (lock.lock(), burn(time("update", 8.0)));
    let work = || {
        repeat(45, || {
            (compute!("prepare", prepare), info_span!("update").in_scope(|| drop(update())))
        })
    };
    both(work, work)
}
