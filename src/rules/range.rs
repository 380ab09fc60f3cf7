//! Fields that take no value from Kubernetes 1.36 on, because a bound lies outside their format.

use super::Finding;
use crate::{
    model::{ApiVersion, Rule, Spec},
    schema::{NumberFormat, UnfitBound, unfit_bounds},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutOfRange {
    pub bound: UnfitBound,
    pub versions: Vec<ApiVersion>,
    /// Whether the server is known to reject such values already.
    pub is_enforced: bool,
}

/// One for all the served versions that share a fault.
pub(crate) fn faults(spec: &Spec) -> Vec<OutOfRange> {
    let mut found: Vec<OutOfRange> = Vec::new();
    for version in spec.versions.iter().filter(|it| it.served) {
        for bound in unfit_bounds(version) {
            match found.iter_mut().find(|it| it.bound == bound) {
                Some(known) => known.versions.push(version.name.clone()),
                None => found.push(OutOfRange { bound, versions: vec![version.name.clone()], is_enforced: false }),
            }
        }
    }
    found
}

/// `minor` is the server's version. A change that leaves a field as broken as `live` has it does no harm.
pub(crate) fn findings(faults: Vec<OutOfRange>, live: Option<&Spec>, minor: Option<u32>) -> Vec<Finding> {
    let known = live.filter(|_| !faults.is_empty()).map(self::faults).unwrap_or_default();
    let is_enforced = minor >= Some(NumberFormat::ENFORCED_FROM);
    let finding = |fault: OutOfRange| {
        let (path, is_new) = (fault.bound.path.text(), known.iter().all(|it| it.bound.path != fault.bound.path));
        Finding::new(Rule::OutOfRange, OutOfRange { is_enforced, ..fault })
            .at(&path)
            .with_severity(is_enforced && is_new)
    };
    faults.into_iter().map(finding).collect()
}
