//! The parts of a [`Profile`] and of its [`Row`]s, and the [`Change`]s that a [`Diff`] finds.
//!
//! These are plain data, which you reach through fields and seldom need to name.
//!
//! | To read | Start from |
//! |---|---|
//! | How long calls took | [`Row::call_durations`] |
//! | What the run waited for | [`Row::critical_ns`], [`Row::gain_ns`] and [`Row::waits`] |
//! | The slowest calls, and their steps | [`Row::slowest`] |
//! | The functions that were sampled | [`Row::functions`] and [`Row::stacks`] |
//! | Who held the memory | [`Row::self_peak_bytes`] and [`Profile::heap`] |
//! | How threads shared the work | [`Row::threads`] and [`Row::balance`] |
//! | Device time | [`Row::gpu`] and [`Profile::gpu_gaps`] |
//! | What the whole process used | [`Profile::process`] and [`Profile::outside`] |
//! | How merged processes differ | [`Profile::merged`] and [`Row::spread`] |

mod add;
mod added;
mod amount;
mod call;
mod change;
mod critical;
mod device_row;
pub(crate) mod diff;
mod distribution;
mod early_exits;
mod figure;
mod flat;
mod function;
mod gpu;
mod heap;
mod kind;
mod levels;
pub(crate) mod merge;
pub(crate) mod metric;
#[cfg(all(unix, feature = "signals"))]
mod open;
mod outside;
mod part;
mod per_call;
mod process;
mod remainder;
mod rounds;
pub(crate) mod row;
pub(crate) mod run;
mod runs;
mod sampled;
mod service;
mod side_by_side;
mod spread;
mod stacks;
mod sums;
mod table;
mod tail;
mod threads;
mod timeline;
mod tree;
mod union;
mod wait;
mod whole_process;
mod workload;

pub(crate) use amount::sum;
pub use call::{Call, CallStep};
pub use change::Change;
pub(crate) use critical::PathOf;
pub(crate) use diff::{Compared, Diff};
pub use distribution::Distribution;
pub(crate) use distribution::{BUCKETS_PER_OCTAVE, bucket_of, start_of};
pub(crate) use figure::{Figure, Scope, Unit};
pub(crate) use flat::{flatten, stand_in};
pub use function::Function;
pub(crate) use function::{crate_of, is_plumbing};
pub use gpu::{GpuEntry, GpuGaps, GpuTime};
pub(crate) use heap::BEFORE_THE_LAYER;
pub use heap::{Heap, OutsideMemory};
pub(crate) use kind::RowKind;
#[cfg(test)]
pub(crate) use merge::Merger;
pub(crate) use metric::Metric;
#[cfg(all(unix, feature = "signals"))]
pub(crate) use open::OpenSpan;
pub(crate) use outside::OWN_THREADS;
pub(crate) use per_call::{PerCall, Reason};
pub(crate) use process::pool_of;
pub use process::{OutsideTime, ProcessUsage};
pub(crate) use remainder::OTHER;
pub(crate) use row::{CallSite, Row, round_cores};
pub(crate) use run::Profile;
pub(crate) use service::{is_entry_point, outermost};
pub use spread::{Merged, Spread};
pub use stacks::StackFrame;
pub(crate) use stacks::{StackTree, UNKNOWN_CALLERS};
pub(crate) use sums::Sums;
pub(crate) use table::{line_doc, metric_table};
pub use tail::TailCause;
pub(crate) use tail::{FEWEST_SLOW, Tail};
pub use threads::{Balance, ThreadTime};
pub(crate) use timeline::{
    Fields, FieldsBySlice, QueueTrack, Slice, SliceBlock, SliceKind, SliceLabel, Timeline,
};
#[cfg(feature = "csv")]
pub(crate) use tree::path_of;
pub(crate) use tree::{Step, Tree, lineage, summed_upwards, with_ancestors_of};
pub use wait::{Wait, WaitCause};
pub(crate) use whole_process::ProcessChange;
