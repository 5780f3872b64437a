//! What a row is called: a call site, plus the values of the fields that label it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, RwLock};

use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tracing_core::{Field, Metadata};

use super::counts::{CountId, CountNames};
use super::fields::{FieldRole, FieldRoles, SpanFlag, Splits, count_name};
use super::limits::{Limit, Limits};
use crate::base::memo::Memo;
use crate::profile::OTHER;

/// The target of the rows for times that were measured elsewhere.
pub(crate) const RECORDED_TARGET: &str = "tracing_timetree::gpu";

/// Names a [`Site`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(pub u32);

impl SiteId {
    pub(crate) const ROOT: Self = Self(u32::MAX);
    /// The site of the rows that take the time past a limit.
    pub(crate) const OTHER: Self = Self(u32::MAX - 1);
}

/// Says which call sites a setting applies to.
pub(crate) type CallsiteFilter = Arc<dyn Fn(&'static Metadata<'static>) -> bool + Send + Sync>;

/// A place in the source that creates spans.
#[derive(Debug)]
pub(crate) struct Callsite {
    pub metadata: &'static Metadata<'static>,
    pub roles: FieldRoles,
    /// The names of its `timing.count` fields, in order.
    pub counts: Box<[CountId]>,
    /// Whether a field has panicked when we stopped its formatting with an error. If so, no field
    /// of this call site is stopped again.
    pub unwraps_errors: AtomicBool,
    /// The distinct values seen in each field.
    values: RwLock<Vec<FxHashSet<Arc<str>>>>,
}

/// The value of each field of a call site, where it has been recorded and labels the row.
type Values = Box<[Option<Arc<str>>]>;

/// A call site together with the values that label its row.
#[derive(Debug)]
pub(crate) struct Site {
    pub callsite: Arc<Callsite>,
    values: Values,
}

impl Site {
    /// The name as reports show it, such as `system{name=physics}`.
    fn label(&self) -> String {
        let name = self.value(FieldRole::Name).or_else(|| self.value(FieldRole::OtelName));
        let name = name.unwrap_or(self.callsite.metadata.name());
        let problem = self
            .value(FieldRole::TuningProblem)
            .filter(|&problem| problem != "true")
            .map(str::to_owned);
        let splits = problem
            .into_iter()
            .chain(self.fields(FieldRole::Split).map(|(field, value)| format!("{field}={value}")));
        match splits.collect::<Vec<_>>().join(",").as_str() {
            "" => name.to_owned(),
            splits => format!("{name}{{{splits}}}"),
        }
    }

    /// The fields that tell the row from its siblings of the same call site, with their values.
    pub(crate) fn values(&self) -> Vec<(String, String)> {
        let fields = [FieldRole::TuningProblem, FieldRole::Split, FieldRole::TuningNote]
            .into_iter()
            .flat_map(|role| self.fields(role));
        fields.map(|(field, value)| (field.to_owned(), value.to_owned())).collect()
    }

    /// Whether the user asked to split by `field`, and this site has no value for it.
    pub(crate) fn lacks_split(&self, field: &Field) -> bool {
        let roles = &self.callsite.roles;
        roles.of(field) == Some(FieldRole::Split)
            && !roles.is_candidate()
            && self.values[field.index()].is_none()
    }

    pub(crate) fn category(&self) -> Option<&str> {
        self.value(FieldRole::Category)
    }

    fn value(&self, role: FieldRole) -> Option<&str> {
        self.fields(role).map(|(_, value)| value).find(|value| !value.is_empty())
    }

    fn fields(&self, role: FieldRole) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = self.callsite.metadata.fields().iter().zip(&self.values);
        fields
            .filter(move |(field, _)| self.callsite.roles.of(field) == Some(role))
            .filter_map(|(field, value)| Some((field.name(), value.as_deref()?)))
    }
}

/// Every site that a layer has seen.
pub(crate) struct Sites {
    sites: boxcar::Vec<Site>,
    /// The site of each call site with no values, by the address of its metadata.
    bare: DashMap<u64, SiteId, FxBuildHasher>,
    labelled: DashMap<(u64, Values), SiteId, FxBuildHasher>,
    pub splits: Splits,
    pub count_names: CountNames,
    /// The flags that settings give to the spans of some call sites.
    flags: Vec<(SpanFlag, CallsiteFilter)>,
    count_limit: Limit,
    value_limit: Limit,
    pub label_limit: Limit,
}

impl Sites {
    pub(crate) fn new(
        splits: Splits,
        flags: Vec<(SpanFlag, CallsiteFilter)>,
        limits: &Limits,
    ) -> Self {
        Self {
            sites: boxcar::Vec::new(),
            bare: DashMap::default(),
            labelled: DashMap::default(),
            splits,
            count_names: CountNames::new(limits.values),
            flags,
            // Values are added one field at a time, and each step on the way is a site too.
            count_limit: Limit::new("labels", limits.rows.saturating_mul(2)),
            value_limit: Limit::new("values", limits.values),
            label_limit: Limit::new("label_bytes", limits.label_bytes),
        }
    }

    pub(crate) fn limits(&self) -> [&Limit; 4] {
        [&self.count_limit, &self.value_limit, &self.label_limit, &self.count_names.limit]
    }

    /// The name of the site's rows.
    pub(crate) fn label(&self, site: SiteId) -> String {
        self.get(site).map_or_else(|| OTHER.to_owned(), Site::label)
    }

    /// The site, unless it is the root or `(other)`.
    #[inline]
    pub(crate) fn get(&self, site: SiteId) -> Option<&Site> {
        self.sites.get(site.0 as usize)
    }

