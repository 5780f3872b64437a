//! Decides when a thread's stack is *listed*: put among those that workers search for a parent.
//!
//! Listing writes to memory that all threads share, and each listed stack slows the workers'
//! search. So a thread stops listing itself for a call site whose entries are brief and have no
//! workers, such as a pool's small jobs and a server's polls. The home thread needs no listing,
//! since workers always look at its stack.

use super::stack::PublicStack;
use super::stacks::Stacks;
use crate::base::clock::Nanos;
use crate::tree::SiteId;

const BRIEF: Nanos = 5_000_000;
/// A site is no longer listed once this many of its entries in a row were brief and had no workers.
const PATIENCE: u16 = 16;
/// One entry in this many is still listed, in case the site has begun to have workers.
const RETRY_PERIOD: u16 = 1_024;

/// One thread's state. The thread is listed from the start of an outermost entry to its end.
#[derive(Default)]
pub(super) struct Listing {
    /// The site of the latest outermost entry.
    site: SiteId,
    /// Where the stack is in the list, while it is listed.
    place: Option<u32>,
    /// By site, how many outermost entries in a row have been brief and drawn no workers.
    streaks: Vec<u16>,
}

impl Listing {
    /// Lists the thread for an outermost entry of `site` if that is worthwhile, and says whether it
    /// is listed.
    #[inline(always)]
    pub(super) fn begin(&mut self, stacks: &Stacks, stack: &PublicStack, site: SiteId) -> bool {
        self.site = site;
        let streak = self.streaks.get(site.0 as usize).copied().unwrap_or(0);
        (streak < PATIENCE || streak % RETRY_PERIOD == 0) && self.list(stacks, stack)
    }

    #[cold]
    fn list(&mut self, stacks: &Stacks, stack: &PublicStack) -> bool {
        if self.site != SiteId::OTHER {
            self.streaks.resize(self.streaks.len().max(self.site.0 as usize + 1), 0);
            self.place = self.place.or_else(|| stacks.list(stack));
        }
        self.place.is_some()
    }

    /// Notes that the outermost entry has ended, after this long.
    #[inline(always)]
    pub(super) fn end(&mut self, stacks: &Stacks, stack: &PublicStack, duration: Nanos) {
        let mut had_workers = false;
        if let Some(place) = self.place.take() {
            stacks.unlist(place);
            had_workers = stack.take_had_worker();
        }
        if let Some(streak) = self.streaks.get_mut(self.site.0 as usize) {
            *streak = if had_workers || duration >= BRIEF { 0 } else { streak.wrapping_add(1) };
        }
    }
}
