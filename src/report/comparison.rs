//! Sets one slow call beside its row's mean call, and finds the step that explains the difference.

use super::named_tree::NamedTree;
use super::text::{count, duration, number};
use crate::profile::{Call, CallStep, Row, sum};

/// What a call, or one step of it, spent.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    pub calls: f64,
    pub busy: u64,
    pub idle: u64,
}

impl Spent {
    pub(super) fn time(self) -> u64 {
        self.busy.saturating_add(self.idle)
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            calls: sum.calls + one.calls,
            busy: sum.busy.saturating_add(one.busy),
            idle: sum.idle.saturating_add(one.idle),
        })
    }
}

/// The call itself, or one of its steps.
pub(super) struct Part {
    /// Its row in the profile.
    pub row: usize,
    /// Its parent's index among the parts. Only the call itself, which comes first, has none.
    pub parent: Option<usize>,
    pub spent: Spent,
    /// The same in the row's mean call.
    pub mean: Spent,
    /// How much longer it can have made the call.
    pub excess: u64,
    /// Its time on the call's critical path, with that of the steps under it, if it was traced.
    pub critical: Option<u64>,
}

pub(super) struct Comparison<'a> {
    rows: &'a [Row],
    is_cancelled: bool,
    pub parts: Vec<Part>,
}

impl<'a> Comparison<'a> {
    /// `call` is one of the slowest of the row at `index`. A step whose row has been cut from the
    /// profile is left out.
    pub(super) fn new(tree: &NamedTree<'a>, index: usize, call: &Call) -> Self {
        let rows = tree.rows;
        let row = &rows[index];
        let calls = row.ended_calls().max(row.slowest.len() as u64);
        let spent = Spent { calls: 1.0, busy: call.busy_ns, idle: call.idle_ns };
        let mean = mean_call(row);
        let excess = call.duration_ns.saturating_sub(mean.time());
        let mut parts =
            vec![Part { row: index, parent: None, spent, mean, excess, critical: None }];

        let mut places: Vec<Option<usize>> = Vec::with_capacity(call.steps.len());
        for step in &call.steps {
            let parent = step.parent.map_or(Some(0), |parent| *places.get(parent)?);
            let found = parent.and_then(|parent| row_of(step, tree, parts[parent].row));
            places.push(found.map(|_| parts.len()));
            let Some(found) = found else { continue };
            let spent = Spent { calls: step.calls as f64, busy: step.busy_ns, idle: step.idle_ns };
            let mean = Spent {
                calls: rows[found].calls as f64 / calls as f64,
                busy: rows[found].busy_ns() / calls,
                idle: rows[found].waited_ns() / calls,
            };
            // Steps that overlap add up to more than the time that they took, and a spawned task
            // delays nothing once the call has ended.
            let within = step.extent_ns.1.min(call.duration_ns).saturating_sub(step.extent_ns.0);
            let excess = spent.time().saturating_sub(mean.time()).min(within).min(excess);
            parts.push(Part {
                row: found,
                parent,
                spent,
                mean,
                excess,
                critical: step.critical_ns,
            });
        }
        // What the call did not wait for cannot have made it slow.
        for place in (1..parts.len()).rev() {
            let Part { parent, critical: Some(critical), .. } = parts[place] else { continue };
            parts[place].excess = parts[place].excess.min(critical);
            let mut above = std::iter::successors(parent, |&above| parts[above].parent);
            if let Some(above) = above.find(|&above| parts[above].critical.is_some()) {
                parts[above].critical = sum(parts[above].critical, Some(critical));
            }
        }
        // A grouping, or a span that was still open, has no time of its own to show for its children.
        for place in (1..parts.len()).rev() {
            let Part { parent, excess, .. } = parts[place];
            let parent = &mut parts[parent.unwrap_or(0)];
            if parent.spent.time() == 0 {
                parent.excess = parent.excess.max(excess);
            }
        }
        Self { rows, is_cancelled: call.cancelled, parts }
    }

    /// The part that explains most of the difference, unless the call was no slower than the mean.
    pub(super) fn culprit(&self) -> Option<usize> {
        let deeper = |&place: &usize| {
            let children =
                || (0..self.parts.len()).filter(|&it| self.parts[it].parent == Some(place));
            let child = children().max_by_key(|&child| self.parts[child].excess)?;
            // Any step says more than "the call itself" does, but a deeper one has to earn its place.
            let least = if place == 0 { self.own_excess() } else { self.parts[place].excess / 2 };
            (self.parts[child].excess >= least.max(1)).then_some(child)
        };
        std::iter::successors((self.parts[0].excess > 0).then_some(0), deeper).last()
    }

    /// Whether some of the steps' time was off the call's critical path.
    pub(super) fn has_overlap(&self) -> bool {
        let off_path = |part: &Part| Some(part.spent.time().saturating_sub(part.critical?));
        self.parts.iter().filter_map(off_path).any(|time| time > self.parts[0].spent.time() / 20)
    }

    /// The part of the difference that no step explains.
    fn own_excess(&self) -> u64 {
        let children = self.parts.iter().filter(|part| part.parent == Some(0));
        children.fold(self.parts[0].excess, |rest, child| rest.saturating_sub(child.excess))
    }

    /// Such as "48.00 ms against 3.000 ms; 44.00 ms of that is waiting in `db.query`".
    pub(super) fn sentence(&self) -> String {
        let call = &self.parts[0];
        let row = &self.rows[call.row];
        let mark = if self.is_cancelled { " (cancelled)" } else { "" };
        let time = duration(call.spent.time()) + mark;
        if row.calls <= 1 && row.slowest.len() == 1 {
            return format!("{time}, the only call");
        }
        let against = format!("{time} against {}", duration(call.mean.time()));
        let Some(place) = self.culprit() else { return against };
        let Part { row, spent, mean, excess, .. } = self.parts[place];
        let waits = spent.idle.saturating_sub(mean.idle) > spent.busy.saturating_sub(mean.busy);
        let (excess, remark) = match place {
            0 => (self.own_excess(), " itself".to_owned()),
            _ if spent.calls >= 2.0 * mean.calls.max(1.0) => {
                let usual = number(mean.calls, usize::from(mean.calls < 10.0));
                (excess, format!(", which ran {} times against {usual}", count(spent.calls as u64)))
            }
            _ => (excess, String::new()),
        };
        let doing = if waits { "waiting in" } else { "in" };
        let name = &self.rows[row].name;
        format!("{against}; {} of that is {doing} `{name}`{remark}", duration(excess))
    }
}

/// The mean of what a kept call's duration measures: from first entry to last exit.
fn mean_call(row: &Row) -> Spent {
    let (busy, idle) = match row.has_latency() {
        true => row.mean_call_ns(),
        // Unlike the row's busy time, this counts each level of recursion, as kept calls do.
        false => (row.durations.mean_ns().unwrap_or(0), 0),
    };
    Spent { calls: 1.0, busy, idle }
}

/// The child of the row at `parent` that a step is a part of. Lines may differ between the
/// programs of a merged profile, so they only decide between siblings of one name.
fn row_of(step: &CallStep, tree: &NamedTree<'_>, parent: usize) -> Option<usize> {
    let rows = tree.rows;
    let children = tree.children(Some(parent)).iter().copied();
    let namesakes = children.filter(|&child| rows[child].name == step.name);
    namesakes.min_by_key(|&child| rows[child].line != step.line)
}
