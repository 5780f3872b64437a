//! Decides when a thread is listed as a possible owner, for workers to find.
//!
//! Listing writes to memory that all threads share, and each listed stack slows the workers'
//! search. So a thread is not listed for a site whose entries are brief and draw no workers, as a
//! pool's small jobs and a server's polls are.

use super::stack::PublicStack;
use super::stacks::Stacks;
use crate::base::clock::Nanos;
use crate::tree::SiteId;

const BRIEF: Nanos = 5_000_000;
/// After this many such entries in a row, a site's entries are no longer listed.
const PATIENCE: u16 = 16;
/// One entry in this many is listed all the same, in case the site has begun to draw workers.
const RETRY_PERIOD: u16 = 1_024;

/// One thread's listing, which lasts for one outermost entry.
#[derive(Default)]
pub(super) struct Listing {
    /// The site of the latest outermost entry.
    site: SiteId,
    place: Option<u32>,
    /// By site, how many outermost entries in a row have been brief and drawn no workers.
    streaks: Vec<u16>,
}

impl Listing {
    /// Says whether the thread is listed for the outermost entry that it is about to make.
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
        let had_workers = self.place.take().is_some_and(|place| {
            stacks.unlist(place);
            stack.take_was_followed()
        });
        if let Some(streak) = self.streaks.get_mut(self.site.0 as usize) {
            *streak = if had_workers || duration >= BRIEF { 0 } else { streak.wrapping_add(1) };
        }
    }
}
