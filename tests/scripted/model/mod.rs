//! A slow and plain second answer to what a profile should say, from the rules in the manual.
//!
//! This file places each entry as `docs/threads.md` says, and logs what every thread does at every
//! moment. The others work out the profile afterwards, with the whole log in hand.

mod figures;
mod moves;
mod parents;
mod waits;

pub use figures::{Figures, RowFigures};

/// The number of the thread that built the layer.
pub const HOME: usize = 0;

/// The names of a row and of those above it, from the top level down.
pub type Path = Vec<&'static str>;

/// A row as it is while the program runs. An inferred row may still move, so it is kept apart
/// from a row of the same name whose parent is certain.
type Place = Vec<Level>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Level {
    name: &'static str,
    inferred: bool,
}

#[derive(Clone, Default)]
pub struct Model {
    pub spans: Vec<Span>,
    infers_from_home: bool,
    threads: Vec<Thread>,
    entries: Vec<Entry>,
    slices: Vec<Slice>,
    /// Counts enters and exits, so that those at the same time still have an order.
    moment: usize,
    /// Whether some entry could be placed in two ways without breaking the manual's rules.
    is_ambiguous: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Parent {
    Contextual,
    Explicit(usize),
    Root,
}

#[derive(Clone)]
pub struct Span {
    pub name: &'static str,
    pub was_entered: bool,
    parent: Parent,
    parallel: bool,
    creator: usize,
    /// The entry that the creating thread was in.
    made_in: Option<usize>,
    place: Option<Place>,
    /// Whether rule 3 or 4 gave it that place.
    nested: bool,
}

#[derive(Clone, Default)]
struct Thread {
    /// Its entries, with the innermost last.
    stack: Vec<usize>,
    computes: bool,
    /// The moment of its latest enter or exit.
    last_event: usize,
}

/// A length of time in which no thread changed what it was doing.
#[derive(Clone)]
struct Slice {
    time: u64,
    threads: Vec<Thread>,
}

#[derive(Clone)]
struct Entry {
    span: usize,
    thread: usize,
    place: Place,
    reason: Reason,
    is_call: bool,
    /// The time of its enter.
    began: u64,
    /// The moments of its enter and exit. The second is `usize::MAX` while it lasts.
    moments: (usize, usize),
}

/// Why an entry has its place.
#[derive(Clone)]
enum Reason {
    /// Another thread had the span entered (rule 2).
    Shared,
    /// This span is its parent (rule 3 or 5).
    ChildOf(usize),
    /// The thread was in this entry (rule 4).
    Inside(usize),
    /// The span had the place before (rule 5).
    AsBefore,
    /// Its parent was inferred (rule 6).
    Inferred(Guess),
    /// There was no parent to infer (rule 6).
    TopLevel,
}

#[derive(Clone)]
struct Guess {
    parent: Place,
    /// Whether the parent was the home thread's span, and not a `timing.parallel` one.
    by_home: bool,
    /// The threads that were in the spans that the guess was made from.
    threads: Vec<usize>,
}

impl Model {
    pub fn new(threads: usize, infers_from_home: bool) -> Self {
        Self { threads: vec![Thread::default(); threads], infers_from_home, ..Self::default() }
    }

    /// The spans that a thread is in, with the innermost last.
    pub fn stack(&self, thread: usize) -> Vec<usize> {
        self.entered(thread).map(|entry| entry.span).collect()
    }

    pub fn is_entered(&self, span: usize) -> bool {
        self.all_entered().any(|entry| entry.span == span)
    }

    pub fn create(
        &mut self,
        creator: usize,
        name: &'static str,
        parent: Parent,
        parallel: bool,
    ) -> usize {
        let made_in = self.threads[creator].stack.last().copied();
        let (was_entered, place, nested) = (false, None, false);
        let span = Span { name, was_entered, parent, parallel, creator, made_in, place, nested };
        self.spans.push(span);
        self.spans.len() - 1
    }

