//! Chooses CRDs by globs on their names.

use glob::Pattern;

use super::BundleError;
use crate::text::first_few;

/// A CRD is chosen if it matches any of `include`, or there are none, and it matches none of `exclude`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// Chosen CRDs that someone else installs.
    pub verify_only: Vec<String>,
}

impl Selection {
    pub fn chooses(&self, crd: &str) -> bool {
        (self.include.is_empty() || matches(&self.include, crd)) && !matches(&self.exclude, crd)
    }

    pub fn writes(&self, crd: &str) -> bool {
        self.chooses(crd) && !self.only_verifies(crd)
    }

    pub fn only_verifies(&self, crd: &str) -> bool {
        matches(&self.verify_only, crd)
    }

    /// A glob that matches none of `crds` is probably a typo, which could let us write a CRD that is not ours.
    pub fn check(&self, crds: &[&str]) -> Result<(), BundleError> {
        for (purpose, globs) in self.lists() {
            for glob in globs {
                let pattern = Pattern::new(glob).map_err(|error| {
                    BundleError::new(format!("the {purpose} glob {glob:?} is not valid: {}", error.msg))
                })?;
                if !crds.iter().any(|crd| pattern.matches(crd)) {
                    return Err(BundleError::new(format!(
                        "the {purpose} glob {glob:?} matches no CRD; it must match a whole name, and there are {}",
                        first_few(crds, crds.len())
                    )));
                }
            }
        }
        match crds.iter().any(|crd| self.chooses(crd)) {
            true => Ok(()),
            false => Err(BundleError::new("the include and exclude globs leave no CRD; loosen them")),
        }
    }

    /// Each list, with the name of its flag.
    pub fn lists(&self) -> [(&'static str, &[String]); 3] {
        [("include", &self.include), ("exclude", &self.exclude), ("verify-only", &self.verify_only)]
    }
}

fn matches(globs: &[String], crd: &str) -> bool {
    globs.iter().any(|glob| Pattern::new(glob).is_ok_and(|pattern| pattern.matches(crd)))
}
