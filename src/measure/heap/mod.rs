//! Follows a sample of the heap's blocks, to tell who holds the memory now and who did at its peak.
//!
//! | File | Has |
//! |---|---|
//! | `picker` | Which of a thread's blocks are followed, and how many bytes each stands for |
//! | `blocks` | The followed blocks that are live, by address |
//! | `accounts` | For each holder, its bytes now and at the peak |
//! | `history`, `periods` | Whether a holder's bytes keep growing |
//! | `books` | All of those together, and what the allocator does with them |
//! | `watch` | How a layer reads them |
//!
//! All of this may run inside the allocator. So it takes no lock, allocates nothing and has a fixed
//! size. That also makes it safe across a `fork`.

mod accounts;
mod blocks;
mod books;
mod history;
mod periods;
mod picker;
mod watch;

pub(crate) use accounts::{Estimate, Holder};
pub(super) use books::Books;
pub(super) use picker::Picker;
pub(crate) use watch::{HeapReading, HeapWatch};