    /// Enters a span that this thread is not in already.
    pub fn enter(&mut self, thread: usize, span: usize) {
        let (place, reason) = self.place(thread, span);
        let state = &mut self.spans[span];
        state.nested = match reason {
            Reason::Shared | Reason::AsBefore => state.nested,
            Reason::Inside(_) => true,
            _ => matches!(state.parent, Parent::Explicit(_)),
        };
        state.place = Some(place.clone());
        let is_call = !std::mem::replace(&mut state.was_entered, true);
        let (began, moments) = (self.elapsed(), (self.event(thread), usize::MAX));
        self.threads[thread].stack.push(self.entries.len());
        self.entries.push(Entry { span, thread, place, reason, is_call, began, moments });
    }

    /// Whether a name comes twice in the latest entry's place. If the first of those rows is parallel
    /// work, which the layer learns as the program runs, the entry is taken for a stolen job.
    pub fn latest_is_recursion(&self) -> bool {
        let path: Path =
            self.entries.last().unwrap().place.iter().map(|level| level.name).collect();
        (1..path.len()).any(|depth| path[depth..].contains(&path[depth - 1]))
    }

    /// Whether the latest entry has no parent, and may be guessed to work for another thread than
    /// the home thread. The model only knows of guesses from the home thread.
    pub fn latest_may_work_for_a_worker(&self) -> bool {
        let latest = self.entries.last().unwrap();
        let name = self.spans[latest.span].name;
        let is_guess = match &latest.reason {
            Reason::Inferred(guess) => guess.by_home,
            reason => matches!(reason, Reason::TopLevel),
        };
        let mut others =
            self.all_entered().filter(|other| ![HOME, latest.thread].contains(&other.thread));
        self.infers_from_home
            && is_guess
            && latest.thread != HOME
            && others.any(|other| other.place.iter().all(|level| level.name != name))
    }

    /// Exits the span at this level of the thread's stack.
    pub fn exit(&mut self, thread: usize, level: usize) {
        let entry = self.threads[thread].stack.remove(level);
        self.entries[entry].moments.1 = self.event(thread);
    }

    /// Returns whether the thread was computing before.
    pub fn set_computing(&mut self, thread: usize, computes: bool) -> bool {
        std::mem::replace(&mut self.threads[thread].computes, computes)
    }

    pub fn advance(&mut self, time: u64) {
        self.slices.push(Slice { time, threads: self.threads.clone() });
    }

    fn event(&mut self, thread: usize) -> usize {
        self.moment += 1;
        self.threads[thread].last_event = self.moment;
        self.moment
    }

    /// Rules 2 to 6, in order.
    fn place(&mut self, thread: usize, span: usize) -> (Place, Reason) {
        let innermost = self.threads[thread].stack.last().copied();
        let Span { name, parent, nested, made_in, .. } = self.spans[span];
        let made_in = made_in.map(|entry| self.entries[entry].span);
        match (innermost, parent, made_in) {
            (None, ..) if self.is_entered(span) => (self.place_of(thread, span), Reason::Shared),
            (_, Parent::Explicit(parent), _) => {
                (child(self.place_of(thread, parent), name, false), Reason::ChildOf(parent))
            }
            (Some(entry), ..) => {
                (child(self.entries[entry].place.clone(), name, false), Reason::Inside(entry))
            }
            (None, Parent::Contextual, _) if nested => {
                (self.place_of(thread, span), Reason::AsBefore)
            }
            (None, Parent::Contextual, Some(parent)) => {
                (child(self.place_of(thread, parent), name, false), Reason::ChildOf(parent))
            }
            _ => self.infer(name),
        }
    }

    /// A span's row is that of its latest entry, or else its position at creation.
    fn place_of(&mut self, thread: usize, span: usize) -> Place {
        let own = self.entered(thread).find(|entry| entry.span == span).map(|entry| &entry.place);
        if let Some(place) = own.or(self.spans[span].place.as_ref()) {
            return place.clone();
        }
        let above = match (self.spans[span].parent, self.spans[span].made_in) {
            (Parent::Explicit(parent), _) => {
                self.spans[parent].place.clone().unwrap_or_else(|| self.place_of(thread, parent))
            }
            (_, Some(entry)) => self.entries[entry].place.clone(),
            (_, None) => {
                // The manual does not say where a span that is never entered is inferred to be.
                self.is_ambiguous |= self.spans[span].creator != HOME && self.guess().is_some();
                Place::new()
            }
        };
        let place = child(above, self.spans[span].name, false);
        self.spans[span].place.insert(place).clone()
    }

