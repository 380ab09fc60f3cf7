//! How much of a Helm release a printed file takes. Helm keeps each release in one Secret.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::inline::gzip;
use crate::model::to_json;

/// The API server's limit on a Secret's data.
pub(crate) const MAX_RELEASE_BYTES: usize = 1 << 20;

pub(crate) struct Share {
    /// A release holds its chart's templates, and what they render to.
    pub in_chart: usize,
    /// It does not hold a subchart's templates.
    pub in_subchart: usize,
}

/// A release is JSON, compressed and then encoded in base64. Templates are in base64 inside it too.
pub(crate) fn share(template: &str) -> Share {
    let stored = |json: &[u8]| gzip(json).len().div_ceil(3) * 4;
    let rendered = stored(&to_json(&template));
    Share { in_chart: rendered + stored(STANDARD.encode(template).as_bytes()), in_subchart: rendered }
}
