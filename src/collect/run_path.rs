//! Gives a profile the critical path of its run: each row's critical time, gain and waits.

use super::places::Places;
use super::totals::Totals;
use crate::base::clock::Nanos;
use crate::base::platform::Activity;
use crate::path::{RunPath, SAVED_PART};
use crate::profile::{OTHER, OutsideTime, Profile, Row, Wait, WaitCause, lineage};
use crate::tree::RowId;

/// The looks must say as much as this many evenly spaced ones. With fewer, a gain could be wrong by
/// more than ten points.
const FEWEST_LOOKS: f64 = 30.0;
/// A run counts as one sequence of steps if no more than this part of it has work that overlaps.
const LITTLE_OVERLAP: f64 = 0.02;
/// The CPU clocks are read after the elapsed time, so they may have this many nanoseconds more.
const CPU_OF_A_COLLECTION: f64 = 5e6;

/// Fills in the rows, and returns the figures of the threads that were in no span. `innermost` has,
/// for each row, the time in which it was some thread's innermost one.
pub(super) fn add_run_path(
    profile: &mut Profile,
    totals: &Totals,
    innermost: &[Nanos],
    index_of: impl Fn(RowId) -> Option<usize>,
) -> Vec<OutsideTime> {
    if has_enough_looks(totals) {
        let (places, scene) = Places::with_scene(profile, totals, innermost, index_of);
        if let Some(path) = RunPath::of(scene) {
            give_to_rows(&mut profile.rows, &places, &path);
            add_waits(&mut profile.rows, &places, &path);
            let mut outside = outside(&places, &path);
            outside.extend(over_the_walls(&mut profile.rows, totals));
            return outside;
        }
    }
    if is_sequence(profile, innermost) { as_sequence(profile, totals) } else { Vec::new() }
}

/// The error of an estimate from looks grows with the squares of the times that they stand for. The
/// time since the last look counts as one more.
fn has_enough_looks(totals: &Totals) -> bool {
    let looks = || totals.looks.all.iter().map(|look| look.duration as f64);
    let watched = totals.elapsed.saturating_sub(totals.unwatched()) as f64;
    let since_the_last = (watched - looks().sum::<f64>()).max(0.0);
    let squares: f64 = looks().chain([since_the_last]).map(|time| time * time).sum();
    totals.elapsed > 0 && squares * FEWEST_LOOKS <= (totals.elapsed as f64).powi(2)
}

/// Whether no two threads were in spans at once, and none computed in no span meanwhile.
fn is_sequence(profile: &Profile, innermost: &[Nanos]) -> bool {
    let in_spans: f64 = innermost.iter().map(|&time| time as f64).sum();
    let of_program = profile.outside.iter().filter(|each| !each.is_the_layers());
    let outside: f64 = of_program.map(|each| each.cpu_ns as f64).sum();
    let rest = (outside - CPU_OF_A_COLLECTION).max(profile.rest_ns as f64);
    in_spans > 0.0 && in_spans + rest <= (1.0 + LITTLE_OVERLAP) * profile.elapsed_ns as f64
}

/// In a sequence, all time is critical, and no other path can take over.
fn as_sequence(profile: &mut Profile, totals: &Totals) -> Vec<OutsideTime> {
    let gain = |time: Nanos| Some((SAVED_PART * time as f64) as Nanos);
    for row in &mut profile.rows {
        row.critical_ns = Some(row.self_ns);
        row.gain_ns = gain(row.user_ns);
    }
    // The Rest is taken to be spent by the thread that computed most in it.
    let busiest = profile.outside.iter().find(|each| !each.is_the_layers());
    let rest = busiest.filter(|_| totals.has_cpu).map(|busiest| OutsideTime {
        thread: busiest.thread.clone(),
        critical_ns: Some(profile.rest_ns),
        gain_ns: gain(profile.rest_ns),
        ..OutsideTime::default()
    });
    rest.into_iter().collect()
}

/// Rows that share a place divide its figures by their times.
fn give_to_rows(rows: &mut [Row], places: &Places, path: &RunPath) {
    for (index, row) in rows.iter_mut().enumerate() {
        let (place, [own_part, whole_part]) = places.of_row(index, row);
        let [critical, gain] =
            [&path.critical, &path.gain].map(|it| it.get(&place).unwrap_or(&0.0));
        row.critical_ns = Some((own_part * critical).round() as Nanos);
        row.gain_ns = Some((whole_part * gain).round() as Nanos);
    }
}

/// The path is stretched to the elapsed time, which can take a row a little past its wall time. Such
/// time is taken off, and given to the home thread in no span, whose brief stays the looks miss.
fn over_the_walls(rows: &mut [Row], totals: &Totals) -> Option<OutsideTime> {
    let mut excess = 0;
    for row in rows {
        excess += row.critical_ns?.saturating_sub(row.wall_ns);
        row.critical_ns = row.critical_ns.min(Some(row.wall_ns));
    }
    let home = totals.looks.home.and_then(|home| totals.looks.names.get(&home));
    let thread = home.map_or(OTHER, |name| name).to_owned();
    (excess > 0).then(|| OutsideTime {
        thread,
        critical_ns: Some(excess),
        gain_ns: Some(0),
        ..OutsideTime::default()
    })
}

fn add_waits(rows: &mut [Row], places: &Places, path: &RunPath) {
    for &((place, activity, other), time) in &path.waits {
        let Some(index) = places.row_at(place) else { continue };
        let other_row = other.and_then(|other| places.row_around(other));
        // A wait for the row's own workers is no part of its self time.
        if other != Some(place)
            && other_row.is_some_and(|it| lineage(rows, it).any(|it| it == index))
        {
            continue;
        }
        let cause = match activity {
            Activity::Thread => WaitCause::Thread,
            Activity::Timer => WaitCause::Timer,
            Activity::Io => WaitCause::Io,
            Activity::ChildProcess => WaitCause::ChildProcess,
            Activity::Event | Activity::Idle | Activity::Computing => WaitCause::Event,
        };
        let row = other_row.map(|other| name_beside(&rows[other], &rows[index]));
        let thread = other.and_then(|other| places.pool_at(other)).map(str::to_owned);
        rows[index].waits.push(Wait { cause, row, thread, time_ns: time as Nanos });
    }
    rows.iter_mut().for_each(|row| Wait::tidy(&mut row.waits));
}

/// The name of `other`, with its place in the source if `row` is another function of that name.
fn name_beside(other: &Row, row: &Row) -> String {
    let is_namesake = other.name == row.name && (&other.file, other.line) != (&row.file, row.line);
    match other.file.as_ref().zip(other.line).filter(|_| is_namesake) {
        Some((file, line)) => format!("{} ({file}:{line})", other.name),
        None => other.name.clone(),
    }
}

fn outside(places: &Places, path: &RunPath) -> Vec<OutsideTime> {
    let entry = |(place, name): (usize, &str)| {
        let [critical, gain] = [&path.critical, &path.gain]
            .map(|it| it.get(&place).map_or(0, |it| it.round() as Nanos));
        (critical > 0 || gain > 0).then(|| OutsideTime {
            thread: name.to_owned(),
            critical_ns: Some(critical),
            gain_ns: Some(gain),
            ..OutsideTime::default()
        })
    };
    places.pools().filter_map(entry).collect()
}
