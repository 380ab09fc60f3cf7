//! Bytes to text, as editors and shells save it.

use std::borrow::Cow;

use crate::model::BundleError;

pub(super) fn decode(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, str>, BundleError> {
    let mut text = to_text(bytes)?;
    // `cat *.yaml` leaves each file's byte order mark at the start of a line.
    if text.contains('\u{feff}') {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches('\u{feff}')).collect();
    }
    Ok(text)
}

/// UTF-8, or the UTF-16 that Windows PowerShell's `>` writes.
fn to_text(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, str>, BundleError> {
    let unit: fn([u8; 2]) -> u16 = match *bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => u16::from_be_bytes,
        _ => return decode_utf8(bytes),
    };
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|_| odd.is_empty())
        .map(Cow::Owned)
        .ok_or_else(|| BundleError::new("broken UTF-16; save it as UTF-8"))
}

fn decode_utf8(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, str>, BundleError> {
    let invalid = |bytes: &[u8], error: std::str::Utf8Error| {
        let line = bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count() + 1;
        BundleError::at(line, "not UTF-8 text; save it as UTF-8")
    };
    match bytes {
        Cow::Borrowed(bytes) => str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| invalid(bytes, error)),
        Cow::Owned(bytes) => {
            String::from_utf8(bytes).map(Cow::Owned).map_err(|it| invalid(it.as_bytes(), it.utf8_error()))
        }
    }
}
