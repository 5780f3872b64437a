//! Gives a profile the critical paths of its requests, and the cause of each slow tail.

use rustc_hash::FxHashMap;

use crate::base::clock::Nanos;
use crate::path::{CallSums, SAVED_PART, Share, SimilarCalls};
use crate::profile::{
    FEWEST_SLOW, Profile, Row, RowKind, Step, Tail, TailCause, Tree, is_entry_point, lineage,
};
use crate::tree::RowId;

/// Figures by the index of a row.
type Shares = FxHashMap<usize, Share>;

struct Requests<'a, IndexOf> {
    rows: &'a [Row],
    tree: Tree,
    /// For each row, the calls of it that were traced.
    traced: FxHashMap<usize, Vec<&'a SimilarCalls>>,
    index_of: IndexOf,
}

/// Says whether the profile is to be judged by its requests, in which case it has no critical path
/// of the run. `index_of` says which row of the profile a recorded row has become.
pub(super) fn add_request_paths(
    profile: &mut Profile,
    sums: &CallSums,
    index_of: impl Fn(RowId) -> Option<usize>,
) -> bool {
    if !profile.rows.iter().any(Row::is_async) {
        return false;
    }
    let mut traced = FxHashMap::<_, Vec<_>>::default();
    for (index, calls) in sums.iter().filter_map(|(row, calls)| Some((index_of(row)?, calls))) {
        traced.entry(index).or_default().push(calls);
    }
    let rows = &profile.rows;
    let requests = Requests { rows, tree: Tree::new(rows), traced, index_of };
    let paths = requests.paths();
    let causes: Vec<_> =
        (0..rows.len()).filter_map(|row| Some((row, requests.cause(row)?))).collect();
    let longest = paths.iter().map(|path| path.0).max_by_key(|&request| latency(&rows[request]));
    let is_judged_by_them =
        profile.is_service() || longest.is_some_and(|request| is_the_whole_run(profile, request));

    for (index, cause) in causes {
        profile.rows[index].tail_cause = Some(Box::new(cause));
    }
    for (request, shares) in paths.into_iter().filter(|_| is_judged_by_them) {
        profile.rows[request].request_ns = Some(latency(&profile.rows[request]));
        for (index, share) in shares {
            profile.rows[index].critical_ns = Some(share.critical.round() as Nanos);
            profile.rows[index].gain_ns = Some(share.gain.round() as Nanos);
        }
    }
    is_judged_by_them
}

/// The durations of the row's calls that have ended, added up.
fn latency(row: &Row) -> Nanos {
    row.call_durations().total_ns()
}

/// Whether the traced calls are about as long as the row's mean call. They are not if the largest
/// calls had too many spans to be traced.
fn are_typical(calls: &[&SimilarCalls], row: &Row) -> bool {
    mean_duration(calls) >= 0.75 * row.call_durations().mean_ns().unwrap_or(0) as f64
}

fn mean_duration(calls: &[&SimilarCalls]) -> f64 {
    let duration: f64 = calls.iter().map(|calls| calls.duration).sum();
    duration / calls.iter().map(|calls| calls.calls).sum::<f64>()
}

/// Whether the row is like an async `main`, and not a task in the background of other work.
fn is_the_whole_run(profile: &Profile, index: usize) -> bool {
    let row = &profile.rows[index];
    let half = profile.elapsed_ns / 2;
    if row.cancelled > 0 || latency(row) < half {
        return false;
    }
    let top = lineage(&profile.rows, index).last();
    let beside = profile
        .rows
        .iter()
        .enumerate()
        .filter(|&(other, it)| it.parent.is_none() && Some(other) != top);
    let elsewhere = beside.map(|(_, other)| other.wall_ns).fold(0, Nanos::saturating_add);
    let in_parent = row.parent.map_or(0, |parent| profile.rows[parent].cpu_ns.unwrap_or(0));
    let elsewhere = elsewhere.saturating_add(in_parent.saturating_sub(row.cpu_ns.unwrap_or(0)));
    elsewhere < half
}

