//! The name of one version of an API, and the order between such names.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// A name such as `v1beta2`. `Ord` is alphabetical; [`ApiVersion::is_later_than`] is the order of releases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ApiVersion(Arc<str>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Alpha(u64),
    Beta(u64),
    Stable,
}

impl ApiVersion {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// v1beta2 < v1 < v2alpha1. Kubernetes' own priority puts v1 last, which would call a move to v2alpha1 a
    /// downgrade. Names of any other form have no order.
    pub fn is_later_than(&self, other: &Self) -> bool {
        matches!((self.rank(), other.rank()), (Some(ours), Some(theirs)) if ours > theirs)
    }

    /// Kubernetes' own order, in which the greatest is the version that discovery prefers: v2alpha1 < v1beta2 < v1.
    pub fn priority(&self) -> impl Ord {
        let rank = self.rank().map(|(major, stage)| match stage {
            Stage::Alpha(number) => (0, major, number),
            Stage::Beta(number) => (1, major, number),
            Stage::Stable => (2, major, 0),
        });
        (rank, std::cmp::Reverse(self.as_str()))
    }

    /// Whether it has the form of `v1` or `v1beta2`.
    pub fn is_conventional(&self) -> bool {
        self.rank().is_some()
    }

    fn rank(&self) -> Option<(u64, Stage)> {
        let name = self.0.strip_prefix('v')?;
        if let Some((major, number)) = name.split_once("alpha") {
            Some((major.parse().ok()?, Stage::Alpha(number.parse().ok()?)))
        } else if let Some((major, number)) = name.split_once("beta") {
            Some((major.parse().ok()?, Stage::Beta(number.parse().ok()?)))
        } else {
            Some((name.parse().ok()?, Stage::Stable))
        }
    }
}

impl From<&str> for ApiVersion {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl fmt::Display for ApiVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_order_by_major_then_stage_then_number() {
        let names =
            ["v1alpha2", "v1alpha10", "v1beta1", "v1beta2", "v1", "v2alpha1", "v2", "v10"].map(ApiVersion::from);
        for (i, one) in names.iter().enumerate() {
            for (j, other) in names.iter().enumerate() {
                assert_eq!(one.is_later_than(other), i > j, "{one} and {other}");
            }
        }
    }

    #[test]
    fn other_names_have_no_order() {
        let stable = ApiVersion::from("v1");
        for odd in ["stable", "v1api20200601", "v2alpha", "v"].map(ApiVersion::from) {
            assert!(!odd.is_later_than(&stable) && !stable.is_later_than(&odd), "{odd}");
        }
    }
}
