//! The timeline, in the Trace Event JSON format that Perfetto, Chrome and speedscope read.

use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use rustc_hash::FxHashSet;
use serde::{Serialize, Serializer};

use crate::base::identity::timestamp;
use crate::base::sorting::Sorting;
use crate::profile::{Slice, SliceKind, SliceLabel, Timeline};
use crate::report::dropped_slices;

/// Readers hold times as doubles, in which microseconds since 1970 lose their fractions. So times
/// count from the latest multiple of this, which the processes of one job have in common.
const WEEK_NS: u64 = 7 * 24 * 3600 * 1_000_000_000;

#[derive(Serialize)]
struct Event<'a> {
    ph: char,
    name: &'a str,
    cat: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dur: Option<f64>,
    /// Pairs the two events of an async call.
    #[serde(skip_serializing_if = "Option::is_none")]
    id2: Option<LocalId>,
    args: Args<'a>,
}

/// The event that names a process or a thread.
#[derive(Serialize)]
struct Naming<'a> {
    ph: char,
    name: &'a str,
    pid: u32,
    tid: u32,
    ts: u32,
    args: Name,
}

#[derive(Serialize)]
struct Name {
    name: String,
}

/// What the file says of the timeline as a whole.
#[derive(Serialize)]
struct About {
    origin: Option<String>,
    dropped: u64,
    shortest_ns: u64,
}

/// An id that is unique only within its process, so that files can be put together.
#[derive(Clone, Copy, Serialize)]
struct LocalId {
    local: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Args<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    open: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty", serialize_with = "as_map")]
    fields: &'a [(&'static str, String)],
}

fn as_map<S: Serializer>(fields: &[(&str, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(fields.iter().map(|(name, value)| (name, value)))
}

/// Writes one event on each line, as it goes.
pub(crate) fn write_timeline(timeline: &Timeline, out: &mut dyn Write) -> io::Result<()> {
    let origin = timeline.unix_start_ns / WEEK_NS * WEEK_NS;
    let Timeline { dropped, shortest_ns, process: pid, .. } = *timeline;
    let about = About { origin: timestamp(UNIX_EPOCH, origin), dropped, shortest_ns };
    let naming =
        |what, tid, name| Naming { ph: 'M', name: what, pid, tid, ts: 0, args: Name { name } };
    // Viewers show this beside the process, where a reader of the timeline will see it.
    let dropped = dropped_slices(dropped, shortest_ns);
    let name = [Some(timeline.process_name.clone()), dropped.map(|note| format!("({note})"))];
    let name = name.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let about = serde_json::to_string(&about)?;
    let first = serde_json::to_string(&naming("process_name", 0, name))?;
    write!(out, "{{\"displayTimeUnit\":\"ns\",\"otherData\":{about},\"traceEvents\":[\n{first}")?;

    let mut writer =
        Writer { timeline, out, line: Vec::new(), calls: 0, tracks: FxHashSet::default() };
    timeline.try_for_each_nested(|slice, is_open| writer.slice(slice, is_open))?;
    let mut tracks: Vec<_> = writer.tracks.drain().collect();
    tracks.order();
    for track in tracks {
        writer.event(&naming("thread_name", track, timeline.track_name(track)))?;
    }
    writeln!(out, "\n]}}")
}

struct Writer<'a> {
    timeline: &'a Timeline,
    out: &'a mut dyn Write,
    line: Vec<u8>,
    /// How many async calls have been written.
    calls: u64,
    /// The threads and queues that have had a slice.
    tracks: FxHashSet<u32>,
}

impl Writer<'_> {
    fn slice(&mut self, slice: Slice, open: bool) -> io::Result<()> {
        let timeline = self.timeline;
        let Some(SliceLabel { name, target, source }) = timeline.labels.get(slice.row as usize)
        else {
            return Ok(());
        };
        let [start, end] = [slice.start, slice.end()].map(|moment| {
            let since_start = moment.saturating_sub(timeline.start);
            micros(since_start.saturating_add(timeline.unix_start_ns % WEEK_NS))
        });
        let fields = timeline.fields.get(&slice.identity()).map_or(&[][..], |fields| fields);
        let event = Event {
            ph: 'X',
            name,
            cat: target,
            pid: timeline.process,
            tid: slice.track,
            ts: start,
            dur: None,
            id2: None,
            args: Args { source: source.as_deref(), open, fields },
        };
        if slice.kind() == SliceKind::Call {
            self.calls += 1;
            let id2 = Some(LocalId { local: self.calls });
            self.event(&Event { ph: 'b', id2, ..event })?;
            return self.event(&Event { ph: 'e', id2, ts: end, args: Args::default(), ..event });
        }
        self.tracks.insert(slice.track);
        // A reader adds the two, and must then not find a child past the end of its parent.
        let dur = Some(micros(slice.duration())).filter(|dur| start + dur == end);
        self.event(&Event { dur: dur.or(Some(end - start)), ..event })
    }

    fn event(&mut self, event: &impl Serialize) -> io::Result<()> {
        self.line.clear();
        self.line.extend(b",\n");
        serde_json::to_writer(&mut self.line, event)?;
        self.out.write_all(&self.line)
    }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1e3
}
