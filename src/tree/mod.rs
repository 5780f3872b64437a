//! The shape of the tree, which all threads share: call sites, their labels, and rows. It holds
//! no times.

mod counts;
mod fields;
mod label;
mod limits;
mod row_map;
mod rows;
mod sites;

pub(crate) use counts::CountId;
pub(crate) use fields::{FieldRole, SpanFlag, Splits};
pub(crate) use label::Label;
pub(crate) use limits::{Limit, Limits};
pub(crate) use row_map::RowMap;
pub(crate) use rows::{RowFlag, RowId, RowInfo, RowKey, Rows};
pub(crate) use sites::{Callsite, CallsiteFilter, RECORDED_TARGET, SiteCache, SiteId, Sites};
