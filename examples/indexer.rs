//! A text indexer on rayon with five planted problems, which the findings name.
//!
//! ```sh
//! cargo run --release --features sample --example indexer
//! cargo run --release --features sample --example indexer -- fixed
//! ```

use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Write};
use std::sync::Mutex;
use std::time::Duration;

use rayon::prelude::*;
use tracing::{Span, field::Empty, info_span, instrument};
use tracing_timetree::Allocator;
use tracing_timetree::report::View;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::system();

type Counts<'a> = HashMap<&'a str, u64>;

fn main() -> io::Result<()> {
    let is_fixed = std::env::args().nth(1).is_some_and(|word| word == "fixed");
    let documents = make_up_documents(if cfg!(debug_assertions) { 40 } else { 800 });
    let _guard = tracing_timetree::builder()
        .with_sampling(true)
        .with_views([View::Pipeline, View::Why, View::Findings])
        .init();

    let letters = tokenize(&documents, is_fixed);
    let checksum = fingerprint(&documents, is_fixed);
    let counts = count_words(&documents, is_fixed);
    let shards = sort_shards(&documents, is_fixed);
    upload(&counts, is_fixed)?;
    println!("{letters} letters, {} words, {shards} shards, checksum {checksum:08x}", counts.len());
    Ok(())
}

fn make_up_documents(count: usize) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || format!("Word{} ", random.u32(..4_000));
    (0..count).map(|_| (0..5_000).map(|_| word()).collect()).collect()
}

/// An allocation storm: each word is copied three times, where one buffer would do.
#[instrument(skip_all, fields(timing.count.bytes = Empty))]
fn tokenize(documents: &[String], is_fixed: bool) -> usize {
    Span::current().record("timing.count.bytes", documents.iter().map(String::len).sum::<usize>());
    let normalize = |document: &String| {
        let (_span, mut buffer) = (info_span!("normalize").entered(), String::new());
        let words = document.split_ascii_whitespace().map(|word| {
            if is_fixed {
                word.clone_into(&mut buffer);
                buffer.make_ascii_lowercase();
            } else {
                buffer = word.to_lowercase().chars().collect::<Vec<_>>().into_iter().collect();
            }
            buffer.len()
        });
        words.sum::<usize>()
    };
    documents.par_iter().map(normalize).sum()
}

/// A hot function with no span: a checksum that goes bit by bit, where a table would do.
#[instrument(skip_all)]
fn fingerprint(documents: &[String], is_fixed: bool) -> u32 {
    let table: Vec<_> = (0..=u8::MAX).map(|byte| crc_by_bits(0, &[byte])).collect();
    let by_table = |crc: u32, byte: u8| table[usize::from(crc as u8 ^ byte)] ^ (crc >> 8);
    let checksums = documents.par_iter().map(|document| match is_fixed {
        true => document.bytes().fold(0, by_table),
        false => crc_by_bits(0, document.as_bytes()),
    });
    checksums.reduce(|| 0, |a, b| a ^ b)
}

#[inline(never)]
fn crc_by_bits(mut crc: u32, bytes: &[u8]) -> u32 {
    for &byte in bytes {
        crc ^= u32::from(byte);
        for _ in 0..8 {
            crc = std::hint::black_box((crc >> 1) ^ (0xedb8_8320 * (crc & 1)));
        }
    }
    crc
}

/// A contended lock: all threads count in one map, where each could have its own.
#[instrument(skip_all)]
fn count_words(documents: &[String], is_fixed: bool) -> Counts<'_> {
    let all = Mutex::new(Counts::new());
    documents.par_chunks(20).for_each(|batch| {
        let _span = info_span!("tally", timing.count.documents = batch.len()).entered();
        if is_fixed {
            let mut own = Counts::new();
            tally(batch, &mut own);
            let mut all = all.lock().unwrap();
            own.into_iter().for_each(|(word, count)| *all.entry(word).or_default() += count);
        } else {
            tally(batch, &mut all.lock().unwrap());
        }
    });
    all.into_inner().unwrap()
}

fn tally<'a>(documents: &'a [String], counts: &mut Counts<'a>) {
    for word in documents.iter().flat_map(|document| document.split_ascii_whitespace()) {
        *counts.entry(word).or_default() += 1;
    }
}

/// A straggler: one shard has most of the documents, where all could have as many.
#[instrument(skip_all)]
fn sort_shards(documents: &[String], is_fixed: bool) -> usize {
    let (large, rest) = documents.split_at(if is_fixed { 0 } else { documents.len() * 7 / 8 });
    let shards: Vec<_> = [large].into_iter().chain(rest.chunks(5)).collect();
    shards.par_iter().for_each(|shard| {
        let _span = info_span!("sort_shard").entered();
        for document in *shard {
            let mut words: Vec<_> = document.split_ascii_whitespace().collect();
            words.sort_unstable();
            std::hint::black_box(words);
        }
    });
    shards.len()
}

/// Blocking I/O: each line waits for the store's answer, where they could all go at once.
#[instrument(skip_all)]
fn upload(counts: &Counts<'_>, is_fixed: bool) -> io::Result<()> {
    let capacity = if is_fixed { 1 << 20 } else { 0 };
    let mut store = BufWriter::with_capacity(capacity, SlowStore::start()?);
    for (word, count) in counts.iter().take(150) {
        store.write_all(format!("{word} {count}\n").as_bytes())?;
    }
    store.flush()
}

/// Stands in for a remote store: a thread that answers each write a millisecond later.
struct SlowStore {
    requests: io::PipeWriter,
    answers: io::PipeReader,
}

impl SlowStore {
    fn start() -> io::Result<Self> {
        let ((mut received, requests), (answers, mut replies)) = (io::pipe()?, io::pipe()?);
        std::thread::spawn(move || {
            while received.read(&mut [0; 65_536]).is_ok_and(|length| length > 0) {
                std::thread::sleep(Duration::from_millis(1));
                _ = replies.write_all(b"k");
            }
        });
        Ok(Self { requests, answers })
    }
}

impl Write for SlowStore {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.requests.write(bytes)?;
        self.answers.read_exact(&mut [0]).map(|()| written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
