//! Requests whose steps overlap, on tokio.

use std::time::{Duration, Instant};

use tokio::runtime::Builder;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::{join, select, spawn};
use tracing::{Instrument, info_span};

use crate::experiment::Shape;
use crate::steps::{burn, time};
use crate::{compute, sleep, wait};

pub const SHAPES: &[Shape] = &[
    Shape::new("request with steps in turn", &["auth", "query", "render"], || {
        serve(|_| async {
            wait!("auth", 10).await;
            wait!("query", 30).await;
            compute!("render", 2);
        })
    }),
    Shape::new("request that fans out", &["price", "reviews"], || {
        serve(|_| async {
            let reviews = || async {
                join!(wait!("reviews", 28), wait!("reviews", 28), wait!("reviews", 28))
            };
            join!(wait!("price", 60), reviews(), reviews(), reviews(), reviews());
        })
    }),
    Shape::new("request with a close second branch", &["user", "orders", "stock", "log"], || {
        serve(|_| async {
            let account = async { (wait!("user", 16).await, wait!("orders", 44).await) };
            join!(account, wait!("stock", 48));
            wait!("log", 20).await;
        })
    }),
    Shape::new("request that spawns a task and goes on", &["audit", "query"], || {
        serve(|_| async {
            spawn(wait!("audit", 28));
            wait!("query", 40).await;
        })
    }),
    Shape::new("request with a task that ends shortly before it", &["audit", "query"], || {
        serve(|_| async {
            spawn(wait!("audit", 68));
            wait!("query", 80).await;
        })
    }),
    Shape::new("request with a task beside many short steps", &["audit", "query"], || {
        serve(|_| async {
            spawn(wait!("audit", 60));
            for _ in 0..6 {
                wait!("query", 16).await;
            }
        })
    }),
    Shape::new("request that computes in one branch of a join", &["fetch", "render"], || {
        serve_clients(1, |_| async {
            join!(wait!("fetch", 10), async { compute!("render", 30) });
        })
    }),
    Shape::new("request that joins items which fetch and parse", &["get", "parse"], || {
        serve_clients(1, |_| async {
            let work = || async { (wait!("get", 10).await, compute!("parse", 5)) };
            let item = || work().instrument(info_span!("item"));
            join!(item(), item(), item(), item(), item(), item(), item(), item());
        })
    }),
    Shape::new("request that races two sources", &["primary", "replica"], || {
        serve(|_| async {
            select! { _ = wait!("primary", 40) => {}, _ = wait!("replica", 200) => {} }
        })
    }),
    Shape::new("request that a spawned task outlasts", &["audit", "query"], || {
        serve(|_| async {
            wait!("query", 30).await;
            spawn(wait!("audit", 50));
        })
    }),
    Shape::new("request that awaits its tasks in turn", &["search", "ads"], || {
        serve(|_| async {
            for task in [spawn(wait!("search", 60)), spawn(wait!("ads", 44))] {
                task.await.unwrap();
            }
        })
    }),
    Shape::new("request with a blocking task", &["resize", "upload"], || {
        serve(|_| async {
            let span = info_span!("resize");
            spawn_blocking(move || span.in_scope(|| burn(time("resize", 6.0)))).await.unwrap();
            wait!("upload", 40).await;
        })
    }),
    Shape::new("requests of which a few are slow", &["cache", "origin"], || {
        serve(|number| async move {
            wait!("cache", 10).await;
            if number % 10 == 3 {
                wait!("origin", 200).await;
            }
        })
    }),
    Shape::new("async main", &["config", "download", "index", "unpack"], || {
        let main = async {
            wait!("config", 100).await;
            join!(wait!("download", 400), wait!("index", 150));
            compute!("unpack", 150);
        };
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(main.instrument(info_span!("main")));
        None
    }),
    Shape::new("batch of downloads, and then a longer step", &["get", "index"], || {
        let download = |_| async { wait!("get", 50).await }.instrument(info_span!("download"));
        let runtime = Builder::new_multi_thread().enable_all().build().unwrap();
        runtime.block_on(async { (0..100).map(download).collect::<JoinSet<_>>().join_all().await });
        sleep!("index", 700);
        None
    }),
];

/// Makes 40 requests, four at a time, and returns their latency in all.
fn serve<F: Future<Output = ()> + Send + 'static>(handle: fn(u32) -> F) -> Option<Duration> {
    serve_clients(4, handle)
}

/// The same for so many clients, of which each makes ten requests in turn.
fn serve_clients<F: Future<Output = ()> + Send + 'static>(
    clients: u32,
    handle: fn(u32) -> F,
) -> Option<Duration> {
    let client = move |client: u32| async move {
        let start = Instant::now();
        for number in 0..10 {
            handle(10 * client + number).instrument(info_span!("request")).await;
        }
        start.elapsed()
    };
    let runtime = Builder::new_multi_thread().enable_all().build().unwrap();
    let latencies = runtime
        .block_on(async { (0..clients).map(client).collect::<JoinSet<_>>().join_all().await });
    Some(latencies.iter().sum())
}
