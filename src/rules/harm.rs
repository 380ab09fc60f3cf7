//! What rewrites do or would do to objects, gathered by cause.

use std::collections::BTreeMap;

use super::{Finding, Unverified};
use crate::{
    change::migration::Harm,
    model::{ApiVersion, ObjectName, Policy, Rule, Tally},
};

/// Further causes of one kind are counted together.
const MAX_CAUSES: usize = 10;
const OTHER_FIELDS: &str = "other fields";

/// What a dry run of the objects has shown.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rewrite {
    Through(ApiVersion, Harm),
    /// From this version to the storage version and back, this path is lost.
    RoundTrip(ApiVersion, String),
}

pub(crate) struct Harms {
    causes: BTreeMap<Harm, Tally>,
    empty: Tally,
}

impl Harm {
    fn rule(&self) -> Rule {
        match self {
            Self::Lost { is_status: true, .. } => Rule::StatusLoss,
            Self::Lost { .. } => Rule::DataLoss,
            _ => Rule::UnwritableObjects,
        }
    }

    fn path(&self) -> Option<&str> {
        if let Self::Lost { path, .. } = self { Some(path.as_str()).filter(|it| *it != OTHER_FIELDS) } else { None }
    }

    fn finding(&self, cause: Rewrite, objects: &Tally) -> Finding {
        self.path().into_iter().fold(Finding::new(self.rule(), cause).about(objects), Finding::at)
    }

    fn among_others(self) -> Self {
        match self {
            Self::Denied(_) => Self::Denied("other causes. Mend those above first".into()),
            Self::Invalid(_) => Self::Invalid("other rules".into()),
            Self::Lost { is_status, .. } => Self::Lost { path: OTHER_FIELDS.into(), is_status },
            Self::Wiped | Self::TooLarge => self,
        }
    }
}

impl Harms {
    pub fn new(policy: &Policy) -> Self {
        Self { causes: BTreeMap::new(), empty: Tally::new(policy) }
    }

    pub fn add(&mut self, object: &ObjectName, harms: impl IntoIterator<Item = Harm>) {
        for harm in harms {
            let has_room = self.causes.len() < MAX_CAUSES || self.causes.contains_key(&harm);
            self.causes
                .entry(if has_room { harm } else { harm.among_others() })
                .or_insert_with(|| self.empty.clone())
                .add(object);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Harm, &Tally)> {
        self.causes.iter()
    }

    /// For dry runs through `version`.
    pub fn predicted(&self, version: &ApiVersion) -> Vec<Finding> {
        self.iter()
            .map(|(harm, objects)| harm.finding(Rewrite::Through(version.clone(), harm.clone()), objects))
            .collect()
    }

    /// For dry runs through the old `version`, where only losses count. With `must_verify`, so do the objects that take
    /// no write there, since nothing shows what they would lose.
    pub fn of_round_trip(&self, version: &ApiVersion, must_verify: bool) -> Vec<Finding> {
        let finding = |(harm, objects): (&Harm, &Tally)| match harm {
            Harm::Lost { path, .. } => Some(harm.finding(Rewrite::RoundTrip(version.clone(), path.clone()), objects)),
            Harm::Denied(why) | Harm::Invalid(why) if must_verify => {
                Some(Unverified::NoRoundTrip { version: version.clone(), why: why.clone() }.finding().about(objects))
            }
            _ => None,
        };
        self.iter().filter_map(finding).collect()
    }

    /// Drops what another version's schema might not do.
    pub fn keep_only_admission(&mut self) {
        self.causes.retain(|harm, _| matches!(harm, Harm::Denied(_) | Harm::Lost { .. }));
    }
}