    fn bare(&self, metadata: &'static Metadata<'static>) -> SiteId {
        *self.bare.entry(address(metadata)).or_insert_with(|| {
            let fields = metadata.fields().len();
            let roles = FieldRoles::new(metadata, &self.splits);
            let values = vec![FxHashSet::default(); fields].into();
            let counts = metadata.fields().iter().filter_map(|field| count_name(field.name()));
            let counts = counts.map(|name| self.count_names.id_of(name)).collect();
            let unwraps_errors = AtomicBool::new(false);
            let callsite = Arc::new(Callsite { metadata, roles, counts, unwraps_errors, values });
            self.push(Site { callsite, values: vec![None; fields].into() })
        })
    }

    /// `site` with `text` in one field, or nothing if that would pass a limit.
    fn with_value(&self, site: SiteId, field: usize, text: &str) -> Option<SiteId> {
        let Site { callsite, values } = self.get(site)?;
        // A tuning table or an engine's list of layers is no use with rows missing.
        let is_listing =
            callsite.roles.is_candidate() || callsite.metadata.target() == RECORDED_TARGET;
        let limit = if is_listing { &self.count_limit } else { &self.value_limit };
        let fits = |seen: &FxHashSet<Arc<str>>| {
            text == OTHER
                || seen.contains(text)
                || limit.allows(seen.len() + usize::from(!seen.contains(OTHER)))
        };
        // Every span whose value is past the limit comes here. So that case is settled under the
        // read lock, where such spans do not block each other.
        if !fits(callsite.values.read().ok()?.get(field)?) {
            return None;
        }
        let value = {
            let mut seen = callsite.values.write().ok()?;
            let seen = seen.get_mut(field).filter(|seen| fits(seen))?;
            seen.insert(text.into());
            Arc::clone(seen.get(text)?)
        };
        let mut values = values.clone();
        values[field] = Some(value);
        let entry = self.labelled.entry((address(callsite.metadata), values.clone()));
        let site = entry.or_try_insert_with(|| {
            if !self.count_limit.allows(self.sites.count()) {
                return Err(());
            }
            Ok(self.push(Site { callsite: Arc::clone(callsite), values }))
        });
        site.ok().map(|site| *site)
    }

    fn push(&self, site: Site) -> SiteId {
        SiteId(self.sites.push(site) as u32)
    }
}

#[inline]
fn address(metadata: &'static Metadata<'static>) -> u64 {
    std::ptr::from_ref(metadata).addr() as u64
}

/// One thread's copy of the look-ups that it has made in [`Sites`], so that they need no lock.
#[derive(Debug, Default)]
pub(crate) struct SiteCache {
    bare: Memo<BareSite>,
    /// By the site so far and the index of the field.
    with_value: FxHashMap<(SiteId, usize), SitesByText>,
}

type SitesByText = FxHashMap<Box<[u8]>, SiteId>;

/// The site of a span before any of its fields have been read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BareSite {
    pub id: SiteId,
    /// Whether any field is worth reading.
    pub has_roles: bool,
    /// The [`SpanFlag`]s that its spans start with.
    pub flags: u8,
}

impl SiteCache {
    #[inline]
    pub(crate) fn bare(&mut self, sites: &Sites, metadata: &'static Metadata<'static>) -> BareSite {
        self.bare.get(address(metadata)).copied().unwrap_or_else(|| self.add_bare(sites, metadata))
    }

    /// A short cut for [`Self::bare`], if the thread has seen the call site before and none of its
    /// fields is worth reading.
    #[inline(always)]
    pub(crate) fn without_roles(&self, metadata: &'static Metadata<'static>) -> Option<BareSite> {
        self.bare.get(address(metadata)).filter(|site| !site.has_roles).copied()
    }

    #[cold]
    fn add_bare(&mut self, sites: &Sites, metadata: &'static Metadata<'static>) -> BareSite {
        let id = sites.bare(metadata);
        let roles = sites.get(id).map(|site| &site.callsite.roles);
        let picked = sites.flags.iter().filter(|(_, picks)| picks(metadata)).map(|&(flag, _)| flag);
        let candidate = roles.is_some_and(FieldRoles::is_candidate).then_some(SpanFlag::Candidate);
        let flags = picked.chain(candidate).fold(0, |flags, flag| flags | flag as u8);
        let is_followed = flags & SpanFlag::Followed as u8 != 0;
        let has_roles = is_followed || roles.is_some_and(|roles| !roles.is_empty());
        self.bare.insert(address(metadata), BareSite { id, has_roles, flags })
    }

    /// `site` with `text`, which is UTF-8, in one field. Past a limit the value is `(other)`.
    pub(crate) fn with_value(
        &mut self,
        sites: &Sites,
        site: SiteId,
        field: usize,
        text: &[u8],
    ) -> SiteId {
        let known = self.with_value.get(&(site, field)).and_then(|known| known.get(text));
        known.copied().unwrap_or_else(|| self.add_value(sites, site, field, text))
    }

    #[cold]
    fn add_value(&mut self, sites: &Sites, site: SiteId, field: usize, text: &[u8]) -> SiteId {
        let known = self.with_value.entry((site, field)).or_default();
        let mut find = |text: &[u8]| {
            known.get(text).copied().or_else(|| {
                let found = sites.with_value(site, field, &String::from_utf8_lossy(text))?;
                known.insert(text.into(), found);
                Some(found)
            })
        };
        find(text).or_else(|| find(OTHER.as_bytes())).unwrap_or(SiteId::OTHER)
    }
}
