//! The experiment of `cargo bench --bench advice`, on programs that are built on published crates:
//! `cargo run --release --manifest-path benches/advice/crates/Cargo.toml -- --bench`.
//!
//! Real work is made twice as fast by doing it once where it is usually done twice.

#[path = "../experiment.rs"]
mod experiment;
#[path = "../steps.rs"]
mod steps;

use std::fs;
use std::hint::black_box;
use std::time::{Duration, Instant};

use async_graphql::extensions::Tracing;
use async_graphql::{EmptyMutation, EmptySubscription, Object, Schema};
use ignore::{WalkBuilder, WalkState};
use tantivy::schema::{IndexRecordOption, TextFieldIndexing, TextOptions};
use tantivy::{Index, doc};
use tracing::info_span;

use crate::experiment::Shape;
use crate::steps::is_faster;

fn main() {
    experiment::run(&[
        Shape::new("tantivy", &["strip_html", "thrd-tantivy-in"], index),
        Shape::new("async-graphql", &["fetch_product", "fetch_price", "fetch_review"], query),
        Shape::new("ignore", &["write_files", "read_file", "count_words"], search),
    ]);
}

/// Does `work` in a span, so many times or half as many.
macro_rules! repeated {
    ($name:literal, $times:literal, $work:expr) => {
        info_span!($name).in_scope(|| {
            (1..if is_faster($name) { $times / 2 } else { $times })
                .for_each(|_| _ = black_box($work));
            $work
        })
    };
}

fn make_up_page(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let word = |_| {
        let stem: String = (0..3).map(|_| random.lowercase()).collect();
        format!("<b>{stem}{}</b> ", ["ing", "ations", "ed", "fully"][random.usize(..4)])
    };
    (0..1_000).map(word).collect()
}

/// Feeds pages to tantivy, whose thread for indexing makes no spans.
fn index() -> Option<Duration> {
    let indexing = TextFieldIndexing::default().set_tokenizer("en_stem");
    let indexing = indexing.set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = tantivy::schema::Schema::builder();
    let body = schema.add_text_field("body", TextOptions::default().set_indexing_options(indexing));
    let mut writer =
        Index::create_in_ram(schema.build()).writer_with_num_threads(1, 200 << 20).unwrap();
    let pages: Vec<_> = (0..20).map(make_up_page).collect();
    for (number, page) in pages.iter().cycle().take(4_000).enumerate() {
        let text = repeated!("strip_html", 2, page.replace("<b>", "").replace("</b>", ""));
        if number % 2 == 0 || !is_faster("thrd-tantivy-in") {
            writer.add_document(doc!(body => text)).unwrap();
        }
    }
    info_span!("commit").in_scope(|| writer.commit().unwrap());
    None
}

struct Query;
struct Product;
struct Review;

#[Object]
impl Query {
    async fn product(&self) -> Product {
        wait!("fetch_product", 12).await;
        Product
    }
}

#[Object]
impl Product {
    async fn price(&self) -> u32 {
        wait!("fetch_price", 40).await;
        5
    }

    async fn reviews(&self) -> Vec<Review> {
        (0..12).map(|_| Review).collect()
    }
}

#[Object]
impl Review {
    async fn stars(&self) -> u32 {
        wait!("fetch_review", 24).await;
        4
    }
}

/// Makes GraphQL requests, under the crate's own spans for each request and each field.
fn query() -> Option<Duration> {
    let schema = Schema::build(Query, EmptyMutation, EmptySubscription).extension(Tracing).finish();
    let requests = async {
        let start = Instant::now();
        for _ in 0..25 {
            assert!(schema.execute("{ product { price reviews { stars } } }").await.is_ok());
        }
        start.elapsed()
    };
    Some(
        tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(requests),
    )
}

/// Goes through files on the threads of ripgrep's walker.
fn search() -> Option<Duration> {
    let folder = tempfile::tempdir().unwrap();
    for number in 0..300 {
        let path = folder.path().join(number.to_string());
        repeated!("write_files", 2, fs::write(&path, make_up_page(number).repeat(8)).unwrap());
    }
    let _search = info_span!("search").entered();
    WalkBuilder::new(folder.path()).hidden(false).build_parallel().run(|| {
        Box::new(|entry| {
            let path = entry.unwrap().into_path();
            if let Ok(text) = repeated!("read_file", 40, fs::read_to_string(&path)) {
                repeated!(
                    "count_words",
                    20,
                    text.split(' ').filter(|word| word.contains("ing")).count()
                );
            }
            WalkState::Continue
        })
    });
    None
}
