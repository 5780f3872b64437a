//! What a profile's critical times and gains are parts of.

use super::run::Profile;

/// A profile has the critical path of its run or those of its requests, but never both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathOf {
    Run,
    Requests,
}

impl Profile {
    /// There is none if the evidence was too thin.
    pub(crate) fn path_of(&self) -> Option<PathOf> {
        if self.rows.iter().any(|row| row.request_ns.is_some()) {
            return Some(PathOf::Requests);
        }
        self.rows.iter().any(|row| row.critical_ns.is_some()).then_some(PathOf::Run)
    }

    /// The critical time in no span, if it is known.
    pub(crate) fn critical_outside_ns(&self) -> Option<u64> {
        self.outside.iter().filter_map(|each| each.critical_ns).reduce(u64::saturating_add)
    }

    /// Removes the critical times and the gains, once they are no longer parts of this profile's
    /// whole.
    pub(super) fn forget_path(&mut self) {
        for row in &mut self.rows {
            row.critical_ns = None;
            row.gain_ns = None;
            row.request_ns = None;
        }
        for each in &mut self.outside {
            each.critical_ns = None;
            each.gain_ns = None;
        }
    }
}
