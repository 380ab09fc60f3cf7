//! The limits on the bytes of one file, and of a whole bundle.

use std::io::Read;

use crate::model::BundleError;

pub(crate) const MAX_FILE_BYTES: u64 = 256 << 20;
/// Eight times Crossplane's AWS provider, the largest bundle known.
pub(crate) const MAX_BUNDLE_BYTES: u64 = 512 << 20;

/// The bytes of a bundle so far, unpacked.
#[derive(Default)]
pub(super) struct SizeBudget(u64);

impl SizeBudget {
    pub fn spend(&mut self, bytes: u64) -> Result<(), BundleError> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_BUNDLE_BYTES {
            let limit = MAX_BUNDLE_BYTES >> 20;
            return Err(BundleError::new(format!(
                "the bundle is larger than {limit} MiB, unpacked; leave out what is no CRD, or split it into bundles"
            )));
        }
        Ok(())
    }
}

pub(super) fn check_file_size(bytes: u64) -> Result<(), BundleError> {
    if bytes > MAX_FILE_BYTES {
        return Err(BundleError::new(format!("larger than {} MiB; split it into files", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}

/// Reads to the end, or to the limit on a file. `known_size` may be 0.
pub(super) fn read_limited(
    reader: impl Read,
    known_size: u64,
    explain: impl Fn(std::io::Error) -> BundleError,
) -> Result<Vec<u8>, BundleError> {
    check_file_size(known_size)?;
    let mut bytes = Vec::with_capacity(known_size as usize);
    let size = reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(explain)?;
    check_file_size(size as u64).map(|()| bytes)
}
