//! Adds up the profiles of the processes of one run, so that no CPU time counts twice.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, SystemTime};

use tracing_timetree::{Merger, Profile};

/// A profile's start is known only to this precision.
const PRECISION: Duration = Duration::from_millis(1);

/// A profile, and the process that made it.
pub struct Process {
    pub id: u32,
    /// The ids of its parent and of the processes above that, nearest first.
    pub ancestors: Vec<u32>,
    pub reported_at: SystemTime,
    pub profile: Profile,
}

pub fn merge(mut processes: Vec<Process>) -> io::Result<Profile> {
    if processes.len() == 1 {
        return Ok(processes.remove(0).profile);
    }
    processes.sort_by(|a, b| a.profile.started_at.cmp(&b.profile.started_at));
    leave_out_timed_children(&mut processes);
    let mut merger = Merger::of_one_run();
    let mut ends = HashMap::new();
    for Process { id, mut profile, .. } in processes {
        // Each layer of one process counts the CPU time of all its threads. So if two were there at
        // once, a sum would be wrong.
        let start = profile.started_at.as_deref().and_then(|at| humantime::parse_rfc3339(at).ok());
        let end = start.and_then(|it| it.checked_add(Duration::from_nanos(profile.elapsed_ns)));
        if let Some(earlier_end) = ends.insert((profile.host.clone(), id), end)
            && earlier_end.zip(start).is_none_or(|(end, start)| end > start + PRECISION)
        {
            profile.process = None;
        }
        let program = profile.program.as_deref().unwrap_or("process");
        merger.add(&format!("{program} {id}"), &profile)?;
    }
    Ok(merger.finish())
}

/// A process that has been waited for is also in the CPU time of its ancestors' child processes. This
/// takes it out of that figure in the nearest ancestor that has a profile.
fn leave_out_timed_children(processes: &mut [Process]) {
    let key = |process: &Process, id: u32| (process.profile.host.clone(), id);
    let index_of: HashMap<_, _> =
        processes.iter().enumerate().map(|(index, it)| (key(it, it.id), index)).collect();
    let counted_twice = |child: &Process| {
        let &ancestor = child.ancestors.iter().find_map(|&id| index_of.get(&key(child, id)))?;
        let usage = child.profile.process?;
        let cpu = usage.cpu_ns.saturating_add(usage.children_cpu_ns.unwrap_or(0));
        (child.reported_at <= processes[ancestor].reported_at).then_some((ancestor, cpu))
    };
    for (ancestor, cpu) in processes.iter().filter_map(counted_twice).collect::<Vec<_>>() {
        let usage = processes[ancestor].profile.process.as_mut();
        if let Some(children) = usage.and_then(|usage| usage.children_cpu_ns.as_mut()) {
            // If the figure is too small to hold this child, nobody has waited for the child.
            *children = children.checked_sub(cpu).unwrap_or(*children);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A process that used 10 ns of CPU time itself.
    fn process(id: u32, ancestors: &[u32], reported_at: u64, children_cpu: u64) -> Process {
        let mut profile = Profile::default();
        let usage = profile.process.insert(Default::default());
        usage.cpu_ns = 10;
        usage.children_cpu_ns = Some(children_cpu);
        let reported_at = SystemTime::UNIX_EPOCH + Duration::from_secs(reported_at);
        Process { id, ancestors: ancestors.to_vec(), reported_at, profile }
    }

    fn own_and_children(processes: impl Into<Vec<Process>>) -> (u64, u64) {
        let usage = merge(processes.into()).unwrap().process.unwrap();
        (usage.cpu_ns, usage.children_cpu_ns.unwrap())
    }

    #[test]
    fn only_the_children_with_no_profile_are_left() {
        // Process 2 has no profile, and takes 3 ns. Process 4 has such a child of 5 ns.
        let family =
            [process(1, &[], 9, 28), process(3, &[2, 1], 8, 15), process(4, &[3, 2, 1], 7, 5)];
        assert_eq!(own_and_children(family), (30, 8));
    }

    #[test]
    fn a_child_that_nobody_has_waited_for_was_never_in_the_figure() {
        let outlives = [process(1, &[], 5, 40), process(2, &[1], 6, 0)];
        assert_eq!(own_and_children(outlives), (20, 40));
        let is_not_reaped = [process(1, &[], 5, 4), process(2, &[1], 3, 0)];
        assert_eq!(own_and_children(is_not_reaped), (20, 4));
    }

    #[test]
    fn the_layers_of_one_process_add_up_only_if_one_followed_the_other() {
        let layer = |second: u32| {
            let mut layer = process(1, &[], 0, 0);
            layer.profile.started_at = Some(format!("2026-03-01T09:30:0{second}.000Z"));
            layer.profile.elapsed_ns = 2_000_000_000;
            layer
        };
        assert_eq!(own_and_children([layer(0), layer(2)]), (20, 0));
        assert_eq!(merge(vec![layer(0), layer(1)]).unwrap().process, None);
    }

    #[test]
    fn an_id_on_another_host_is_no_ancestor() {
        let mut remote = process(2, &[1], 3, 0);
        remote.profile.host = Some("remote".to_owned());
        assert_eq!(own_and_children([process(1, &[], 5, 40), remote]), (20, 40));
    }
}
