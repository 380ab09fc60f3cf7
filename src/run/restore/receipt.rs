//! Records on a CRD which lost paths have been restored. A value that is absent after that was removed on purpose.

use sha2::{Digest, Sha256};

use crate::{
    model::{Live, hex},
    schema::LostPath,
};

pub(crate) const ANNOTATION: &str = "crd-bootstrap/restored";
/// The oldest go first.
const MAX_RECEIPTS: usize = 500;

/// For one path of the saved objects with this hash.
pub(crate) fn of(objects_sha256: &str, path: &LostPath) -> String {
    hex(&Sha256::digest(format!("{objects_sha256}{}", path.path))[..5])
}

pub(crate) fn all(live: &Live) -> Vec<&str> {
    live.definition.annotations.get(ANNOTATION).map(|it| it.split_whitespace().collect()).unwrap_or_default()
}

/// The annotation's value with `receipts` in it.
pub(crate) fn adding(live: &Live, receipts: &[String]) -> String {
    let mut all = all(live);
    all.extend(receipts.iter().map(String::as_str));
    all[all.len().saturating_sub(MAX_RECEIPTS)..].join(" ")
}
