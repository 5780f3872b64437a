//! Writes one report to all of its destinations, files first.

use std::io;
use std::sync::{Arc, Mutex};

use super::destination::{Contents, Destination};
use crate::base::platform;
use crate::base::sorting::Sorting;
use crate::base::sync::lock;
use crate::base::warn::warn;
use crate::measure::Uncounted;
use crate::report::Layout;

pub(crate) struct Outputs {
    pub(super) layout: Layout,
    destinations: Vec<Destination>,
    /// The destinations whose failure has been mentioned.
    failed: Mutex<Vec<Destination>>,
    /// The lines that name the files which stand in for another process's, until they are printed.
    substitutions: Mutex<Vec<String>>,
}

/// The part of a report that may block: the streams, and any warning about the files.
pub(super) struct StreamsToWrite {
    outputs: Arc<Outputs>,
    contents: Contents,
    streams: Vec<Destination>,
    failures: Vec<(Destination, io::Error)>,
}

impl Outputs {
    pub(crate) fn new(layout: Layout, mut destinations: Vec<Destination>) -> Self {
        // A timeline takes longest to write, so it must not hold up the other files.
        destinations.order_by_key(Destination::is_timeline);
        let substitutions = destinations.iter_mut().filter_map(Destination::claim).collect();
        Self {
            layout,
            destinations,
            failed: Mutex::default(),
            substitutions: Mutex::new(substitutions),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.destinations.is_empty()
    }

    /// Writes the destinations that cannot block, and returns what is left to do.
    pub(super) fn write_files(self: &Arc<Self>, contents: Contents) -> StreamsToWrite {
        let (streams, files): (Vec<_>, Vec<_>) =
            self.destinations.iter().cloned().partition(Destination::may_block);
        let failures = match files.is_empty() {
            true => Vec::new(),
            false => platform::with_own_descriptors(|| self.write(&files, &contents)),
        };
        StreamsToWrite { outputs: Arc::clone(self), contents, streams, failures }
    }

    /// Returns the failures.
    fn write(
        &self,
        destinations: &[Destination],
        contents: &Contents,
    ) -> Vec<(Destination, io::Error)> {
        let _uncounted = Uncounted::begin();
        let failures = destinations.iter().filter_map(|destination| {
            let error = destination.write(contents, &self.layout).err()?;
            Some((destination.clone(), error))
        });
        failures.collect()
    }
}

impl StreamsToWrite {
    pub(super) fn is_empty(&self) -> bool {
        self.streams.is_empty()
            && self.failures.is_empty()
            && lock(&self.outputs.substitutions).is_empty()
    }

    /// If any destination has failed, the report goes to stderr too.
    pub(super) fn write(&self) {
        let outputs = &self.outputs;
        let substitutions = std::mem::take(&mut *lock(&outputs.substitutions));
        substitutions.into_iter().for_each(warn);
        self.failures.iter().for_each(|failure| self.mention(failure));
        let failures = outputs.write(&self.streams, &self.contents);
        failures.iter().for_each(|failure| self.mention(failure));
        let has_failed = !failures.is_empty() || !self.failures.is_empty();
        if has_failed && !self.streams.contains(&Destination::STDERR) {
            outputs.write(&[Destination::STDERR], &self.contents);
        }
    }

    fn mention(&self, (destination, error): &(Destination, io::Error)) {
        let mut failed = lock(&self.outputs.failed);
        if !failed.contains(destination) {
            warn(format_args!("cannot write to {destination}: {error}; the report is on stderr"));
            failed.push(destination.clone());
        }
    }
}
