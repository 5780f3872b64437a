//! Finds the chains of a run: pieces of work that were never seen to overlap.
//!
//! Work that never overlaps is taken to be in sequence, whether one thread does it, a lock keeps it
//! apart, or one thread waits for the next. The run cannot be shorter than any chain. The longest
//! chain is the critical path, and the others are what would take over from it.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::scene::Scene;
use crate::base::sorting::Sorting;

/// Two rows overlap if they were seen together for this part of the shorter one's time. Less than
/// that may be only the moment in which one hands over to the other.
const LEAST_OVERLAP: f64 = 0.1;
/// Lanes may be waiting for each other if they wait for this part of their time.
const LEAST_WAIT: f64 = 0.04;
/// Only this many of the largest pieces can be in a chain, and only this many chains are kept.
const MOST_PIECES: usize = 512;
const MOST_CHAINS: usize = 48;

/// The work that one lane did in one place. A lane is a thread, together with any later threads
/// that were started for the same job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Piece {
    pub lane: u32,
    pub place: usize,
}

pub(super) type Chain = FxHashSet<Piece>;

/// The work that was under way at one moment.
pub(super) struct Step {
    pub duration: f64,
    pub work: Vec<Work>,
    /// The lanes that waited for another thread inside a row, each with that row.
    pub waiting: Vec<Piece>,
}

#[derive(Clone, Copy)]
pub(super) struct Work {
    pub piece: Piece,
    pub computes: bool,
    /// See [`Scene::corrections`].
    pub correction: f64,
}

/// A place with all that is under it, or its self time alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Branch {
    Whole(usize),
    Own(usize),
}

/// The chains that could matter, longest first.
pub(super) fn find(scene: &Scene, steps: &[Step]) -> Vec<Chain> {
    let mut times = FxHashMap::<Piece, f64>::default();
    for step in steps {
        for work in &step.work {
            *times.entry(work.piece).or_default() += step.duration * work.correction;
        }
    }
    let mut pieces: Vec<_> = times.into_iter().collect();
    pieces.order_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    pieces.truncate(MOST_PIECES);
    let clashes = clashes(scene, steps, &pieces);

    // A chain starts from one piece, one lane or one place, and then takes in whatever fits,
    // largest first.
    let all = || 0..pieces.len();
    let mut chains = FxHashSet::default();
    for (index, (piece, _)) in pieces.iter().enumerate() {
        let same_lane = all().filter(|&other| pieces[other].0.lane == piece.lane);
        let same_place = all().filter(|&other| pieces[other].0.place == piece.place);
        chains.insert(grow(&clashes, [index].into_iter().chain(same_place).chain(all())));
        chains.insert(grow(&clashes, same_lane.chain(all())));
    }
    let time = |chain: &[usize]| chain.iter().map(|&index| pieces[index].1).sum::<f64>();
    let mut chains: Vec<_> = chains.into_iter().map(|chain| (time(&chain), chain)).collect();
    chains.order_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    chains.truncate(MOST_CHAINS);
    chains.iter().map(|(_, chain)| chain.iter().map(|&index| pieces[index].0).collect()).collect()
}

/// One bit for each piece.
type PieceSet = [u64; MOST_PIECES / 64];

/// Takes each of the `offered` pieces that clashes with none that was taken before it.
fn grow(clashes: &[PieceSet], offered: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut barred = PieceSet::default();
    let mut chain = Vec::new();
    for piece in offered {
        if barred[piece / 64] >> (piece % 64) & 1 == 0 {
            barred.iter_mut().zip(clashes[piece]).for_each(|(barred, more)| *barred |= more);
            chain.push(piece);
        }
    }
    chain.order();
    chain
}

/// For each piece, those that cannot be added to a chain that has it. That includes itself.
fn clashes(scene: &Scene, steps: &[Step], pieces: &[(Piece, f64)]) -> Vec<PieceSet> {
    let places: FxHashSet<_> = pieces.iter().map(|(piece, _)| piece.place).collect();
    let overlaps = Overlaps::new(scene, steps, &places);
    let mut known = FxHashMap::default();
    let mut clashes = vec![PieceSet::default(); pieces.len()];
    for ((one, _), clashes) in pieces.iter().zip(&mut clashes) {
        for (index, (other, _)) in pieces.iter().enumerate() {
            let mut overlap = || {
                let pair = (one.place.min(other.place), one.place.max(other.place));
                *known.entry(pair).or_insert_with(|| {
                    overlaps.has(pair.0, pair.1)
                        || (pair.0 == pair.1 && !may_take_turns(scene, steps, pair.0))
                })
            };
            if one == other || (one.lane != other.lane && overlap()) {
                clashes[index / 64] |= 1 << (index % 64);
            }
        }
    }
    clashes
}

