//! An APIService that takes the requests for a version of a CRD. The server accepts the CRD, and never serves that.

use super::{Finding, doctor::Remedy};
use crate::model::{ApiService, Rule, Spec};

pub(crate) fn findings(spec: &Spec, all: &[ApiService]) -> Vec<Finding> {
    let holders = all.iter().filter(|it| spec.served().any(|version| it.name == format!("{version}.{}", spec.group())));
    let finding = |holder: &ApiService| {
        // One that works has clients of its own.
        let remedy = (!holder.is_available).then(|| Remedy::DeleteApiService(holder.name.clone()));
        Finding::new(Rule::ApiServiceConflict, holder.clone()).fixed_by(remedy)
    };
    holders.map(finding).collect()
}
