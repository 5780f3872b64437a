//! Reads the CPU clocks, without moving the time that is being measured.
//!
//! Reading a CPU clock makes the kernel bring the thread's account up to date, and preempt the
//! thread right there if its turn is over. On a busy machine, the wait for a core would then
//! fall just after each reading, and not in the code that used the turn up. [`OwnCpuClocks`]
//! avoids most readings, and makes up for those that it cannot avoid.

use std::sync::Arc;
use std::thread::ThreadId;

use super::children::OwnChildren;
use super::waits::WaitCounters;
use crate::base::clock::{Clock, Nanos, Time, nanos};
use crate::base::platform::{self, OwnQueueClock, QueueClock, SystemThread, ThreadCpuClock};

/// The thread's clock is really read at least this often. A hypervisor or an interrupt can take
/// time from a thread without its leaving the processor.
pub(crate) const LONGEST_ESTIMATE: Nanos = 10_000_000;
/// A reading that takes longer than this has been preempted.
const LONGEST_READING: Nanos = 20_000;
/// One that takes longer than this has lost its core to real work, and not just to an interrupt.
const BUSY_READING: Nanos = 200_000;
/// After that has happened, the machine is taken to be busy for this long.
const BUSY_FOR: Nanos = 1_000_000_000;
/// Meanwhile the process's clock, for which there is no estimate, is read at most this often.
/// The scheduler's own tick then ends most turns, wherever in the code they happen to be.
const PROCESS_PERIOD_WHEN_BUSY: Nanos = 10_000_000;

/// The clocks of one thread at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub now: Nanos,
    pub thread_cpu: Option<Nanos>,
    pub process_cpu: Option<Nanos>,
    pub waits: WaitCounters,
}

/// The CPU clocks of one thread, which any thread may read.
pub(crate) struct CpuClocks(CpuSource);

enum CpuSource {
    System(Option<ThreadCpuClock>, QueueClock),
    Injected(Arc<dyn Clock>, ThreadId),
    Unknown,
}

impl CpuClocks {
    /// The clocks of the calling thread. An injected clock knows threads by their ids, and a thread
    /// that `is_ending` may no longer be asked for its id.
    pub(crate) fn new(time: &Time, is_ending: bool) -> Self {
        Self(match time.injected() {
            Some(_) if is_ending => CpuSource::Unknown,
            Some(clock) => CpuSource::Injected(Arc::clone(clock), std::thread::current().id()),
            None => CpuSource::System(ThreadCpuClock::current(), QueueClock::current()),
        })
    }

    /// Reads the thread's clocks, and perhaps the process's. `now` is the time. This is for other
    /// threads, and is much slower than [`OwnCpuClocks::read`].
    pub(crate) fn read(&self, now: Nanos, with_process: bool) -> Reading {
        let process_cpu = with_process.then(|| self.process_cpu()).flatten();
        let thread_cpu = self.thread_cpu();
        let (queued, may_be_queued) = match &self.0 {
            CpuSource::System(_, queue) => queue.read().unzip(),
            CpuSource::Injected(clock, thread) => (clock.thread_queued(*thread).map(nanos), None),
            CpuSource::Unknown => (None, None),
        };
        let may_be_queued = may_be_queued == Some(true);
        let waits = WaitCounters { queued, may_be_queued, ..WaitCounters::default() };
        Reading { now, process_cpu, thread_cpu, waits }
    }

    pub(crate) fn thread_cpu(&self) -> Option<Nanos> {
        match &self.0 {
            CpuSource::System(clock, _) => clock.as_ref()?.read(),
            CpuSource::Injected(clock, thread) => clock.thread_cpu(*thread).map(nanos),
            CpuSource::Unknown => None,
        }
    }

    fn process_cpu(&self) -> Option<Nanos> {
        match &self.0 {
            CpuSource::System(..) => platform::process_cpu(),
            CpuSource::Injected(clock, _) => clock.process_cpu().map(nanos),
            CpuSource::Unknown => None,
        }
    }
}

/// What a thread remembers in order to read its own CPU clocks.
pub(crate) struct OwnCpuClocks {
    queue: Option<OwnQueueClock>,
    children: OwnChildren,
    /// The latest reading in which the thread's clock was really read.
    latest: Reading,
    busy_until: Nanos,
    process_read_at: Nanos,
}

impl OwnCpuClocks {
    pub(crate) fn new(time: &Time, children: OwnChildren) -> Self {
        let queue = time.injected().is_none().then(OwnQueueClock::open).flatten();
        Self { queue, children, latest: Reading::default(), busy_until: 0, process_read_at: 0 }
    }

    /// The clocks at `now`, leaving out the process's unless `with_process` asks for it.
    ///
    /// If the reading is preempted, it is for the later moment at which the thread runs again.
    /// So the wait counts as part of the time before the reading, which is what caused it.
    pub(crate) fn read(
        &mut self,
        clocks: &CpuClocks,
        time: &Time,
        now: Nanos,
        with_process: bool,
    ) -> Reading {
        let skips_process =
            now < self.busy_until && now < self.process_read_at + PROCESS_PERIOD_WHEN_BUSY;
        let with_process = with_process && !skips_process;
        let mut reading = self.read_once(clocks, now, with_process);
        let after = time.now(now);
        if after - now > BUSY_READING {
            self.busy_until = after + BUSY_FOR;
        }
        if after - now > LONGEST_READING {
            reading = self.read_once(clocks, after, with_process);
        }
        if with_process {
            self.process_read_at = reading.now;
        }
        reading
    }

    fn read_once(&mut self, clocks: &CpuClocks, now: Nanos, with_process: bool) -> Reading {
        let process_cpu = with_process.then(|| clocks.process_cpu()).flatten();
        if let CpuSource::Unknown = clocks.0 {
            return Reading { now, ..Reading::default() };
        }
        if let CpuSource::Injected(clock, thread) = &clocks.0 {
            let Reading { thread_cpu, waits, .. } = clocks.read(now, false);
            let waits = WaitCounters { blocks: clock.thread_blocks(*thread), ..waits };
            return Reading { now, thread_cpu, process_cpu, waits };
        }
        let (blocks, preemptions) = platform::thread_switches().map(Into::into).unzip();
        let Reading { now: read_at, thread_cpu, waits, .. } = self.latest;
        let has_stayed =
            blocks.is_some() && (blocks, preemptions) == (waits.blocks, waits.preemptions);
        // A thread that has not left the processor has used all of the time that has passed.
        if has_stayed && let since @ ..LONGEST_ESTIMATE = now.saturating_sub(read_at) {
            return Reading {
                now,
                thread_cpu: thread_cpu.map(|cpu| cpu + since),
                process_cpu,
                waits,
            };
        }
        let thread_cpu = clocks.thread_cpu();
        let queued = if has_stayed {
            waits.queued
        } else {
            self.queue.as_ref().and_then(OwnQueueClock::read)
        };
        let all_children = SystemThread::CAN_BE_LISTED.then(platform::children_cpu).flatten();
        let child_cpu = all_children.map(|all| self.children.read(all, blocks != waits.blocks));
        let waits = WaitCounters { blocks, preemptions, queued, may_be_queued: false, child_cpu };
        self.latest = Reading { now, thread_cpu, process_cpu, waits };
        self.latest
    }
}