/// Whether the lanes that work in a place may be waiting for each other to do so. If they are always
/// occupied with something else, it is only by chance that they were never in it together.
fn may_take_turns(scene: &Scene, steps: &[Step], place: usize) -> bool {
    let is_there = |step: &Step| step.work.iter().any(|work| work.piece.place == place);
    let first = steps.iter().position(is_there).unwrap_or(0);
    let steps = &steps[first..=steps.iter().rposition(is_there).unwrap_or(first)];
    let pieces = || steps.iter().flat_map(|step| &step.work).map(|work| work.piece);
    let lanes: FxHashSet<_> = pieces().filter(|it| it.place == place).map(|it| it.lane).collect();
    let mut whole = 0.0;
    let mut occupied = 0.0;
    for step in steps {
        let is_elsewhere = |wait: &&Piece| scene.lineage(place).all(|above| above != wait.place);
        let all = step
            .work
            .iter()
            .map(|work| &work.piece)
            .chain(step.waiting.iter().filter(is_elsewhere));
        whole += step.duration * lanes.len() as f64;
        occupied += step.duration * all.filter(|piece| lanes.contains(&piece.lane)).count() as f64;
    }
    whole - occupied >= LEAST_WAIT * whole
}

/// How long the branches of the tree were seen at work, alone and in pairs.
///
/// Two places are compared by the branches in which they part. If a producer overlaps with the
/// first step of a consumer's item, it could overlap with the later steps too, and only happens to
/// be done by then.
struct Overlaps<'a> {
    scene: &'a Scene,
    single: FxHashMap<Branch, f64>,
    pairs: FxHashMap<[Branch; 2], f64>,
}

impl<'a> Overlaps<'a> {
    fn new(scene: &'a Scene, steps: &[Step], wanted: &FxHashSet<usize>) -> Self {
        let mut overlaps =
            Self { scene, single: FxHashMap::default(), pairs: FxHashMap::default() };
        let mut of_places = FxHashMap::<(usize, usize), f64>::default();
        for step in steps {
            let all = step.work.iter().map(|work| work.piece.place);
            let mut places: Vec<_> = all.filter(|place| wanted.contains(place)).collect();
            places.order();
            let groups: Vec<_> = places.chunk_by(|a, b| a == b).collect();
            for (index, group) in groups.iter().enumerate() {
                let place = group[0];
                *overlaps.single.entry(Branch::Own(place)).or_default() += step.duration;
                let others = groups[index + 1..].iter().map(|other| other[0]);
                for other in others.chain(group.get(1).copied()) {
                    *of_places.entry((place, other)).or_default() += step.duration;
                }
            }
        }
        for &place in wanted {
            let time = overlaps.single.get(&Branch::Own(place)).copied().unwrap_or(0.0);
            for above in scene.lineage(place) {
                *overlaps.single.entry(Branch::Whole(above)).or_default() += time;
            }
        }
        for ((one, other), time) in of_places {
            *overlaps.pairs.entry(overlaps.branches(one, other)).or_default() += time;
        }
        overlaps
    }

    fn has(&self, one: usize, other: usize) -> bool {
        let branches = self.branches(one, other);
        let [one, other] = branches.map(|branch| self.single.get(&branch).copied().unwrap_or(0.0));
        self.pairs.get(&branches).is_some_and(|&time| time >= LEAST_OVERLAP * one.min(other))
    }

    /// The branches in which two places part, in order.
    fn branches(&self, one: usize, other: usize) -> [Branch; 2] {
        let mut paths = [one, other].map(|it| self.scene.lineage(it).collect::<SmallVec<[_; 8]>>());
        while paths[0].last().is_some() && paths[0].last() == paths[1].last() {
            paths.iter_mut().for_each(|path| _ = path.pop());
        }
        let branch =
            |path: &[usize], place| path.last().map_or(Branch::Own(place), |&it| Branch::Whole(it));
        let mut branches = [branch(&paths[0], one), branch(&paths[1], other)];
        branches.order();
        branches
    }
}
