//! The manual's recipes for timing code in a test.

use std::thread;

use rayon::prelude::*;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher, info_span};
use tracing_subscriber::{prelude::*, registry};

use crate::child::calls;
use crate::{Case, asserts};

fn item() {
    info_span!("item").in_scope(|| ());
}

fn batch() {
    let batch = info_span!("batch", timing.parallel = true);
    batch.in_scope(|| (0..8).into_par_iter().for_each(|_| item()));
}

pub(crate) const CASES: &[Case] = &[
    asserts("a_scoped_layer_has_its_rows_though_another_test_ran_the_code_first", || {
        let (timing, guard) = tracing_timetree::layer();
        let _second = Dispatch::new(NoSubscriber::new());
        let _scope = registry().with(timing).set_default();
        thread::spawn(item).join().unwrap();
        item();
        assert_eq!(calls(&guard.handle().take()), "item 1");
    }),
    asserts("a_scoped_layer_covers_a_pool_of_its_own", || {
        let (timing, guard) = tracing_timetree::layer();
        let _second = Dispatch::new(NoSubscriber::new());
        let dispatch = Dispatch::new(registry().with(timing));
        // Another test runs the same code on the global pool.
        batch();
        rayon::ThreadPoolBuilder::new()
            .build_scoped(
                |worker| dispatcher::with_default(&dispatch, || worker.run()),
                |pool| pool.install(batch),
            )
            .unwrap();
        assert_eq!(calls(&guard.handle().take()), "batch 1, batch/item 8");
    }),
    asserts("init_covers_a_global_pool_that_is_already_running", || {
        batch();
        let guard = tracing_timetree::init();
        batch();
        assert_eq!(calls(&guard.handle().take()), "batch 1, batch/item 8");
    }),
];
