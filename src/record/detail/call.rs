//! The record of one followed call.

use std::sync::Arc;

use smallvec::SmallVec;

use super::ended::Life;
use super::steps::Steps;
use crate::base::clock::Nanos;
use crate::base::thread::Thread;
use crate::path::CallPath;
use crate::span::CallId;

/// What is known of one call.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecordedCall {
    pub fields: SmallVec<[(&'static str, String); 2]>,
    /// The thread that first entered it, once one has.
    pub thread: Option<Arc<Thread>>,
    /// The time between its own entries.
    pub idle: Nanos,
    pub steps: Steps,
    /// When it began and ended. This is filled in when it closes.
    pub life: Life,
    /// Its critical path, if it was traced.
    pub path: Option<CallPath>,
    /// The call that it runs under, since one named span may lie inside another.
    pub(super) outer: Option<CallId>,
    /// The steps that the outer call has yet to be given.
    pub(super) owed: Option<Box<Steps>>,
    pub(super) is_closed: bool,
}

impl RecordedCall {
    /// Its fields, under the names that the user knows.
    pub(crate) fn named_fields(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.fields.iter().map(|(name, value)| (name.trim_start_matches("r#"), value.clone()))
    }

    /// Marks the call as closed. Returns the outer call and the steps that it has yet to be given,
    /// if there are any.
    pub(super) fn close(&mut self) -> Option<(CallId, Box<Steps>)> {
        self.is_closed = true;
        self.outer.zip(self.owed.take())
    }
}