    fn infer(&mut self, name: &'static str) -> (Place, Reason) {
        let Some(guess) = self.guess() else {
            return (child(Place::new(), name, false), Reason::TopLevel);
        };
        let mut parent = guess.parent.clone();
        if guess.by_home {
            // If the home thread is in a span of this call site, the entry goes beside that one.
            let twin = self.entered(HOME).rfind(|entry| self.spans[entry.span].name == name);
            let twin = twin.map(|entry| entry.place.clone());
            // The manual leaves open whether that counts a paused span, or a row above the home
            // thread's that only another thread is in.
            let depth = parent.iter().rposition(|level| level.name == name);
            self.is_ambiguous |= twin.as_deref() != depth.map(|depth| &parent[..=depth]);
            if let Some(twin) = twin {
                parent = twin[..twin.len() - 1].to_vec();
            }
        }
        let inferred = !parent.is_empty();
        (child(parent, name, inferred), Reason::Inferred(guess))
    }

    /// The common ancestor of the entered parallel spans, or else the home thread's innermost span.
    fn guess(&self) -> Option<Guess> {
        let parallel = || self.all_entered().filter(|entry| self.spans[entry.span].parallel);
        let places = parallel().map(|entry| &entry.place[..]);
        if let Some(parent) = places.reduce(common_ancestor) {
            let threads = parallel().map(|entry| entry.thread).collect();
            return Some(Guess { parent: parent.to_vec(), by_home: false, threads });
        }
        let innermost = self.entered(HOME).next_back().filter(|_| self.infers_from_home)?;
        Some(Guess { parent: innermost.place.clone(), by_home: true, threads: vec![HOME] })
    }

    fn entered(&self, thread: usize) -> impl DoubleEndedIterator<Item = &Entry> {
        self.threads[thread].stack.iter().map(|&entry| &self.entries[entry])
    }

    fn all_entered(&self) -> impl Iterator<Item = &Entry> {
        (0..self.threads.len()).flat_map(|thread| self.entered(thread))
    }

    fn name_of(&self, entry: &Entry) -> &'static str {
        self.spans[entry.span].name
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Entry> + Clone {
        self.entries.iter().filter(move |entry| self.name_of(entry) == name)
    }

    fn innermost(&self, thread: &Thread) -> Option<&Entry> {
        thread.stack.last().map(|&entry| &self.entries[entry])
    }

    /// A thread's entries that are not paused: its innermost one, and those in rows above that.
    fn running<'a>(&'a self, thread: &'a Thread) -> impl Iterator<Item = &'a Entry> {
        let innermost = self.innermost(thread).map_or(&[][..], |entry| &entry.place);
        let entries = thread.stack.iter().map(|&entry| &self.entries[entry]);
        entries.filter(move |entry| innermost.starts_with(&entry.place))
    }
}

impl Entry {
    fn lasts_over(&self, moment: usize) -> bool {
        (self.moments.0..self.moments.1).contains(&moment)
    }

    /// Whether this entry lasted from before the other began until the other had ended.
    fn holds(&self, other: &Self) -> bool {
        self.moments.0 < other.moments.0 && self.moments.1 >= other.moments.1
    }
}

/// Recursion folds into its parent, or from the second time round into the nearest row of its name.
fn child(mut parent: Place, name: &'static str, inferred: bool) -> Place {
    let depths: Vec<_> =
        (1..=parent.len()).filter(|&depth| parent[depth - 1].name == name).collect();
    match depths[..] {
        [depth] if depth == parent.len() => {}
        [.., _, depth] => parent.truncate(depth),
        _ => parent.push(Level { name, inferred }),
    }
    parent
}

fn common_ancestor<'a>(one: &'a [Level], other: &'a [Level]) -> &'a [Level] {
    &one[..one.iter().zip(other).take_while(|(one, other)| one == other).count()]
}