impl<IndexOf: Fn(RowId) -> Option<usize>> Requests<'_, IndexOf> {
    /// The outermost rows whose calls are requests, each with the figures of the rows under it.
    fn paths(&self) -> Vec<(usize, Shares)> {
        let mut paths = Vec::new();
        let mut pending = self.tree.children(None).to_vec();
        while let Some(index) = pending.pop() {
            match self.path(index).filter(|shares| !self.only_holds_requests(index, shares)) {
                Some(shares) => paths.push((index, shares)),
                None => pending.extend(self.tree.children(Some(index))),
            }
        }
        paths
    }

    /// Whether the row is a connection that mostly waits for its next request, or the one call that
    /// drives a service.
    fn only_holds_requests(&self, index: usize, shares: &Shares) -> bool {
        let row = &self.rows[index];
        let mostly_waits = shares[&index].critical >= latency(row) as f64 / 2.0;
        let has_async_steps = |inner| self.under(inner).any(|step| self.rows[step].is_async());
        (mostly_waits || row.calls <= 1)
            && self.under(index).any(|inner| {
                is_entry_point(self.rows, inner) && (mostly_waits || has_async_steps(inner))
            })
    }

    /// The figures of an async row and of all the rows under it, for all of its calls.
    fn path(&self, index: usize) -> Option<Shares> {
        let row = Some(&self.rows[index]).filter(|row| row.is_async())?;
        let whole = Some(latency(row) as f64).filter(|&whole| whole > 0.0)?;
        let mut shares = match self.traced.get(&index) {
            Some(calls) if are_typical(calls, row) => self.shares(index, calls, whole),
            // With only short synchronous steps there was nothing to trace.
            None if self.under(index).all(|step| is_inline(&self.rows[step])) => {
                let own = Share { lasted: whole, critical: whole, gain: SAVED_PART * whole };
                [(index, own)].into_iter().collect()
            }
            _ => return None,
        };
        self.add_untraced_steps(index, &mut shares);
        Some(shares)
    }

    /// The figures of some `calls` of a row, scaled so that they lasted for `whole` in all.
    fn shares(&self, index: usize, calls: &[&SimilarCalls], whole: f64) -> Shares {
        let scale = whole / calls.iter().map(|calls| calls.duration).sum::<f64>().max(1.0);
        let mut shares: Shares =
            self.under(index).chain([index]).map(|it| (it, Share::default())).collect();
        for (recorded, share) in calls.iter().flat_map(|calls| calls.path.iter()) {
            let step = (self.index_of)(recorded).and_then(|step| shares.get_mut(&step));
            if let Some(sum) = step {
                sum.lasted += scale * share.lasted;
                sum.critical += scale * share.critical;
                sum.gain += scale * share.gain;
            } else {
                // The step has moved away, or is recursion back to a row further up.
                shares.entry(index).or_default().critical += scale * share.critical;
            }
        }
        shares
    }

    /// A trace lacks spans that are very short, and those that came before any call was known to be
    /// async. Their time is then in their parent's. This moves it to where the rows' own sums say
    /// that it was.
    fn add_untraced_steps(&self, index: usize, shares: &mut Shares) {
        let mut on_path: FxHashMap<_, _> =
            shares.iter().map(|(&row, it)| (row, it.critical)).collect();
        let steps: Vec<_> =
            self.under(index).map(|step| (step, self.rows[step].parent.unwrap_or(index))).collect();
        for &(step, parent) in steps.iter().rev() {
            *on_path.entry(parent).or_default() += on_path.get(&step).copied().unwrap_or(0.0);
        }
        for (step, parent) in steps {
            let above = shares[&parent];
            let share = shares.entry(step).or_default();
            let busy = self.rows[step].busy_ns() as f64;
            if !is_inline(&self.rows[step]) || share.lasted >= busy || above.lasted == 0.0 {
                continue;
            }
            let moved =
                ((busy - share.lasted) * on_path[&parent] / above.lasted).min(above.critical);
            share.lasted = busy;
            share.critical += moved;
            share.gain = (share.gain + SAVED_PART * moved).min(above.gain);
            *on_path.entry(step).or_default() += moved;
            shares.entry(parent).or_default().critical -= moved;
        }
    }

    /// Compares the critical paths of a request's slow calls with those of its other calls.
    fn cause(&self, index: usize) -> Option<TailCause> {
        let calls = self.traced.get(&index).filter(|_| is_entry_point(self.rows, index))?;
        let tail = Tail::of(&self.rows[index].call_durations())?;
        let (slow, usual): (Vec<&SimilarCalls>, Vec<_>) =
            calls.iter().partition(|it| it.duration >= it.calls * tail.slow_from as f64);
        if slow.iter().map(|calls| calls.traced).sum::<u64>() < FEWEST_SLOW || usual.is_empty() {
            return None;
        }
        let [slow, usual] =
            [slow, usual].map(|calls| self.shares(index, &calls, mean_duration(&calls)));
        let mut extra: FxHashMap<_, _> =
            slow.iter().map(|(&row, share)| (row, share.critical - usual[&row].critical)).collect();
        for step in self.under(index).collect::<Vec<_>>().into_iter().rev() {
            *extra.entry(self.rows[step].parent?).or_default() += extra[&step];
        }

        // Any step says more than the request itself does, but a deeper one has to earn its place.
        let deeper = |&row: &usize| {
            let children = self.tree.children(Some(row)).iter().copied();
            let child = children.max_by(|a, b| extra[a].total_cmp(&extra[b]))?;
            (extra[&child] >= extra[&row] / if row == index { 5.0 } else { 2.0 }).then_some(child)
        };
        let steps: Vec<_> = std::iter::successors(Some(index), deeper).collect();
        let part = (extra[steps.last()?] / extra[&index]).clamp(0.0, 1.0);
        Some(TailCause {
            step: steps[1..].iter().map(|&step| self.rows[step].name.clone()).collect(),
            step_ns: (part * tail.excess as f64) as Nanos,
            extra_ns: tail.excess,
        })
    }

    /// The rows under a row, each after its parent.
    fn under(&self, index: usize) -> impl Iterator<Item = usize> {
        let steps = self.tree.walk_under(Some(index));
        steps.filter_map(|step| if let Step::Enter(row) = step { Some(row) } else { None })
    }
}

/// Whether the row's spans run from start to end inside an entry of their parent.
fn is_inline(row: &Row) -> bool {
    row.kind() == RowKind::Synchronous && !row.detached && !row.inferred
}
