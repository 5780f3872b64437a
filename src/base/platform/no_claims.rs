//! Stands in for `unix_claims.rs`, which documents it, on systems that have no other processes.

pub(crate) fn is_claimed_by_another(_number: u64) -> bool {
    false
}
