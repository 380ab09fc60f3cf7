//! Gives a rewritten text the encoding and the byte order marks that the loader has taken from it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

const MARK: char = '\u{feff}';

pub(super) fn of(bytes: &[u8]) -> &'static Encoding {
    Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding)
}

/// encoding_rs reads UTF-16, and does not write it.
pub(super) fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    }
}

/// `new`, with a mark on each line whose number had one in `old`.
pub(super) fn with_marks(new: &str, old: &str) -> String {
    let marks = old.split_inclusive('\n').map(|line| &line[..line.len() - line.trim_start_matches(MARK).len()]);
    marks.chain(std::iter::repeat("")).zip(new.split_inclusive('\n')).flat_map(<[&str; 2]>::from).collect()
}
