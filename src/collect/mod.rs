//! From the threads' buffers to a profile. Only this module fills one in.
//!
//! 1. The [`Collector`] takes each thread's buffer from its `source`.
//! 2. A `window` adds those buffers up, and `wall` works out wall times from their bursts.
//! 3. The result is added to the `totals`, which are by row and no longer by thread.
//! 4. When a profile is wanted, `assemble` asks `place` which rows move and merge. It then gives
//!    each row of the profile its figures, with the wall times from `shown_walls`.

mod assemble;
mod balance;
mod bursts;
mod call_paths;
mod collector;
mod cores;
mod coverage;
mod device_time;
mod function_names;
mod functions;
mod futures;
mod heap;
#[cfg(all(unix, feature = "signals"))]
mod open;
mod open_calls;
mod outside;
mod overlap;
mod places;
mod request_paths;
mod run_path;
mod sample_owners;
mod shown_walls;
mod slow_calls;
mod slowest;
mod source;
mod symbols;
mod thread_times;
mod timeline;
mod totals;
mod unfilled;
mod wall;
mod window;

pub(crate) use collector::{Collector, NewAndWhole, Occasion};
#[cfg(all(unix, feature = "signals"))]
pub(crate) use open::open_spans;
pub(crate) use slow_calls::SlowCalls;
