//! The places in the timeline that findings and rows lead to.

use rankscope_analysis::Places;
use rankscope_analysis::findings::{Finding, Instance};
use rankscope_format::SiteId;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// The longest call of each call path.
pub struct Instances(FxHashMap<SiteId, Instance>);

impl Instances {
    /// `longest` has an entry for each site, or none at all.
    pub fn new(places: &Places, longest: &[Option<Instance>]) -> Self {
        let mut calls: Vec<_> =
            (0..).zip(longest).filter_map(|(id, &call)| Some((places.merged(SiteId(id)), call?))).collect();
        // Of those with one key, the last stays.
        calls.sort_by_key(|(_, call)| call.length);
        Self(calls.into_iter().collect())
    }

    /// Among sites as [`Places::merged`] gives them.
    pub fn longest(&self, sites: impl Iterator<Item = SiteId>) -> Option<Instance> {
        sites.filter_map(|site| self.0.get(&site).copied()).max_by_key(|call| call.length)
    }

    /// The longest wait that a finding caused, or else the longest of its calls.
    pub fn worst(&self, finding: &Finding) -> Option<Instance> {
        finding.worst.or_else(|| self.0.get(&finding.site).copied())
    }
}

pub fn instance(Instance { rank, at, length }: Instance) -> Value {
    json!({ "rank": rank.0, "from": at.0, "to": (at + length).0 })
}
