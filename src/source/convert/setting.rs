//! Sets a few values in one map of a user's file, and keeps every other byte.

use std::{fs, io, path::Path};

use super::{Rewritten, encoding};
use crate::source::yaml::{self, outline::Outline};

impl Rewritten {
    /// With nothing changed yet.
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = fs::read(path)?;
        let encoding = encoding::of(&bytes);
        let text = encoding.decode_without_bom_handling(&bytes).0.into_owned();
        Ok(Self { path: path.to_owned(), texts: [text.clone(), text], encoding })
    }

    /// `map` leads from the list of documents. The first key must be there, and others are added after it. Returns
    /// false, and changes nothing, unless the result reads back with these values and no other change.
    #[must_use]
    pub fn set(&mut self, map: &[String], values: &[(&str, &str)]) -> bool {
        let text = self.texts[1].trim_start_matches('\u{feff}');
        let mark = &self.texts[1][..self.texts[1].len() - text.len()];
        let new = set_all(text, map, values).map(|new| format!("{mark}{new}"));
        new.map(|new| self.texts[1] = new).is_some()
    }
}

fn set_all(text: &str, map: &[String], values: &[(&str, &str)]) -> Option<String> {
    let (mut new, mut expected) = (text.to_owned(), yaml::values(text)?);
    for (key, value) in values {
        new = set(&new, Outline::of(&new)?.at(map)?, values.first()?.0, key, value)?;
        let fields = expected.pointer_mut(&format!("/{}", map.join("/")))?.as_object_mut()?;
        fields.insert((*key).to_owned(), (*value).into());
    }
    (yaml::values(&new)? == expected).then_some(new)
}

/// `value` must need no escapes.
fn set(text: &str, map: &Outline, neighbour: &str, key: &str, value: &str) -> Option<String> {
    let entry = |name| map.entries.get(map.position(name)?);
    let quote_at = |at: usize| text.get(at..=at).filter(|it| ["\"", "'"].contains(it));
    let splice = |start: usize, end: usize, new: String| Some(format!("{}{new}{}", &text[..start], &text[end..]));
    if let Some(old) = entry(key).map(|it| &it.value) {
        // An anchor ties it to another place, and writing over an alias would undo that.
        let bytes = Some(&old.bytes).filter(|_| !old.has_anchor)?;
        if text[bytes.clone()].trim_matches(['"', '\'']) == value {
            return Some(text.to_owned());
        }
        let quote = quote_at(bytes.start).unwrap_or(if value.parse::<f64>().is_ok() { "\"" } else { "" });
        return splice(bytes.start, bytes.end, format!("{quote}{value}{quote}"));
    }
    let neighbour = entry(neighbour)?;
    let (start, end) = (neighbour.key.start, neighbour.value.bytes.end);
    if neighbour.is_in_flow {
        let quote = quote_at(start).unwrap_or_default();
        return splice(end, end, format!(", {quote}{key}{quote}: \"{value}\""));
    }
    let indent = start - text[..start].rfind(['\r', '\n']).map_or(0, |at| at + 1);
    let end = text[end..].find(['\r', '\n']).map_or(text.len(), |at| end + at);
    let newline = ["\r\n", "\n", "\r"].into_iter().find(|it| text.contains(it)).unwrap_or("\n");
    splice(end, end, format!("{newline}{:indent$}{key}: {value}", ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn updated(text: &str, version: &str) -> Option<String> {
        set_all(text, &["0".into(), "0".into()], &[("version", version), ("digest", "sha256:ab")])
    }

    #[test]
    fn values_are_written_in_the_style_around_them() {
        let cases = [
            ("- version: 1.0.0  # é\n  a: b\n", "- version: 2.0.0  # é\n  digest: sha256:ab\n  a: b\n"),
            ("- é: b\r\n  version: '1.0.0'", "- é: b\r\n  version: '2.0.0'\r\n  digest: sha256:ab"),
            ("- {digest: \"c\", version: 1.0.0} # d", "- {digest: \"sha256:ab\", version: 2.0.0} # d"),
            (r#"[{"version": "1.0.0"}]"#, r#"[{"version": "2.0.0", "digest": "sha256:ab"}]"#),
        ];
        for (old, new) in cases {
            assert_eq!(updated(old, "2.0.0").as_deref(), Some(new));
        }
        assert_eq!(updated("- version: 1.9", "1.10").unwrap(), "- version: \"1.10\"\n  digest: sha256:ab");
    }

    #[test]
    fn value_that_another_place_shares_is_left_alone() {
        for text in ["- version: &v 1.0.0\n- version: *v\n", "- &a {version: 1.0.0}\n- {<<: *a}\n"] {
            assert_eq!(updated(text, "2.0.0"), None, "{text}");
        }
    }
}
