//! Bytes to text, as editors and shells save it.

use crate::model::BundleError;

/// UTF-8, or UTF-16 after a byte order mark, as Windows PowerShell's `>` writes it.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, BundleError> {
    let (text, encoding, is_broken) = encoding_rs::UTF_8.decode(bytes);
    // No YAML has a NUL, and UTF-16 without its mark is full of them.
    if let Some(fault) = text.find(if is_broken { '\u{fffd}' } else { '\0' }) {
        let line = text[..fault].matches('\n').count() + 1;
        return Err(BundleError::at(line, format!("not {} text; save it as UTF-8", encoding.name())));
    }
    // `cat *.yaml` leaves each file's byte order mark at the start of a line.
    Ok(text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect())
}
